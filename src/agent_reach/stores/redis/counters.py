"""Quotas that are exact across processes: the same moving window as in memory, on Redis's clock."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import count

from agent_reach.clock import Clock
from agent_reach.model.ids import new_id
from agent_reach.model.json import digest
from agent_reach.stores.counters import Exhausted, Quota
from agent_reach.stores.redis.link import Link

_TAKE = """
local longest, wait = 0, 0
for i, key in ipairs(KEYS) do
  local calls = tonumber(ARGV[2 * i])
  redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
  if redis.call('ZCARD', key) >= calls then
    local left = redis.call('ZRANGE', key, -calls, -calls, 'WITHSCORES')[2] - now
    if left > wait then longest, wait = i, left end
  end
end
if longest > 0 then return {longest, wait} end
for i, key in ipairs(KEYS) do
  redis.call('ZADD', key, now + ARGV[2 * i + 1], ARGV[1])
  keep(key, ARGV[2 * i + 1])
end
"""
_RESTORE = """
for i, key in ipairs(KEYS) do
  redis.call('ZADD', key, 'NX', now + ARGV[2 * i], ARGV[2 * i - 1])
  keep(key, ARGV[2 * i])
end
"""
_BATCH = 1000


class RedisCounters:
    """Each process remembers what it took, so a Redis that comes back empty gives nobody a fresh quota."""

    def __init__(self, link: Link, clock: Clock) -> None:
        self._link = link
        self._clock = clock
        self._process = new_id()[-12:]
        self._numbers = count()
        self._taken: defaultdict[str, deque[tuple[float, str]]] = defaultdict(deque)
        link.on_return.append(self._restore)

    async def take(self, quotas: Sequence[Quota]) -> Exhausted | None:
        if not quotas:
            return None
        ticket = f"{self._process}{next(self._numbers):x}"
        keys = [f"quota:{digest(quota.key)}" for quota in quotas]
        rates = (part for _, rate in quotas for part in (rate.calls, rate.window_s * 1000))
        if refusal := await self._link.ask(_TAKE, keys, ticket, *rates):
            return Exhausted(quotas[refusal[0] - 1], refusal[1] / 1000)
        now = self._clock.monotonic()
        for key, (_, rate) in zip(keys, quotas, strict=True):
            taken = self._taken[key]
            while taken and taken[0][0] <= now:
                taken.popleft()
            taken.append((now + rate.window_s, ticket))
        return None

    async def sweep(self) -> None:
        now = self._clock.monotonic()
        for key in [key for key, taken in self._taken.items() if taken[-1][0] <= now]:
            del self._taken[key]

    async def _restore(self) -> None:
        now = self._clock.monotonic()
        live = [
            (key, ticket, int((until - now) * 1000) + 1)
            for key, taken in self._taken.items()
            for until, ticket in taken
            if until > now
        ]
        for start in range(0, len(live), _BATCH):
            batch = live[start : start + _BATCH]
            parts = (part for _, ticket, left_ms in batch for part in (ticket, str(left_ms)))
            await self._link.run(_RESTORE, [key for key, _, _ in batch], *parts)
