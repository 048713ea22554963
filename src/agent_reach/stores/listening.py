"""PostgreSQL's LISTEN, on a thread of its own. What is sent while it reconnects is lost, so poll as well."""

import socket
from collections.abc import Callable
from contextlib import suppress
from selectors import EVENT_READ, DefaultSelector
from threading import Event, Thread
from typing import Any

import psycopg
from psycopg.sql import SQL, Identifier

_RECONNECT_S = 1.0


class Listening:
    def __init__(
        self, connect: Callable[[], psycopg.Connection[Any]], channel: str, heard: Callable[[], object]
    ) -> None:
        self._connect = connect
        self._channel = channel
        self._heard = heard
        self._closed = Event()
        self._waker, self._woken = socket.socketpair()
        Thread(target=self._serve, name="reach-listener", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._waker.close()

    def _serve(self) -> None:
        with self._woken:
            while not self._closed.is_set():
                with suppress(psycopg.Error), self._connect() as connection:
                    self._listen(connection)
                self._closed.wait(_RECONNECT_S)

    def _listen(self, connection: psycopg.Connection[Any]) -> None:
        connection.execute(SQL("LISTEN {}").format(Identifier(self._channel)))
        with DefaultSelector() as selector:
            selector.register(connection.fileno(), EVENT_READ)
            selector.register(self._woken, EVENT_READ)
            while selector.select() and not self._closed.is_set():
                if list(connection.notifies(timeout=0)):
                    with suppress(RuntimeError):  # The loop has closed.
                        self._heard()
