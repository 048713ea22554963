"""Runs a converted model on as many threads as ask, with one copy of its weights."""

import os
import shutil
import threading
from pathlib import Path

from agent_reach.selection.arrays import Array
from agent_reach.selection.embedders.litert import Runner

GRAPH, PACKED = "model.tflite", "packed"

_RUNS_ALONE = 8
"""After so many, a rush is over."""


class Runners:
    """There is one more runner for each thread that would have to wait."""

    def __init__(self, folder: Path) -> None:
        self._files = _held(folder) if hasattr(os, "memfd_create") else (str(folder / GRAPH), "")
        self._lock = threading.Lock()
        self._idle = [Runner(*self._files)]
        self._busy = self._alone = 0

    def run(self, *inputs: Array) -> list[Array]:
        with self._lock:
            runner = self._idle.pop() if self._idle else Runner(*self._files)
            self._alone = 0 if self._busy else self._alone + 1
            self._busy += 1
        try:
            return runner.run(*inputs)
        finally:
            with self._lock:
                self._idle.append(runner)
                self._busy -= 1
            if self._alone == _RUNS_ALONE:
                self.shrink()

    def shrink(self) -> None:
        """Keep one idle runner. Each maps the weights again, and a process's size counts every map."""
        with self._lock:
            del self._idle[:-1]


def _held(folder: Path) -> tuple[str, str]:
    """The graph and the packed weights, open until the process ends, so the cache may be deleted under it.

    The weights are a copy in memory: with the folder shared, another kind of processor would rewrite them.
    """
    graph, packed = os.open(folder / GRAPH, os.O_RDONLY), os.memfd_create("reach-weights")
    shutil.copyfile(folder / PACKED, f"/proc/self/fd/{packed}")
    return f"/proc/self/fd/{graph}", f"/proc/self/fd/{packed}"
