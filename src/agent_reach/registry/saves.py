"""Hears from Linux that a file has been saved: closed by its writer, or moved into place.

Looking at a file can only guess that, from its holding still. Nothing is heard from another machine.
"""

import asyncio
import os
import platform
from collections.abc import Iterable
from pathlib import Path

from agent_reach.registry.manifest_files import is_manifest_name

_UNKNOWN = ""
"""Stands for a change that names no file, such as a folder's."""


class Saves:
    def __init__(self) -> None:
        """Raises `OSError` on other systems, and when the user has too many listeners."""
        if platform.system() != "Linux":
            raise OSError("Only Linux says when a file is saved.")
        from inotify_simple import INotify, flags

        self._ends = flags.CLOSE_WRITE | flags.MOVED_TO
        self._mask = self._ends | flags.MODIFY | flags.CREATE | flags.DELETE | flags.MOVED_FROM
        self._no_file = flags.ISDIR | flags.Q_OVERFLOW | flags.IGNORED
        self._events = INotify(nonblocking=True)
        self._folders: dict[int, str] = {}
        self._files: frozenset[str] = frozenset()
        self._hears_all = False
        self._changed: dict[str, bool] = {}
        """Each with whether its save is complete."""
        self._count = 0

    def close(self) -> None:
        self._events.close()

    def follow(self, files: Iterable[str]) -> None:
        self._files = frozenset(files)
        try:
            for folder in {file.rpartition(os.sep)[0] for file in self._files}:
                self._folders[self._events.add_watch(folder or os.sep, self._mask)] = folder
        except OSError:  # The user has no watch left, or a folder has just gone.
            self._hears_all = False
        else:
            self._hears_all = True

    async def wait(self) -> None:
        """Until there is something to hear, which may be of other files."""
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(descriptor := self._events.fileno(), ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_reader(descriptor)

    def count(self) -> int:
        """Of all the changes so far."""
        for folder, mask, _, name in self._events.read(timeout=0):
            file = _UNKNOWN if mask & self._no_file else f"{self._folders.get(folder)}{os.sep}{name}"
            if file in self._files or not name or is_manifest_name(name) or (not file and name[0] != "."):
                # A writer that comes back to a file which it has closed may do so again.
                plain = file in self._files and not self._changed.get(file)
                self._changed[file if plain else _UNKNOWN] = bool(mask & self._ends)
                self._count += 1
        return self._count

    def only(self) -> Path | None:
        """The file that has been saved, if that is surely all that has happened since `forget`."""
        if len(self._changed) != 1 or not self._hears_all:
            return None
        [(file, complete)] = self._changed.items()
        return Path(file) if complete and file != _UNKNOWN else None

    def forget(self, *, at_count: int) -> None:
        """Unless there have been changes since that count."""
        if self.count() == at_count:
            self._changed.clear()
