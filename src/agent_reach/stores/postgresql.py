"""Transactions on PostgreSQL, each on a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import psycopg
from psycopg.errors import DeadlockDetected
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, Connection, bindparam, create_engine, event, func, select
from sqlalchemy.exc import DBAPIError

from agent_reach.model.errors import StateUnavailable
from agent_reach.stores.outages import NotReached, reason
from agent_reach.stores.watchdog import Watchdog

T = TypeVar("T")

_WRITERS, _READERS = 6, 4
_TRIES = 3
_LOCK = select(func.pg_advisory_xact_lock(func.hashtextextended(bindparam("lock"), 0)))
_CONNECTION = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "application_name": "agent-reach",
    "client_encoding": "utf8",
}
# A frozen process must not keep its locks, and a claim must reach the disk whatever the server's default.
_SESSION = """
SET idle_in_transaction_session_timeout = '15s';
SET lock_timeout = '20s';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class PostgreSql:
    def __init__(self, url: URL) -> None:
        self.engine = create_engine(
            url,
            connect_args={key: value for key, value in _CONNECTION.items() if key not in url.query},
            # Work that has waited for a lock must see what the lock's last holder wrote.
            isolation_level="READ COMMITTED",
            pool_size=_WRITERS + _READERS,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _set_up)
        self._reading = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        # Apart, so that writes which wait for a lock or the disk hold up no read.
        self._writers = ThreadPoolExecutor(_WRITERS, thread_name_prefix="reach-writer")
        self._readers = ThreadPoolExecutor(_READERS, thread_name_prefix="reach-reader")
        self._watchdog = Watchdog(self.connect)
        self._writing: set[asyncio.Future[Any]] = set()
        self._last: dict[str, asyncio.Future[Any]] = {}

    def connect(self) -> psycopg.Connection[Any]:
        """A connection outside the pool."""
        options: dict[str, Any] = {
            **_CONNECTION,
            **self.engine.dialect.create_connect_args(self.engine.url)[1],
        }
        return psycopg.connect(**options, autocommit=True)

    def read(self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._readers.submit(self._transact, self._reading.connect, work, None))

    def write(self, work: Callable[[Connection], T], lock: str | None) -> asyncio.Future[T]:
        def start() -> Future[T]:
            return self._writers.submit(self._transact, self.engine.connect, work, lock)

        earlier = None if lock is None else self._last.get(lock)
        writing = asyncio.ensure_future(_after(earlier, start)) if earlier else asyncio.wrap_future(start())
        self._writing.add(writing)
        if lock is not None:
            self._last[lock] = writing
        writing.add_done_callback(partial(self._written, lock))
        return asyncio.shield(writing)

    async def caught_up(self) -> None:
        if self._writing:
            await asyncio.wait(self._writing)

    def close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        self._watchdog.close()
        self.engine.dispose()

    def _written(self, lock: str | None, writing: asyncio.Future[Any]) -> None:
        self._writing.discard(writing)
        if lock is not None and self._last.get(lock) is writing:
            del self._last[lock]

    def _transact(
        self, connect: Callable[[], Connection], work: Callable[[Connection], T], lock: str | None
    ) -> T:
        tries = 0
        while True:
            tries += 1
            committing = False
            try:
                with self._watchdog.watching() as attach, connect() as connection:
                    attach(connection.connection.fileno())
                    if lock is not None:
                        connection.execute(_LOCK, {"lock": lock})
                    value = work(connection)
                    committing = True
                    connection.commit()
                    return value
            except DBAPIError as error:
                if committing:
                    raise StateUnavailable(f"The database failed: {reason(error)}") from error
                # Connections from before a restart are found dead only when they are used.
                passing = error.connection_invalidated or isinstance(error.orig, DeadlockDetected)
                if not passing or tries == _TRIES:
                    raise NotReached(f"The database failed: {reason(error)}") from error


async def _after(earlier: asyncio.Future[Any], start: Callable[[], Future[T]]) -> T:
    """Waiting here keeps one lock's work in order, and keeps it from taking every thread."""
    await asyncio.wait([earlier])
    return await asyncio.wrap_future(start())


class _Text(StrDumperUnknown):
    """PostgreSQL refuses NUL, which a model can put in any id. It is stored and looked up as its symbol."""

    def dump(self, obj: str) -> Any:
        return super().dump(obj.replace("\0", "␀"))


def _set_up(connection: psycopg.Connection[Any], _: object) -> None:
    connection.adapters.register_dumper(str, _Text)
    connection.execute(_SESSION)
    connection.commit()
