"""What a value that its schema refuses could have meant."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import StrEnum

from agent_reach.arguments.dates import read_date
from agent_reach.arguments.days import Doubt
from agent_reach.arguments.faults import BadArguments
from agent_reach.arguments.parsing import from_text
from agent_reach.arguments.shape import Shape
from agent_reach.arguments.text import narrow
from agent_reach.config.defaults import Limits
from agent_reach.model.json import Json

_NUMBER = re.compile(r"[+-]?\d{1,100}(?:\.\d{1,100})?(?:[eE][+-]?\d{1,2})?", re.ASCII)
_BOOLEANS = {"true": True, "yes": True, "是": True, "false": False, "no": False, "否": False}


class Kind(StrEnum):
    """Of a repair, as the trace names it."""

    JSON_TEXT = "json_text"
    NULL = "null"
    NUMBER = "number"
    BOOLEAN = "boolean"
    STRING = "string"
    WIDTH = "width"
    ENUM = "enum"
    DATE = "date"
    NEAREST_DATE = "nearest_date"
    START_OF_DAY = "start_of_day"


@dataclass(frozen=True, slots=True)
class Reading:
    value: Json
    kind: Kind


def scalar_readings(value: Json, shape: Shape) -> Iterator[Reading]:
    """Not all of them are valid. Dates and JSON text are read apart."""
    if value is None or isinstance(value, dict | list):
        return
    yield from (Reading(meaning, Kind.ENUM) for meaning in shape.choices.meanings(value))
    if type(value) is int:
        yield Reading(str(value), Kind.STRING)
    if isinstance(value, str):
        tidy = narrow(value).strip()
        if tidy.lower() in _BOOLEANS:
            yield Reading(_BOOLEANS[tidy.lower()], Kind.BOOLEAN)
        # Text that is too long or of the wrong pattern is a wrong string, not a number in disguise.
        if "string" not in shape.types and (number := exact_number(tidy)) is not None:
            yield Reading(number, Kind.NUMBER)
        if tidy != value:
            yield Reading(tidy, Kind.WIDTH)


def exact_number(text: str) -> int | float | None:
    """None where a float would lose a digit."""
    if not _NUMBER.fullmatch(text):
        return None
    written = Decimal(text)
    if written == int(written):
        return int(written)
    return float(written) if Decimal(repr(float(written))) == written else None


def embedded_json(text: str, limits: Limits) -> Json:
    """The object or array that `text` spells in full, or None."""
    with suppress(BadArguments):
        if text.lstrip().startswith(("{", "[")):
            return from_text(text, limits)
    return None


def date_readings(text: str, shape: Shape, now: datetime, *, may_guess: bool) -> list[Reading] | None:
    """None for text that is no date, and no readings for a date that does not exist."""
    mention = read_date(text, now, shape.keywords.get("x-prefer"))
    if mention is None:
        return None
    readings = [_date_reading(candidate, shape, now) for candidate in mention.candidates]
    readings = list(dict.fromkeys(readings))
    allowed = [reading for reading in readings if shape.accepts(reading.value)]
    if may_guess and mention.doubt is Doubt.WHICH and len(allowed) > 1:
        return [Reading(allowed[0].value, Kind.NEAREST_DATE)]
    return readings


def _date_reading(candidate: date, shape: Shape, now: datetime) -> Reading:
    if shape.date_format == "date":
        return Reading(candidate.isoformat()[:10], Kind.DATE)
    if isinstance(candidate, datetime):
        return Reading(candidate.isoformat(), Kind.DATE)
    return Reading(datetime.combine(candidate, time(), now.tzinfo).isoformat(), Kind.START_OF_DAY)
