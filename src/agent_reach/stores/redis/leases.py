"""Slots that are counted across processes. Each is a lease, so a dead process gives its own back."""

from collections import defaultdict

from agent_reach.clock import Clock
from agent_reach.model.ids import new_id
from agent_reach.model.json import digest
from agent_reach.stores.redis.link import Link

_LEASE_MS = 6000
_PLACE_MS = 1000
_NEAR_S, _FAR_S = 0.005, 0.05

# Waiters queue, or the process that has just released a slot would always be the one to get it.
_TAKE = """
local holders, queue, waiting = KEYS[1], KEYS[2], KEYS[3]
local lease, limit, priority, lease_ms, place_ms = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
redis.call('ZREMRANGEBYSCORE', holders, '-inf', now)
for _, gone in ipairs(redis.call('ZRANGEBYSCORE', waiting, '-inf', now)) do
  redis.call('ZREM', queue, gone)
end
redis.call('ZREMRANGEBYSCORE', waiting, '-inf', now)
redis.call('ZADD', queue, 'NX', now - priority * 1e8, lease)
local short = redis.call('ZCARD', holders) + redis.call('ZRANK', queue, lease) + 1 - limit
if short > 0 then
  redis.call('ZADD', waiting, now + place_ms, lease)
  keep(queue, place_ms)
  keep(waiting, place_ms)
  return short
end
redis.call('ZREM', queue, lease)
redis.call('ZREM', waiting, lease)
redis.call('ZADD', holders, now + lease_ms, lease)
keep(holders, lease_ms)
return 0
"""
_RELEASE = "for _, key in ipairs(KEYS) do redis.call('ZREM', key, ARGV[1]) end"
_RENEW = """
for i, key in ipairs(KEYS) do
  redis.call('ZADD', key, now + ARGV[1], ARGV[i + 1])
  keep(key, ARGV[1])
end
"""


class Leases:
    def __init__(self, link: Link, clock: Clock) -> None:
        self._link = link
        self._clock = clock
        self._held: defaultdict[str, list[str]] = defaultdict(list)
        link.on_return.append(self._renew)

    async def take(self, name: str, limit: int, priority: int) -> None:
        """Wait for one of `limit` slots, highest priority first. Raises `StateUnavailable`."""
        lease, keys = new_id(), _keys(name)
        try:
            while short := await self._link.ask(_TAKE, keys, lease, limit, priority, _LEASE_MS, _PLACE_MS):
                await self._clock.sleep(min(_NEAR_S * short, _FAR_S))
        except BaseException:
            self._link.send(_RELEASE, keys, lease)
            raise
        self._held[name].append(lease)

    def release(self, name: str) -> None:
        self._link.send(_RELEASE, _keys(name), self._held[name].pop())

    async def tick(self) -> None:
        if self._link.up:
            await self._renew()

    async def _renew(self) -> None:
        if held := [(name, lease) for name, leases in self._held.items() for lease in leases]:
            keys = [_keys(name)[0] for name, _ in held]
            await self._link.run(_RENEW, keys, _LEASE_MS, *(lease for _, lease in held))
            for name, lease in held:
                if lease not in self._held[name]:  # Its release may have got there first.
                    self._link.send(_RELEASE, _keys(name), lease)


def _keys(name: str) -> list[str]:
    return [f"slots:{digest(name)}:{part}" for part in ("holders", "queue", "waiting")]
