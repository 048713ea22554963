"""HTTP for the SDK's transports, under the same rules as every other request.

The SDK speaks to `httpx2`. Beneath that, requests go out through aiohttp, which costs a fraction of the CPU,
with the allowlist, credentials and size limit applied and no cookie kept.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from agent_reach.call import Scope
from agent_reach.config.mcp import McpServer
from agent_reach.executors.http.messages import Request, overlaid
from agent_reach.model.errors import Denied, Fault, FaultKind
from agent_reach.sources.base import SourceServices
from agent_reach.sources.mcp.exchange import Exchange, current_exchange
from agent_reach.sources.mcp.faults import too_large
from agent_reach.sources.mcp.sender import Sender

_KIND = "mcp.message_kind"
"""How the SDK labels a POST: `request`, `response`, `initialized` or `background`."""
_SET_BY_AIOHTTP = frozenset({"host", "content-length", "connection", "accept-encoding"})
_READ_BY_SDK = ("content-type", "mcp-session-id")
_FAREWELL_S = 2.0
_BACKGROUND_S = 10.0


class HttpWire(httpx2.AsyncBaseTransport):
    alive = True

    def __init__(
        self, server: McpServer, services: SourceServices, auth: str | None, scope: Scope | None
    ) -> None:
        self._server = server
        self._sender = Sender(services, auth, scope)
        self._limit_bytes = services.config.limits.response_bytes
        self._background: set[asyncio.Task[None]] = set()
        self._events: aiohttp.ClientResponse | None = None

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        url = self._server.url or ""
        client = httpx2.AsyncClient(transport=self, timeout=None, trust_env=False)
        client.headers.clear()  # Its defaults would replace the configured `headers`.
        try:
            async with (
                sse_client(
                    url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=self._limit_bytes
                )
                if self._server.transport == "sse"
                else streamable_http_client(
                    url,
                    http_client=client,
                    max_sse_event_size=self._limit_bytes,
                    keep_open_on_network_error=True,
                )
            ) as streams:
                yield streams
        finally:
            if self._background:
                await asyncio.wait(self._background, timeout=_FAREWELL_S)
            for task in self._background:
                task.cancel()
            await self._sender.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {name: value for name, value in request.headers.items() if name not in _SET_BY_AIOHTTP}
        outgoing = Request(
            request.method, str(request.url), overlaid(self._server.headers, headers), request.content or None
        )
        if request.method == "DELETE" or request.extensions.get(_KIND) == "background":
            # The SDK would send nothing else, or not close, until the server had answered these.
            task = asyncio.create_task(self._send_and_forget(outgoing))
            self._background.add(task)
            task.add_done_callback(self._background.discard)
            return httpx2.Response(204 if request.method == "DELETE" else 202)
        exchange = current_exchange.get() or Exchange()
        try:
            return await self._send(outgoing, exchange)
        except (Fault, Denied) as failure:
            self._end_sse_session()
            raise _noted(exchange, failure) from None

    async def _send(self, request: Request, exchange: Exchange) -> httpx2.Response:
        with anyio.CancelScope() as waiting:
            if self._server.transport != "sse":  # There a POST ends at once, and must not fail.
                exchange.abort = waiting.cancel
                if exchange.abandoned:
                    raise httpx2.ReadError("cancelled")
            response = await self._sender.send(request, exchange)
        if waiting.cancelled_caught:
            raise httpx2.ReadError("cancelled")
        exchange.abort = exchange.abort and response.close
        if request.method == "GET":
            # The SDK limits each event of a stream that may last for ever.
            self._events, limit_bytes = response, None
        else:
            limit_bytes = self._limit_bytes
            if response.status >= 400:
                self._end_sse_session()
        headers = [(name, response.headers[name]) for name in _READ_BY_SDK if name in response.headers]
        body = _Body(response, limit_bytes, lambda failure: _noted(exchange, failure))
        return httpx2.Response(response.status, headers=headers, stream=body)

    async def _send_and_forget(self, request: Request) -> None:
        with suppress(Fault, Denied, TimeoutError):
            async with asyncio.timeout(_BACKGROUND_S):
                (await self._sender.send(request, Exchange())).release()

    def _end_sse_session(self) -> None:
        """After a POST fails, the SDK's SSE transport sends no more and would leave its callers waiting."""
        if self._server.transport == "sse" and self._events:
            self._events.close()


class _Body(httpx2.AsyncByteStream):
    def __init__(
        self, response: aiohttp.ClientResponse, limit_bytes: int | None, noted: Callable[[Fault], Exception]
    ) -> None:
        self._response = response
        self._limit_bytes = limit_bytes
        self._noted = noted

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            while chunk := await self._response.content.readany():
                size += len(chunk)
                if self._limit_bytes and size > self._limit_bytes:
                    raise self._noted(too_large(self._limit_bytes))
                yield chunk
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            fault = Fault(FaultKind.UNREACHABLE, f"the answer broke off ({type(error).__name__})")
            raise self._noted(fault) from None

    async def aclose(self) -> None:
        self._response.release()


def _noted(exchange: Exchange, failure: Fault | Denied) -> Exception:
    """Keep the first failure, and give the one kind of error that the SDK survives."""
    if exchange.failure is None:
        exchange.failure = failure
    return httpx2.ReadError(type(failure).__name__)
