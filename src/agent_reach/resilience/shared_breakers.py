"""A breaker that opens or closes in one process does so in all. No call waits for that."""

from typing import TYPE_CHECKING

from agent_reach.clock import Clock
from agent_reach.model.errors import StateUnavailable
from agent_reach.resilience.health import Health

if TYPE_CHECKING:
    from agent_reach.stores.redis.endpoints import RedisEndpoints


class SharedBreakers:
    def __init__(self, health: Health, endpoints: "RedisEndpoints", clock: Clock) -> None:
        self._health = health
        self._endpoints = endpoints
        self._clock = clock
        self._open: set[str] = set()
        endpoints.on_return.append(self._restore)

    async def tick(self) -> None:
        health, now = self._health, self._clock.monotonic()
        moved, health.moved = health.moved, set()
        changes = {
            name: None if (at := health[name].breaker.retry_at) is None else at - now for name in moved
        }
        try:
            waits = await self._endpoints.exchange_breakers(changes)
        except StateUnavailable:
            health.moved |= moved
            return
        # One that has moved here meanwhile is newer than what Redis said.
        for name in (waits.keys() | self._open) - health.moved:
            health[name].follow(waits.get(name))
        self._open = set(waits)

    async def _restore(self) -> None:
        self._health.moved |= self._open
        self._open = set()
