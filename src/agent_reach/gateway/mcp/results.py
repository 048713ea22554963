"""A result, as MCP carries it."""

from base64 import b64encode
from urllib.parse import quote

from agent_reach.model.json import JsonObject, dumps
from agent_reach.model.result import Attachment, ErrorCode, Result, Status

RESULT_META = "reach/result"

_ERRORS = frozenset({Status.FAILED, Status.OUTCOME_UNKNOWN})
_WHEN_SET = ("error", "served_by", "duplicate", "handle", "retry_after_s", "approved_by")


def tool_result(result: Result, *, with_data: bool = False) -> JsonObject:
    """The model reads `content`. The fields for a program are in `_meta`."""
    fields = {"id": result.id, "status": result.status, "trace_id": result.trace_id}
    fields |= {name: value for name in _WHEN_SET if (value := getattr(result, name))}
    if with_data:
        fields["data"] = result.data
    blocks = [{"type": "text", "text": result.text}]
    blocks += (_block(each, f"{result.id}/{n}") for n, each in enumerate(result.attachments))
    answer = _answer(blocks, is_error=result.status in _ERRORS) | {"_meta": {RESULT_META: fields}}
    if _stands_for_text(result):
        answer["structuredContent"] = result.data
    return answer


def tool_error(text: str) -> JsonObject:
    return _answer([{"type": "text", "text": text}], is_error=True)


def _answer(blocks: list[JsonObject], *, is_error: bool) -> JsonObject:
    return {"resultType": "complete", "content": blocks, "isError": is_error}


def _stands_for_text(result: Result) -> bool:
    """Some clients show the model `structuredContent` alone, without the text's budget and notes."""
    if not isinstance(result.data, dict) or result.handle:
        return False
    data = dumps(result.data)
    return data == result.text or (result.error is ErrorCode.HANDLER_ERROR and len(data) <= 4000)


def _block(attachment: Attachment, place: str) -> JsonObject:
    kind, encoded = attachment.media_type.partition("/")[0], b64encode(attachment.content).decode()
    if kind in ("image", "audio"):
        return {"type": kind, "data": encoded, "mimeType": attachment.media_type}
    uri = f"reach://attachments/{place}/{quote(attachment.name or '', safe='', errors='replace')}"
    return {"type": "resource", "resource": {"uri": uri, "mimeType": attachment.media_type, "blob": encoded}}
