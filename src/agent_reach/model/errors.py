"""The exceptions, shaped by what their catcher does next."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from agent_reach.model.json import Json, plain


class ReachError(Exception):
    """A mistake that the developer or operator can mend. The message names the remedy."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where something was written."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    remedy: str = ""
    place: Place | None = None

    def __str__(self) -> str:
        text = f"{self.message} {self.remedy}".strip()
        return f"{self.place}: {text}" if self.place else text


class ConfigError(ReachError):
    """Everything that is wrong with a configuration, manifest or API description, in one go."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n".join(map(str, self.problems)))


class StateUnavailable(ReachError):
    """The database or Redis did not answer."""


class Refusal(Exception):
    """The backend understood the request, declined it and changed nothing.

    Raise it from a handler: the model reads `message`. A refusal is final. It is not retried, does not
    fall back, and does not count against the endpoint's health.
    """

    def __init__(self, message: str, *, data: Json = None, http_status: int | None = None) -> None:
        super().__init__(message)
        self.message = str(message).encode(errors="replace").decode()
        self.data = plain(data)
        self.http_status = http_status


class BadArgument(Exception):
    """An argument fits its schema but cannot be sent safely. Nothing was done; the model reads why."""


class Denied(Exception):
    """The caller lacks a permission or a credential of their own. Nothing was done."""


class FaultKind(StrEnum):
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    """No connection, or one that dropped."""
    SERVER = "server"
    """A 5xx, or an answer that breaks the protocol."""
    THROTTLED = "throttled"
    CREDENTIAL = "credential"
    """The backend did not accept the operator's credential."""
    CRASH = "crash"
    """The handler raised, or its process died."""
    STUMBLE = "stumble"
    """The handler raised a `ValueError` or `LookupError`, which says more about this input than about it."""
    TOO_LARGE = "too_large"
    MISCONFIGURED = "misconfigured"
    """There is nothing to call, or the address is not allowed."""


class Fault(Exception):
    """An attempt ended without a usable answer.

    `sent` is False only when the request provably had no effect. `detail` goes to the trace and never to
    the model, so it may name an address; it must hold no response body.
    """

    def __init__(
        self, kind: FaultKind, detail: str, *, sent: bool = True, retry_after_s: float | None = None
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.detail = detail
        self.sent = sent
        self.retry_after_s = retry_after_s
