"""Hidden values that are quoted somewhere else, with no field name to go by."""

import json
import re
from collections.abc import Callable, Iterator
from os.path import commonprefix
from typing import TypeAlias
from urllib.parse import quote

from agent_reach.model.json import Json
from agent_reach.results.masks import masked_text
from agent_reach.results.mentions import HIDDEN

Found: TypeAlias = list[tuple[Json, bool]]
"""The values of hidden fields, each with whether it is removed rather than masked."""

_SHORTEST_VALUE = 2
_WORD_CHARS = 5
"""A value this short is hidden only as a whole word: "42", but not in "1420"."""
_TELLING_CHARS = 20
_MOST_SEARCHED_CHARS = 2_000_000_000
"""Text that would take longer than this to search for every hidden value is hidden whole."""


def without_echoes(data: Json, found: Found) -> Json:
    """`data` with those values taken out of each of its strings."""
    if not found:
        return data
    text = "\n".join(_leaves(data))
    shown = {
        form: HIDDEN if removes else masked_text(value)
        for held, removes in sorted(found, key=lambda hit: hit[1])
        for value in _leaves(held)
        if len(value) >= _SHORTEST_VALUE
        for form in _forms(value)
    }
    if len(shown) * len(text) > _MOST_SEARCHED_CHARS:
        return _each_string(data, lambda _: HIDDEN)
    for form in list(shown):
        # A long value may be quoted with its end cut off.
        if len(form) > _TELLING_CHARS and (at := text.find(form[:_TELLING_CHARS])) >= 0:
            shown.setdefault(commonprefix([form, text[at : at + len(form)]]), HIDDEN)  # noqa: RUF071
    quoted = sorted((form for form in shown if form in text), key=len, reverse=True)
    if not quoted:
        return data
    pattern = re.compile("|".join(map(_pattern, quoted)))
    return _each_string(data, lambda string: pattern.sub(lambda match: shown[match[0]], string))


def _pattern(form: str) -> str:
    escaped = re.escape(form)
    return escaped if len(form) > _WORD_CHARS else rf"(?<![A-Za-z0-9]){escaped}(?![A-Za-z0-9])"


def _each_string(data: Json, change: Callable[[str], str]) -> Json:
    if isinstance(data, dict):
        return {key: _each_string(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_each_string(item, change) for item in data]
    return change(data) if isinstance(data, str) else data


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
