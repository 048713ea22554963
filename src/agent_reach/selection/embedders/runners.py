"""Runs a converted model on as many threads as ask, with one copy of its weights."""

import os
import shutil
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from agent_reach.heap import glibc
from agent_reach.selection.arrays import Array
from agent_reach.selection.embedders.litert import Runner

GRAPH, PACKED = "model.tflite", "packed"

_CLOSE_ON_EXEC = 1
_RUNS_ALONE = 8
"""After so many, a rush is over."""


class Runners:
    """There is one more runner for each thread that would have to wait."""

    def __init__(self, folder: Path) -> None:
        with ExitStack() as opened:
            self._files = _shared(folder, opened) or (str(folder / GRAPH), "")
            self._idle = [Runner(*self._files)]
            opened.pop_all()  # Open until the process ends, so that the cache may be deleted under it.
        self._returned = threading.Condition()
        self._busy = self._alone = 0

    def run(self, *inputs: Array) -> list[Array]:
        with self._returned:
            self._alone = 0 if self._busy else self._alone + 1
            if not self._idle:
                with suppress(RuntimeError):  # The graph is gone, or descriptors have run out: take turns.
                    self._idle.append(Runner(*self._files))
            self._returned.wait_for(lambda: self._idle)
            runner = self._idle.pop()
            self._busy += 1
        try:
            return runner.run(*inputs)
        finally:
            with self._returned:
                self._idle.append(runner)
                self._busy -= 1
                self._returned.notify()
            if self._alone == _RUNS_ALONE:
                self.shrink()

    def shrink(self) -> None:
        """Keep one idle runner. Each maps the weights again, and a process's size counts every map."""
        with self._returned:
            del self._idle[:-1]


def _shared(folder: Path, opened: ExitStack) -> tuple[str, str] | None:
    """The graph, and packed weights for all runners. None where the system has no files in memory.

    The weights are a copy: with the folder shared, another kind of processor would rewrite them while in use.
    """
    # conda's Python has no `os.memfd_create`, and some sandboxes refuse the call.
    if (library := glibc()) and (packed := library.memfd_create(b"reach-weights", _CLOSE_ON_EXEC)) >= 0:
        opened.callback(os.close, packed)
        with suppress(OSError):
            opened.callback(os.close, graph := os.open(folder / GRAPH, os.O_RDONLY))
            shutil.copyfile(folder / PACKED, f"/proc/self/fd/{packed}")
            return f"/proc/self/fd/{graph}", f"/proc/self/fd/{packed}"
    opened.close()
    return None
