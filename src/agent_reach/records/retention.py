"""Deletes old traces and tallies."""

from typing import TYPE_CHECKING

from agent_reach.records.figures import MINUTES_KEPT_S
from agent_reach.stores.tallies import DAY, HOUR, MINUTE

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime

_BATCH = 500
"""Small, because a write that needs the database waits behind it."""


class Retention:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._swept_until = {False: 0.0, True: 0.0}

    async def tick(self) -> None:
        tallies, settings = self._runtime.recorder.tally.store, self._runtime.config.records
        now = self._runtime.clock.now()
        await tallies.delete_before(MINUTE, now - MINUTES_KEPT_S - HOUR)
        if settings.audit_retention_days:
            await self._sweep(now - settings.audit_retention_days * DAY, audit=True)
        if settings.retention_days:
            oldest = now - settings.retention_days * DAY
            await self._sweep(oldest, audit=False)
            for span_s in (HOUR, DAY):
                await tallies.delete_before(span_s, oldest - span_s)

    async def _sweep(self, until: float, *, audit: bool) -> None:
        store = self._runtime.recorder.store
        since: float | None = self._swept_until[audit]
        while since is not None:
            since = await store.delete_between(since, until, audit=audit, limit=_BATCH)
        # A trace is stored when its request ends, which may be well after the time that it bears.
        self._swept_until[audit] = until - HOUR
