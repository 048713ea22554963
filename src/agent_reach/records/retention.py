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

    async def tick(self) -> None:
        recorder, now = self._runtime.recorder, self._runtime.clock.now()
        await recorder.tally.store.delete_before(MINUTE, now - MINUTES_KEPT_S - HOUR)
        if (days := self._runtime.config.records.retention_days) is None:
            return
        oldest = now - days * DAY
        while await recorder.store.delete_before(oldest, limit=_BATCH) == _BATCH:
            pass
        for span_s in (HOUR, DAY):
            await recorder.tally.store.delete_before(span_s, oldest - span_s)
