"""Hidden values that are repeated somewhere else, with no field name to go by."""

import re
from collections.abc import Collection, Iterator, Mapping
from json.encoder import encode_basestring, encode_basestring_ascii
from os.path import commonprefix
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from urllib.parse import quote, quote_plus

from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.results.masks import HIDDEN, masked_text
from agent_reach.results.parsing import dumps_in_steps, parsed

if TYPE_CHECKING:
    from ahocorasick_rs import AhoCorasick

Found: TypeAlias = list[tuple[Json, bool]]
"""The values of hidden fields, each with whether it is removed rather than masked."""

_SHORTEST_QUOTED = 2
_SHORTEST_CODE = 8
_SHORTEST_WORDS_BYTES = 16
_FEWEST_CHARACTERS = 4
_CODE = re.compile(r"[\d@]")
_COMMON = re.compile(
    r"""(?x)
      (?:[A-Z]{3}\ ?|[A-Z]{0,2}[$¥￥€£]\ ?)? -?               # an amount
      (?:[\d,]+\.\d+ | \d{1,3}(?:,\d{3})+ | \d{1,6}000) \ ?(?:[A-Z]{3}|[元€])?
    | (?:19|20)\d\d([-/.]?)[01]\d\1[0-3]\d(?:[T\ ][\d:.+Z-]+)?  # a date or a time
    | 1[5-9]\d{8}(?:\d{3})?                                 # seconds or milliseconds since 1970
    | [a-z]+(?:_[a-z]+)+ | [A-Z]+(?:_[A-Z]+)+               # a state, such as awaiting_shipment
    """
)
_SOUGHT_CHARS = 200
_ESCAPED_TWICE = "\\\\"
_FEW = 8
_SOUGHT_AT_ONCE = 50_000
"""Building the automaton holds the interpreter's lock, for about a microsecond a value."""
_MOST_PASSES = 4
"""Each reads the whole text, so without a bound the time would grow with the square of a result's size."""


class _Zeal(NamedTuple):
    """How readily a match is taken for a hidden value."""

    word_chars: int
    """A value this short goes only as a whole word: "42", but not in "1420"."""
    head_chars: int
    """A message may quote a long value with its end cut off. This much of its start gives it away."""
    number_digits: int
    """A shorter number is an amount or a row's id, and equals a hidden value only by chance."""


_IN_NOTES = _Zeal(word_chars=5, head_chars=20, number_digits=8)
_IN_ANSWERS = _Zeal(word_chars=10, head_chars=_SOUGHT_CHARS, number_digits=10)


def without_quotes(data: Json, found: Found) -> Json:
    """For errors and notes, where it costs little to hide too much: any of those values goes."""
    values: dict[str, bool] = {}
    for held, removes in found:
        for value in _leaves(held, keys=False):
            if len(value) >= _SHORTEST_QUOTED:
                values[value] = removes or values.get(value, False)
    return _without(data, values, _IN_NOTES)


def without_echoes(data: Json, found: Found) -> Json:
    """For answers, whose good data must survive: only values that do not turn up by chance go.

    A hidden object is no guide, because it often holds copies of public fields, such as the order's id.
    """
    if len(found) <= _FEW and _plainly_absent(data, found):
        return data
    values: dict[str, bool] = {}
    for held, removes in found:
        for value in held if type(held) is list else (held,):
            if type(value) is str or type(value) is int:
                value = str(value)
                values[value] = removes or values.get(value, False)
    echoed = _suspects(values, data)
    return _without(data, {each: values[each] for each in echoed}, _IN_ANSWERS) if echoed else data


def _plainly_absent(data: Json, found: Found) -> bool:
    """The usual small answer, whose hidden values have one spelling, at the least cost."""
    text = _as_json(data)
    for held, _ in found:
        value = str(held) if type(held) is int else held
        if type(value) is list or (type(value) is str and (value[:_SOUGHT_CHARS] in text or " " in value)):
            return False
    return "\\" not in text and "%" not in text


def _as_json(data: Json) -> str:
    try:
        return dumps_in_steps(data)
    except (TypeError, ValueError):
        return _ESCAPED_TWICE


def _suspects(values: Collection[str], data: Json) -> Collection[str]:
    """The telling values that `data` may hold. Mostly there are none, and that is found without a walk."""
    telling = list(filter(_is_telling, values))
    if not telling or _ESCAPED_TWICE in (text := _as_json(data)):  # JSON in a string can spell one anyhow.
        return telling
    sought = {form[:_SOUGHT_CHARS]: value for form, value in _forms(telling, text).items()}
    if len(telling) <= _FEW:
        return [value for form, value in sought.items() if form in text]
    return {sought[form] for each in _automata(sought) for form in each.find_matches_as_strings(text)}


def _is_telling(value: str) -> bool:
    if value.isdecimal() or _CODE.search(value):
        long = len(value) >= _SHORTEST_CODE
    else:
        long = len(value.encode(errors="replace")) >= _SHORTEST_WORDS_BYTES
    return long and len(set(value)) >= _FEWEST_CHARACTERS and not _COMMON.fullmatch(value)


