"""The parent process, as seen from inside a worker."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from itertools import count
from queue import SimpleQueue
from typing import Any

import msgspec

from agent_reach.executors.workers.messages import Answer, Load, Question, Run, from_parent, line
from agent_reach.model.caller import Caller
from agent_reach.model.errors import Denied
from agent_reach.model.json import Json, JsonObject, plain
from agent_reach.model.result import Result

_ENDED = "The call that started this code has ended, so nothing more can be done in its name."


class Parent:
    def __init__(self) -> None:
        self.orders: SimpleQueue[Load | Run] = SimpleQueue()
        # The channel moves to private descriptors, so that `print`, `input` and subprocesses cannot touch it.
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._sending = threading.Lock()
        self._ids = count()
        self._asked: dict[int, Future[Any]] = {}
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: msgspec.Struct) -> None:
        data = line(message)
        with self._sending:
            self._outgoing.write(data)
            self._outgoing.flush()

    def ask(self, name: str, arguments: JsonObject | None) -> Future[Any]:
        question = Question(next(self._ids), name, arguments)
        answer = self._asked[question.id] = Future[Any]()
        answer.set_running_or_notify_cancel()
        self.send(question)
        return answer

    def _read(self) -> None:
        try:
            for data in self._incoming:
                message = from_parent(data)
                if not isinstance(message, Answer):
                    self.orders.put(message)
                elif message.value is None:
                    self._asked.pop(message.id).set_exception(Denied(_ENDED))
                else:
                    self._asked.pop(message.id).set_result(message.value)
        finally:
            # The parent has gone. Whatever the handler is doing, go too.
            if sys.platform != "win32":
                os.killpg(os.getpid(), signal.SIGKILL)
            os._exit(1)


class RemoteSession:
    """What `current_session()` gives. The parent decides everything, for the caller that it knows."""

    def __init__(self, parent: Parent, caller: Caller) -> None:
        self.caller = caller
        self._ended = False
        self._asking = threading.Lock()
        self._parent = parent

    def has_permission(self, permission: str) -> bool:
        return self._ask(permission, None).result() is True

    async def call(self, name: str, arguments: Mapping[str, Json] | None = None) -> Result:
        result: Result = await asyncio.wrap_future(self._ask(name, plain(dict(arguments or {}))))
        return result

    def call_blocking(self, name: str, arguments: Mapping[str, Json] | None = None) -> Result:
        result: Result = self._ask(name, plain(dict(arguments or {}))).result()
        return result

    def _ask(self, name: str, arguments: JsonObject | None) -> Future[Any]:
        # A task that a handler left behind must not act for the worker's next caller.
        with self._asking:
            if self._ended:
                raise Denied(_ENDED)
            return self._parent.ask(name, arguments)

    def end(self) -> None:
        with self._asking:
            self._ended = True
