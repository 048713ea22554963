"""How a store says that it failed."""

from agent_reach.model.errors import StateUnavailable


class NotReached(StateUnavailable):
    """Nothing was committed. After any other `StateUnavailable`, the commit may have gone through."""


def reason(error: Exception) -> str:
    """The driver's first line. Later ones may quote a row."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]
