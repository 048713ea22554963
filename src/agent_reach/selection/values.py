"""Whether the values in a request are of the kinds that a candidate's parameters take.

A value that the request leaves out never counts against a candidate: it can be asked for.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agent_reach.model.json import Json, JsonObject
from agent_reach.selection.words import spaced, words

VALUES = ("takes_numbers", "takes_date", "takes_choice")

_MOST = 4
_MAX_DEPTH = 4
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?/\d\d?/\d{2,4}|(?:\d{4}年)?\d\d?月(?:\d\d?[日号])?|[今明后昨前]天"
    rf"|\b(?:{_MONTH} \d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH})\b(?:,? \d{{4}})?"
    r"|\b(?:tomorrow|yesterday|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_NUMBER = re.compile(
    r"(?<![a-z\d^])\d++(?:[.,]\d+)*+(?![a-z]+\d)|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b"
)
_NUMBERED = re.compile(r"\b(?:ids?|no|number|code|phone|amount)$|号$", re.IGNORECASE)
"""Names of fields that hold digits, whatever their type."""
_DATED = re.compile(r"date\b|yyyy|日期|时间")


@dataclass(frozen=True, slots=True)
class Takes:
    numbers: int
    date: bool
    choices: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Says:
    numbers: int
    date: bool
    text: str


def takes(parameters: JsonObject) -> Takes:
    fields = list(_fields("", parameters, _MAX_DEPTH))
    numbers = sum(_holds_number(name, field) for name, field in fields)
    about = " ".join(f"{name} {f.get('format', '')} {f.get('description', '')}" for name, f in fields)
    enums = [enum for _, field in fields if isinstance(enum := field.get("enum"), list)]
    choices = {_plain(each) for enum in enums for each in enum if isinstance(each, str) and len(each) > 1}
    dated = bool(_DATED.search(about.casefold().replace("_", " ")))
    return Takes(numbers, dated, tuple(choices - {"  "}))


def says(request: str) -> Says:
    rest, dates = _DATE.subn(" ", request.casefold())
    return Says(len(_NUMBER.findall(rest)), bool(dates), f" {' '.join(words(request))} ")


def fitness(said: Says, taken: Takes) -> tuple[float, ...]:
    """The `VALUES` signals."""
    return (
        -min(max(min(said.numbers, _MOST) - taken.numbers, 0), 2) / 2,
        float(said.date and taken.date),
        float(any(choice in said.text for choice in taken.choices)),
    )


def _holds_number(name: str, field: JsonObject) -> bool:
    kinds = kind if isinstance(kind := field.get("type"), list) else [kind]
    return "integer" in kinds or "number" in kinds or bool(_NUMBERED.search(spaced(name)))


def _plain(choice: str) -> str:
    plain = " ".join(words(choice))
    return f" {plain} " if plain.isascii() else plain


def _fields(name: str, schema: Json, depth: int) -> Iterator[tuple[str, JsonObject]]:
    if not isinstance(schema, dict) or depth < 0:
        return
    if isinstance(properties := schema.get("properties"), dict):
        for key, inner in properties.items():
            yield from _fields(key, inner, depth - 1)
    elif isinstance(options := schema.get("anyOf"), list) and options and isinstance(options[0], dict):
        # This is how an optional value is usually written.
        yield from _fields(name, {"description": schema.get("description", "")} | options[0], depth - 1)
    elif "items" in schema:
        yield from _fields(name, schema["items"], depth - 1)
    elif name:
        yield name, schema
