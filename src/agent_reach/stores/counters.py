"""Counters for quotas."""

from collections import deque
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
    """A moving window, because a fixed one admits twice the quota across its edge."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._expiries: dict[tuple[str, ...], deque[float]] = {}

    async def take(self, quotas: Sequence[Quota]) -> Exhausted | None:
        now = self._clock.monotonic()
        longest: Exhausted | None = None
        for quota in quotas:
            taken = self._expiries.get(quota.key, ())
            while taken and taken[0] <= now:
                taken.popleft()
            if len(taken) >= quota.rate.calls:
                wait_s = taken[-quota.rate.calls] - now
                if longest is None or wait_s > longest.wait_s:
                    longest = Exhausted(quota, wait_s)
        if longest is None:
            for key, rate in quotas:
                if key not in self._expiries:
                    self._expiries[key] = deque()
                self._expiries[key].append(now + rate.window_s)
        return longest

    async def sweep(self) -> None:
        now = self._clock.monotonic()
        self._expiries = {key: taken for key, taken in self._expiries.items() if taken and taken[-1] > now}
