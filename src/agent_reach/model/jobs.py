"""How a long job is followed."""

from dataclasses import dataclass

from agent_reach.model.frozen import Frozen


class JobSpec(Frozen):
    """For `mode: async`."""


@dataclass(frozen=True, slots=True)
class Accepted:
    """The backend took the request and has not finished it (HTTP 202)."""

    location: str | None = None
    """An absolute address to poll."""
    retry_after_s: float | None = None
