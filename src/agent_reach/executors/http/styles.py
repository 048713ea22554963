"""OpenAPI's parameter styles: one JSON value as the text of a path, query, header, cookie or form."""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias
from urllib.parse import quote

from agent_reach.executors.http.messages import is_json, split_content_type
from agent_reach.model.http import Encoding
from agent_reach.model.json import Json, dumps

Escape: TypeAlias = Callable[[str], str]
Pairs: TypeAlias = list[tuple[str, str]]

_DELIMITERS: dict[str | None, str] = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_is_unreserved = re.compile(r"[A-Za-z0-9_.~-]*").fullmatch
_RESERVED = ":/?@!$'()*,[]="
"""Those of RFC 3986 that cannot end the value or start another."""


def escape_all(text: str) -> str:
    return text if _is_unreserved(text) else quote(text, safe="")


def url_escape(encoding: Encoding, charset: str | None = None) -> Escape:
    if not encoding.allow_reserved and charset is None:
        return escape_all
    return lambda text: quote(text, _RESERVED if encoding.allow_reserved else "", charset)


def text_of(value: Json) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        # JSON Schema takes 2.0 for an integer, and a backend's parser does not.
        return str(int(value))
    return "" if value is None else dumps(value)


def as_text(name: str, value: Json, encoding: Encoding, escape: Escape) -> str:
    """For a path or a header."""
    value = _as_content(value, encoding)
    if isinstance(value, str) and encoding.style is None:
        return escape(value)
    style, explode = encoding.style, bool(encoding.explode)
    if style == "matrix":
        pairs = _named(name, value, explode, ",", escape)
        return "".join(f";{escape(key)}={text}" if text else f";{escape(key)}" for key, text in pairs)
    prefix = "." if style == "label" else ""
    delimiter = prefix if prefix and explode else _delimiter(style, escape)
    if explode and isinstance(value, dict):
        return prefix + delimiter.join(f"{escape(key)}={escape(text_of(v))}" for key, v in value.items())
    return prefix + _joined(value, delimiter, escape)


def as_pairs(name: str, value: Json, encoding: Encoding, escape: Escape) -> Pairs:
    """For a query, cookie or form: plain names with escaped values. Null gives none."""
    if value is None:
        return []
    value = _as_content(value, encoding)
    if isinstance(value, str):
        return [(name, escape(value))]
    style = encoding.style or "form"
    if style == "deepObject":
        return [(key, escape(text_of(leaf))) for key, leaf in _leaves(name, value)]
    explode = style == "form" if encoding.explode is None else encoding.explode
    return _named(name, value, explode, _delimiter(style, escape), escape)


def as_query(pairs: Pairs) -> str:
    return "&".join([f"{escape_all(name)}={text}" for name, text in pairs])


def _as_content(value: Json, encoding: Encoding) -> Json:
    if encoding.content_type is None:
        return value
    return dumps(value) if is_json(split_content_type(encoding.content_type)[0]) else value


def _delimiter(style: str | None, escape: Escape) -> str:
    return escape(_DELIMITERS[style]) if style in _DELIMITERS else ","


def _named(name: str, value: Json, explode: bool, delimiter: str, escape: Escape) -> Pairs:
    if explode and isinstance(value, dict):
        members = [(key, item) for key, item in value.items() if item is not None]
        return [(key, escape(text_of(one))) for key, item in members for one in _listed(item)]
    if explode and isinstance(value, list):
        return [(name, escape(text_of(item))) for item in value]
    return [(name, _joined(value, delimiter, escape))]


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def _joined(value: Json, delimiter: str, escape: Escape) -> str:
    items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else _listed(value)
    return delimiter.join([escape(text_of(item)) for item in items])


def _leaves(name: str, value: Json) -> Iterator[tuple[str, Json]]:
    """OpenAPI defines one level. Deeper ones are written as Rails, PHP and `qs` read them."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value
