"""Whether the values in a request are of the kinds that a candidate's parameters take.

A value that the request leaves out never lowers a candidate's score: it can be asked for.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from agent_reach.model.json import Json, JsonObject, list_in, object_in
from agent_reach.selection.words import spaced, words

VALUES = ("takes_numbers", "takes_date", "takes_id", "takes_choice", "takes_others")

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
_MAYBE_NUMBER = re.compile(
    r"\d+(?:\.\d+|,\d{3}\b)*|[零〇一二两俩三四五六七八九十百千万亿半]+"
    r"|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|for|fif|six|seven"
    r"|eigh|nine)t(?:een|y)|twenty|hundred|thousand|million|dozen|half|once|twice)\b"
)
"""Generous, since a number that is overlooked would count against the tool that takes it."""
_LONG_VALUES = re.compile(
    r"(?P<url>https?://[!-~]+)|(?P<email>(?<![\w.+-])[\w.+-]+@[a-z\d-]+(?:\.[a-z\d-]+)+)"
    r"|(?P<date>\d{4}[-/]\d\d?[-/]\d\d?(?:T[\d:.+Z-]+)?)|(?P<numbers>\[[\d\s.,\[\]-]+\])"
    r"|(?P<id>\b(?=[a-f-]*\d)(?=[\d-]*[a-f])[a-f\d][a-f\d-]{5,63}\b)",
    re.ASCII,
)
_NUMBERED = re.compile(r"\b(?:ids?|no|number|code|phone|amount)$|号$", re.IGNORECASE)
"""Names of fields that hold digits, whatever their type."""
_ID = re.compile(r"(?<![a-z\d])(?=[a-z-]{0,8}\d)(?=[\d-]{0,20}[a-z])[a-z\d][a-z\d-]{4}|\bid\b")
"""The start of a run of letters and digits together, or the word itself."""
_IDENTIFYING = re.compile(r"\b(?:ids?|uuid|no|key|sha|hash|revision|ref)$|号$", re.IGNORECASE)
_DATED = re.compile(r"date\b|yyyy|日期|时间")
_OTHER_KINDS = [
    (re.compile(value, re.ASCII), re.compile(name, re.IGNORECASE))
    for value, name in (
        (r"https?://|www\.|(?<![\w@.])\w+\.com\b", r"\bur[li]|\blink|website|endpoint|网址|链接"),
        (r"\w@\w", r"mail|邮箱"),
        (
            r"[/\\]\w+[/\\.]|\w\.(?:txt|csv|pdf|json|png|jpe?g|mp[34]|xlsx?|docx?|py|wav)\b",
            r"path|\bfile|文件|路径",
        ),
        (r"\d:\d\d|\d ?(?i:am|pm)\b|o'clock|noon|morning|evening|\d点|[上下]午", r"time\b|时间"),
        (
            r"\b(?:in|at|near|from|to|of|for) [A-Z][a-z]|, [A-Z]{2}\b"
            r"|[市省区县](?![场钱别分块])|北京|上海|广州|深圳",
            r"location|\bcity|address|country|region|\bplace|destination|area|地点|城市|地址|位置|地区",
        ),
        (r"[$€£¥]|dollar|USD|euro|\d万?元", r"price|amount|budget|cost|currency|principal|金额|价格|预算"),
        (r"%|percent", r"\brate|percent|probabil|率|百分"),
        (
            r"\d ?(?:day|week|month|year|night|hour|minute|天|周|个月|小时|分钟)"
            r"|\b(?:last|past|next) (?:\w+ )?(?:day|week|month|year)",
            r"days|years|period|duration|nights|months|time ?frame|时长|天数|(?<![日星])期",
        ),
        (r"\b(?:19|20)\d\d\b(?![-/])", r"year|season|年"),
        (r"""(?<!\w)['"“‘《]""", r"name|title|text|message|content|query|string|名|内容"),
    )
]
"""A value as a request writes it, and the name of a field for it: a link, an email address, a file, a time of
day, a place, money, a percentage, a length of time, a year, and quoted text."""


@dataclass(frozen=True, slots=True)
class Takes:
    numbers: int
    date: bool
    id: bool
    choices: tuple[str, ...]
    others: frozenset[int]
    """Places in `_OTHER_KINDS`."""
    required_numbers: int


@dataclass(frozen=True, slots=True)
class Says:
    numbers: int
    date: bool
    id: bool
    text: str
    others: frozenset[int]
    most_numbers: int


def takes(parameters: JsonObject, supplied: Collection[str] = ()) -> Takes:
    """`supplied` names the parameters whose values need not come from the request."""
    fields = list(_fields("", parameters, _MAX_DEPTH))
    numbers = sum(_holds_number(name, field) for name, field in fields)
    about = " ".join(f"{name} {f.get('format', '')} {f.get('description', '')}" for name, f in fields)
    enums = [enum for _, field in fields if isinstance(enum := field.get("enum"), list)]
    choices = {_plain(each) for enum in enums for each in enum if isinstance(each, str) and len(each) > 1}
    dated = bool(_DATED.search(about.casefold().replace("_", " ")))
    names = [spaced(name) for name, _ in fields]
    listed = ", ".join(names)
    others = frozenset(place for place, (_, name) in enumerate(_OTHER_KINDS) if name.search(listed))
    identified = any(map(_IDENTIFYING.search, names))
    required = _required_numbers(parameters, supplied)
    return Takes(numbers, dated, identified, tuple(choices - {"  "}), others, required)


def says(request: str) -> Says:
    rest, dates = _DATE.subn(" ", request.casefold())
    others = frozenset(place for place, (value, _) in enumerate(_OTHER_KINDS) if value.search(request))
    text = f" {' '.join(words(request))} "
    most = len(_MAYBE_NUMBER.findall(rest))
    return Says(len(_NUMBER.findall(rest)), bool(dates), bool(_ID.search(rest)), text, others, most)


def without_long_values(request: str) -> str:
    """Each named by its kind. To a model they are many tokens, and an address has a subject of its own."""
    return _LONG_VALUES.sub(lambda found: str(found.lastgroup), request)


def fitness(said: Says, taken: Takes) -> tuple[float, ...]:
    """The `VALUES` signals."""
    return (
        -min(max(min(said.numbers, _MOST) - taken.numbers, 0), 2) / 2,
        float(said.date and taken.date),
        float(said.id and taken.id),
        float(any(choice in said.text for choice in taken.choices)),
        len(said.others & taken.others) / 2,
    )


def lacking(said: Says, taken: Takes) -> int:
    """How many of the numbers that it requires the request cannot have given, up to two."""
    return min(max(taken.required_numbers - said.most_numbers, 0), 2)


def _required_numbers(parameters: JsonObject, supplied: Collection[str]) -> int:
    required = list_in(parameters.get("required"))
    fields = [
        object_in(field)
        for name, field in object_in(parameters.get("properties")).items()
        if name in required and name not in supplied
    ]
    return sum(f.get("type") in ("integer", "number") and not f.keys() & {"default", "const"} for f in fields)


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
