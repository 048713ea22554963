"""Removing and masking the fields that a role may not see."""

import json
import re
from collections.abc import Iterator
from os.path import commonprefix
from typing import TypeAlias
from urllib.parse import quote

from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.model.shaping import Hiding
from agent_reach.results.masks import masked, masked_text
from agent_reach.results.mentions import HIDDEN, Mentions
from agent_reach.results.parsing import parsed
from agent_reach.results.places import FieldRule, Place

_DEEPEST = 200
"""What lies deeper is hidden unread."""
_SHORTEST_VALUE = 2
_WORD_CHARS = 5
"""A value this short is hidden only as a whole word: "42", but not in "1420"."""
_TELLING_CHARS = 20
_MOST_SEARCHED_CHARS = 2_000_000_000
"""A text that would take longer than this to search for every hidden value is hidden whole."""

_Found: TypeAlias = list[tuple[Json, bool]]
"""The values of hidden fields, each with whether it is removed rather than masked."""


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
        found: _Found = []
        walker.walk(source, walker.root, 0, found)
        if parsed(text) is text:
            # Known values go first, because that shows where an unquoted one ends.
            return walker.mentions.hidden(_without_values(text, found))
        return _without_values(walker.walk(text, walker.root, 0, found), found)

    def own_words(self, texts: list[str], source: Json) -> list[str]:
        """For our own sentences, which name fields freely: only the hidden values of `source` go."""
        found: _Found = []
        if walker := self._for_models:
            walker.walk(source, walker.root, 0, found)
        return [_without_values(text, found) for text in texts] if found else texts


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

    def walk(self, value: Json, place: Place, depth: int, found: _Found | None) -> Json:
        """`value` itself where nothing in it is hidden. What is hidden is added to `found`."""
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

    def _object(self, value: JsonObject, place: Place, depth: int, found: _Found | None) -> JsonObject:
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

    def _list(self, value: list[Json], place: Place, depth: int, found: _Found | None) -> list[Json]:
        copy, changed = [], False
        for index, item in enumerate(value):
            step = place.item(index) if place.counts_items else place
            if not step.removes:
                copy.append(self.walk(item, step, depth, found))
            elif found is not None:
                found.append((item, True))
            changed = changed or step.removes or copy[-1] is not item
        return copy if changed else value

    def _string(self, text: str, place: Place, depth: int, found: _Found | None) -> str:
        if ":" not in text and "=" not in text and "<" not in text and "：" not in text:
            return text
        inner = parsed(text)
        if inner is text:
            return self.mentions.hidden(text)
        shown = self.walk(inner, place, depth + 1, found)
        return text if shown is inner else dumps(shown)


def _without_values(text: str, found: _Found) -> str:
    shown = {
        form: HIDDEN if removes else masked_text(value)
        for held, removes in sorted(found, key=lambda hit: hit[1])
        for value in _leaves(held)
        if len(value) >= _SHORTEST_VALUE
        for form in _forms(value)
    }
    if len(shown) * len(text) > _MOST_SEARCHED_CHARS:
        return HIDDEN
    for form in list(shown):
        # A long value may be quoted with its end cut off.
        if len(form) > _TELLING_CHARS and (at := text.find(form[:_TELLING_CHARS])) >= 0:
            shown.setdefault(commonprefix([form, text[at : at + len(form)]]), HIDDEN)
    quoted = sorted((form for form in shown if form in text), key=len, reverse=True)
    patterns = [
        re.escape(form) if len(form) > _WORD_CHARS else rf"(?<![A-Za-z0-9]){re.escape(form)}(?![A-Za-z0-9])"
        for form in quoted
    ]
    return re.sub("|".join(patterns), lambda match: shown[match[0]], text) if patterns else text


def _forms(value: str) -> tuple[str, ...]:
    """As it is, in an address, in JSON and in a Python repr."""
    if value.isascii() and value.isalnum():
        return (value,)
    in_url = quote(value, safe="", errors="replace")
    in_json = (json.dumps(value, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
    return value, in_url, in_url.replace("%20", "+"), repr(value)[1:-1], *in_json


def _leaves(value: Json) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting.extend(value.values() if isinstance(value, dict) else value)
        elif value is not None and not isinstance(value, bool):
            yield str(value)
