"""Reading JSON that a result holds as text."""

import msgspec

from agent_reach.model.json import Json, loads

STEP_BYTES = 500_000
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
            return [_load(item, splits - 1) for item in _items(raw)]
    return loads(raw)
