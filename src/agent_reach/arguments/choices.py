"""Which value of an enum a piece of text means."""

from collections.abc import Iterable, Mapping, Sequence

from agent_reach.arguments.text import narrow
from agent_reach.model.json import Json, JsonObject, dumps

_NEAR = 0.6
_LONGEST_COMPARED = 200


def fold(value: Json) -> str:
    """A value's spelling without regard to case, width or surrounding space."""
    return narrow(value if isinstance(value, str) else dumps(value)).strip().casefold()


class Choices:
    """The values of an enum and their aliases."""

    def __init__(self, values: Sequence[Json], aliases: Mapping[str, Json] | None = None) -> None:
        self.values = values
        self.spellings: dict[str, list[Json]] = {}
        """Each folded value and alias, with the values that it can mean."""
        for value in values:
            if value is None or isinstance(value, dict | list):
                continue
            others = (aliases or {}).get(value if isinstance(value, str) else dumps(value)) or []
            for spelling in map(fold, [value, *(others if isinstance(others, list) else [others])]):
                meanings = self.spellings.setdefault(spelling, [])
                if value not in meanings:
                    meanings.append(value)

    @classmethod
    def of(cls, schema: JsonObject) -> "Choices":
        """From a property's `enum` or `const`, and `x-aliases`."""
        aliases = schema.get("x-aliases")
        values = [schema["const"]] if "const" in schema else schema.get("enum", [])
        return cls(values, aliases if isinstance(aliases, dict) else None)

    def meanings(self, written: Json) -> list[Json]:
        """The values that `written` spells. Only a single one may be put in its place."""
        return self.spellings.get(fold(written), [])

    def near(self, written: Json) -> Json:
        """A value to suggest, never to substitute; None when nothing is close."""
        spelling = nearest(fold(written), self.spellings)
        return None if spelling is None else self.spellings[spelling][0]


def nearest(written: str, known: Iterable[str]) -> str | None:
    from rapidfuzz import process
    from rapidfuzz.distance import Indel

    if len(written) > _LONGEST_COMPARED:
        return None
    found = process.extractOne(
        written, list(known), scorer=Indel.normalized_similarity, processor=fold, score_cutoff=_NEAR
    )
    return found[0] if found else None
