"""One session with an MCP server, of either generation of the protocol.

The SDK negotiates and carries the messages. Lists and calls go through its dispatcher as plain JSON: its
typed calls can repeat a request, and reject a whole answer for one odd field after the work is done.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import Context
from importlib.metadata import version
from typing import Any, Protocol

import anyio
import mcp_types as types
from mcp import ClientSession, MCPError
from mcp.shared import inbound
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from agent_reach.clock import Clock
from agent_reach.model.errors import Denied, Fault, FaultKind, Refusal
from agent_reach.model.json import JsonObject
from agent_reach.records.telemetry import carry
from agent_reach.sources.mcp.exchange import Exchange, current_exchange
from agent_reach.sources.mcp.faults import Stale
from agent_reach.sources.mcp.spans import request_span
from agent_reach.sources.mcp.tools import Tool

# With no logging set up, the SDK would print a traceback for each failure that we report ourselves.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())

_CLIENT = {"name": "agent-reach", "version": version("agent-reach-gateway")}
_CHANGES = ("notifications/tools/list_changed", "notifications/subscriptions/acknowledged")
_MOST_PAGES = 1000
_RELISTEN_S = 5.0


class Wire(Protocol):
    @property
    def alive(self) -> bool: ...

    def streams(self) -> AbstractAsyncContextManager[tuple[Any, Any]]: ...


class _Dispatcher(JSONRPCDispatcher[Any]):
    on_end: Callable[[], None]

    async def run(self, *args: Any, **kwargs: Any) -> None:
        try:
            await super().run(*args, **kwargs)
        finally:
            self.on_end()


class Connection:
    def __init__(self, wire: Wire, clock: Clock, on_change: Callable[[], None]) -> None:
        """`on_change` is called, before any later answer is delivered, when the tools may have changed."""
        self.protocol = ""
        self._wire = wire
        self._clock = clock
        self._on_change = on_change
        self._meta: JsonObject | None = None
        self._header_maps: dict[str, dict[tuple[str, ...], str]] = {}
        self._busy = 0
        self._retired = False
        self._closing = asyncio.Event()
        self._entering = anyio.CancelScope()
        self._opening = Exchange()
        self._session: asyncio.Future[ClientSession | None] = asyncio.get_running_loop().create_future()
        self._listening: asyncio.Task[None] | None = None
        # The SDK's contexts must be entered and left by one task, which belongs to no caller.
        self.life = asyncio.create_task(self._live(), context=Context())

    @property
    def alive(self) -> bool:
        return not self._retired and self._wire.alive

    async def open(self, *, probe_s: float | None) -> None:
        """Ask for the new protocol, for `probe_s` at most, and then shake hands in the old way."""
        session = await asyncio.shield(self._session)
        if session is None:
            status = self._opening.status
            raise self._opening.failure or Fault(FaultKind.UNREACHABLE, f"no event stream (HTTP {status})")
        try:
            if probe_s is None or not await self._probe(session, probe_s):
                await self._shake_hands(session)
        except (RuntimeError, ValueError) as error:
            raise Fault(FaultKind.SERVER, "it speaks no version of MCP that is known here") from error
        self.protocol = session.protocol_version or ""
        if self.protocol in MODERN_PROTOCOL_VERSIONS:
            self._meta = {
                types.PROTOCOL_VERSION_META_KEY: self.protocol,
                types.CLIENT_INFO_META_KEY: _CLIENT,
                types.CLIENT_CAPABILITIES_META_KEY: {},
            }
            offer = session.server_capabilities
            if offer and offer.tools and offer.tools.list_changed:
                self._listening = asyncio.create_task(self._listen(), context=Context())

    async def list_tools(self) -> tuple[dict[str, Tool], list[str]]:
        """The tools by name, and what was wrong with the list."""
        tools: dict[str, Tool] = {}
        flaws: list[str] = []
        cursors: set[str] = set()
        params: JsonObject = {}
        while True:
            page = await self._counted("tools/list", params, {})
            if not isinstance(page.get("tools"), list):
                raise Fault(FaultKind.SERVER, "its answer to tools/list holds no list of tools")
            for entry in page["tools"]:
                try:
                    tool = self._usable(Tool.listed(entry))
                    tools.setdefault(tool.name, tool)
                except ValueError as flaw:
                    flaws.append(str(flaw))
            cursor = page.get("nextCursor")
            if not isinstance(cursor, str):
                break
            if cursor in cursors or len(cursors) == _MOST_PAGES:
                if cursor:  # Some servers write "" on the last page, and start again when given it.
                    flaws.append("its pages of tools never end, so some tools may be missing")
                break
            cursors.add(cursor)
            params = {"cursor": cursor}
        self._header_maps = {name: inbound.x_mcp_header_map(t.parameters) for name, t in tools.items()}
        return tools, list(dict.fromkeys(flaws))

    async def call_tool(self, name: str, arguments: JsonObject) -> JsonObject:
        headers = {}
        if self._meta:
            headers = inbound.mcp_param_headers(self._header_maps.get(name, {}), arguments)
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        return await self._counted("tools/call", {"name": name, "arguments": arguments}, headers)

    def retire(self) -> None:
        """Take no more requests, and close once those under way have their answers."""
        self._retired = True
        if not self._busy:
            self.close()

    def close(self) -> None:
        self._retired = True
        self._closing.set()
        if not self._session.done():
            self._entering.cancel()
        if self._listening:
            self._listening.cancel()

    async def _live(self) -> None:
        current_exchange.set(self._opening)
        try:
            with self._entering, suppress(Exception):  # Each request reports the failure for itself.
                async with self._wire.streams() as (incoming, outgoing):
                    self._dispatcher = _Dispatcher(incoming, outgoing)
                    self._dispatcher.on_end = self.close
                    self._dispatcher.notify_filter = self._notice
                    client = types.Implementation.model_validate(_CLIENT)
                    async with ClientSession(dispatcher=self._dispatcher, client_info=client) as session:
                        self._session.set_result(session)
                        await self._closing.wait()
        finally:
            if not self._session.done():
                self._session.set_result(None)
            self.close()

    def _notice(self, notification: types.JSONRPCNotification) -> None:
        if notification.method in _CHANGES:
            self._on_change()

    async def _probe(self, session: ClientSession, probe_s: float) -> bool:
        exchange = Exchange()
        current_exchange.set(exchange)
        try:
            with self._clock.timeout(probe_s):
                await session.discover()
        except (MCPError, TimeoutError, RuntimeError, ValueError):
            # Old servers answer the unknown method in every possible way, or not at all.
            exchange.abandon()
            return False
        return True

    async def _shake_hands(self, session: ClientSession) -> None:
        exchange = Exchange()
        current_exchange.set(exchange)
        try:
            try:
                await session.initialize()
            except MCPError as error:
                if error.code != types.UNSUPPORTED_PROTOCOL_VERSION:
                    raise
                await session.discover()  # It was only slow to answer the probe.
        except MCPError as error:
            raise exchange.explain(error) from error

    async def _listen(self) -> None:
        while True:
            try:
                await self._request("subscriptions/listen", {"notifications": {"toolsListChanged": True}}, {})
            except (Refusal, Denied, Stale):
                return
            except Fault:
                if not self.alive:
                    return
                self._on_change()
            await self._clock.sleep(_RELISTEN_S)

    def _usable(self, tool: Tool) -> Tool:
        if self._meta and (reason := inbound.find_invalid_x_mcp_header(tool.parameters)):
            raise ValueError(f"the tool `{tool.name}` was left out: {reason}")
        return tool

    async def _counted(self, method: str, params: JsonObject, headers: dict[str, str]) -> JsonObject:
        self._busy += 1
        try:
            return await self._request(method, params, headers)
        except Stale:
            self._retired = True
            raise
        finally:
            self._busy -= 1
            if self._retired:
                self.retire()

    async def _request(self, method: str, params: JsonObject, headers: dict[str, str]) -> JsonObject:
        if not self.alive:
            raise Stale("the connection had closed")
        headers[inbound.MCP_PROTOCOL_VERSION_HEADER] = self.protocol
        if self._meta:
            headers[inbound.MCP_METHOD_HEADER] = method
        exchange = Exchange()
        token = current_exchange.set(exchange)
        try:
            with request_span(method, params.get("name"), self.protocol) as span:
                meta = dict(self._meta or {})
                carry(meta)
                sent = params | {"_meta": meta} if meta else params
                result = await self._dispatcher.send_raw_request(
                    method, sent, {"headers": headers, "_span": span}
                )
        except MCPError as error:
            raise exchange.explain(error) from error
        except asyncio.CancelledError:
            exchange.abandon()
            raise
        finally:
            current_exchange.reset(token)
        scrubbed: JsonObject = exchange.scrub(result)
        return scrubbed
