"""Counters for quotas."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from agent_reach.clock import Clock
from agent_reach.model.rates import Rate


class Quota(NamedTuple):
    key: tuple[str, ...]
    """Its first part names the kind of quota."""
    rate: Rate


class Exhausted(NamedTuple):
    quota: Quota
    wait_s: float


class Counters(Protocol):
    async def take(self, quotas: Sequence[Quota]) -> Exhausted | None:
        """Take one call from all of them or from none. Raises `StateUnavailable`."""

    async def sweep(self) -> None:
        """Forget idle keys."""


class MemoryCounters:
    """A moving window, because a fixed one admits twice the quota across its edge.

    Each call in a window takes eight bytes. A busy gateway holds hundreds of thousands.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._expiries: dict[tuple[str, ...], array[float]] = {}

    async def take(self, quotas: Sequence[Quota]) -> Exhausted | None:
        now = self._clock.monotonic()
        longest: Exhausted | None = None
        for quota in quotas:
            taken = self._expiries.get(quota.key, ())
            if len(taken) >= quota.rate.calls:
                wait_s = taken[-quota.rate.calls] - now
                if wait_s > (longest.wait_s if longest else 0):
                    longest = Exhausted(quota, wait_s)
        if longest is None:
            for key, rate in quotas:
                if (expiries := self._expiries.get(key)) is None:
                    expiries = self._expiries[key] = array("d")
                # The expired go a sixteenth at a time, because all the rest must then be moved.
                elif expiries[len(expiries) // 16] <= now:
                    del expiries[: bisect_right(expiries, now)]
                expiries.append(now + rate.window_s)
        return longest

    async def sweep(self) -> None:
        now = self._clock.monotonic()
        self._expiries = {key: taken for key, taken in self._expiries.items() if taken[-1] > now}
