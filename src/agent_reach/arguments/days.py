"""The ways of naming a day in Chinese and English, each a pattern and its reading."""

import calendar
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from typing import TypeAlias

from agent_reach.arguments.text import ENGLISH_NUMBER, HAN_DIGIT, NUMBER, number


class Doubt(StrEnum):
    WHICH = "which"
    """No year, month or week is stated. `x-prefer` settles it."""
    ORDER = "order"
    """Day and month could be either way round."""
    HOUR = "hour"
    """Morning or afternoon, or an hour that a change of clocks repeats."""


@dataclass(frozen=True, slots=True)
class Days:
    candidates: tuple[date, ...]
    doubt: Doubt | None = None


Reader: TypeAlias = Callable[[re.Match[str], date], Days]
"""Raises `ValueError` or `OverflowError` for a day that does not exist."""

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH_NUMBERS = {name[:3]: index for index, name in enumerate(_MONTHS.split(), 1)}
_WEEKDAY_NUMBERS = {
    **{name[:3]: index for index, name in enumerate(_WEEKDAYS.split())},
    **{name: index for names in ("一二三四五六日", "1234567") for index, name in enumerate(names)},
    "天": 6,
}
_WORDS_BY_OFFSET = {
    -3: ("大前天",),
    -2: ("前天", "前日", "day before yesterday"),
    -1: ("昨天", "昨日", "昨", "yesterday"),
    0: ("今天", "今日", "今", "today"),
    1: ("明天", "明日", "明", "tomorrow"),
    2: ("后天", "后日", "day after tomorrow"),
    3: ("大后天",),
}
_DAY_WORDS = {word: offset for offset, words in _WORDS_BY_OFFSET.items() for word in words}
_YEAR_WORDS = {"前": -2, "去": -1, "今": 0, "本": 0, "明": 1, "后": 2}
_LEAP_GAP_YEARS = 8

_YEAR = r"(?P<year>\d{4})"
_MONTH_NAME = rf"\b(?P<month>{'|'.join([*_MONTHS.split(), 'sept', *_MONTH_NUMBERS])})\b\.?"
_ORDINAL = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_HAN_DAY = rf"(?P<day>{NUMBER}) ?"
_SHIFT = "(?P<shift>上{1,3}|下{1,3}|本|这)个?"
_UNIT = "(?P<unit>day|week|month|year)s?"


def _on(match: re.Match[str], today: date) -> Days:
    parts = match.groupdict()
    month = _MONTH_NUMBERS.get(parts["month"][:3].lower()) or number(parts["month"])
    day = number(parts["day"])
    if parts.get("year"):
        return Days((date(number(parts["year"]), month, day),))
    if parts.get("year_word"):
        return Days((date(today.year + _YEAR_WORDS[parts["year_word"]], month, day),))
    return _in_any_year(month, day, today)


def _in_any_year(month: int, day: int, today: date) -> Days:
    years = range(today.year - _LEAP_GAP_YEARS, today.year + _LEAP_GAP_YEARS + 1)
    return _around(today, _existing((year, month, day) for year in years))


def _in_either_order(match: re.Match[str], today: date) -> Days:
    first, second = int(match["first"]), int(match["second"])
    orders = [(month, day) for month, day in {(first, second), (second, first)} if month <= 12]
    if year := match.groupdict().get("year"):
        days = _existing((int(year), month, day) for month, day in orders)
        return Days(days, Doubt.ORDER if len(days) > 1 else None)
    readings = [_in_any_year(month, day, today) for month, day in orders]
    if len(readings) == 1:
        return readings[0]
    return Days(tuple(day for reading in readings for day in reading.candidates), Doubt.ORDER)


def _in_month(match: re.Match[str], today: date) -> Days:
    day = number(match["day"])
    if shift := match.groupdict().get("shift"):
        return Days((date(*_month(today, _steps(shift)), day),))
    return _around(today, _existing((*_month(today, months), day) for months in range(-2, 3)))


def _named(match: re.Match[str], today: date) -> Days:
    return Days((today + timedelta(_DAY_WORDS[match["word"].lower()]),))