def _without(data: Json, values: Mapping[str, bool], zeal: _Zeal) -> Json:
    """`values` says of each whether it is removed, as one is that is both masked and removed."""
    if not values:
        return data
    leaves = _leaves(data, keys=True)
    text = "\0".join(leaves)
    forms, searched = _forms(values, text), _encodable(text)
    sought = {form[:chars]: form for chars in (zeal.head_chars, _SOUGHT_CHARS) for form in forms}
    spans = [span[1:] for each in _automata(sought) for span in each.find_matches_as_indexes(searched)]
    pieces, done = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        form = sought[searched[start:end]]
        if end - start < len(form):
            end = start + len(commonprefix([form, text[start : start + len(form)]]))  # noqa: RUF071
        if end > done and (_is_word(text, start, end) or _counts_inside(form, text[end : end + 1], zeal)):
            whole = not values[forms[form]] and end - start == len(form) and start >= done
            pieces.append((max(start, done), end, masked_text(forms[form]) if whole else HIDDEN))
            done = end
    return _replaced(data, _changes(leaves, text, pieces), zeal) if pieces else data


def _counts_inside(form: str, following: str, zeal: _Zeal) -> bool:
    """A phone number does, but `INV-2026-123` is not in `INV-2026-1234`."""
    next_serial = zeal is _IN_ANSWERS and form[-1].isdigit() and following.isdigit()
    return len(form) > zeal.word_chars and (form.isdigit() or not next_serial)


def _automata(sought: Collection[str]) -> Iterator["AhoCorasick"]:
    from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

    patterns = list(sought)
    at_once = max(_SOUGHT_AT_ONCE, len(patterns) // _MOST_PASSES + 1)
    for first in range(0, len(patterns), at_once):
        yield AhoCorasick(
            patterns[first : first + at_once],
            matchkind=MatchKind.LeftmostLongest,
            implementation=Implementation.ContiguousNFA,
        )


def _changes(leaves: list[str], text: str, pieces: list[tuple[int, int, str]]) -> dict[str, str]:
    """What each leaf becomes. `text` is the leaves joined, and `pieces` are its replacements in order."""
    changes, start, waiting = {}, 0, pieces[::-1]
    for leaf in leaves:
        end, done, parts = start + len(leaf), start, []
        while waiting and waiting[-1][0] < end:
            left, right, shown = waiting.pop()
            parts += [text[done:left], shown]
            done = right
        if parts:
            changes[leaf] = "".join(parts) + text[done:end]
        start = end + 1
    return changes


def _replaced(data: Json, changes: Mapping[str, str], zeal: _Zeal) -> Json:
    if isinstance(data, dict):
        # Keys are numbered, so that two which are hidden do not become one.
        return {
            f"{changes[key]} {index}" if key in changes and _is_id(key) else key: _replaced(
                value, changes, zeal
            )
            for index, (key, value) in enumerate(data.items(), 1)
        }
    if isinstance(data, list):
        return [_replaced(item, changes, zeal) for item in data]
    if isinstance(data, str):
        if (inner := parsed(data)) is data:
            return changes.get(data, data)
        return data if (shown := _replaced(inner, changes, zeal)) == inner else dumps(shown)
    return (
        changes.get(str(data), data) if type(data) is int and len(str(data)) >= zeal.number_digits else data
    )


def _is_id(text: str) -> bool:
    """A field's name equals a hidden value only by chance."""
    return len(text) >= _SHORTEST_CODE and _CODE.search(text) is not None


def _is_word(text: str, start: int, end: int) -> bool:
    return not any(
        beside.isascii() and beside.isalnum() for beside in (text[start - 1 : start], text[end : end + 1])
    )


def _forms(values: Collection[str], text: str) -> dict[str, str]:
    """Each value by the ways that `text` could spell it: as it is, in an address, in JSON and in a repr."""
    percent, plus, backslash = "%" in text, "+" in text, "\\" in text
    forms = {}
    for value in values:
        if value.isascii() and value.isalnum():
            forms[value] = value
            continue
        plain = _encodable(value)
        forms[plain] = value
        if percent:
            forms.setdefault(quote(plain, safe=""), value)
        if plus and " " in plain:
            forms.setdefault(quote_plus(plain), value)
        if backslash:
            for write in (repr, encode_basestring, encode_basestring_ascii):
                forms.setdefault(write(plain)[1:-1], value)
    return forms


def _encodable(text: str) -> str:
    """Of the same length, with no half of a surrogate pair."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _leaves(value: Json, *, keys: bool) -> list[str]:
    """Its plain values, each once, also those of JSON inside its strings."""
    leaves: JsonObject = {}
    waiting = [value]
    for each in waiting:
        if isinstance(each, str):
            if (inner := parsed(each)) is each:
                leaves[each] = None
            else:
                waiting.append(inner)
        elif isinstance(each, dict):
            if keys:
                leaves |= each
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each
        elif each is not None and not isinstance(each, bool):
            leaves[str(each)] = None
    return list(leaves)
