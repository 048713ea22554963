"""The gateway as an ASGI application."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from http import HTTPStatus
from importlib import import_module
from importlib.metadata import version
from typing import Any

from agent_reach.extras import missing_extra

try:
    from fastapi import FastAPI, Request, Response
    from fastapi.exceptions import RequestValidationError
    from starlette.exceptions import HTTPException
    from starlette.middleware.cors import CORSMiddleware
    from starlette.types import ASGIApp, Receive, Scope, Send
except ImportError as error:
    raise missing_extra("gateway", error) from error

from agent_reach.gateway import docs, operations
from agent_reach.gateway.api import administration, calls, catalogue, conversations, inbox
from agent_reach.gateway.auth import Authenticator
from agent_reach.gateway.door import Direct, Door
from agent_reach.gateway.errors import Rejected, rejection
from agent_reach.gateway.mcp.on_demand import OnDemand
from agent_reach.gateway.sessions import Sessions
from agent_reach.gateway.wire import invalid, refusal
from agent_reach.model.errors import ReachError
from agent_reach.reach import Reach

_ABOUT = (
    "Send `Authorization: Bearer KEY`. A key that may act for users names one in `Reach-User`. "
    "MCP clients connect to `/mcp`."
)


class Gateway(FastAPI):
    """FastAPI behind the door, which also sends the two busiest paths straight to their handlers."""

    def __init__(self, reach: Reach) -> None:
        super().__init__(
            title="Agent-Reach",
            version=version("agent-reach-gateway"),
            description=_ABOUT,
            lifespan=_lifespan,
            # The records make the spans, without hidden fields; FastAPI's would quote addresses and errors.
            telemetry={"tracing": False, "metrics": False, "logs": False},
            redirect_slashes=False,  # Behind a proxy, the redirect would lead from https to http.
            docs_url=None,
            redoc_url=None,
            generate_unique_id_function=lambda route: route.name,
            exception_handlers=dict.fromkeys(
                (Rejected, ReachError, RequestValidationError, HTTPException), _refuse
            ),
        )
        self.reach = reach
        self.authenticator = Authenticator(reach)
        self.sessions = Sessions(reach)
        self.chores: list[tuple[float, Callable[[], Awaitable[None]]]] = [
            (1, self.authenticator.forget_revoked)
        ]
        self.draining = self._has_console = False
        self.mcp_server = OnDemand(reach, self.sessions)
        direct: dict[str, Direct] = {"/v1/call": calls.DirectCall(self.sessions)}
        direct |= {"/mcp": self.mcp_server, "/mcp/": self.mcp_server}
        self._door: ASGIApp = Door(reach, self.authenticator, direct, self._routed)
        if origins := reach.config.gateway.allowed_origins:
            exposed = ("mcp-session-id", "retry-after", "www-authenticate")
            self._door = CORSMiddleware(self._door, origins, ["*"], ["*"], expose_headers=exposed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._door(scope, receive, send)

    async def _routed(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._has_console and scope.get("path", "").startswith("/console"):
            # Loaded for its first visitor, since many gateways of a cluster never have one.
            console = await asyncio.to_thread(import_module, "agent_reach.console.app")
            if not self._has_console:
                console.mount(self, self.reach, self.authenticator)
                self._has_console = True
        await super().__call__(scope, receive, send)

    def drain(self) -> None:
        """Say that it is not ready, and end the streams that would hold up a shutdown."""
        self.draining = True
        self.mcp_server.end_streams()

    def openapi(self) -> dict[str, Any]:
        # The door authenticates, so FastAPI cannot know of it.
        description = super().openapi()
        description["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"bearer": []}]
        return description


def create_app(reach: Reach) -> Gateway:
    """Its lifespan enters `reach`, which may already be open."""
    app = Gateway(reach)
    for module in (calls, conversations, inbox, catalogue, administration, operations, docs):
        app.include_router(module.router)
    return app


@asynccontextmanager
async def _lifespan(app: Gateway) -> AsyncIterator[None]:
    async with app.reach, aclosing(app.mcp_server):
        app.reach.runtime.publisher.watch()
        for seconds, chore in app.chores:
            app.reach.runtime.background.every(seconds, chore)
        yield


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid(error.errors())
    elif isinstance(error, ReachError):
        error = rejection(error)
    elif isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        error = Rejected(error.status_code, code, error.detail, error.headers)
    assert isinstance(error, Rejected)
    return refusal(error)
