"""What one process learns of an endpoint, for the others: open breakers, and the verdicts of probes."""

from collections.abc import Mapping

from agent_reach.model.ids import new_id
from agent_reach.model.json import digest
from agent_reach.stores.redis.link import Link

_FORGOTTEN_MS = 3_600_000

_EXCHANGE = """
for i = 2, #ARGV, 2 do
  if ARGV[i + 1] == 'closed' then redis.call('ZREM', KEYS[1], ARGV[i])
  else redis.call('ZADD', KEYS[1], now + ARGV[i + 1], ARGV[i]) end
end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[1])
local open = redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')
for i = 2, #open, 2 do open[i] = open[i] - now end
return open
"""
_TURN = """
local mine = redis.call('SET', KEYS[1], 1, 'NX', 'PX', ARGV[1])
return {mine and 1 or 0, redis.call('GET', KEYS[2])}
"""
_TELL = "redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])"


class RedisEndpoints:
    def __init__(self, link: Link) -> None:
        self.on_return = link.on_return
        self._link = link
        self._heard: dict[str, str] = {}

    async def exchange_breakers(self, changes: Mapping[str, float | None]) -> dict[str, float]:
        """Takes and gives the seconds until each open breaker's next trial. None closes one."""
        parts = (
            part
            for name, wait_s in changes.items()
            for part in (name, "closed" if wait_s is None else str(round(wait_s * 1000)))
        )
        flat = await self._link.run(_EXCHANGE, ["breakers"], _FORGOTTEN_MS, *parts)
        return {name: wait_ms / 1000 for name, wait_ms in zip(flat[::2], flat[1::2], strict=True)}

    async def probe_turn(self, address: str, turn_ms: int) -> tuple[bool, bool | None]:
        """Whether this process probes now, and the verdict of another's probe if there is a new one."""
        mine, verdict = await self._link.run(_TURN, [f"probe:{digest(address)}", _verdict(address)], turn_ms)
        is_new = verdict is not None and verdict != self._heard.get(address)
        self._heard[address] = verdict
        return bool(mine), verdict.startswith("up") if is_new else None

    async def tell_verdict(self, address: str, *, up: bool, for_ms: int) -> None:
        verdict = self._heard[address] = f"{'up' if up else 'down'} {new_id()}"
        await self._link.send(_TELL, [_verdict(address)], verdict, for_ms)


def _verdict(address: str) -> str:
    return f"verdict:{digest(address)}"
