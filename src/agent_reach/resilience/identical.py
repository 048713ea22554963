"""Identical calls go one at a time."""

from agent_reach.call import Call
from agent_reach.keyed_lock import KeyedLock
from agent_reach.resilience.failures import unknown_outcome


class IdenticalCalls:
    def __init__(self) -> None:
        self._lock = KeyedLock()
        self._ahead: dict[str, Call] = {}

    async def enter(self, fingerprint: str, call: Call) -> None:
        ahead = self._ahead.get(fingerprint)
        if ahead and call.capability.is_write:
            # If it is cut off while it waits, it must not be told that a write which is under way failed.
            call.answer = unknown_outcome(call, ahead.idempotency_key or ahead.id)
        await self._lock.acquire(fingerprint)
        self._ahead[fingerprint] = call

    def leave(self, fingerprint: str) -> None:
        del self._ahead[fingerprint]
        self._lock.release(fingerprint)
