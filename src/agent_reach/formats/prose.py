"""Shortening a tool's prose. Names, types, enums, bounds and `required` are never touched."""

import re
from enum import IntEnum

from agent_reach.formats.schemas import with_children
from agent_reach.model.json import JsonObject


class Detail(IntEnum):
    FULL = 0
    SHORT = 1
    """First sentences, and those that say when not to use the tool or how to write a value."""
    BARE = 2
    """As above for the tool; for a parameter, only how to write its value."""


_SENTENCE_END = re.compile(r"(?<=[。！？])|(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+(?=[^a-z])|\n\s*\n\s*")
_CAUTION = re.compile(
    r"(?i)\b(?:not|never|don't|only|instead|before|must)\b|不要|不[用适可能]|勿|仅|必须|请用"
)
_FORM = re.compile(
    r"(?i)\b(?:format(?:ted)?|ISO[ -]?\d+|one of|in (?:cents|\w*seconds|minutes))\b|YYYY"
    r"|格式|单位|可选值|取值"
)
_TOOL_CHARS = {Detail.SHORT: 320, Detail.BARE: 140}
_PARAMETER_CHARS = {Detail.SHORT: 160, Detail.BARE: 100}
_DECORATION = ("title", "examples", "example")


def shortened_description(text: str, detail: Detail) -> str:
    if detail is Detail.FULL:
        return text
    first, *others = _sentences(text)
    room = _TOOL_CHARS[detail]
    cautions = " ".join(filter(_CAUTION.search, others))
    return f"{_clipped(first, room)} {_clipped(cautions, room // 2)}".strip()


def shortened_schema(schema: JsonObject, detail: Detail) -> JsonObject:
    """The root keeps its description, which may state a choice between parameters."""
    if detail is Detail.FULL:
        return schema

    def shorten(node: JsonObject) -> JsonObject:
        kept = {key: value for key, value in node.items() if key not in _DECORATION}
        first, *others = _sentences(str(kept.pop("description", "")))
        said = [first] if detail is Detail.SHORT else []
        if "enum" not in node:
            said += filter(_FORM.search, others if said else [first, *others])
        if text := _clipped(" ".join(said).strip(), _PARAMETER_CHARS[detail]):
            kept["description"] = text
        return with_children(kept, shorten)

    return with_children({key: value for key, value in schema.items() if key not in _DECORATION}, shorten)


def _sentences(text: str) -> list[str]:
    return [" ".join(sentence.split()) for sentence in _SENTENCE_END.split(text.strip()) if sentence] or [""]


def _clipped(text: str, room: int) -> str:
    """A Chinese character costs about three Latin ones, as it does in UTF-8."""
    encoded = text.encode()
    if len(encoded) <= room:
        return text
    kept = encoded[:room].decode(errors="ignore")
    return f"{kept.rpartition(' ')[0] if ' ' in kept[-20:] else kept}…"
