"""The SQL database, used from the event loop without blocking it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, Table, create_engine, event, func, make_url, select
from sqlalchemy.engine import URL
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from agent_reach.model.errors import ReachError, StateUnavailable
from agent_reach.stores.group_commit import GroupCommit
from agent_reach.stores.schema import prepare

T = TypeVar("T")
Work = Callable[[Connection], T]

_THREADS = 8


class Database:
    """Work is a plain function of a connection. It may run twice, so it changes nothing but the database."""

    def __init__(self, state: str, root: Path) -> None:
        if state.startswith(("postgresql://", "postgres://")):
            self.url = make_url(state).set(drivername="postgresql+psycopg")
        elif "://" in state or state == ":memory:":
            raise ReachError("`state` is the path of a SQLite file, or a postgresql:// address.")
        else:
            self.url = URL.create("sqlite", database=str(root / Path(state).expanduser()))
        self.is_sqlite = self.url.drivername == "sqlite"
        self._writer: GroupCommit | None = None
        self._threads: ThreadPoolExecutor | None = None
        self._writing: set[asyncio.Future[Any]] = set()

    async def open(self) -> None:
        await asyncio.to_thread(self._open)

    async def aclose(self) -> None:
        """Wait for all the work that was handed in."""
        writer, threads, self._writer, self._threads = self._writer, self._threads, None, None
        if writer:
            await asyncio.to_thread(writer.close)
        if threads:
            await asyncio.to_thread(threads.shutdown)
            self.engine.dispose()

    def write(self, work: Work[T], *, lock: str | None = None) -> asyncio.Future[T]:
        """Run `work` in a transaction that is on disk when the future resolves.

        It starts at once, and goes ahead whether or not anyone waits. Work with the same `lock` runs one
        at a time across all processes. The future fails with `StateUnavailable`.
        """
        if self._writer:
            return self._writer.submit(work)
        writing = self._in_thread(self._transact, work, lock)
        self._writing.add(writing)
        writing.add_done_callback(self._writing.discard)
        return asyncio.shield(writing)

    def read(self, work: Work[T]) -> asyncio.Future[T]:
        return self._in_thread(self._transact, work, None)

    async def caught_up(self) -> None:
        """Wait for the writes that this process has already handed in."""
        if self._writer:
            await self._writer.submit(lambda _: None)
        elif self._writing:
            await asyncio.wait(self._writing)

    def insert(self, table: Table) -> Any:
        """An INSERT with the dialect's `on_conflict_do_update` and `on_conflict_do_nothing`."""
        if self.is_sqlite:
            from sqlalchemy.dialects.sqlite import insert as sqlite_insert

            return sqlite_insert(table)
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def _in_thread(self, function: Callable[..., T], *arguments: object) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        if self._threads:
            return loop.run_in_executor(self._threads, function, *arguments)
        closed: asyncio.Future[T] = loop.create_future()
        closed.set_exception(StateUnavailable("The state is not open. Use `async with reach:`."))
        return closed

    def _transact(self, work: Work[T], lock: str | None) -> T:
        try:
            with self.engine.begin() as connection:
                if lock is not None:
                    connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(lock, 0))))
                return work(connection)
        except (DBAPIError, PoolTimeout) as error:
            raise StateUnavailable(f"The database failed: {getattr(error, 'orig', error)}") from error

    def _open(self) -> None:
        shown = self.url.database if self.is_sqlite else self.url.render_as_string()
        try:
            self.engine = self._sqlite() if self.is_sqlite else self._postgresql()
            try:
                prepare(self.engine)
            except BaseException:
                self.engine.dispose()
                raise
        except (DBAPIError, OSError) as error:
            reason = getattr(error, "orig", error)
            raise StateUnavailable(f"Cannot open the state at {shown}: {reason}. Check `state`.") from error
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="reach-database")
        if self.is_sqlite:
            self._writer = GroupCommit(self.engine)

    def _sqlite(self) -> Engine:
        path = Path(self.url.database or "")
        path.parent.mkdir(parents=True, exist_ok=True)
        # It holds customers' data. Opening a file that exists would drop this process's SQLite locks on it.
        if not path.exists():
            path.touch(mode=0o600)
        options = {"timeout": 10, "isolation_level": None}
        engine = create_engine(self.url, connect_args=options, pool_size=_THREADS + 1, hide_parameters=True)
        event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=FULL"))
        return engine

    def _postgresql(self) -> Engine:
        options = {"connect_timeout": 5, "tcp_user_timeout": 10_000}
        try:
            return create_engine(
                self.url, connect_args=options, pool_size=_THREADS, pool_pre_ping=True, hide_parameters=True
            )
        except ImportError as error:
            raise ReachError('PostgreSQL needs: pip install "agent-reach-gateway[cluster]"') from error
