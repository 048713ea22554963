"""A model's table of word vectors, which is four fifths of its size and stays on disk."""

import os
import threading
from io import FileIO
from pathlib import Path

import numpy as np

from agent_reach.selection.arrays import Array

WORDS = "words"
"""The name of the table's file beside the graph, and of the graph's input that takes its rows."""


class WordTable:
    """Read a row at a time: a map of the file would bring hundreds of neighbours into memory with each."""

    def __init__(self, folder: Path, *, width: int) -> None:
        # Open for as long as the process runs, so that the cache may be deleted under it.
        self._file = FileIO(os.open(folder / WORDS, os.O_RDONLY), closefd=False)
        self._width = width
        self._lock = threading.Lock()

    def rows(self, ids: Array) -> Array:
        rows = np.empty((*ids.shape, self._width), dtype=np.int8)
        with self._lock:
            for number, row in zip(ids.ravel().tolist(), rows.reshape(-1, self._width), strict=True):
                self._file.seek(number * self._width)
                self._file.readinto(row.data)
        return rows
