"""Tools for rehearsing failure: a clock that you move, and faults that you inject."""

from agent_reach.testing.fake_clock import FakeClock

__all__ = ["FakeClock"]
