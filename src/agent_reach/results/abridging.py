"""Cutting a JSON value down to a number of characters, and saying where the rest is."""

from dataclasses import dataclass, field
from itertools import islice

from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.results.paths import query_step

_GLIMPSE = 40
"""The least that is worth showing of a field that is cut."""
_ITEM_GLIMPSE = 400
_MOST_CUT_ITEMS = 5
_MOST_CUT_FIELDS = 8
_DEEPEST = 40


@dataclass(slots=True)
class Abridged:
    value: Json
    chars: int
    """Of `value` and `left_out` together, as compact JSON."""
    left_out: list[JsonObject] = field(default_factory=list)
    """For each list, object or string that is cut: its `query`, the `offset` of the rest and its `total`."""


def abridge(value: Json, room: int, *, query: str = "", offset: int = 0) -> Abridged | None:
    """The most useful part of `value`, from `offset` on; None if nothing of it fits.

    `query` is what found `value`. The work depends on `room`, not on the size of `value`.
    """
    return _abridge(value, room, query, offset, 0)


def _abridge(value: Json, room: int, query: str, offset: int, depth: int) -> Abridged | None:
    if not offset and (chars := _chars(value, room)) <= room:
        return Abridged(value, chars)
    if isinstance(value, str):
        return _string(value, room, query, offset, mark="…" if depth else "")
    if not isinstance(value, dict | list):
        return None
    if depth < _DEEPEST:
        record = _record(value, room, query, depth) if isinstance(value, dict) and not offset else None
        if shown := record or _leading(value, room, query, offset, depth):
            return shown
    # Inside a larger value, a pointer to this one is still of use.
    pointer = _with_rest(Abridged(type(value)(), 2), query, 0, len(value))
    return pointer if depth and pointer.chars <= room else None


def _string(text: str, room: int, query: str, offset: int, mark: str) -> Abridged | None:
    part = text[offset : offset + max(room, 0)]
    if offset + len(part) >= len(text) and len(dumps(part)) <= room:
        return Abridged(part, len(dumps(part)))
    room -= _rest_chars(query, len(text)) + len(mark)
    while part and (chars := len(dumps(part))) > room:
        part = part[: max(0, len(part) * room // chars)]
    if room < 2 or not (part or mark):
        return None
    return _with_rest(Abridged(part + mark, len(dumps(part + mark))), query, offset + len(part), len(text))


def _record(record: JsonObject, room: int, query: str, depth: int) -> Abridged | None:
    """Every field: small ones whole, so that ids and totals survive, and large ones sharing the rest."""
    if len(record) * 5 > room:
        return None
    left = room - 1 - sum(_chars(key, room) + 2 for key in record)
    sizes = {key: _chars(value, room) for key, value in record.items()}
    shown = Abridged(dict.fromkeys(record), room - left)
    for done, key in enumerate(sorted(record, key=sizes.__getitem__)):
        waiting = len(record) - done
        share = (room - shown.chars) // waiting
        place = _step(query, key, depth)
        if sizes[key] > share and (waiting > _MOST_CUT_FIELDS or share < _GLIMPSE + _rest_chars(place, 0)):
            return None
        part = _abridge(record[key], share, place, 0, depth + 1)
        if part is None:
            return None
        shown.value[key] = part.value
        shown.chars += part.chars
        shown.left_out += part.left_out
    return shown


def _leading(value: Json, room: int, query: str, offset: int, depth: int) -> Abridged | None:
    """Whole items from `offset` on. Only if not even one fits, the start of each of a few."""
    named = isinstance(value, dict)
    keys = list(islice(value if named else range(len(value)), offset, offset + max(room, 0)))
    room -= _rest_chars(query, len(value))
    parts: list[Abridged] = []
    left = room - 2
    for key in keys:
        chars = _chars(value[key], left) + _label_chars(key)
        if chars > left:
            break
        parts.append(Abridged(value[key], chars))
        left -= chars
    if not parts:
        few = keys[: max(1, min(_MOST_CUT_ITEMS, left // _ITEM_GLIMPSE))]
        for done, key in enumerate(few):
            share = left // (len(few) - done) - _label_chars(key)
            part = _abridge(value[key], share, _step(query, key, depth), 0, depth + 1)
            if part is None:
                break
            part.chars += _label_chars(key)
            parts.append(part)
            left -= part.chars
    if not parts and (offset < len(value) or left < 0):
        return None
    values = [part.value for part in parts]
    left_out = [rest for part in parts for rest in part.left_out]
    shown = Abridged(dict(zip(keys, values, strict=False)) if named else values, room - left, left_out)
    return _with_rest(shown, query, offset + len(parts), len(value))


def _step(query: str, key: str | int, depth: int) -> str:
    """A query that the model wrote may end in a projection, which a pipe stops."""
    return query_step(f"{query}|" if query and not depth and not query.isidentifier() else query, key)


def _label_chars(key: str | int) -> int:
    return len(dumps(key)) + 2 if isinstance(key, str) else 1


def _rest(query: str, offset: int, total: int) -> JsonObject:
    return ({"query": query} if query else {}) | {"offset": offset, "total": total}


def _rest_chars(query: str, total: int) -> int:
    return len(dumps(_rest(query, total, total))) + 1


def _with_rest(shown: Abridged, query: str, offset: int, total: int) -> Abridged:
    if offset < total:
        shown.left_out.append(_rest(query, offset, total))
        shown.chars += _rest_chars(query, total)
    return shown


def _chars(value: Json, limit: int) -> int:
    """Its length as compact JSON, or anything over `limit` as soon as that is certain."""
    least, waiting = 0, [value]
    while waiting:
        item = waiting.pop()
        least += len(item) + 1 if isinstance(item, str | list | dict) else 1
        if least > limit:
            return least
        if isinstance(item, dict):
            waiting += [*item, *item.values()]
        elif isinstance(item, list):
            waiting += item
    return len(dumps(value))
