"""This process as the ledger knows it: the claims that it keeps alive, and the endings that it owes."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from agent_reach.clock import Clock
from agent_reach.resilience.presence import Presence
from agent_reach.stores.writes import WriteStore

logger = logging.getLogger(__name__)

ALIVE_S = 5.0
"""A sender that has not renewed its claim for this long is taken for dead."""

Save = Callable[[], asyncio.Future[Any]]


class Sender:
    def __init__(self, store: WriteStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._held: Counter[str] = Counter()
        """For each write, how many calls here are sending it or listening for its answer."""
        self._held_at_last_tick: set[str] = set()
        self._unsaved: list[Save] = []

    @cached_property
    def _presence(self) -> Presence:
        return Presence(self._store.file)

    @property
    def name(self) -> str:
        return self._presence.name

    def hold(self, write_id: str) -> None:
        self._held[write_id] += 1

    def release(self, write_id: str) -> None:
        self._held[write_id] -= 1
        if not self._held[write_id]:
            del self._held[write_id]

    def alive_until(self, write_id: str) -> float:
        return self._clock.now() + (ALIVE_S if write_id in self._held else 0)

    def stop_listening(self, write_id: str) -> None:
        """The settling time starts now, not when the claim would have run out."""
        self.release(write_id)
        self.save(partial(self._store.keep_alive, [write_id], self.name, self.alive_until(write_id)))

    async def outlived(self, name: str) -> bool:
        """Whether that sender is known to have died. If so its claims are ended."""
        if not self._presence.has_died(name):
            return False
        await self._store.end_claims(name, self._clock.now())
        return True

    async def tick(self) -> None:
        """Renew this process's claims, save what could not be saved, and notice dead senders."""
        slow, self._held_at_last_tick = self._held_at_last_tick & self._held.keys(), set(self._held)
        if slow:
            await self._store.keep_alive(slow, self.name, self._clock.now() + ALIVE_S)
        unsaved, self._unsaved = self._unsaved, []
        await asyncio.gather(*map(self.save, unsaved))
        for name in await self._store.senders(self._clock.now()):
            await self.outlived(name)
        await self._store.give_up_on_abandoned(self._clock.now())

    def save_later(self, save: Save) -> None:
        self._unsaved.append(save)

    def save(self, save: Save) -> asyncio.Future[None]:
        """Never fails. What cannot be saved now is tried again; until then the write reads as unknown."""
        finished = asyncio.get_running_loop().create_future()

        def done(saving: asyncio.Future[Any]) -> None:
            if error := not saving.cancelled() and saving.exception():
                logger.warning("A write's outcome is not saved yet. %s", error)
                self.save_later(save)
            if not finished.done():
                finished.set_result(None)

        save().add_done_callback(done)
        return finished
