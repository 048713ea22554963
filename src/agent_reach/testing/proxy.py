"""Faults in front of any HTTP backend."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Self

import aiohttp
from aiohttp import web
from yarl import URL

from agent_reach.clock import Clock
from agent_reach.config.defaults import Limits
from agent_reach.model.errors import ReachError
from agent_reach.testing.faults import Faults, Hang, suffer
from agent_reach.testing.http import failed_response, serving

_OF_ONE_HOP = frozenset(
    {"connection", "content-length", "expect", "host", "keep-alive", "te", "transfer-encoding", "upgrade"}
)


class FaultProxy:
    """Passes requests on to `backend`, except as `faults` says. Enter it, then call `url`.

    `only(method, path)` chooses the requests that may be faulted; the others pass and are not counted.
    Assign to `faults` at any time to start or end an outage.
    """

    url: str

    def __init__(
        self,
        backend: str,
        faults: Faults | None = None,
        *,
        only: Callable[[str, str], bool] | None = None,
        clock: Clock | None = None,
    ) -> None:
        if not backend.startswith(("http://", "https://")):
            raise ReachError(f"FaultProxy needs an address such as http://127.0.0.1:8000, not {backend!r}.")
        self.faults = faults or Faults()
        self._backend = str(URL(backend)).rstrip("/")
        self._only = only
        self._clock = clock or Clock()
        self._on_their_way: set[asyncio.Future[None]] = set()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=Limits().response_bytes)
        app.router.add_route("*", "/{path:(?s:.*)}", self._handle)
        async with AsyncExitStack() as stack:
            self._client = await stack.enter_async_context(_transparent_client())
            self.url = await stack.enter_async_context(serving(app))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    async def drained(self) -> None:
        """Wait for the requests under way, bar hung ones: a delayed write lands after its caller left."""
        if self._on_their_way:
            await asyncio.wait(self._on_their_way)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        try:
            body = await request.read()
        except ConnectionError:
            return web.Response(status=400)
        chosen = self._only is None or self._only(request.method, request.path)
        fault = self.faults.draw() if chosen else None
        forward = partial(self._forward, request, body, whole=fault is not None and fault.after_commit)
        ended = asyncio.get_running_loop().create_future()
        if not isinstance(fault, Hang):
            self._on_their_way.add(ended)
        try:
            return await suffer(fault, forward, fail=partial(failed_response, request), clock=self._clock)
        finally:
            self._on_their_way.discard(ended)
            ended.set_result(None)

    async def _forward(self, request: web.Request, body: bytes, *, whole: bool) -> web.StreamResponse:
        address = URL(self._backend + request.raw_path, encoded=True)
        try:
            async with self._client.request(
                request.method,
                address,
                headers=_passed(request.headers),
                data=body or None,
                allow_redirects=False,
            ) as reply:
                if whole or reply.content_type != "text/event-stream":
                    return web.Response(
                        status=reply.status, headers=_passed(reply.headers), body=await reply.read()
                    )
                return await _relay_events(request, reply)
        except aiohttp.ClientError:
            return web.Response(status=502, text="The backend behind the fault proxy did not answer")


async def _relay_events(request: web.Request, reply: aiohttp.ClientResponse) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, headers=_passed(reply.headers))
    with suppress(ConnectionError, aiohttp.ClientError):
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            await response.write(chunk)
    return response


def _passed(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _OF_ONE_HOP]


def _transparent_client() -> aiohttp.ClientSession:
    client = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        timeout=aiohttp.ClientTimeout(),
    )
    # aiohttp would send a PUT or DELETE again by itself when a kept connection drops.
    client._retry_connection = False
    return client
