"""Notices a PostgreSQL server that has stopped answering, which no timeout of TCP's or its own would."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from time import monotonic
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout

from agent_reach.stores.outages import NotReached

_SLOW_S = 0.5


@dataclass(eq=False)
class _Transaction:
    since: float = field(default_factory=monotonic)
    line: socket.socket | None = None

    def attach(self, descriptor: int) -> None:
        # A copy, because the driver may close its own, whose number then goes to some other socket.
        self.line = socket.socket(fileno=socket.dup(descriptor))


class Watchdog:
    """Slow work alone proves nothing. If the server takes no new connection either, work fails at once."""

    def __init__(self, connect: Callable[[], psycopg.Connection[Any]]) -> None:
        self._connect = connect
        self._running: set[_Transaction] = set()
        self._lock = Lock()
        self._hung = False
        self._closed = Event()
        Thread(target=self._watch, name="reach-watchdog", daemon=True).start()

    @contextmanager
    def watching(self) -> Iterator[Callable[[int], None]]:
        """Gives a function that takes the transaction's socket, once it has one."""
        transaction = _Transaction()
        with self._lock:
            if self._hung:
                raise NotReached("The database is not answering.")
            self._running.add(transaction)
        try:
            yield transaction.attach
        finally:
            with self._lock:
                self._running.remove(transaction)
            if transaction.line:
                transaction.line.close()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_SLOW_S / 2):
            with self._lock:
                slow = any(monotonic() - each.since > _SLOW_S for each in self._running)
            if slow or self._hung:
                self._hung = not self._answers()
            if self._hung:
                self._cut_off()

    def _answers(self) -> bool:
        try:
            self._connect().close()
        except psycopg.Error as error:
            return not isinstance(error, ConnectionTimeout)  # A refusal is an answer, and a quick one.
        return True

    def _cut_off(self) -> None:
        with self._lock:
            for transaction in self._running:
                if transaction.line:
                    with suppress(OSError):
                        transaction.line.shutdown(socket.SHUT_RDWR)
