"""Dates and times in what people write. Nothing is guessed here: a doubtful one has several candidates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache

from agent_reach.arguments.days import BARE_FORMS, FORMS, Days, Doubt, Reader
from agent_reach.arguments.text import ENGLISH_NUMBER, NUMBER, narrow, number

_LONGEST_DATE = 80
_FLAGS = re.ASCII | re.IGNORECASE
_NOT_MID_NUMBER = r"(?<![\d十百千万零〇])(?<![十百千万零].(?=十))(?<!\d[-/.:])(?<![a-z][-_/])"
_NUMBER_ENDS = r"(?!(?<=\d)\.?\d)"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?", _FLAGS)

# The hours of the day that each word covers. Those past 24 belong to the next morning.
_PERIODS = {
    "凌晨": range(7),
    **dict.fromkeys(("早上", "早晨", "早"), range(3, 12)),
    "上午": range(1, 13),
    "中午": range(11, 15),
    "下午": range(12, 21),
    "傍晚": range(16, 21),
    **dict.fromkeys(("晚上", "夜里", "晚"), range(17, 29)),
    "am": range(12),
    "pm": range(12, 24),
}
_MINUTE_WORDS = {"半": 30, "一刻": 15, "三刻": 45}
_PERIOD = rf"(?:(?P<period>{'|'.join(word for word in _PERIODS if not word.isascii())}) ?)?"
_LEAD = "(?:,? at |,? |,|的|T)?"
_TIMES = (
    rf"{_LEAD}(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)? ?(?P<period>[ap]\.?m\b\.?)",
    rf"{_LEAD}{_PERIOD}(?P<hour>\d\d?)(?P<colon>:)(?P<minute>\d\d)(?::(?P<second>\d\d))?(?!\d)",
    rf"{_LEAD}{_PERIOD}(?!一点[也都儿点])(?P<hour>{NUMBER}) ?[点时]钟?"
    rf"(?:整|(?P<minute>半|[一三]刻|{NUMBER})(?:分(?:(?P<second>{NUMBER})秒)?)?)?",
)
_INSTANTS = (
    rf"(?P<count>{NUMBER}|半) ?个?(?P<unit>小时|钟头|分钟)[之以]?(?:(?P<back>前)|后)",
    rf"\b(?P<count>{ENGLISH_NUMBER}) (?P<unit>hour|minute)s? (?:(?P<back>ago)|from now)\b",
    rf"\bin (?P<count>{ENGLISH_NUMBER}) (?P<unit>hour|minute)s?\b",
)


@dataclass(frozen=True, slots=True)
class Mention:
    start: int
    end: int
    candidates: tuple[date, ...]
    """What it can mean, nearest to now first: datetimes if a time is stated, none if it cannot exist."""
    doubt: Doubt | None = None
    """Why there are several."""


def is_iso(text: str) -> bool:
    """Whether it is a real ISO date, with or without a time and a zone."""
    try:
        return looks_iso(text) and bool(datetime.fromisoformat(text.upper()))
    except ValueError:
        return False


def looks_iso(text: str) -> bool:
    return _ISO.fullmatch(text) is not None


def find_dates(text: str, now: datetime, prefer: str | None = None) -> list[Mention]:
    """The dates in a sentence, in order. `now` carries the time zone; `prefer` is `past` or `future`."""
    text = narrow(text)
    found: list[Mention] = []
    for mention in sorted(_mentions(text, now, prefer), key=lambda each: (each.start, -each.end)):
        if not found or mention.start >= found[-1].end:
            found.append(mention)
    return found


def read_date(text: str, now: datetime, prefer: str | None = None) -> Mention | None:
    """The reading of a text that is a date and nothing else. Its span is that of the tidied text."""
    if len(text) > _LONGEST_DATE:
        return None
    text = " ".join(narrow(text).split())
    if text.lower() in ("now", "现在"):
        return Mention(0, len(text), (now.replace(microsecond=0),))
    mentions = _mentions(text, now, prefer, forms=FORMS + BARE_FORMS)
    return next((each for each in mentions if (each.start, each.end) == (0, len(text))), None)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, _FLAGS)


def _search(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return _compiled(rf"(?:(?!\d|{NUMBER})|{_NOT_MID_NUMBER})(?:{pattern}){_NUMBER_ENDS}").finditer(text)


def _mentions(
    text: str, now: datetime, prefer: str | None, *, forms: tuple[tuple[str, Reader], ...] = FORMS
) -> Iterator[Mention]:
    for pattern, read in forms:
        for match in _search(pattern, text):
            yield _mention(match, read, now, prefer)
    for pattern in _INSTANTS:
        for match in _search(pattern, text):
            yield Mention(*match.span(), (_instant(match, now),))


def _mention(match: re.Match[str], read: Reader, now: datetime, prefer: str | None) -> Mention:
    clock_times = (_compiled(pattern).match(match.string, match.end()) for pattern in _TIMES)
    clock_time = next(filter(None, clock_times), None)
    span = match.start(), (clock_time or match).end()
    try:
        days = _preferred(read(match, now.date()), now.date(), prefer)
        nearest_first = sorted(days.candidates, key=lambda day: (abs(day - now.date()), day))
        if clock_time is None:
            return Mention(*span, tuple(nearest_first), days.doubt)
        moments = [each for day in nearest_first for each in _moments(day, clock_time, now)]
    except (ValueError, OverflowError):
        return Mention(*span, ())
    hour_in_doubt = len(moments) > len(nearest_first) and days.doubt is not Doubt.ORDER
    return Mention(*span, tuple(moments), Doubt.HOUR if hour_in_doubt else days.doubt)


def _preferred(days: Days, today: date, prefer: str | None) -> Days:
    if days.doubt is not Doubt.WHICH or prefer not in ("past", "future"):
        return days
    kept = tuple(day for day in days.candidates if (day < today) == (prefer == "past"))
    return Days(kept) if len(kept) == 1 else days


def _moments(day: date, clock_time: re.Match[str], now: datetime) -> Iterator[datetime]:
    parts = clock_time.groupdict()
    minute = _MINUTE_WORDS.get(parts["minute"]) or number(parts["minute"] or "0")
    for hour in _hours(number(parts["hour"]), parts["period"], exact=bool(parts.get("colon"))):
        wall = datetime.combine(
            day + timedelta(hour // 24), time(hour % 24, minute, number(parts["second"] or "0")), now.tzinfo
        )
        # A change of clocks skips some times and repeats others.
        for instant in sorted({wall.replace(fold=fold).astimezone(UTC) for fold in (0, 1)}):
            local = instant.astimezone(now.tzinfo)
            if local.time() == wall.time():
                yield local


def _hours(hour: int, period: str | None, *, exact: bool) -> list[int]:
    if period:
        covered = _PERIODS[period.lower().replace(".", "")]
        return [each for each in covered if each == hour or (hour <= 12 and each % 12 == hour % 12)]
    if hour > 24:
        return []
    return [hour, hour + 12] if 1 <= hour <= 11 and not exact else [hour]


def _instant(match: re.Match[str], now: datetime) -> datetime:
    count = 0.5 if match["count"] == "半" else number(match["count"])
    minutes = count * (1 if match["unit"].lower() in ("分钟", "minute") else 60)
    shift = timedelta(minutes=-minutes if match.groupdict().get("back") else minutes)
    return (now.astimezone(UTC) + shift).astimezone(now.tzinfo).replace(microsecond=0)
