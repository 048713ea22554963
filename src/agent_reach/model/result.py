"""What a call gives back."""

from dataclasses import dataclass
from enum import StrEnum

from agent_reach.model.json import Json


class Status(StrEnum):
    SUCCESS = "success"
    EMPTY = "empty"
    PARTIAL = "partial"
    FAILED = "failed"
    PENDING_APPROVAL = "pending_approval"
    RUNNING = "running"
    OUTCOME_UNKNOWN = "outcome_unknown"
    HANDED_OFF = "handed_off"


ANSWERED = frozenset({Status.SUCCESS, Status.EMPTY, Status.PARTIAL})
"""The backend did the work, whatever it had to show for it."""


class ErrorCode(StrEnum):
    UNKNOWN_TOOL = "unknown_tool"
    INVALID_PARAMS = "invalid_params"
    AUTH_DENIED = "auth_denied"
    RATE_LIMITED = "rate_limited"
    LIMIT_REACHED = "limit_reached"
    TIMEOUT = "timeout"
    UNAVAILABLE = "unavailable"
    HANDLER_ERROR = "handler_error"
    ALL_FALLBACK_FAILED = "all_fallback_failed"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Attachment:
    """Content that is not text. The model's text only mentions it."""

    media_type: str
    content: bytes
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    """Give it to `session.result` to follow an approval, a job or an unknown outcome."""
    status: Status
    text: str
    """What the model reads."""
    trace_id: str
    error: ErrorCode | None = None
    data: Json = None
    """The whole value, after hidden fields are removed."""
    served_by: str | None = None
    duplicate: bool = False
    """The write was not sent again: this is its first answer."""
    handle: str | None = None
    """Set when `text` leaves something out. `read_result` takes it."""
    retry_after_s: float | None = None
    approved_by: str | None = None
    repairs: tuple[str, ...] = ()
    attachments: tuple[Attachment, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status in ANSWERED
