"""What happened to one request below the SDK, whose errors do not say whether it was processed."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION, URL_ELICITATION_REQUIRED

from agent_reach.model.errors import Denied, Fault, FaultKind, Refusal
from agent_reach.model.json import Json
from agent_reach.model.secrets import Secrets
from agent_reach.sources.mcp.faults import Stale

_DECLINED = (INVALID_PARAMS, METHOD_NOT_FOUND, URL_ELICITATION_REQUIRED)
_RESERVED = range(-32768, -31999)


@dataclass(slots=True)
class Exchange:
    failure: Fault | Denied | None = None
    status: int = 200
    """Of the HTTP response to the request itself."""
    accepted: bool = False
    """The server has taken the request on, so no later failure shows that it had no effect."""
    secrets: Secrets | None = None
    """The passing ones that were sent with it."""
    abandoned: bool = False
    abort: Callable[[], object] | None = None

    def abandon(self) -> None:
        """Free its HTTP connection: a server need never answer a cancelled request."""
        self.abandoned = True
        if self.abort:
            self.abort()

    def scrub(self, value: Json) -> Json:
        return self.secrets.scrub_json(value) if self.secrets else value

    def explain(self, error: MCPError) -> Fault | Denied | Refusal:
        if isinstance(error.data, Fault):
            return error.data
        if self.failure:
            return self.failure
        if isinstance(error, SessionNotFoundError):
            return Stale("the server has forgotten the session")
        message, data = self.scrub(error.message), self.scrub(error.data)
        # The SDK words a bare 404 as METHOD_NOT_FOUND. Python servers answer any exception with code 0.
        if self.status != 404 and (error.code in _DECLINED or (error.code and error.code not in _RESERVED)):
            return Refusal(message, data=data)
        # Many servers answer an unknown session with 400.
        if self.status in (400, 404) or error.code == UNSUPPORTED_PROTOCOL_VERSION:
            status = f"HTTP {self.status}" if self.status >= 400 else f"error {error.code}"
            return Stale(f"the server turned the request away ({status})")
        if self.status >= 400:
            return Refusal(f"HTTP {self.status}: {message}", data=data, http_status=self.status)
        if isinstance(error, ConnectionClosedError):
            return Fault(FaultKind.UNREACHABLE, "the connection closed before the answer came")
        return Fault(FaultKind.SERVER, f"the server answered with JSON-RPC error {error.code}")


current_exchange: ContextVar[Exchange | None] = ContextVar("current_exchange", default=None)
"""The SDK carries the sender's context to the task that makes the HTTP request."""
