"""Removing and masking the fields that a role may not see."""

from functools import lru_cache
from operator import is_

from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.model.shaping import Hiding
from agent_reach.results.echoes import Found, without_echoes, without_quotes
from agent_reach.results.masks import HIDDEN, masked
from agent_reach.results.mentions import Mentions
from agent_reach.results.parsing import parsed
from agent_reach.results.personal import PersonalData
from agent_reach.results.places import FieldRule, Place
from agent_reach.results.tables import without_columns

_DEEPEST = 200
"""What lies deeper is hidden unread."""
_FIELD_MARKS = ":=<：\n"
"""Text with none of these names no field. `_object` spells them out, which is five times as fast."""
_ATOMS = frozenset({int, float, bool, type(None)})


class Hider:
    """Applies one role's `hide`, `mask` and `rules_only`. It is false when there is nothing to hide."""

    def __init__(self, hiding: Hiding) -> None:
        self._for_models = _walker((*hiding.hide, *hiding.rules_only), hiding.mask)
        self._for_rules = _walker(hiding.hide, hiding.mask) if hiding.rules_only else self._for_models
        # Every call of a turn asks again.
        self.utterance = lru_cache(maxsize=64)(self._utterance)

    def __bool__(self) -> bool:
        return self._for_models is not None

    def value(self, data: Json, source: Json = None) -> Json:
        """Without its hidden fields, and without their values, or those of `source`, in other places.

        `data` is never changed, and is itself the answer where it holds nothing hidden.
        """
        if (walker := self._for_models) is None:
            return data
        found = walker.found_in(source) if source else []
        shown = walker.walk(data, walker.root, 0, found)
        return without_echoes(shown, found) if found else shown

    def for_rules(self, data: Json) -> Json:
        walker = self._for_rules
        return data if walker is None else walker.walk(data, walker.root, 0, [])

    def text(self, text: str, source: Json = None) -> str:
        """For a backend's words or an exception's message, which may quote a hidden value of `source`."""
        walker = self._for_models
        if walker is None:
            return text
        found = walker.found_in(source)
        if parsed(text) is text:
            # Known values go first, because that shows where an unquoted one ends.
            return walker.prose(without_quotes(text, found))
        shown: str = without_quotes(walker.walk(text, walker.root, 0, found), found)
        return shown

    def without_quotes(self, data: Json, source: Json) -> Json:
        """Only the hidden values of `source` go from `data`, whose strings may name fields freely."""
        walker = self._for_models
        return data if walker is None else without_quotes(data, walker.found_in(source))

    def _utterance(self, text: str) -> str:
        """A user's words, as a trace or a case may keep them."""
        walker = self._for_models
        return text if walker is None else walker.prose(walker.personal.hidden(text))


def _walker(removed: tuple[str, ...], masks: tuple[str, ...]) -> "_Walker | None":
    rules = [FieldRule.of(path, removes=path in removed) for path in (*removed, *masks)]
    rules = [rule for rule in rules if rule.rest]
    return _Walker(rules) if rules else None


class _Walker:
    def __init__(self, rules: list[FieldRule]) -> None:
        self.root = Place.root(rules)
        self.personal = PersonalData(rules)
        self.mentions = Mentions(
            {rule.name for rule in rules if rule.removes}, {rule.name for rule in rules if not rule.removes}
        )

    def found_in(self, value: Json) -> Found:
        found: Found = []
        self.walk(value, self.root, 0, found)
        return found

    def walk(self, value: Json, place: Place, depth: int, found: Found) -> Json:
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
        found.append((value, False))
        return masked(shown)

    def prose(self, text: str) -> str:
        return self.mentions.hidden(without_columns(text, self.mentions) if "\n" in text else text)

    def _object(self, value: JsonObject, place: Place, depth: int, found: Found) -> JsonObject:
        copy, steps = value, place.steps
        for key, item in value.items():
            step = steps.get(key) or place.step(key)
            if step.removes:
                found.append((item, True))
                if type(item) is dict or type(item) is list:
                    self.walk(item, step, depth, found)  # Its parts may be hidden by name too.
                copy = dict(value) if copy is value else copy
                del copy[key]
                continue
            # Most values are numbers and plain words, which are not worth a call.
            if type(item) is str:
                plain = not (":" in item or "=" in item or "<" in item or "：" in item or "\n" in item)
            else:
                plain = type(item) in _ATOMS
            if plain and not step.masks:
                continue
            if (shown := self.walk(item, step, depth, found)) is not item:
                copy = dict(value) if copy is value else copy
                copy[key] = shown
        return copy

    def _list(self, value: list[Json], place: Place, depth: int, found: Found) -> list[Json]:
        if not (place.counts_items or place.removes or place.masks) and depth <= _DEEPEST:
            rows = [
                self._object(item, place, depth + 1, found)
                if type(item) is dict
                else self.walk(item, place, depth, found)
                for item in value
            ]
            return value if all(map(is_, rows, value)) else rows
        copy, changed = [], False
        for index, item in enumerate(value):
            step = place.item(index) if place.counts_items else place
            if not step.removes:
                copy.append(self.walk(item, step, depth, found))
            else:
                found.append((item, True))
            changed = changed or step.removes or copy[-1] is not item
        return copy if changed else value

    def _string(self, text: str, place: Place, depth: int, found: Found) -> str:
        if not any(map(text.__contains__, _FIELD_MARKS)):
            return text
        inner = parsed(text)
        if inner is text:
            return self.prose(text)
        shown = self.walk(inner, place, depth + 1, found)
        return text if shown is inner else dumps(shown)
