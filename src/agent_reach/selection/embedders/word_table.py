"""A model's table of word vectors, which is four fifths of its size and stays on disk."""

import os
import sys
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agent_reach.selection.arrays import Array

WORDS = "words"
"""The name of the table's file."""


def row_type(width: int) -> np.dtype[np.void]:
    return np.dtype([("rounded", np.int8, width), ("scale", "<f4")])


class WordTable:
    """Read a row at a time: a map of the file would bring hundreds of neighbours into memory with each."""

    def __init__(self, folder: Path, *, width: int) -> None:
        # Kept open, so that the cache may be deleted under it.
        self._file = (folder / WORDS).open("rb", buffering=0)
        weakref.finalize(self, self._file.close).atexit = False
        self._row = row_type(width)
        self._lock = threading.Lock()

    def vectors(self, ids: Sequence[int]) -> Array:
        rows = np.frombuffer(b"".join(map(self._read, ids)), self._row)
        vectors: Array = rows["rounded"] * rows["scale"][:, None]
        return vectors

    def _read(self, number: int) -> bytes:
        size = self._row.itemsize
        if sys.platform != "win32":
            # A forked process shares the file's position, and no lock would keep the two apart.
            return os.pread(self._file.fileno(), size, number * size)
        with self._lock:
            self._file.seek(number * size)
            return self._file.read(size)
