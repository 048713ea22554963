"""Cached results that every process can use, and that a write in any process drops."""

import heapq
from collections.abc import Awaitable, Iterable
from secrets import token_hex

from agent_reach.clock import Clock
from agent_reach.model.json import digest
from agent_reach.stores.copies import Found, Shelf
from agent_reach.stores.redis.link import Link

_ALL = "generation"

# A generation is random, not counted, so one that has expired or been lost never comes back as the same.
_FIND = """
local generation = ''
for i = 2, #KEYS do
  redis.call('SET', KEYS[i], ARGV[1], 'NX')
  keep(KEYS[i], 2 * ARGV[2])
  generation = generation .. redis.call('GET', KEYS[i])
end
local copy = redis.call('HMGET', KEYS[1], 'generation', 'text', 'at')
if copy[1] ~= generation then return {generation} end
return {generation, copy[2], now - copy[3]}
"""
_KEEP = """
redis.call('HSET', KEYS[1], 'generation', ARGV[1], 'text', ARGV[2], 'at', now)
redis.call('PEXPIRE', KEYS[1], ARGV[3])
"""
_DROP = "for _, key in ipairs(KEYS) do redis.call('DEL', key) end"


class RedisCopies:
    def __init__(self, link: Link, max_bytes: int, clock: Clock) -> None:
        self._link = link
        self._clock = clock
        self._room = max_bytes
        self._stored: list[tuple[float, int]] = []
        """When each of this process's copies expires, and its size."""
        link.on_return.append(self._drop_all)

    async def find(self, shelf: Shelf, key: str) -> Found:
        keys = [f"copy:{key}", _ALL, _generation(shelf.tenant, None), _generation(shelf.tenant, shelf.name)]
        generation, *copy = await self._link.ask(_FIND, keys, token_hex(6), shelf.ttl_ms)
        return Found(generation, copy[0], copy[1] / 1000) if copy else Found(generation)

    async def keep(self, shelf: Shelf, key: str, generation: str, text: str) -> None:
        """Not beyond `max_bytes`: a Redis that fills up would lose quotas too."""
        now, size = self._clock.monotonic(), len(text.encode()) + 200
        while self._stored and self._stored[0][0] <= now:
            self._room += heapq.heappop(self._stored)[1]
        if size <= self._room:
            self._room -= size
            heapq.heappush(self._stored, (now + shelf.ttl_ms / 1000, size))
            await self._link.send(_KEEP, [f"copy:{key}"], generation, text, shelf.ttl_ms)

    def drop(self, tenant: str, names: Iterable[str | None]) -> Awaitable[None] | None:
        return self._link.send(_DROP, [_generation(tenant, name) for name in names])

    async def _drop_all(self) -> None:
        """Writes made during the outage dropped nothing."""
        await self._link.run(_DROP, [_ALL])


def _generation(tenant: str, name: str | None) -> str:
    return f"generation:{digest([tenant, name])}"
