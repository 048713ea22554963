"""Ranks a catalogue's capabilities against a request, without ever blocking the event loop."""

import asyncio
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from agent_reach.config.root import Config
from agent_reach.model.catalogue import Catalogue
from agent_reach.selection.considerate import considerately
from agent_reach.selection.ranking import Ranking

if TYPE_CHECKING:
    from agent_reach.selection.index import Index
    from agent_reach.selection.indexer import Indexer

T = TypeVar("T")

Learned: TypeAlias = Mapping[str, Sequence[str]]
_Key: TypeAlias = tuple[str | None, bool]
"""The tenant, if it has learned examples, and whether candidates are intents."""

_NOTHING_LEARNED: Learned = MappingProxyType({})
_MAX_INDEXES = 256
_MAX_INDEXED_CANDIDATES = 40_000


@dataclass(frozen=True, slots=True)
class _Slot:
    catalogue: Catalogue
    learned: Learned
    index: "Future[Index]"

    def serves(self, catalogue: Catalogue, learned: Learned) -> bool:
        failed = self.index.done() and (self.index.cancelled() or self.index.exception() is not None)
        return self.catalogue is catalogue and self.learned is learned and not failed


class Selector:
    """Loads nothing until it is first asked to rank, and may be used again after `aclose`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._learned: dict[str, Learned] = {}
        self._running: _Workshop | None = None

    async def rank(
        self,
        catalogue: Catalogue,
        utterance: str,
        *,
        among: frozenset[str],
        tenant: str,
        limit: int,
        by_intent: bool = False,
        explain: bool = False,
    ) -> Ranking:
        """The best `limit` of the capabilities named in `among`, however poorly they match.

        With `by_intent`, the primary paths of a route are one candidate, named by its intent.
        """
        return await self.rank_then(
            lambda ranking: ranking,
            catalogue,
            utterance,
            among=among,
            tenant=tenant,
            limit=limit,
            by_intent=by_intent,
            explain=explain,
        )

    async def rank_then(
        self,
        finish: Callable[[Ranking], T],
        catalogue: Catalogue,
        utterance: str,
        *,
        among: frozenset[str],
        tenant: str,
        limit: int,
        by_intent: bool = False,
        explain: bool = False,
    ) -> T:
        """`finish` may block. It runs on the thread that ranked, to save a trip through the event loop."""
        if not among or not catalogue.capabilities or limit <= 0:
            return await asyncio.to_thread(finish, Ranking((), 0))
        workshop = self._workshop()
        learned = self._learned.get(tenant, _NOTHING_LEARNED)
        key = (tenant if learned else None, by_intent and bool(catalogue.routes))
        index = await workshop.index(key, catalogue, learned)
        from agent_reach.selection import search

        @considerately()
        def work() -> T:
            return finish(search.rank(index, utterance, among, limit=limit, explain=explain))

        return await asyncio.wrap_future(workshop.rankers.submit(work))

    async def similar(self, catalogue: Catalogue) -> list[tuple[str, str, float]]:
        """Pairs of capabilities that are easily confused, with their likeness, most alike first."""
        if not catalogue.capabilities:
            return []
        index = await self._workshop().index((None, False), catalogue, _NOTHING_LEARNED)
        from agent_reach.selection import search

        return await asyncio.to_thread(search.lookalikes, index)

    def teach(self, tenant: str, examples: Learned) -> None:
        """Replace this tenant's learned examples, by capability name. They count from its next request."""
        learned = {name: tuple(texts) for name, texts in examples.items() if texts}
        if learned == self._learned.get(tenant, {}):
            return
        if learned:
            self._learned[tenant] = learned
            return
        del self._learned[tenant]
        if self._running:
            self._running.forget(tenant)

    async def aclose(self) -> None:
        workshop, self._running = self._running, None
        if workshop:
            await workshop.aclose()

    def _workshop(self) -> "_Workshop":
        if self._running is None:
            self._running = _Workshop(self._config)
        return self._running


class _Workshop:
    """The threads, and the indexes that they have built. Ranking never queues behind indexing."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.rankers = ThreadPoolExecutor(min(4, os.cpu_count() or 1), "reach-rank")
        self._builder = ThreadPoolExecutor(1, "reach-index")
        self._stopping = threading.Event()
        self._indexer: Indexer | None = None
        self._slots: OrderedDict[_Key, _Slot] = OrderedDict()
        self._built: dict[_Key, Index] = {}
        """The last index of each slot, whose entries the next one uses again."""

    async def index(self, key: _Key, catalogue: Catalogue, learned: Learned) -> "Index":
        slot = self._slots.get(key)
        if slot is None or not slot.serves(catalogue, learned):
            building = self._builder.submit(self._build, key, catalogue, learned)
            slot = self._slots[key] = _Slot(catalogue, learned, building)
            self._make_room(key, len(catalogue.capabilities))
        self._slots.move_to_end(key)
        if slot.index.done():
            return slot.index.result()
        # Others may be waiting for the same index, so one caller giving up must not cancel it.
        return await asyncio.shield(asyncio.wrap_future(slot.index))

    def forget(self, tenant: str) -> None:
        for by_intent in (False, True):
            self._drop((tenant, by_intent))

    async def aclose(self) -> None:
        self._stopping.set()
        self.rankers.shutdown(wait=False)
        closed = self._builder.submit(self._close_indexer)
        self._builder.shutdown(wait=False)
        await asyncio.wrap_future(closed)

    def _close_indexer(self) -> None:
        if self._indexer:
            self._indexer.close()

    def _make_room(self, newest: _Key, size: int) -> None:
        room = max(2, min(_MAX_INDEXES, _MAX_INDEXED_CANDIDATES // size))
        tenants = [key for key in self._slots if key[0] is not None and key != newest]
        for key in tenants[: max(0, len(tenants) + 1 - room)]:
            self._drop(key)

    def _drop(self, key: _Key) -> None:
        if self._slots.pop(key, None):
            self._builder.submit(self._built.pop, key, None)

    def _build(self, key: _Key, catalogue: Catalogue, learned: Learned) -> "Index":
        # Imported here, because loading numpy and the models would stall the event loop.
        from agent_reach.selection import indexer, search  # noqa: F401

        if self._indexer is None:
            self._indexer = indexer.Indexer(self._config, self._stopping)
        tenant, by_intent = key
        related = dict.fromkeys([key, (tenant, not by_intent), (None, by_intent), (None, not by_intent)])
        earlier = [self._built[each] for each in related if each in self._built]
        if not earlier and self._built:
            earlier = [next(iter(self._built.values()))]
        self._built[key] = self._indexer.build(catalogue, learned, earlier, by_intent=by_intent)
        return self._built[key]
