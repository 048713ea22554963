"""The text that a model reads, within a number of characters."""

from agent_reach.call import Call, Outcome
from agent_reach.model.capability import RESERVED_NAMES
from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.model.phrases import Language, Phrase
from agent_reach.model.result import Status
from agent_reach.results.abridging import abridge
from agent_reach.results.hiding import Hider
from agent_reach.results.parsing import parsed
from agent_reach.results.refusals import cleaned, cleaned_data

DONE = Phrase("Done. The backend returned no data.", "操作已完成，后端没有返回数据。")
_EMPTY = Phrase(
    "The call worked and found nothing. Check the arguments or tell the user; do not make up data.",
    "调用成功，但没有查到数据。请核对参数或如实告知用户，不要编造。",
)
_PARTIAL = Phrase(
    "This is only part of the answer. Do not treat it as complete.", "这只是部分结果，请不要当作完整结果。"
)
_PARTIAL_WRITE = Phrase(
    "This may have been done only in part. Check what took effect before sending anything again.",
    "操作可能只完成了一部分。再次提交前，请先核实哪些已经生效。",
)
_DECLINED = Phrase(
    "The backend declined the request{words}. Repeating it will not help: change it or tell the user.",
    "后端拒绝了该请求{words}。原样重试没有用，请修改请求或告知用户。",
)
_QUOTED = Phrase(': "{words}"', "：“{words}”")
_DETAILS = Phrase("Details: ", "详情：")
_ATTACHED = Phrase(
    "Attached, not shown here: {name} ({size:,} bytes).", "附件（未在此显示）：{name}（{size:,} 字节）。"
)
_MORE = Phrase(
    "Shortened. For more, call read_result with the handle and a left_out query and offset, "
    "or with any JMESPath query on result.",
    "结果已截短。调用 read_result，传入 handle 及 left_out 中的 query 和 offset 可读取其余内容，"
    "也可用 JMESPath 查询 result。",
)
_MORE_BRIEFLY = Phrase("Shortened; use read_result.", "已截短，请用 read_result。")
_REST_LOST = Phrase(
    "Shortened, and the rest could not be stored. Ask for less to see it.",
    "结果已截短，其余内容未能保存。如需查看，请缩小查询范围。",
)
_ROOMY_CHARS = 700
_LONGEST_NAME = 80
_SHORTEST_NOTE = 20


def notes_on(call: Call, outcome: Outcome) -> list[str]:
    """What is said beside the data, most important first."""
    if outcome.status is Status.SUCCESS and not (call.warnings or call.repairs or outcome.attachments):
        return []
    language, notes = call.language, []
    if outcome.status is Status.EMPTY:
        notes.append((DONE if call.capability.is_write else _EMPTY)(language))
    elif outcome.status is Status.PARTIAL:
        notes.append((_PARTIAL_WRITE if call.capability.is_write else _PARTIAL)(language))
    notes += dict.fromkeys([*call.warnings, *call.repairs])
    for attachment in outcome.attachments:
        name = clipped(f"{attachment.media_type} {attachment.name or ''}".strip(), _LONGEST_NAME)
        notes.append(_ATTACHED(language, name=name, size=len(attachment.content)))
    return notes


def wrapped(message: str, value: Json, notes: list[str], **more: Json) -> JsonObject:
    """An answer and what is said about it, as one JSON value."""
    head = {"message": message} if message else {}
    return head | {"result": value} | more | ({"notes": notes} if notes else {})


def shortened(
    message: str, value: Json, notes: list[str], handle: str | None, room: int, language: Language
) -> str:
    """Valid JSON, giving up words before the handle when there is hardly any room."""
    how = (_REST_LOST if handle is None else _MORE if room >= _ROOMY_CHARS else _MORE_BRIEFLY)(language)
    pointer = {"handle": handle} if handle else {}
    message = clipped(message, room // 3)
    notes = [*_within(notes, room // 4), how]
    for said, noted in ((message, notes), ("", [how]), ("", [])):
        frame = len(dumps(wrapped(said, 0, noted, left_out=[], **pointer)))
        if part := abridge(value, room - frame):
            return dumps(wrapped(said, part.value, noted, left_out=part.left_out, **pointer))
    texts = (dumps(pointer | {"notes": [how]}), dumps(pointer))
    return next((text for text in texts if len(text) <= room), "{}")


def unanswered(call: Call, outcome: Outcome, data: Json, hider: Hider, room: int) -> str:
    """Prose for a call that failed or has not ended. `data` is the outcome's, after hiding."""
    language = call.language
    parts = [outcome.message] if outcome.message else []
    if outcome.refusal is not None:
        parts.append(_refusal(call, outcome, outcome.refusal, hider, room - len(outcome.message) - 1))
    text = clipped(" ".join([*parts, *notes_on(call, outcome)]) or outcome.status.value, room)
    if data in (None, "", {}, []) or (isinstance(data, str) and outcome.refusal):
        return text
    label = f" {_DETAILS(language)}"
    details = _details(outcome, parsed(data), room - len(text) - len(label))
    return f"{text}{label}{details}" if details else text


def _refusal(call: Call, outcome: Outcome, refusal: str, hider: Hider, room: int) -> str:
    if call.capability.name in RESERVED_NAMES:
        return refusal
    language = call.language
    sources = [outcome.data, call.arguments]
    # Twice, because markup can both mark a hidden field and stand between it and its value.
    words = hider.text(refusal, sources)
    inner = parsed(words)
    words = cleaned(words) if inner is words else dumps(_glimpse(inner, room))
    words = hider.text(words, sources)
    words = clipped(words, max(room // 2, room - len(_DECLINED(language, words=_QUOTED(language, words="")))))
    return _DECLINED(language, words=_QUOTED(language, words=words) if words else "")


def _details(outcome: Outcome, data: Json, room: int) -> str:
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if value not in (None, outcome.refusal)}
    if not data or (outcome.refusal and parsed(outcome.refusal) == outcome.data):
        return ""
    part = abridge(_glimpse(data, room), room - 1)
    if not part or not part.value:
        return ""
    details = dumps(part.value)
    return clipped(f"{details}…" if part.left_out else details, room)


def _glimpse(data: Json, room: int) -> Json:
    """Cleaned, after cutting it down so that a huge error body costs little."""
    part = abridge(data, max(room, _ROOMY_CHARS) * 4)
    return cleaned_data(part.value) if part else None


def _within(notes: list[str], room: int) -> list[str]:
    kept = []
    for note in notes:
        if room > _SHORTEST_NOTE:
            kept.append(clipped(note, room))
        room -= len(note) + 3
    return kept


def clipped(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room - 1]}…" if room > 0 else ""
