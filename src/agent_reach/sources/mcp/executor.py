"""Calls one tool of an MCP server."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from agent_reach.call import Call, Scope
from agent_reach.executors.base import Reply
from agent_reach.model.errors import Fault, FaultKind, Refusal
from agent_reach.model.phrases import Phrase
from agent_reach.sources.mcp.content import reply_of
from agent_reach.sources.mcp.faults import Stale
from agent_reach.sources.mcp.link import Link
from agent_reach.sources.mcp.pins import Pins
from agent_reach.sources.mcp.tools import Tool

if TYPE_CHECKING:
    from agent_reach.sources.mcp.connection import Connection

_ASKS = Phrase(
    "This tool stopped to ask its client a question, which cannot be answered from here. "
    "Try another tool, or tell the user to do this in the service itself.",
    "该工具中途需要客户端回答问题，这里无法作答。请改用其他工具，或请用户直接在该服务中操作。",
)


class McpExecutor:
    interruptible = True

    def __init__(self, operation: str, link_for: Callable[[Scope], Link], pins: Pins) -> None:
        self._operation = operation
        self._link_for = link_for
        self._pins = pins

    async def reserve(self, call: Call) -> "McpExecutor":
        await self._connect(call, self._pins.accepted(self._operation))
        return self

    def release(self) -> None:
        """Calls share the connection, so nothing was set aside."""

    async def __call__(self, call: Call) -> Reply:
        tool = self._pins.accepted(self._operation)
        try:
            return await self._send(call, tool)
        except Stale:
            return await self._send(call, tool)

    async def _connect(self, call: Call, accepted: Tool | None) -> tuple["Connection", Link, Tool]:
        link = self._link_for(call.scope)
        connection = await link.ready()
        tool = link.tools.get(self._operation)
        if tool is None or not tool.same(accepted):
            now = "has changed, and is held; `reach sources` shows how" if tool else "is no longer offered"
            raise Fault(FaultKind.MISCONFIGURED, f"the tool `{self._operation}` {now}", sent=False)
        return connection, link, tool

    async def _send(self, call: Call, accepted: Tool | None) -> Reply:
        connection, link, tool = await self._connect(call, accepted)
        try:
            result = await connection.call_tool(tool.name, call.arguments)
        except Fault as fault:
            if fault.kind is FaultKind.UNREACHABLE and connection.alive:
                link.doubt()  # What answers next at that address may be another version.
            raise
        if result.get("inputRequests") and result.get("resultType") == "input_required":
            raise Refusal(_ASKS(call.language))
        if result.get("resultType", "complete") != "complete":
            raise Fault(FaultKind.SERVER, "the server left the call unfinished")
        return reply_of(result, wrapped=tool.wraps_result, language=call.language)
