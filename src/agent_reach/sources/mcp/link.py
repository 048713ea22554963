"""Keeps one identity connected to a server, and knows what that server offers now."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import TYPE_CHECKING

from agent_reach.clock import Clock
from agent_reach.model.errors import Denied, Fault, FaultKind
from agent_reach.sources.mcp.dialler import Dialler
from agent_reach.sources.mcp.faults import Stale
from agent_reach.sources.mcp.tools import Tool

if TYPE_CHECKING:
    from agent_reach.sources.mcp.connection import Connection

_ROUNDS = 3
_POLL_S = 60.0
_FIRST_PAUSE_S = 1.0
_LONGEST_PAUSE_S = 60.0


class Link:
    def __init__(
        self, dialler: Dialler, clock: Clock, on_refresh: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """`on_refresh` follows each attempt to list the tools, before any waiting call goes on."""
        self.tools: dict[str, Tool] = {}
        self.flaws: list[str] = []
        self.failure: Fault | Denied | None = None
        """Why the last attempt failed."""
        self._dialler = dialler
        self._clock = clock
        self._on_refresh = on_refresh
        self._connection: Connection | None = None
        self._notices = 0
        self._notices_listed = -1
        self._noticed = asyncio.Event()
        self._refreshing: asyncio.Task[None] | None = None
        self._closed = False

    @property
    def protocol(self) -> str | None:
        return self._connection.protocol if self._connection else None

    async def ready(self) -> "Connection":
        """A connection whose `tools` were listed after every change notice so far. Sends no call."""
        wanted = self._notices
        joined = self._refreshing is not None and not self._refreshing.done()
        for _ in range(_ROUNDS):
            if self._connection and self._connection.alive and self._notices_listed >= wanted:
                return self._connection
            if self._closed:
                raise Fault(FaultKind.UNREACHABLE, "the source has been closed", sent=False)
            await self._refresh()
            if isinstance(failure := self.failure, Fault):
                if joined and failure.kind is FaultKind.UNREACHABLE and self._dialler.remote:
                    joined = False  # The server may have come back since that attempt began.
                    continue
                raise Fault(failure.kind, failure.detail, sent=False, retry_after_s=failure.retry_after_s)
            if failure:
                raise Denied(*failure.args)
        raise Fault(FaultKind.UNREACHABLE, "the server closes each connection at once", sent=False)

    def doubt(self) -> None:
        """The tools may have changed, so list them before the next call."""
        self._notices += 1
        self._noticed.set()

    async def watch(self) -> None:
        """Connect, and then keep `tools` current. A process that exits is left until a call needs it."""
        pause_s = _FIRST_PAUSE_S
        while True:
            await self._refresh()
            if self.failure or self._notices_listed < self._notices:
                await self._clock.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            else:
                pause_s = _FIRST_PAUSE_S
                await self._wait_for_doubt()

    async def retire(self) -> None:
        """Close once the calls under way have their answers, or at once if cancelled."""
        try:
            if self._refreshing:
                await asyncio.wait([self._refreshing])
            await self._dialler.close_each(lambda connection: connection.retire())
        finally:
            await self.aclose()

    async def aclose(self) -> None:
        self._closed = True
        if self._refreshing:
            self._refreshing.cancel()
            await asyncio.wait([self._refreshing])
        await self._dialler.close_each(lambda connection: connection.close())

    async def _wait_for_doubt(self) -> None:
        # A server behind an address can be replaced without a word.
        timer = self._clock.call_later(_POLL_S, self._noticed.set) if self._dialler.remote else None
        self._noticed.clear()
        try:
            await self._noticed.wait()
        finally:
            if timer:
                timer.cancel()

    async def _refresh(self) -> None:
        """One attempt serves every caller, and goes on if they give up."""
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._attempt(), context=Context())
        await asyncio.wait([self._refreshing])

    async def _attempt(self) -> None:
        try:
            notices = await self._list()
            self.failure = None
        except (Fault, Denied) as failure:
            notices, self.failure = self._notices_listed, failure
        except Exception as error:  # Whatever a server provokes, those who wait for it must hear.
            notices, self.failure = self._notices_listed, Fault(FaultKind.SERVER, repr(error)[:200])
        if self._on_refresh:
            await self._on_refresh()
        self._notices_listed = notices

    async def _list(self) -> int:
        if self._connection and self._connection.alive:
            with suppress(Stale):
                return await self._dialler.in_time("list its tools", self._list_on(self._connection))
        self._connection, self._notices_listed = None, -1
        self._connection, notices = await self._dialler.dial(self.doubt, self._list_on)
        return notices

    async def _list_on(self, connection: "Connection") -> int:
        """Gives the count of notices that the list reflects. Some servers add tools as a session starts."""
        for _ in range(_ROUNDS):
            notices = self._notices
            listing = await connection.list_tools()
            if notices == self._notices:
                break
        self.tools, self.flaws = listing
        return notices
