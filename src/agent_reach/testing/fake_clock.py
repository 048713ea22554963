"""A clock that moves only when told to."""

import asyncio
import heapq
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import TypeVar

from agent_reach.clock import Clock, Timer

T = TypeVar("T")

_START = datetime(2027, 1, 15, 4, tzinfo=UTC)
_QUIET_S = 0.02


@dataclass(order=True)
class _Timer:
    due: float
    order: int
    callback: Callable[[], object] | None = field(compare=False)

    def cancel(self) -> None:
        self.callback = None


class FakeClock(Clock):
    """Give it to `Reach(clock=…)`. Timeouts, backoff, breakers and expiry then follow it."""

    def __init__(self, start: datetime = _START) -> None:
        self._epoch = start.timestamp()
        self._elapsed = 0.0
        self._timers: list[_Timer] = []
        self._order = count()

    def now(self) -> float:
        return self._epoch + self._elapsed

    def monotonic(self) -> float:
        return self._elapsed

    def call_later(self, delay_s: float, callback: Callable[[], object]) -> Timer:
        timer = _Timer(self._elapsed + max(delay_s, 0), next(self._order), callback)
        heapq.heappush(self._timers, timer)
        return timer

    async def advance(self, seconds: float) -> None:
        """Move on, firing each timer that falls due and letting what it woke run."""
        until = self._elapsed + seconds
        await _let_tasks_run()
        while self._fire_next(until):
            await _let_tasks_run()
        self._elapsed = until

    async def drive(self, work: Awaitable[T]) -> T:
        """Await `work`, jumping to the next timer whenever it has been idle for 20 ms of real time."""
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=_QUIET_S))[0]:
                self._fire_next(float("inf"))
        finally:
            task.cancel()
        return task.result()

    def _fire_next(self, until: float) -> bool:
        while self._timers and self._timers[0].due <= until:
            timer = heapq.heappop(self._timers)
            if timer.callback is not None:
                self._elapsed = max(self._elapsed, timer.due)
                timer.callback()
                return True
        return False


async def _let_tasks_run() -> None:
    for _ in range(20):
        await asyncio.sleep(0)
