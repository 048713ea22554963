"""Removing and masking the fields that a role may not see."""

from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.model.shaping import Hiding
from agent_reach.results.echoes import Found, without_echoes
from agent_reach.results.masks import masked
from agent_reach.results.mentions import HIDDEN, Mentions
from agent_reach.results.parsing import parsed
from agent_reach.results.places import FieldRule, Place
from agent_reach.results.tables import without_columns

_DEEPEST = 200
"""What lies deeper is hidden unread."""


class Hider:
    """Applies one role's `hide`, `mask` and `rules_only`. It is false when there is nothing to hide."""

    def __init__(self, hiding: Hiding) -> None:
        self._for_models = _walker((*hiding.hide, *hiding.rules_only), hiding.mask)
        self._for_rules = _walker(hiding.hide, hiding.mask) if hiding.rules_only else self._for_models

    def __bool__(self) -> bool:
        return self._for_models is not None

    def value(self, data: Json, *, for_rules: bool = False) -> Json:
        """`data` is never changed. The answer shares with it the parts that hold nothing hidden."""
        walker = self._for_rules if for_rules else self._for_models
        return data if walker is None else walker.walk(data, walker.root, 0, None)

    def text(self, text: str, source: Json = None) -> str:
        """For a backend's words or an exception's message, which may quote a hidden value of `source`."""
        walker = self._for_models
        if walker is None:
            return text
        found: Found = []
        walker.walk(source, walker.root, 0, found)
        if parsed(text) is text:
            # Known values go first, because that shows where an unquoted one ends.
            return walker.prose(without_echoes(text, found))
        shown: str = without_echoes(walker.walk(text, walker.root, 0, found), found)
        return shown

    def without_echoes(self, data: Json, source: Json) -> Json:
        """Only the hidden values of `source` go from `data`, whose strings may name fields freely."""
        found: Found = []
        if walker := self._for_models:
            walker.walk(source, walker.root, 0, found)
        return without_echoes(data, found)


def _walker(removed: tuple[str, ...], masks: tuple[str, ...]) -> "_Walker | None":
    rules = [FieldRule.of(path, removes=path in removed) for path in (*removed, *masks)]
    rules = [rule for rule in rules if rule.rest]
    return _Walker(rules) if rules else None


class _Walker:
    def __init__(self, rules: list[FieldRule]) -> None:
        self.root = Place.root(rules)
        self.mentions = Mentions(
            {rule.name for rule in rules if rule.removes}, {rule.name for rule in rules if not rule.removes}
        )

    def walk(self, value: Json, place: Place, depth: int, found: Found | None) -> Json:
        """`value` itself where nothing in it is hidden. What is hidden is added to `found`."""
        shown: Json
        if isinstance(value, str):
            shown = value if place.masks else self._string(value, place, depth, found)
        elif not isinstance(value, dict | list):
            shown = value
        elif depth > _DEEPEST:
            return HIDDEN
        elif isinstance(value, dict):
            shown = self._object(value, place, depth + 1, found)
        else:
            shown = self._list(value, place.through(), depth + 1, found)
        if not place.masks:
            return shown
        if found is not None:
            found.append((value, False))
        return masked(shown)

    def prose(self, text: str) -> str:
        return self.mentions.hidden(without_columns(text, self.mentions) if "\n" in text else text)

    def _object(self, value: JsonObject, place: Place, depth: int, found: Found | None) -> JsonObject:
        copy, steps = value, place.steps
        for key, item in value.items():
            step = steps.get(key) or place.step(key)
            if step.removes:
                if found is not None:
                    found.append((item, True))
                copy = dict(value) if copy is value else copy
                del copy[key]
                continue
            # Most values are numbers and single words, which are not worth a call.
            kind = type(item)
            if (kind is int or kind is float or (kind is str and item.isalnum())) and not step.masks:
                continue
            if (shown := self.walk(item, step, depth, found)) is not item:
                copy = dict(value) if copy is value else copy
                copy[key] = shown
        return copy

    def _list(self, value: list[Json], place: Place, depth: int, found: Found | None) -> list[Json]:
        copy, changed = [], False
        for index, item in enumerate(value):
            step = place.item(index) if place.counts_items else place
            if not step.removes:
                copy.append(self.walk(item, step, depth, found))
            elif found is not None:
                found.append((item, True))
            changed = changed or step.removes or copy[-1] is not item
        return copy if changed else value

    def _string(self, text: str, place: Place, depth: int, found: Found | None) -> str:
        if ":" not in text and "=" not in text and "<" not in text and "：" not in text and "\n" not in text:
            return text
        inner = parsed(text)
        if inner is text:
            return self.prose(text)
        shown = self.walk(inner, place, depth + 1, found)
        return text if shown is inner else dumps(shown)
