"""What `run` gives back."""

from dataclasses import dataclass
from enum import StrEnum

from agent_reach.agent.report import Report
from agent_reach.model.result import Result


class RunStatus(StrEnum):
    ANSWERED = "answered"
    WAITING = "waiting"
    UNFINISHED = "unfinished"


@dataclass(frozen=True, slots=True)
class RunOutcome:
    status: RunStatus
    text: str
    """For the user."""
    trace_id: str
    report: Report | None = None
    """Set when it is unfinished."""
    pending: tuple[str, ...] = ()
    """The ids of the approvals that it waits for."""
    results: tuple[Result, ...] = ()
    """Of the calls made or decided in this run, in order."""
    rounds: int = 0
    tokens: int = 0
