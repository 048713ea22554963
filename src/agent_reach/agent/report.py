"""What is said when a task stops before its end."""

from dataclasses import dataclass
from enum import StrEnum

from agent_reach.model.json import JsonObject
from agent_reach.model.phrases import Language, Phrase
from agent_reach.model.result import ANSWERED, ErrorCode, Status


class Cause(StrEnum):
    ROUNDS = "rounds"
    CALLS = "calls"
    FAILURES = "failures"
    REPEATS = "repeats"
    TOKENS = "tokens"
    TIME = "time"
    MODEL = "model"
    """The provider gave no reply."""
    CUT_OFF = "cut_off"
    BUSY = "busy"
    """Another run held the conversation."""
    STATE = "state"
    """The conversation could not be read."""


REASONS = {
    Cause.ROUNDS: Phrase("it used all {rounds} of its rounds", "已用完 {rounds} 轮"),
    Cause.CALLS: Phrase("it used all {calls} of its tool calls", "已用完 {calls} 次工具调用"),
    Cause.FAILURES: Phrase("{failures} attempts in a row failed", "连续失败 {failures} 次"),
    Cause.REPEATS: Phrase(
        "the same call gave the same result {repeats} times in a row", "同一调用连续 {repeats} 次得到相同结果"
    ),
    Cause.TOKENS: Phrase("it would pass its limit of {tokens:,} tokens", "将超出 {tokens:,} 个 token 的上限"),
    Cause.TIME: Phrase("it ran out of time", "已超过时限"),
    Cause.MODEL: Phrase("the model did not answer", "模型未能响应"),
    Cause.CUT_OFF: Phrase("the model's reply was cut off", "模型的回复被截断"),
    Cause.BUSY: Phrase(
        "an earlier request in this conversation is still running", "本对话的上一个请求仍在处理"
    ),
    Cause.STATE: Phrase("the conversation could not be read", "暂时无法读取对话记录"),
}
_STOPPED = Phrase("The task was not finished: {reason}.", "任务未能完成：{reason}。")
_DONE = Phrase("Done so far: {names}.", "已完成：{names}。")
_NOTHING_DONE = Phrase("No step was completed.", "尚未完成任何步骤。")
_UNSETTLED = Phrase(
    "Not settled yet, and not to be repeated: {names}.", "结果尚未确定，请勿重复办理：{names}。"
)
_RESUME_AT = Phrase("To carry on, start from {name}.", "如需继续，请从 {name} 开始。")
_RESUME_AFTER = Phrase("To carry on, start after {name}.", "如需继续，请从 {name} 之后开始。")
_RESUME_ANEW = Phrase("To carry on, ask again.", "如需继续，请重新提出请求。")
_HANDED_OFF = Phrase("It has been handed to a person as case {id}.", "已转交人工处理，工单号 {id}。")


@dataclass(frozen=True, slots=True)
class TaskStep:
    id: str
    """`session.result` takes it."""
    capability: str | None
    """None where the model named no tool that exists."""
    arguments: JsonObject
    status: Status
    error: ErrorCode | None = None


@dataclass(frozen=True, slots=True)
class Report:
    cause: Cause
    text: str
    """All of it in a few sentences, for the user."""
    steps: tuple[TaskStep, ...]
    """Those that were done, in order."""
    unsettled: tuple[TaskStep, ...]
    """Waiting for approval, still running, handed off or of unknown outcome."""
    failed: tuple[TaskStep, ...]
    resume: str
    """Where to carry on."""
    session: str
    handoff: str | None = None
    """The id of the case."""
    detail: str = ""
    """For the operator, such as the provider's error."""


def report_of(
    cause: Cause,
    reason: str,
    steps: list[TaskStep],
    language: Language,
    *,
    session: str,
    handoff: str | None = None,
    detail: str = "",
) -> Report:
    done = tuple(step for step in steps if step.status in ANSWERED)
    failed = tuple(step for step in steps if step.status is Status.FAILED)
    unsettled = tuple(step for step in steps if step.status not in (*ANSWERED, Status.FAILED))
    resume = _RESUME_ANEW(language)
    if last := next((step for step in reversed(steps) if step.capability), None):
        resume = (_RESUME_AT if last.status is Status.FAILED else _RESUME_AFTER)(
            language, name=last.capability
        )
    sentences = [
        _STOPPED(language, reason=reason),
        _DONE(language, names=_names(done)) if done else _NOTHING_DONE(language),
        *([_UNSETTLED(language, names=_names(unsettled))] if unsettled else []),
        _HANDED_OFF(language, id=handoff) if handoff else resume,
    ]
    text = ("" if language == "zh" else " ").join(sentences)
    return Report(cause, text, done, unsettled, failed, resume, session, handoff, detail)


def _names(steps: tuple[TaskStep, ...]) -> str:
    return ", ".join(dict.fromkeys(step.capability or "" for step in steps))
