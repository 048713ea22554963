"""Transactions on a SQLite file: reads on several threads, writes on one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from agent_reach.model.errors import StateUnavailable
from agent_reach.stores.group_commit import GroupCommit
from agent_reach.stores.outages import reason

T = TypeVar("T")

_READERS = 8


class Sqlite:
    def __init__(self, url: URL) -> None:
        path = Path(url.database or "")
        path.parent.mkdir(parents=True, exist_ok=True)
        # It holds customers' data. Opening a file that exists would drop this process's SQLite locks on it.
        if not path.exists():
            path.touch(mode=0o600)
        options = {"timeout": 10, "isolation_level": None}
        self.engine = create_engine(url, connect_args=options, pool_size=_READERS + 1, hide_parameters=True)
        event.listen(self.engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=FULL"))
        self._readers = ThreadPoolExecutor(_READERS, thread_name_prefix="reach-reader")
        self._writer: GroupCommit | None = None

    def read(self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._readers.submit(self._read, work))

    def write(self, work: Callable[[Connection], T], lock: str | None) -> asyncio.Future[T]:
        """With one writer at a time, every lock is held already."""
        self._writer = self._writer or GroupCommit(self.engine)
        return self._writer.submit(work)

    async def caught_up(self) -> None:
        if self._writer and self._writer.unanswered:
            await self._writer.submit(lambda _: None)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._readers.shutdown()
        self.engine.dispose()

    def _read(self, work: Callable[[Connection], T]) -> T:
        try:
            with self.engine.begin() as connection:
                return work(connection)
        except DBAPIError as error:
            raise StateUnavailable(f"The database failed: {reason(error)}") from error
