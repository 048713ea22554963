"""Values in the user's own words: by enum, alias, date and pattern."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from agent_reach.arguments.dates import find_dates
from agent_reach.arguments.days import Doubt
from agent_reach.arguments.readings import exact_number
from agent_reach.model.json import Json
from agent_reach.routing.fields import Field

_TOKEN = re.compile(r"#?[A-Za-z0-9](?:[A-Za-z0-9_@.+/-]{0,126}[A-Za-z0-9])?")
_NUMBER = re.compile(r"(?<![\w.-])-?\d+(?:\.\d+)?(?![\w-])", re.ASCII)
_SAMPLE = re.compile(r"(?<![A-Za-z0-9])[A-Za-z#]+[_-]?\d[\d_-]*(?<=\d)")
_FORMATS = {
    "email": re.compile(r"[^@]+@[^@]+\.[A-Za-z]+"),
    "uuid": re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
}
NEGATION = re.compile(
    r"(?:不是|不要|不在|除了|别用|并非|\bnot|n't|\bexcept)\s*(?:the |in |from |那个?|这个?)?$", re.I
)


class Mention(NamedTuple):
    value: Json
    start: int
    end: int


def mentions(
    fields: Iterable[Field], text: str, now: datetime, *, is_write: bool
) -> dict[str, list[Mention]]:
    """For each field, what `text` (with full-width forms folded) says that it could be."""
    found = {
        field.name: list(_mentions(field, text, now, is_write)) for field in fields if not field.is_identity
    }
    return {
        name: kept
        for name, each in found.items()
        if (kept := [mention for mention in each if not NEGATION.search(text[: mention.start])])
    }


def contested(found: dict[str, list[Mention]]) -> set[str]:
    """Fields that claim the same words, such as one city for both `from` and `to`."""
    claims = Counter(start for each in found.values() for start in {mention.start for mention in each})
    return {name for name, each in found.items() if any(claims[mention.start] > 1 for mention in each)}


def bare_values(field: Field, text: str) -> list[Mention]:
    """What an answer can be, when the question was about this field and no other."""
    if exact := field.shape.choices.meanings(text):
        return [Mention(value, 0, len(text)) for value in exact]
    if field.is_identifier and field.is_free_text:
        return [
            Mention(found[0], *found.span()) for found in _TOKEN.finditer(text) if re.search(r"\d", found[0])
        ]
    if {"integer", "number"} & set(field.shape.types):
        numbers = (Mention(exact_number(found[0]), *found.span()) for found in _NUMBER.finditer(text))
        return [each for each in numbers if each.value is not None and field.shape.accepts(each.value)]
    return []


def _mentions(field: Field, text: str, now: datetime, is_write: bool) -> Iterator[Mention]:
    if field.shape.choices.values:
        return _choices(field, text)
    if field.shape.date_format:
        return _dates(field, text, now, is_write)
    return _tokens(field, text)


def _choices(field: Field, text: str) -> Iterator[Mention]:
    spellings = field.shape.choices.spellings
    # One letter, one character or a bare number turns up in any sentence.
    telling = sorted(
        (each for each in spellings if len(each) > 1 and not each.isdigit()), key=len, reverse=True
    )
    patterns = (
        rf"(?<![a-z0-9]){re.escape(each)}(?![a-z0-9])" if each.isascii() else re.escape(each)
        for each in telling
    )
    for found in re.finditer("|".join(patterns), text, re.IGNORECASE) if telling else ():
        # "US" is a country, and "us" is not.
        for value in spellings.get(found[0].casefold(), ()):
            if not (
                isinstance(value, str) and value.isupper() and len(value) < 4 and found[0] == value.lower()
            ):
                yield Mention(value, *found.span())


def _dates(field: Field, text: str, now: datetime, is_write: bool) -> Iterator[Mention]:
    for found in find_dates(text, now, field.shape.keywords.get("x-prefer")):
        nearest_will_do = found.doubt is Doubt.WHICH and not is_write
        for moment in found.candidates[:1] if nearest_will_do else found.candidates:
            if field.shape.date_format == "date":
                day = moment.date() if isinstance(moment, datetime) else moment
                yield Mention(day.isoformat(), found.start, found.end)
            elif isinstance(moment, datetime):
                yield Mention(moment.isoformat(), found.start, found.end)


def _tokens(field: Field, text: str) -> Iterator[Mention]:
    """Each token is put to the schema's own validator, so no user's pattern ever searches a long text."""
    keywords = field.shape.keywords
    form = _FORMATS.get(str(keywords.get("format")))
    samples = _SAMPLE.findall(f"{keywords.get('description')} {keywords.get('examples')}")
    outlines = {_outline(sample) for sample in samples} if field.is_identifier else set()
    for found in _TOKEN.finditer(text):
        token, (start, end) = found[0], found.span()
        if form and not form.fullmatch(token):
            continue
        if not form and not re.search(r"\d", token) and not (token.isupper() and len(token) > 2):
            continue
        if form or "pattern" in keywords or _outline(token) in outlines:
            # A number plate starts with a Chinese character.
            spellings = (token, token.upper(), token.lstrip("#"), text[max(start - 1, 0) : end])
            if value := next(filter(field.shape.accepts, spellings), None):
                yield Mention(value, start, end)


def _outline(token: str) -> str:
    """`S-2027-0042` is like `S-2026-17`."""
    return re.sub(r"\d+", "9", token.upper())
