"""The SDK's low-level server, with this product's handlers."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, cast

from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.runner import ServerRunner
from mcp.server.subscriptions import ListenHandler
from mcp.shared.dispatcher import DispatchContext
from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS, PaginatedRequestParams, SetLevelRequestParams
from opentelemetry.trace import ProxyTracerProvider, get_tracer_provider

from agent_reach.gateway.mcp.asker import asker
from agent_reach.gateway.mcp.changes import Changes
from agent_reach.gateway.mcp.listing import listing_for
from agent_reach.gateway.mcp.log_levels import set_level
from agent_reach.gateway.mcp.mailbox import Mailbox
from agent_reach.gateway.mcp.tools import Tools
from agent_reach.gateway.sessions import Sessions
from agent_reach.model.json import JsonObject

if TYPE_CHECKING:
    from agent_reach.reach import Reach

_MOST_LISTENERS = 10_000


class McpServer(Server[None]):
    def __init__(self, reach: "Reach", sessions: Sessions) -> None:
        self._reach = reach
        self.mailbox = Mailbox(reach.runtime)
        self._tools = Tools(reach, sessions, self.mailbox)
        self.changes = Changes(reach)
        self.listeners = ListenHandler(self.changes, max_subscriptions=_MOST_LISTENERS)
        super().__init__(
            "agent-reach",
            version=version("agent-reach-gateway"),
            # The SDK takes plain dicts too, and validates them once instead of twice.
            on_list_tools=cast(Any, self._list),
            on_call_tool=cast(Any, self._tools.call),
            on_subscriptions_listen=self.listeners,
            # Exports drop `x-mcp-header`, so there is no header to check, and no need to list for each call.
            get_tool_input_schema=lambda _: None,
        )
        self.add_request_handler("logging/setLevel", SetLevelRequestParams, self._set_level)

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *more: Any, **named: Any
    ) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True), *more, **named)

    @cached_property
    def server_info_stamp(self) -> JsonObject:
        """The SDK would make a deep copy for each answer."""
        return super().server_info_stamp

    def call(
        self, connection: Connection, channel: DispatchContext[Any], params: JsonObject | None
    ) -> Awaitable[JsonObject]:
        """As the SDK's `serve_one`, less its teardown: no handler here leaves anything on a connection."""
        # Its `on_request` keeps this method on the runner: a cycle that holds 3 KB until a collection.
        return ServerRunner(self, connection, None)._on_request(channel, "tools/call", params)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if isinstance(get_tracer_provider(), ProxyTracerProvider):
            self.middleware.clear()  # It only makes spans, and nothing is set up to receive them.
        self.changes.start()
        try:
            yield
        finally:
            await self._tools.finish(self._reach.config.gateway.drain_ms / 1000)

    async def _set_level(self, _: ServerRequestContext[None], params: SetLevelRequestParams) -> JsonObject:
        await set_level(self._reach.runtime.values, asker.get(), params.level)
        return {}

    async def _list(self, _: ServerRequestContext[None], params: PaginatedRequestParams | None) -> JsonObject:
        if params and params.cursor:
            raise MCPError(INVALID_PARAMS, "The list has one page, so no cursor is valid.")
        tools = list(listing_for(self._reach.runtime, asker.get().principal.caller).tools.values())
        return {"resultType": "complete", "tools": tools, "ttlMs": 0, "cacheScope": "private"}
