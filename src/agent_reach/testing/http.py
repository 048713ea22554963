"""A server on loopback, and failures as they look on the wire."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from agent_reach.testing.faults import Failure, ServerError, Throttle

_HOST = "127.0.0.1"
_GRACE_S = 0.01
"""Requests that hang on purpose must not hold up the end of a test."""


@asynccontextmanager
async def serving(app: web.Application, *, port: int = 0) -> AsyncIterator[str]:
    """Serve `app`, by default on a free port, and give its address."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_GRACE_S, auto_decompress=False)
    await runner.setup()
    try:
        await web.TCPSite(runner, _HOST, port, backlog=1024).start()
        yield f"http://{_HOST}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def failed_response(request: web.BaseRequest, failure: Failure) -> web.StreamResponse:
    if isinstance(failure, ServerError):
        return web.Response(status=failure.status, text="Injected server error")
    if isinstance(failure, Throttle):
        headers = {"Retry-After": str(failure.retry_after_s)}
        return web.Response(status=429, text="Injected rate limit", headers=headers)
    if request.transport is not None:
        request.transport.abort()
    return web.Response()
