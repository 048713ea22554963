"""Reading and writing the JSON of a result, in steps if it is large."""

from collections.abc import Iterator

import msgspec

from agent_reach.model.json import Json, dumps, loads

STEP_BYTES = 500_000
_STEP_ITEMS = 500
_DEEPEST_SPLIT = 6
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


def parsed(data: Json) -> Json:
    """The object or list that a string holds as JSON, as MCP text often does. Anything else as it is."""
    if isinstance(data, str) and (text := data.lstrip())[:1] in ("{", "["):
        try:
            return loads_in_steps(text)
        except (ValueError, RecursionError):
            pass
    return data


def loads_in_steps(text: str | bytes) -> Json:
    """The parser holds the interpreter's lock, so one long parse would stall the loop even from a thread."""
    if len(text) < STEP_BYTES:
        return loads(text)
    return _load((text.encode() if isinstance(text, str) else text).lstrip(), _DEEPEST_SPLIT)


def _load(raw: bytes | msgspec.Raw, splits: int) -> Json:
    if len(raw) >= STEP_BYTES and splits:
        opening = bytes(memoryview(raw)[:1])
        if opening == b"{":
            return {key: _load(member, splits - 1) for key, member in _members(raw).items()}
        if opening == b"[":
            return _list(_items(raw), splits - 1)
    return loads(raw)


def _list(items: list[msgspec.Raw], splits: int) -> list[Json]:
    """Small items are parsed many at a time."""
    loaded: list[Json] = []
    for start in range(0, len(items), _STEP_ITEMS):
        some = items[start : start + _STEP_ITEMS]
        if sum(map(len, some)) < STEP_BYTES:
            loaded += loads(b"[%b]" % b",".join(some))
        else:
            loaded += [_load(item, splits) for item in some]
    return loaded


def is_long(value: Json) -> bool:
    """Whether it is a long list, or holds one as a field. That is how nearly all large results come."""
    if type(value) is dict:
        for item in value.values():
            if type(item) is list and len(item) > _STEP_ITEMS:
                return True
    return type(value) is list and len(value) > _STEP_ITEMS


def dumps_in_steps(value: Json) -> str:
    """As `dumps`, which also holds the interpreter's lock."""
    return "".join(_written(value)) if is_long(value) else dumps(value)


def _written(value: Json) -> Iterator[str]:
    if not is_long(value):
        yield dumps(value)
    elif type(value) is list:
        for start in range(0, len(value), _STEP_ITEMS):
            yield from ("," if start else "[", dumps(value[start : start + _STEP_ITEMS])[1:-1])
        yield "]"
    else:
        for index, (key, item) in enumerate(value.items()):
            yield from ("," if index else "{", dumps({key: 0})[1:-2], *_written(item))
        yield "}"
