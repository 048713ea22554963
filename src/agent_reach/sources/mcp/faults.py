"""Failures that both transports have."""

from agent_reach.model.errors import Fault, FaultKind


class Stale(Fault):
    """The session or process had gone before it took the request, so a new one may be given it."""

    def __init__(self, detail: str) -> None:
        super().__init__(FaultKind.UNREACHABLE, detail, sent=False)


def too_large(limit_bytes: int) -> Fault:
    return Fault(FaultKind.TOO_LARGE, f"the answer is larger than limits.response_bytes ({limit_bytes})")
