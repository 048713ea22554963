"""Tools for rehearsing failure: a clock that you move, and faults that you inject."""

from typing import TYPE_CHECKING

from agent_reach.testing.fake_clock import FakeClock
from agent_reach.testing.faults import Delay, Faults, Hang, LostReply, Reset, ServerError, Throttle
from agent_reach.testing.handlers import faulty

if TYPE_CHECKING:
    from agent_reach.testing.proxy import FaultProxy

__all__ = [
    "Delay",
    "FakeClock",
    "FaultProxy",
    "Faults",
    "Hang",
    "LostReply",
    "Reset",
    "ServerError",
    "Throttle",
    "faulty",
]


def __getattr__(name: str) -> object:
    # The proxy needs aiohttp, which a test that only moves a clock should not have to load.
    if name == "FaultProxy":
        from agent_reach.testing.proxy import FaultProxy

        return FaultProxy
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