def _counted(match: re.Match[str], today: date) -> Days:
    count = number(match["count"]) * (-1 if match.groupdict().get("back") else 1)
    unit = match["unit"].lower()
    if unit in ("天", "day"):
        return Days((today + timedelta(days=count),))
    if unit not in ("个月", "month", "年", "year"):
        return Days((today + timedelta(weeks=count),))
    year, month = _month(today, count * (12 if unit in ("年", "year") else 1))
    return Days((date(year, month, min(today.day, calendar.monthrange(year, month)[1])),))


def _weekday(match: re.Match[str], today: date) -> Days:
    """Weeks start on Monday. In English, "next Friday" may or may not skip this week's."""
    this_week = today + timedelta(_WEEKDAY_NUMBERS[match["weekday"][:3].lower()] - today.weekday())
    days = [this_week + timedelta(weeks=weeks) for weeks in (-1, 0, 1)]
    shift = (match["shift"] or "").lower()
    if not shift:
        return _around(today, days)
    if shift == "last":
        return Days((max(day for day in days if day < today),))
    if shift in ("this", "next"):
        stated = days[1 if shift == "this" else 2]
        coming = min(day for day in days if day > today or day == stated == today)
        return _either(stated, coming)
    return Days((this_week + timedelta(weeks=_steps(shift)),))


def _steps(shift: str) -> int:
    return shift.count("下") - shift.count("上")


def _month(today: date, months: int) -> tuple[int, int]:
    year, month = divmod(today.year * 12 + today.month - 1 + months, 12)
    return year, month + 1


def _existing(triples: Iterable[tuple[int, int, int]]) -> tuple[date, ...]:
    return tuple(
        date(year, month, day)
        for year, month, day in triples
        if 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
    )


def _around(today: date, days: Iterable[date]) -> Days:
    days = list(days)
    return _either(max(day for day in days if day <= today), min(day for day in days if day >= today))


def _either(one: date, other: date) -> Days:
    return Days((one,)) if one == other else Days((one, other), Doubt.WHICH)


FORMS: tuple[tuple[str, Reader], ...] = (
    (rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)", _on),
    (rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_YEAR}", _in_either_order),
    (
        rf"(?:(?P<year>\d{{4}}|{HAN_DIGIT}{{4}}) ?年 ?|(?P<year_word>[{''.join(_YEAR_WORDS)}])年的?|(?<!年))"
        rf"(?P<month>{NUMBER}) ?月 ?{_HAN_DAY}(?:[日号]|(?![\d点时:个天件]))",
        _on,
    ),
    (rf"{_MONTH_NAME} ?(?:the )?{_ORDINAL}\b(?:,? ?{_YEAR})?", _on),
    (rf"(?:\bthe )?{_ORDINAL}(?: of |[ -]){_MONTH_NAME}(?:(?:, ?|[ -]){_YEAR})?", _on),
    (rf"{_SHIFT}月的?{_HAN_DAY}[日号]", _in_month),
    # Not the tail of another word, as in 以后天气 or 目前天天.
    ("(?P<word>大[前后]天|(?<![以之然最目提当])[前后][天日]|[昨今明](?:[天日]|(?=[早晚])))", _named),
    (r"\b(?:the )?(?P<word>day before yesterday|day after tomorrow|yesterday|today|tomorrow)\b", _named),
    (
        rf"(?!\d{{4}} ?年)(?P<count>{NUMBER}) ?(?P<unit>天|周|个?星期|个?礼拜|个月|年)"
        "[之以]?(?:(?P<back>前)|后)",
        _counted,
    ),
    (rf"\b(?P<count>{ENGLISH_NUMBER}) {_UNIT} (?:(?P<back>ago)|from now|from today)\b", _counted),
    (rf"\bin (?P<count>{ENGLISH_NUMBER}) {_UNIT}\b", _counted),
    (rf"(?:{_SHIFT})?(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天1-7])", _weekday),
    (rf"\b(?:(?P<shift>last|this|next) )?(?P<weekday>{'|'.join(_WEEKDAYS.split())})\b", _weekday),
)

BARE_FORMS: tuple[tuple[str, Reader], ...] = (
    (rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)", _on),
    (r"(?P<first>\d\d?)[-/](?P<second>\d\d?)", _in_either_order),
    (rf"{_HAN_DAY}[日号]", _in_month),
)
"""Dates only where a date is expected. In a sentence they may be an order number, a fraction or a gate."""
