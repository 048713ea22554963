"""Why a request went wrong."""

from enum import StrEnum


class Cause(StrEnum):
    WRONG_CHOICE = "wrong_choice"
    """A tool that does not exist, was not offered, or was ranked far below the best."""
    NO_MATCH = "no_match"
    AMBIGUOUS = "ambiguous"
    MISSING_CONTEXT = "missing_context"
    BAD_ARGUMENTS = "bad_arguments"
    DENIED = "denied"
    REJECTED = "rejected"
    """By an approver."""
    REFUSED = "refused"
    """By the backend, for a business reason."""
    LIMIT = "limit"
    TIMEOUT = "timeout"
    BREAKER_OPEN = "breaker_open"
    BACKEND_DOWN = "backend_down"
    HANDLER_FAILED = "handler_failed"
    MISCONFIGURED = "misconfigured"
    CANCELLED = "cancelled"
    LOST_WRITE = "lost_write"
    UNFINISHED = "unfinished"
