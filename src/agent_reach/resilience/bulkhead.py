"""A capability's slots, so that one hung backend holds only its own calls."""

import asyncio
import heapq
from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_reach.stores.redis.leases import Leases


class QueueFull(Exception):
    pass


class Bulkhead:
    def __init__(self, limit: int, queue_limit: int) -> None:
        self.limit = limit
        self.taken = 0
        self._queue_limit = queue_limit
        self._queue: list[tuple[int, int, asyncio.Future[None]]] = []
        self._order = count()

    def try_take(self) -> bool:
        if self.taken >= self.limit or self._queue:
            return False
        self.taken += 1
        return True

    async def take(self, priority: int) -> None:
        """Wait for a slot, highest priority first. In a full queue the lowest priority loses its place."""
        if len(self._queue) >= self._queue_limit:
            last = max(self._queue, default=None)
            if last is None or -last[0] >= priority:
                raise QueueFull
            self._leave(last)
            if not last[2].done():
                last[2].set_exception(QueueFull())
        granted = asyncio.get_running_loop().create_future()
        place = (-priority, next(self._order), granted)
        heapq.heappush(self._queue, place)
        self._grant()
        try:
            await granted
        except asyncio.CancelledError:
            if granted.cancelled():
                self._leave(place)
            elif granted.exception() is None:  # The slot came in the same instant.
                self.release()
            raise

    def release(self) -> None:
        self.taken -= 1
        if self._queue:
            self._grant()

    def _grant(self) -> None:
        while self._queue and self.taken < self.limit:
            granted = heapq.heappop(self._queue)[2]
            if not granted.done():
                self.taken += 1
                granted.set_result(None)

    def _leave(self, place: tuple[int, int, asyncio.Future[None]]) -> None:
        if place in self._queue:
            self._queue.remove(place)
            heapq.heapify(self._queue)


class SharedBulkhead:
    """A slot here and then a lease, so that no more calls wait at Redis than could run."""

    def __init__(self, name: str, own: Bulkhead, leases: "Leases") -> None:
        self._name = name
        self._own = own
        self._leases = leases

    def try_take(self) -> bool:
        return False

    async def take(self, priority: int) -> None:
        if not self._own.try_take():
            await self._own.take(priority)
        try:
            await self._leases.take(self._name, self._own.limit, priority)
        except BaseException:
            self._own.release()
            raise

    def release(self) -> None:
        self._leases.release(self._name)
        self._own.release()
