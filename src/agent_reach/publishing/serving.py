"""Keeps this process's catalogue in step with the state and the files."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import TypeVar

from agent_reach.config.root import Config
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import ConfigError, Problem, StateUnavailable
from agent_reach.publishing.editions import lay_over_what_fits
from agent_reach.registry.manifest_files import Saved
from agent_reach.registry.registry import Registry
from agent_reach.stores.published import Edition, PublishedStore

logger = logging.getLogger(__name__)

T = TypeVar("T")

RELOADED = ("manifests", "capabilities", "routes", "roles", "tenants", "features", "quotas", "publishing")
"""The keys of `reach.yaml` that take effect without a restart, but for `quotas.models`."""


class Serving:
    def __init__(
        self, registry: Registry, store: PublishedStore, configure: Callable[[Config], None]
    ) -> None:
        self.registry = registry
        self.edition = Edition(0, {})
        self.left_out: list[Problem] = []
        self.unloaded: list[Problem] = []
        self.listeners: list[Callable[[Catalogue], None]] = []
        self._store = store
        self._configure = configure
        self._served: Catalogue | None = None
        self._changing = asyncio.Lock()
        self._woken: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        self._store.listen(self._wake)
        await self.catch_up()

    async def aclose(self) -> None:
        for task in self._woken:
            task.cancel()
        await asyncio.gather(*self._woken, return_exceptions=True)

    async def catch_up(self) -> None:
        known = self.edition
        try:
            latest = await self._store.latest(known)
        except StateUnavailable:
            await self.serve(known, instead_of=known)
            raise
        await self.serve(latest, instead_of=known)

    async def serve(self, edition: Edition, *, instead_of: Edition) -> None:
        async with self._changing:
            if self.edition is not instead_of and edition.number <= self.edition.number:
                return  # A later one overtook it. Otherwise a lower number is a state restored from a backup.
            # A source or the program may have added a capability whose guards a published one lacks.
            stale = self.registry.catalogue is not self._served and bool(edition.entries)
            if stale or edition is not self.edition:
                await self._swap(edition, lambda fork: None)
            self._announce()

    async def reload(self, saved: Saved | None = None) -> bool:
        """Read the files again. With any fault, what was loaded before keeps serving, and this is false."""
        async with self._changing:
            try:
                self.unloaded = await self._swap(self.edition, partial(_reload, saved=saved))
            except ConfigError as error:
                self.unloaded = list(error.problems)
                logger.error("The changed files were refused, and nothing has changed.\n%s", error)
                return False
            for problem in self.unloaded:
                logger.warning("%s", problem)
            self._configure(self.registry.config)
            self._announce()
            return True

    async def _swap(self, edition: Edition, first: Callable[[Registry], T]) -> T:
        """The next catalogue is built on a thread, and replaces the old one between two turns of the loop."""

        def build(fork: Registry) -> tuple[T, list[Problem]]:
            built = first(fork), lay_over_what_fits(fork, edition.entries)
            _ = fork.catalogue.revision
            return built

        while True:
            before, fork = self.registry.catalogue, self.registry.fork()
            value, left_out = await asyncio.to_thread(build, fork)
            if self.registry.catalogue is before:
                break
        self.registry.adopt(fork)
        for problem in left_out:
            if problem not in self.left_out:
                logger.warning("A published definition is not being served. %s", problem)
        self.edition, self.left_out = edition, left_out
        return value

    def _announce(self) -> None:
        earlier, catalogue = self._served, self.registry.catalogue
        self._served = catalogue
        if earlier is None or earlier is catalogue or earlier.revision == catalogue.revision:
            return
        for listener in list(self.listeners):
            try:
                listener(catalogue)
            except Exception:
                logger.exception("A listener failed on a new catalogue.")

    def _wake(self) -> None:
        task = asyncio.create_task(self._look())
        self._woken.add(task)
        task.add_done_callback(self._woken.discard)

    async def _look(self) -> None:
        with suppress(StateUnavailable):  # The poll reports it, and tries again.
            await self.catch_up()


def _reload(registry: Registry, *, saved: Saved | None) -> list[Problem]:
    """The keys that need a restart keep their values. Those that have changed are returned."""
    running = registry.config
    registry.reload(saved)
    written = registry.config
    taken = {key: getattr(written, key) for key in RELOADED}
    taken["quotas"] = written.quotas.model_copy(update={"models": running.quotas.models})
    registry.config = running.model_copy(update=taken)
    keys = [*(key for key in Config.model_fields if key not in RELOADED), "quotas.models"]
    return [
        Problem(f"`{key}` has changed, and the old value is still in force.", "Restart to use the new one.")
        for key in keys
        if attrgetter(key)(written) != attrgetter(key)(running)
    ]
