"""The record of one request."""

from dataclasses import dataclass, field
from typing import Literal

from agent_reach.model.json import JsonObject

TraceKind = Literal["call", "select", "route", "run", "approval", "settlement"]


@dataclass(slots=True)
class Trace:
    """Filled in while the request runs. The fields are what traces are searched by; `detail` is the rest."""

    id: str
    request: str
    """The id of the outermost trace, which those made on its behalf share."""
    kind: TraceKind
    at: float
    tenant: str
    user: str
    role: str | None
    session: str
    revision: str
    utterance: str | None = None
    capability: str | None = None
    status: str | None = None
    error: str | None = None
    duration_ms: float = 0.0
    detail: JsonObject = field(default_factory=dict)
    cause: str | None = None
    """A `Cause`, set as it is recorded, where something went wrong. A fallback may still have answered."""

    def note(self, key: str, item: object) -> None:
        """Add to a list in `detail`, such as `attempts`."""
        self.detail.setdefault(key, []).append(item)
