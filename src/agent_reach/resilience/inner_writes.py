"""Writes that a write's handler makes. Once one has taken effect, the outer write's failure is not clean."""

from agent_reach.call import Call, Outcome, Purpose
from agent_reach.model.phrases import Phrase
from agent_reach.model.result import Status

_NOTED = "inner_writes"
_EFFECTLESS = (Status.FAILED, Status.HANDED_OFF)
_PARTWAY = Phrase(
    "{name} failed partway, after it had already called {inner}. Do not repeat it; "
    "tell the user that it may be partly done.",
    "{name} 中途失败，此前已调用 {inner}。请勿重复调用，并告知用户可能已部分执行。",
)


def note_inner_write(call: Call, outcome: Outcome) -> None:
    if call.purpose is Purpose.NESTED and outcome.status not in _EFFECTLESS:
        outer = call.parent
        while outer:
            outer.trace.note(_NOTED, call.capability.name)
            outer = outer.parent


def wrote_within(call: Call) -> bool:
    return call.capability.is_write and _NOTED in call.trace.detail


def failed_partway(call: Call, outcome: Outcome) -> bool:
    """If so, the outcome is changed to say it."""
    if outcome.status is not Status.FAILED or not wrote_within(call):
        return False
    inner = ", ".join(dict.fromkeys(call.trace.detail[_NOTED]))
    outcome.message = _PARTWAY(call.language, name=call.capability.name, inner=inner)
    outcome.fault = outcome.retry_after_s = None
    return True
