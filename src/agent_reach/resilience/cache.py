"""The stage that answers a read from a recent copy, and sends identical reads in flight once."""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Iterable
from copy import copy

from agent_reach.call import Call, Outcome, Purpose, Step
from agent_reach.clock import Clock
from agent_reach.model.capability import Capability
from agent_reach.model.json import digest, dumps, loads, plain
from agent_reach.model.patterns import matcher
from agent_reach.model.result import Status

_EVERYTHING = None


class Cache:
    """A write drops copies by changing the keys under which they are looked up; they then age out."""

    def __init__(self, max_bytes: int, clock: Clock) -> None:
        self._max_bytes = max_bytes
        self._clock = clock
        self._copies: OrderedDict[str, tuple[float, str]] = OrderedDict()
        self._bytes = 0
        self._in_flight: dict[str, asyncio.Future[tuple[Outcome, str] | None]] = {}
        self._generations: Counter[tuple[str, str | None]] = Counter()
        self._cached_names: set[str] = set()

    def wrap(self, capability: Capability, proceed: Step) -> Step:
        if capability.is_write:
            return self._dropping(capability, proceed)
        if not capability.cache_ttl_ms:
            return proceed
        self._cached_names.add(capability.name)
        ttl_s = capability.cache_ttl_ms / 1000

        async def cached(call: Call) -> Outcome:
            if call.purpose is Purpose.LOOKUP:
                return await proceed(call)
            key = self._key(call)
            if outcome := self._kept(call, key, ttl_s):
                return outcome
            while leader := self._in_flight.get(key):
                if shared := await asyncio.shield(leader):
                    call.trace.detail["cache"] = "shared"
                    outcome = copy(shared[0])
                    outcome.data = loads(shared[1])["data"]
                    return outcome
            return await self._lead(call, key, proceed)

        return cached

    def drop(self, tenant: str, names: Iterable[str | None] = (_EVERYTHING,)) -> None:
        if self._cached_names:
            self._generations.update((tenant, name) for name in names)

    def _dropping(self, capability: Capability, proceed: Step) -> Step:
        changes = None if capability.invalidates is None else matcher(capability.invalidates)

        async def dropping(call: Call) -> Outcome:
            try:
                return await proceed(call)
            finally:
                names = (_EVERYTHING,) if changes is None else filter(changes, self._cached_names)
                self.drop(call.caller.tenant, names)

        return dropping

    def _key(self, call: Call) -> str:
        tenant, name = call.caller.tenant, call.capability.name
        generations = [self._generations[tenant, _EVERYTHING], self._generations[tenant, name]]
        return digest([plain(call.caller), call.capability.revision, call.arguments, generations])

    def _kept(self, call: Call, key: str, ttl_s: float) -> Outcome | None:
        kept = self._copies.get(key)
        if kept is None or (age_s := self._clock.monotonic() - kept[0]) >= ttl_s:
            return None
        self._copies.move_to_end(key)
        call.trace.detail |= {"cache": "hit", "age_s": round(age_s, 3)}
        return Outcome.restored(loads(kept[1]))

    async def _lead(self, call: Call, key: str, proceed: Step) -> Outcome:
        followers = self._in_flight[key] = asyncio.get_running_loop().create_future()
        shared = None
        try:
            outcome = await proceed(call)
            own = outcome.served_by == call.capability.name
            text = dumps({"data": None} | outcome.stored())
            if own and outcome.status in (Status.SUCCESS, Status.EMPTY) and not outcome.attachments:
                self._keep(key, text)
            # A fallback's answer comes with its own warnings, and a timeout may be this caller's deadline.
            if own or (outcome.status is Status.FAILED and call.deadline is None):
                shared = (copy(outcome), text)
            return outcome
        finally:
            del self._in_flight[key]
            followers.set_result(shared)

    def _keep(self, key: str, text: str) -> None:
        if replaced := self._copies.pop(key, None):
            self._bytes -= _size(replaced[1])
        self._copies[key] = (self._clock.monotonic(), text)
        self._bytes += _size(text)
        while self._bytes > self._max_bytes:
            self._bytes -= _size(self._copies.popitem(last=False)[1][1])


def _size(text: str) -> int:
    return text.__sizeof__() + 200  # With its key and its place in the table.
