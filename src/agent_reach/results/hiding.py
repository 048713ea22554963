"""Removing and masking the fields that a role may not see."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypeAlias
from urllib.parse import quote

from agent_reach.model.json import Json, dumps
from agent_reach.model.shaping import Hiding
from agent_reach.results.masks import masked, masked_text
from agent_reach.results.mentions import HIDDEN, Mentions
from agent_reach.results.paths import folded, parsed, segments

_DEEPEST = 200
"""What lies deeper is hidden unread."""
_MOST_KEYS = 10_000
"""Remembered for each place. Results that use ids as keys would otherwise fill memory."""
_SHORTEST_VALUE = 2
_MOST_SEARCHED_CHARS = 2_000_000_000
"""A text that would take longer than this to search for every hidden value is hidden whole."""


@dataclass(frozen=True, slots=True)
class _Rule:
    rest: tuple[str, ...]
    """The folded path that is still to be matched."""
    removes: bool


_Found: TypeAlias = list[tuple[Json, bool]]
"""The values of hidden fields, each with whether it is removed rather than masked."""
_Step: TypeAlias = "_Place | bool"
"""Where a key leads: on to another place, or to a field that is removed (True) or masked (False)."""


class _Place:
    """The rules that are in play at some place in a value. Each key is matched against them only once."""

    def __init__(
        self, rules: frozenset[_Rule], anywhere: frozenset[_Rule], known: dict[object, "_Place"]
    ) -> None:
        self._rules = rules
        self._anywhere = anywhere
        self._known = known
        self.steps: dict[str, _Step] = {}
        self.counts_items = any(rule.rest[0] == "*" or rule.rest[0].isdecimal() for rule in rules - anywhere)

    def step(self, key: str) -> _Step:
        if len(self.steps) >= _MOST_KEYS:
            self.steps = {}
        rules = self._rules
        # A flattened key such as "customer.phone" is a path.
        for name in folded(key).split("."):
            rules = _advanced(rules, name)
            if ended := [rule.removes for rule in rules if not rule.rest]:
                self.steps[key] = any(ended)
                return any(ended)
            rules |= self._anywhere
        place = self.steps[key] = self._place(rules)
        return place

    def item(self, index: int) -> _Step:
        """Paths go through a list, and may also name its items by `*` or by number."""
        counted = frozenset(r for r in self._rules - self._anywhere if r.rest[0] in ("*", str(index)))
        rules = _advanced(counted, str(index))
        ended = [rule.removes for rule in rules if not rule.rest]
        return any(ended) if ended else self._place(rules | self._rules)

    def _place(self, rules: frozenset[_Rule]) -> "_Place":
        if rules not in self._known:
            self._known[rules] = _Place(rules, self._anywhere, self._known)
        return self._known[rules]


def _advanced(rules: frozenset[_Rule], name: str) -> frozenset[_Rule]:
    return frozenset(
        _Rule(rule.rest[1:], rule.removes)
        for rule in rules
        if rule.rest[0] == name or ("*" in rule.rest[0] and fnmatchcase(name, rule.rest[0]))
    )


class _Walker:
    def __init__(self, removed: tuple[str, ...], masks: tuple[str, ...]) -> None:
        rules = {
            path: _Rule(tuple(map(folded, segments(path))), path in removed)
            for path in (*removed, *masks)
            if segments(path)
        }
        # Backends wrap their records in envelopes, so a path matches at any depth unless it starts with `$.`.
        anywhere = frozenset(rule for path, rule in rules.items() if not path.startswith("$."))
        self.root = _Place(frozenset(rules.values()), anywhere, {})
        self.mentions = Mentions(
            {_last_name(rule) for rule in rules.values() if rule.removes},
            {_last_name(rule) for rule in rules.values() if not rule.removes},
        )

    def walk(self, value: Json, place: _Place, depth: int, found: _Found | None) -> Json:
        """`value` itself where nothing in it is hidden. What is hidden is added to `found`."""
        if isinstance(value, str):
            return self._string(value, place, depth, found)
        if not isinstance(value, dict | list):
            return value
        if depth > _DEEPEST:
            return HIDDEN
        if isinstance(value, dict):
            return self._object(value, place, depth + 1, found)
        return self._list(value, place, depth + 1, found)

    def _object(self, value: Json, place: _Place, depth: int, found: _Found | None) -> Json:
        copy = value
        steps = place.steps
        for key, item in value.items():
            step = steps.get(key)
            if step is None:
                step = place.step(str(key))
            if isinstance(step, _Place):
                kind = type(item)
                # Most values are numbers and plain words, and are not worth a call.
                if kind is int or (kind is str and item.isalnum()):
                    continue
                shown = self.walk(item, step, depth, found)
                if shown is item:
                    continue
            else:
                shown = self._hit(item, step, place, depth, found)
            if copy is value:
                copy = dict(value)
            if step is True:
                del copy[key]
            else:
                copy[key] = shown
        return copy

    def _list(self, value: Json, place: _Place, depth: int, found: _Found | None) -> Json:
        copy, changed = [], False
        for index, item in enumerate(value):
            step = place.item(index) if place.counts_items else place
            if isinstance(step, _Place):
                shown = self.walk(item, step, depth, found)
            else:
                shown = self._hit(item, step, place, depth, found)
            changed = changed or shown is not item or step is True
            if step is not True:
                copy.append(shown)
        return copy if changed else value

    def _hit(self, value: Json, removes: bool, place: _Place, depth: int, found: _Found | None) -> Json:
        if found is not None:
            found.append((value, removes))
        if removes:
            return None
        # A masked record may hold a field that is to be removed outright.
        return masked(self.walk(value, place, depth, found) if isinstance(value, dict | list) else value)

    def _string(self, text: str, place: _Place, depth: int, found: _Found | None) -> str:
        if ":" not in text and "=" not in text and "<" not in text and "：" not in text:
            return text
        inner = parsed(text)
        if inner is text:
            return self.mentions.hidden(text)
        shown = self.walk(inner, place, depth + 1, found)
        return text if shown is inner else dumps(shown)


def _last_name(rule: _Rule) -> str:
    """Free text has no paths, so there a rule holds for every field of that name."""
    return next((name for name in reversed(rule.rest) if name != "*" and not name.isdecimal()), "*")


class Hider:
    """Applies one role's `hide`, `mask` and `rules_only`. It is false when there is nothing to hide."""

    def __init__(self, hiding: Hiding) -> None:
        removed = (*hiding.hide, *hiding.rules_only)
        self._for_models = _Walker(removed, hiding.mask) if removed or hiding.mask else None
        self._for_rules = self._for_models
        if hiding.rules_only:
            self._for_rules = _Walker(hiding.hide, hiding.mask) if hiding.hide or hiding.mask else None

    def __bool__(self) -> bool:
        return self._for_models is not None

    def value(self, data: Json, *, for_rules: bool = False) -> Json:
        """`data` is never changed. The answer shares with it the parts that hold nothing hidden."""
        walker = self._for_rules if for_rules else self._for_models
        return data if walker is None else walker.walk(data, walker.root, 0, None)

    def text(self, text: str, source: Json = None) -> str:
        """For a backend's words or an exception's message, which may also quote a hidden value of `source`."""
        walker = self._for_models
        if walker is None:
            return text
        found: _Found = []
        walker.walk(source, walker.root, 0, found)
        shown = walker.walk(
            _without_values(text, found) if parsed(text) is text else text, walker.root, 0, found
        )
        return _without_values(shown, found)


def _without_values(text: str, found: _Found) -> str:
    values = {
        form: HIDDEN if removes else masked_text(value)
        for held, removes in sorted(found, key=lambda hit: hit[1])
        for value in _leaves(held)
        for form in (value, quote(value, errors="replace"), repr(value)[1:-1], ascii(value)[1:-1])
        if len(value) >= _SHORTEST_VALUE
    }
    if len(values) * len(text) > _MOST_SEARCHED_CHARS:
        return HIDDEN
    quoted = sorted((form for form in values if form in text), key=len, reverse=True)
    if not quoted:
        return text
    # "42" is hidden as a word, and not inside "1420".
    patterns = (
        re.escape(f) if len(f) > 5 else rf"(?<![A-Za-z0-9]){re.escape(f)}(?![A-Za-z0-9])" for f in quoted
    )
    return re.sub("|".join(patterns), lambda match: values[match[0]], text)


def _leaves(value: Json) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting.extend(value.values() if isinstance(value, dict) else value)
        elif value is not None and not isinstance(value, bool):
            yield str(value)
