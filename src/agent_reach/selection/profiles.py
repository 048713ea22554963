"""The text that stands for each candidate: a capability, or a route's intent."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.json import Json, JsonObject
from agent_reach.model.route import Route
from agent_reach.selection.verbs import Operation, operation
from agent_reach.selection.words import is_chinese, is_telling, pieces, spaced, tidy

CARD, GIST, EXAMPLES = 0, 1, 2
"""The places of a candidate's texts."""

_MAX_TEXT_CHARS = 1000
_MAX_CARD_CHARS = 4000
_MAX_EXAMPLES = 200
_MAX_CLAUSES = 12
_MAX_DEPTH = 4
_CLAUSE_END = re.compile(r"[.!?;,](?:\s+|$)(?:and )?|\n| and ")
_EXCLUSION = re.compile(
    r"(?:也?不(?:适用|适合|能用|可用|要用|用)于|请勿用于|不要用来|不负责|不处理)[^。;!\n]*"
    r"|(?:\b(?:do not|don't|never) (?:use|call)\b(?: (?:it|this|this \w+))? (?:for|to|when|if)"
    r"|(?:^|(?<=[.;,(] )|(?<=[(\n]))(?:but )?not (?:(?:to be used|meant|intended|suitable) )?for)\b[^.;!\n]*",
    re.IGNORECASE,
)


class Profile(NamedTuple):
    """Cheap to make and to compare, so that a new revision can tell which candidates changed."""

    name: str
    description: str
    parameters: JsonObject
    examples: tuple[str, ...]
    private: tuple[str, ...]
    """Examples that count like the others and are never quoted."""
    paths: tuple[str, ...]
    """The capabilities behind it. A caller who may use one of them may be offered it."""
    access_level: str | None = None
    supplied: tuple[str, ...] = ()
    """The parameters that are bound, or that the context may fill."""

    def texts(self) -> list[str]:
        """The card (all that the definition says), the gist (what it is for), and then each example."""
        purpose, heading = self._purpose(), self._heading()
        card = tidy(" ".join([heading, *_parameter_texts(self.parameters, _MAX_DEPTH)]), _MAX_CARD_CHARS)
        examples = dict.fromkeys(map(example_text, self.examples + self.private))
        return [card, purpose if is_chinese(purpose) else heading, *[*filter(None, examples)][:_MAX_EXAMPLES]]

    def outlines(self) -> list[str]:
        """Short stand-ins for the card and the gist, for a model that would take long over the card."""
        properties = self.parameters.get("properties")
        names = ", ".join(map(spaced, properties)) if isinstance(properties, dict) else ""
        heading = self._heading()
        # A tool with only a description is often named for a product, which says little of what it does.
        gist = self._purpose() if self._is_bare() else heading
        return [tidy(f"{heading} {names}", _MAX_TEXT_CHARS), gist or heading]

    def clauses(self) -> list[str]:
        """The name and each clause of a bare description, which often lists unlike things that it does."""
        if not self._is_bare():
            return []
        clauses = [spaced(self.name), *map(str.strip, _CLAUSE_END.split(self._purpose()))]
        return [*dict.fromkeys(filter(None, clauses))][:_MAX_CLAUSES]

    def key_pieces(self) -> list[str]:
        """The telling pieces that the name and the description agree on."""
        return sorted(filter(is_telling, {*pieces(self.name)} & {*pieces(self._purpose())}))

    def operation(self) -> Operation:
        return operation(tidy(self.name, _MAX_TEXT_CHARS), self._purpose(), self.access_level)

    def _is_bare(self) -> bool:
        return not (self.parameters.get("properties") or self.examples or self.private)

    def _heading(self) -> str:
        # An imported name often repeats its source's, as in `git.git_log`.
        name = " ".join(word for word, _ in groupby(spaced(self.name).split()))
        return tidy(f"{name}: {self._purpose()}", _MAX_TEXT_CHARS)

    def _purpose(self) -> str:
        # "Not for refunds" would draw requests for refunds.
        return _EXCLUSION.sub("", tidy(self.description, _MAX_TEXT_CHARS)).strip()


def example_text(example: str) -> str:
    return tidy(example, _MAX_TEXT_CHARS)


class Profiler:
    """Keeps each capability's own profile from one revision to the next, since few of them change."""

    def __init__(self) -> None:
        self._capabilities: Mapping[str, Capability] = {}
        self._own: dict[str, Profile] = {}

    def profiles(
        self, catalogue: Catalogue, learned: Mapping[str, Sequence[str]], *, by_intent: bool
    ) -> list[Profile]:
        """In order of name, so that ties do not depend on the order of registration."""
        self._own = {
            name: self._own[name] if self._capabilities.get(name) is each else _own(name, each)
            for name, each in catalogue.capabilities.items()
        }
        self._capabilities = catalogue.capabilities
        aliases: dict[str, tuple[str, ...]] = defaultdict(tuple)
        for route in catalogue.routes.values():
            for path in route.primary_paths:
                aliases[path] += (spaced(route.intent), route.description, *route.aliases)
        found = self._own | {
            name: own._replace(
                examples=own.examples + aliases.get(name, ()), private=(*learned.get(name, ()),)
            )
            for name in {*aliases, *learned}
            if (own := self._own.get(name))
        }
        if by_intent:
            intents = {intent: _intent(route, found) for intent, route in catalogue.routes.items()}
            found = {name: profile for name, profile in found.items() if name not in aliases} | intents
        return [found[name] for name in sorted(found)]


def _own(name: str, each: Capability) -> Profile:
    supplied = (*each.bind, *each.required_context, *each.optional_context, *each.remember)
    return Profile(
        name, each.description, each.parameters, each.examples, (), (name,), each.access_level, supplied
    )


def _intent(route: Route, capabilities: Mapping[str, Profile]) -> Profile:
    paths = [capabilities[name] for name in route.primary_paths if name in capabilities]
    descriptions = [text for text in (route.description, *(path.description for path in paths)) if text]
    others = [_EXCLUSION.sub("", tidy(text, _MAX_TEXT_CHARS)) for text in descriptions[1:]]
    # A caller may be allowed one path and not another, so no path's own text is quoted.
    private = [*others, *(text for path in paths for text in path.examples + path.private)]
    levels = {path.access_level for path in paths}
    return Profile(
        route.intent,
        descriptions[0] if descriptions else "",
        paths[0].parameters if paths else {},
        route.aliases,
        tuple(private),
        tuple(path.name for path in paths),
        levels.pop() if len(levels) == 1 else None,
        paths[0].supplied if paths else (),
    )


def _parameter_texts(schema: Json, depth: int) -> Iterator[str]:
    if not isinstance(schema, dict) or depth < 0:
        return
    if isinstance(description := schema.get("description"), str):
        yield description
    if isinstance(choices := schema.get("enum"), list):
        yield from (choice for choice in choices if isinstance(choice, str))
    if isinstance(properties := schema.get("properties"), dict):
        for name, inner in properties.items():
            yield spaced(name)
            yield from _parameter_texts(inner, depth - 1)
    yield from _parameter_texts(schema.get("items"), depth - 1)
