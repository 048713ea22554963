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
from agent_reach.routing.codes import TOKEN, could_answer, is_code, is_introduced, stands_alone
from agent_reach.routing.fields import Field

_NUMBER = re.compile(r"(?<![\w.-])-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?![\w-])", re.ASCII)
_SAMPLE = re.compile(r"(?<![A-Za-z0-9])[A-Za-z#]+[_-]?\d[\d_-]*(?<=\d)")
_FORMATS = {
    "email": re.compile(r"[^@]+@[^@]+\.[A-Za-z]+"),
    "uuid": re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
}
NEGATION = re.compile(
    r"(?:不是|不要|不在|除了|别用|并非|\bnot|n't|\bexcept)\s*"
    r"(?:the |in |from |那个?|这个?)?(?:order |订单)?\s*$",
    re.I,
)


class Mention(NamedTuple):
    value: Json
    start: int
    end: int
    by_look: bool = False
    """Nothing ties it to this field but that it looks like an identifier."""


def mentions(
    fields: Iterable[Field], text: str, now: datetime, *, is_write: bool
) -> dict[str, list[Mention]]:
    """For each field, what `text` (with full-width forms folded) says that it could be."""
    found = {
        field.name: list(_mentions(field, text, now, is_write)) for field in fields if not field.is_identity
    }
    tied = {mention.start for each in found.values() for mention in each if not mention.by_look}

    def counts(mention: Mention) -> bool:
        return not (mention.by_look and mention.start in tied) and not _is_negated(mention, text)

    return {name: kept for name, each in found.items() if (kept := list(filter(counts, each)))}


def strays(said: dict[str, list[Mention]], text: str) -> list[str]:
    """The codes in `text` that no field took."""
    taken = [mention for each in said.values() for mention in each]
    return [
        found[0]
        for found in TOKEN.finditer(text)
        if is_code(found) and not any(each.start < found.end() and found.start() < each.end for each in taken)
    ]


def contested(found: dict[str, list[Mention]]) -> set[str]:
    """Fields that claim the same words, such as one city for both `from` and `to`."""
    claims = Counter(start for each in found.values() for start in {mention.start for mention in each})
    return {name for name, each in found.items() if any(claims[mention.start] > 1 for mention in each)}


def bare_values(field: Field, text: str, now: datetime) -> list[Mention]:
    """What an answer can be, when the question was about this field and no other."""
    if exact := field.shape.choices.meanings(text):
        return [Mention(value, 0, len(text)) for value in exact]
    found: list[Mention] = []
    if field.is_identifier and field.is_free_text:
        tokens = (each for each in TOKEN.finditer(text) if re.search(r"\d", each[0]))
        found = [Mention(each[0], *each.span(), by_look=could_answer(each)) for each in tokens]
    elif {"integer", "number"} & set(field.shape.types):
        numbers = (
            Mention(exact_number(each[0].replace(",", "")), *each.span()) for each in _NUMBER.finditer(text)
        )
        found = [each for each in numbers if each.value is not None and field.shape.accepts(each.value)]
        dates = list(find_dates(text, now, "past")) if found else []
        found = [each for each in found if not any(date.start <= each.start < date.end for date in dates)]
    return [each for each in found if not _is_negated(each, text)]


def _is_negated(mention: Mention, text: str) -> bool:
    return NEGATION.search(text[max(mention.start - 40, 0) : mention.start]) is not None


def _mentions(field: Field, text: str, now: datetime, is_write: bool) -> Iterator[Mention]:
    if field.shape.choices.values:
        return _choices(field, text)
    if field.shape.date_format:
        return _dates(field, text, now, is_write)
    return _tokens(field, text)


def _codes(field: Field, text: str) -> Iterator[Mention]:
    tokens = [(found, is_introduced(field, found)) for found in TOKEN.finditer(text)]
    # In "order A7 or A9", the second is known by the first.
    outlines = {_outline(found[0]) for found, introduced in tokens if introduced or stands_alone(found)}
    for found, introduced in tokens:
        alike = _outline(found[0]) in outlines and could_answer(found)
        if introduced or (field.required and (alike or stands_alone(found))):
            # "#" before digits alone only says "number".
            token = re.sub(r"^#(?=\d+$)", "", found[0])
            readings = (token, int(token)) if token.isdigit() else (token,)
            for value in list(filter(field.shape.accepts, readings))[:1]:
                yield Mention(value, *found.span(), by_look=not introduced)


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
    if field.is_identifier and not (form or outlines or "pattern" in keywords):
        yield from _codes(field, text)
        return
    for found in TOKEN.finditer(text):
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
