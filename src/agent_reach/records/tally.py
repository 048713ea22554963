"""Counts traces as they are recorded, and adds the counts to the state about once a second."""

import asyncio
from bisect import bisect_left
from operator import add

from agent_reach.call import Purpose
from agent_reach.model.result import ErrorCode, Status
from agent_reach.model.trace import Trace
from agent_reach.stores.tables.tallies import BOUNDS_MS
from agent_reach.stores.tallies import ALL, MINUTE, Cell, Sums, TallyStore

SEQUEL = "sequel"
"""The kind of what ends a call that had to wait: its approved run, or the end of its job."""
UNANSWERED = "unanswered"
"""The kind of a routed request that was given up on before any call."""
UNKNOWN = "(unknown)"
"""Stands for every name that a model made up, of which there is no end."""


class Tally:
    def __init__(self, store: TallyStore) -> None:
        self.store = store
        self._cells: dict[Cell, Sums] = {}
        self._saving: set[asyncio.Future[None]] = set()

    def count(self, trace: Trace, times: int = 1) -> None:
        kind: str | None = trace.kind
        capability, outcome = trace.capability or ALL, trace.error or trace.status or ""
        if kind != "call" or "purpose" in trace.detail:
            if (kind := _kind(trace)) is None:
                return
            if kind == UNANSWERED:
                capability, outcome = ALL, Status.HANDED_OFF if "handed_off" in trace.detail else outcome
        if outcome == ErrorCode.UNKNOWN_TOOL:
            capability = UNKNOWN
        cell = (trace.tenant, int(trace.at) // MINUTE, capability, kind, outcome, trace.cause or "")
        if (sums := self._cells.get(cell)) is None:
            sums = self._cells[cell] = [0] * (len(BOUNDS_MS) + 2)
        sums[0] += trace.duration_ms * times
        sums[1 + bisect_left(BOUNDS_MS, trace.duration_ms)] += times

    async def save(self) -> None:
        """What the database does not take is kept for the next time."""
        cells, self._cells = self._cells, {}
        if cells:
            saving = self.store.add(cells)
            self._saving.add(saving)
            saving.add_done_callback(lambda _: self._saved(saving, cells))
        if self._saving:
            await asyncio.wait(self._saving)

    def _saved(self, saving: asyncio.Future[None], cells: dict[Cell, Sums]) -> None:
        self._saving.discard(saving)
        if not saving.cancelled() and saving.exception():
            for cell, sums in cells.items():
                newer = self._cells.get(cell)
                self._cells[cell] = list(map(add, sums, newer)) if newer else sums


def _kind(trace: Trace) -> str | None:
    """None for the inner steps of a call, which would count it twice."""
    detail = trace.detail
    if trace.kind == "call":
        return SEQUEL if detail["purpose"] == Purpose.APPROVED else None
    if trace.kind == "settlement" and "job" in detail:
        return SEQUEL
    if "dry_run" in detail:
        return None
    if trace.kind == "route" and trace.status == "fallback" and trace.cause:
        return UNANSWERED if "handed_off" in detail or "result" not in detail else trace.kind
    return trace.kind
