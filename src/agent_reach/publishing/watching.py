"""Notices that files have changed, by looking: that also works on network drives and mounted volumes.

Where the system says that one file has been saved, that file is loaded without waiting for a look.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from time import thread_time

from agent_reach.clock import Clock
from agent_reach.model.errors import ConfigError
from agent_reach.registry.documents import read_bytes
from agent_reach.registry.manifest_files import Saved, names_under
from agent_reach.registry.registry import Registry
from agent_reach.registry.saves import Saves

_SHARE_OF_A_CORE = 0.02
_COARSE_NS = 20_000_000
"""By which the clock that stamps files may lag."""
_QUIET_S = 0.025
"""A tool that writes several files is at the next one by then."""
_RETRY_S = 3600

_Stamps = dict[str, tuple[int, ...]]


class Watch:
    def __init__(
        self,
        registry: Registry,
        reload: Callable[[Saved | None], Awaitable[bool]],
        clock: Clock,
    ) -> None:
        self._read_at_ns = registry.read_at_ns
        self._registry = registry
        self._reload = reload
        self._clock = clock
        self._loaded: _Stamps | None = None
        self._seen: _Stamps = {}
        self._refused = False
        self._saves: Saves | None = None
        self._followed: _Stamps = {}
        self._loading = asyncio.Lock()

    async def tick(self) -> None:
        saves, count = self._saves, self._saves.count() if self._saves else 0
        stamps, cost_s = await asyncio.to_thread(_look, self._registry.files())
        # Even under the same names, a folder may be another one.
        if saves and stamps != self._followed:
            await asyncio.to_thread(saves.follow, stamps)
            self._followed = stamps
        async with self._loading:
            if self._loaded is None:
                # One that has changed since the start-up began to read them may have done so too late for it.
                began_ns = self._read_at_ns - _COARSE_NS
                self._loaded = {file: stamp for file, stamp in stamps.items() if max(stamp[2:]) < began_ns}
            # Only files that have held still since the last look, or half of a save would be loaded.
            settled, self._seen = stamps == self._seen, stamps
            if changed := settled and stamps != self._loaded:
                await self._load(stamps, None)
            if saves and settled:
                saves.forget(at_count=count)
        if settled and not changed:
            await self._clock.sleep(cost_s / _SHARE_OF_A_CORE)

    async def listen(self) -> None:
        try:
            saves = await asyncio.to_thread(Saves)
        except OSError:
            await self._clock.sleep(_RETRY_S)
            return
        with closing(saves):
            self._saves, self._followed, heard = saves, {}, 0
            try:
                while True:
                    if heard == saves.count():
                        await saves.wait()
                    heard = saves.count()
                    await self._load_alone(saves, heard)
            finally:
                self._saves = None

    async def _load_alone(self, saves: Saves, count: int) -> None:
        """Only if no other file can differ from what is loaded. Anything else is left to the next look."""
        file = saves.only()
        read = await asyncio.to_thread(self._finished, file) if file else None
        await self._clock.sleep(_QUIET_S)  # Also bounds the work that a busy log in the same folder makes.
        async with self._loading:
            if read is None or self._loaded is None or self._refused or saves.count() != count:
                return
            stamp, saved = read
            if (loaded := self._loaded | stamp) == self._seen | stamp:
                await self._load(loaded, saved)
                saves.forget(at_count=count)

    async def _load(self, stamps: _Stamps, saved: Saved | None) -> None:
        self._loaded = self._seen = stamps
        self._refused = True  # It stays so if the reload raises.
        self._refused = not await self._reload(saved)

    def _finished(self, file: Path) -> tuple[_Stamps, Saved] | None:
        """A script may write a file in parts, and close it after each."""
        try:
            stamp, saved = {str(file): _stamp(str(file))}, Saved(file, read_bytes(file))
        except (OSError, ConfigError):
            return None
        return None if self._registry.may_be_unfinished(saved) else (stamp, saved)


def _look(paths: list[Path]) -> tuple[_Stamps, float]:
    started, stamps = thread_time(), _Stamps()
    for file in (file for path in paths for file in names_under(path)):
        with suppress(OSError):
            stamps[file] = _stamp(file)
    return stamps, thread_time() - started


def _stamp(file: str) -> tuple[int, ...]:
    stat = os.stat(file)  # noqa: PTH116
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
