"""Vectors on disk, by model and text, so that a restart embeds nothing again."""

import logging
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from hashlib import blake2b
from pathlib import Path

import numpy as np

from agent_reach.selection.arrays import Array

log = logging.getLogger(__name__)


class VectorCache:
    """Holds no text. Where the file cannot be used, everything is a miss."""

    def __init__(self, folder: Path, model_key: str) -> None:
        self._file = folder / "vectors" / f"{model_key}.db"
        self._warned = False

    def read(self, texts: Sequence[str]) -> dict[str, Array]:
        found = {}
        with self._connection() as database:
            for text in texts:
                row = database.execute(
                    "SELECT views, data FROM vectors WHERE id = ?", (_id(text),)
                ).fetchone()
                if row:
                    found[text] = np.frombuffer(row[1], dtype=np.float16).reshape(row[0], -1)
        return found

    def write(self, vectors: Mapping[str, Array]) -> None:
        rows = [(_id(text), len(views), views.tobytes()) for text, views in vectors.items()]
        with self._connection() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            database = _open(self._file)
        except (OSError, sqlite3.Error) as error:
            self._warn(error)
            database = _open(":memory:")
        try:
            with closing(database), database:
                database.execute("BEGIN")
                yield database
        except sqlite3.Error as error:
            self._warn(error)

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            log.warning("Vectors are not cached (%s). Delete %s, or set `embedder.cache`.", error, self._file)
        self._warned = True


def _open(file: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(file)
    try:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (id BLOB PRIMARY KEY, views INTEGER, data BLOB)")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _id(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()
