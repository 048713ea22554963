"""From whatever was sent to a private object made of JSON types alone."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec
import pydantic_core

from agent_reach.arguments.faults import BadArguments, Path, clipped, path_text, quoted
from agent_reach.config.defaults import Limits
from agent_reach.model.json import Json, JsonObject, digest, loads
from agent_reach.model.phrases import Phrase

_NOT_JSON = Phrase(
    "The arguments are not valid JSON ({detail}). They may have been cut off: send one whole JSON object.",
    "参数不是合法的 JSON（{detail}），可能被截断了：请发送一个完整的 JSON 对象。",
)
_NOT_OBJECT = Phrase(
    "The arguments must be a JSON object of names and values, not {value}.",
    "参数必须是由名称和值组成的 JSON 对象，而不是 {value}。",
)
_TWICE = Phrase("{name} is given twice, with different values.", "{name} 出现了两次，且取值不同。")
_TOO_LARGE = Phrase("The arguments are over the limit of {limit} bytes.", "参数超过了 {limit} 字节的上限。")
_TOO_DEEP = Phrase("The arguments are nested over {limit} levels deep.", "参数的嵌套超过了 {limit} 层。")
_NOT_FINITE = Phrase("{path}: must be a finite number.", "{path}：必须是有限的数字。")
_KEY_NOT_TEXT = Phrase("{path}: every key must be a string.", "{path}：所有的键都必须是字符串。")
_NO_JSON_FORM = Phrase("{path}: this {kind} has no JSON form.", "{path}：这个 {kind} 无法表示为 JSON。")


def _exact_float(written: str) -> float | int:
    """An id written as `7311223344556677889.0` must not be rounded into another id."""
    number = float(written)
    if abs(number) < 2**53:
        return number
    if math.isinf(number):
        raise ValueError("a number is out of range")
    whole, _, fraction = written.partition(".")
    return int(whole) if set(fraction) == {"0"} else number


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(float_hook=_exact_float).decode


def parse(sent: object, limits: Limits) -> tuple[JsonObject, bool]:
    """The arguments, and whether they had been encoded as JSON twice. Raises `BadArguments`."""
    is_text = isinstance(sent, (str, bytes))
    value = from_text(sent, limits) if isinstance(sent, (str, bytes)) else from_python(sent, limits)
    if type(value) is dict:
        return value, False
    encoded_twice = is_text and isinstance(value, str) and value.lstrip()[:1] in ("{", "")
    if encoded_twice:
        value = from_text(value, limits)
    if value is not None and not isinstance(value, dict):
        raise BadArguments(_NOT_OBJECT, value=quoted(value))
    return value or {}, encoded_twice


def from_text(text: str | bytes, limits: Limits) -> Json:
    """The value of JSON text; None for blank text."""
    try:
        encoded = text.encode() if isinstance(text, str) else text
        _check_size(encoded, limits)
        if not text or text.isspace():
            return None
        value = _decode(encoded)
        _check_depth(value, encoded, limits)
        # A repeated key loses its colon on the way back to text, unless an escaped colon makes up for it.
        if encoded.count(b":") != _encode(value).count(b":") or b"\\u003" in encoded:
            json.loads(encoded, object_pairs_hook=_without_conflicts)
    except RecursionError:
        raise BadArguments(_TOO_DEEP, limit=limits.argument_depth) from None
    except ValueError as error:
        raise BadArguments(_NOT_JSON, detail=clipped(str(error), 120)) from None
    return value


def from_python(value: object, limits: Limits) -> Json:
    """A copy of a host program's value, with dates, models and the like in their JSON form."""
    try:
        encoded = _encode(value)
        _check_size(encoded, limits)
        copy = loads(encoded)
        # The encoder writes NaN as null and 1 as a key as "1", so only an equal copy is trusted.
        faithful = copy == value
    except (TypeError, ValueError, RecursionError):
        faithful = False
    if not faithful:
        return from_text(_encode(_converted(value, (), limits)), limits)
    _check_depth(copy, encoded, limits)
    return copy


def check_limits(value: Json, limits: Limits) -> None:
    encoded = _encode(value)
    _check_size(encoded, limits)
    _check_depth(value, encoded, limits)


def _converted(value: object, path: Path, limits: Limits) -> Json:
    if type(value) is int and abs(value) < 2**63:
        return value
    if len(path) > limits.argument_depth:
        raise BadArguments(_TOO_DEEP, limit=limits.argument_depth)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise BadArguments(_KEY_NOT_TEXT, path=path_text(path))
        return {
            _converted(key, path, limits): _converted(item, (*path, key), limits)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_converted(item, (*path, index), limits) for index, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        raise BadArguments(_NOT_FINITE, path=path_text(path))
    if not isinstance(value, bytes | bytearray | Iterator):
        with suppress(TypeError, ValueError, RecursionError):
            return _decode(pydantic_core.to_json(value, inf_nan_mode="constants"))
    raise BadArguments(_NO_JSON_FORM, path=path_text(path), kind=type(value).__name__)


def _without_conflicts(pairs: list[tuple[str, Json]]) -> JsonObject:
    found: JsonObject = {}
    for key, value in pairs:
        if key in found and digest(found[key]) != digest(value):
            raise BadArguments(_TWICE, name=quoted(key))
        found[key] = value
    return found


def _check_size(encoded: bytes, limits: Limits) -> None:
    if len(encoded) > limits.argument_bytes:
        raise BadArguments(_TOO_LARGE, limit=limits.argument_bytes)


def _check_depth(value: Json, encoded: bytes, limits: Limits) -> None:
    limit = limits.argument_depth
    if len(encoded) <= 2 * limit or encoded.count(b"{") + encoded.count(b"[") <= limit:
        return
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if isinstance(child, (dict, list))
        ]
    if level:
        raise BadArguments(_TOO_DEEP, limit=limit)
