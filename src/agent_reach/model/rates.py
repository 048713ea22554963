"""Rates as people write them: `30/minute`, `5 per second`, `100/10 minutes`."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600, "day": 86400}
_RATE = re.compile(rf"\s*(\d+)\s*(?:/|per)\s*([1-9]\d*)?\s*({'|'.join(_SECONDS)})s?\s*", re.IGNORECASE)


class Rate(NamedTuple):
    calls: int
    window_s: int


def parse_rate(text: str) -> Rate:
    found = _RATE.fullmatch(text)
    if not found or not int(found[1]):
        raise ValueError("write a rate such as 30/minute, 5/second or 1000/day")
    return Rate(int(found[1]), int(found[2] or 1) * _SECONDS[found[3].lower()])


def _checked(text: str) -> str:
    parse_rate(text)
    return text


RateText = Annotated[str, AfterValidator(_checked)]
