"""A model's table of word vectors, which is four fifths of its size and stays on disk."""

import os
import threading
from collections.abc import Sequence
from io import FileIO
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
        # Open for as long as the process runs, so that the cache may be deleted under it.
        self._file = FileIO(os.open(folder / WORDS, os.O_RDONLY), closefd=False)
        self._row = row_type(width)
        self._lock = threading.Lock()

    def vectors(self, ids: Sequence[int]) -> Array:
        size, read = self._row.itemsize, []
        with self._lock:
            for number in ids:
                self._file.seek(number * size)
                read.append(self._file.read(size))
        rows = np.frombuffer(b"".join(read), self._row)
        vectors: Array = rows["rounded"] * rows["scale"][:, None]
        return vectors
