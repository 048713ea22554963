"""A server on loopback, and failures as they look on the wire."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from agent_reach.testing.faults import Failure, ServerError, Throttle

_HOST = "127.0.0.1"
_GRACE_S = 0.01


@asynccontextmanager
async def serving(app: web.Application, *, port: int = 0) -> AsyncIterator[str]:
    """Serve `app`, by default on a free port, and give its address."""
    handling: set[asyncio.Task[Any]] = set()

    @web.middleware
    async def track(request: web.Request, handler: Handler) -> web.StreamResponse:
        if task := asyncio.current_task():
            handling.add(task)
            task.add_done_callback(handling.discard)
        return await handler(request)

    app.middlewares.append(track)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_GRACE_S, auto_decompress=False)
    await runner.setup()
    try:
        await web.TCPSite(runner, _HOST, port, backlog=1024).start()
        yield f"http://{_HOST}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
        # aiohttp forgets a request whose caller has gone, and one that hangs on purpose would never end.
        for task in handling:
            task.cancel()
        await asyncio.gather(*handling, return_exceptions=True)


def failed_response(request: web.BaseRequest, failure: Failure) -> web.StreamResponse:
    if isinstance(failure, ServerError):
        return web.Response(status=failure.status, text="Injected server error")
    if isinstance(failure, Throttle):
        headers = {"Retry-After": str(failure.retry_after_s)}
        return web.Response(status=429, text="Injected rate limit", headers=headers)
    if request.transport is not None:
        request.transport.abort()
    return web.Response()
