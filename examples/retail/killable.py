"""The caller's side of host.py: a product that can be killed with SIGKILL, and comes back."""

import asyncio
import json
import os
import signal
import sys
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

KILLED = "killed"
"""The status of a call whose answer died with the process."""


@asynccontextmanager
async def hosting(product, python=sys.executable):
    """Gives the port at which each connection starts one process of `product`."""
    pipe = asyncio.subprocess.PIPE
    host = await asyncio.create_subprocess_exec(
        python, "-P", Path(__file__).with_name("host.py"), product, stdin=pipe, stdout=pipe
    )
    try:
        if not (port := await host.stdout.readline()):
            raise RuntimeError(f"{python} could not start {product}. Is it installed there?")
        yield int(port)
    finally:
        host.stdin.close()
        await host.wait()


class Killable:
    def __init__(self, port, config):
        self._port = port
        self._config = config
        self._up = asyncio.Event()
        self._waiting = {}
        self._ids = count()

    async def __aenter__(self):
        reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._send(self._config)
        self._pid = int(await reader.readline())
        self._listening = asyncio.create_task(self._listen(reader))
        self._up.set()
        return self

    async def __aexit__(self, *exception):
        self._up.clear()
        if self._listening.done():
            raise RuntimeError("The product ended by itself.")
        os.kill(self._pid, signal.SIGKILL)
        await self._listening
        self._writer.close()

    async def kill_and_restart(self):
        await self.__aexit__()
        await self.__aenter__()

    async def call(self, task, action):
        """The status, error and text."""
        while not self._up.is_set():
            await self._up.wait()
        if self._listening.done():
            raise RuntimeError("The product ended by itself.")
        id = next(self._ids)
        self._waiting[id] = answer = asyncio.get_running_loop().create_future()
        who = {"user": task.customer, "tenant": task.tenant}
        self._send({"id": id, "tool": action.tool, "arguments": action.arguments, **who})
        return await answer

    def _send(self, message):
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def _listen(self, reader):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                id, *answer = json.loads(await reader.readuntil())
                self._answer(id, answer)
        for id in list(self._waiting):
            self._answer(id, (KILLED, None, ""))

    def _answer(self, id, answer):
        if not (waiting := self._waiting.pop(id)).cancelled():
            waiting.set_result(answer)
