"""A server's question to a handshake-era client, whose answer may arrive at another process."""

from collections.abc import Callable, Mapping
from secrets import token_hex
from typing import TYPE_CHECKING, Any

import anyio
from mcp import MCPError
from mcp.shared.dispatcher import CallOptions
from mcp.shared.transport_context import TransportContext
from mcp_types import INTERNAL_ERROR, RequestId

from agent_reach.gateway.mcp.asker import asker
from agent_reach.gateway.mcp.exchange import KEEP_ALIVE_S, Reply
from agent_reach.model.json import Json, JsonObject, digest, dumps

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime

_KIND = "mcp_answer"
_LOOKS_PER_S = 5
_PATIENCE_S = 600
_LONGEST_ANSWER = 4096


class BackChannel:
    """The SDK's `DispatchContext` for one `tools/call`."""

    transport = TransportContext(kind="streamable-http", can_send_request=True)
    can_send_request = True
    message_metadata = None

    def __init__(
        self, runtime: "Runtime", reply: Reply, request_id: RequestId, ending: Callable[[], bool]
    ) -> None:
        self.request_id = request_id
        self._runtime = runtime
        self._reply = reply
        self._ending = ending

    @property
    def cancel_requested(self) -> anyio.Event:
        """Never set: the task itself is cancelled."""
        return anyio.Event()

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> JsonObject:
        question = token_hex(16)
        await self._reply.event({"jsonrpc": "2.0", "id": question, "method": method, "params": params})
        for look in range(1, _PATIENCE_S * _LOOKS_PER_S):
            await self._runtime.clock.sleep(1 / _LOOKS_PER_S)
            answer = await self._runtime.values.get(_KIND, _key(question))
            if answer and isinstance(answer.get("result"), dict):
                return dict(answer["result"])
            if answer or self._ending():
                break
            if look % (KEEP_ALIVE_S * _LOOKS_PER_S) == 0:
                await self._reply.event()
        raise MCPError(INTERNAL_ERROR, "The client gave no answer.")

    async def notify(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> None:
        await self._reply.event({"jsonrpc": "2.0", "method": method, "params": params or {}})

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """No handler reports any."""


async def deliver(runtime: "Runtime", answer: JsonObject) -> None:
    """Leave a client's answer where the process that asked will find it."""
    if len(dumps(answer)) <= _LONGEST_ANSWER:
        await runtime.values.put(_KIND, _key(answer.get("id")), answer, ttl_s=60)


def _key(question: Json) -> str:
    caller = asker.get().principal.caller
    return digest([caller.tenant, caller.user, question])
