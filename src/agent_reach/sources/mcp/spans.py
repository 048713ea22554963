"""The span of a request to an MCP server, by the MCP conventions."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcp.shared._otel import SendSpan, record_result
from mcp.shared.exceptions import MCPError
from opentelemetry.trace import SpanKind, StatusCode, get_tracer

from agent_reach.model.json import JsonObject

_tracer = get_tracer("agent_reach")


@contextmanager
def request_span(method: str, tool: str | None, protocol: str) -> Iterator[SendSpan]:
    """In place of the SDK's own, which would quote the server's error, hidden fields and secrets included."""
    attributes: JsonObject = {"mcp.method.name": method, "mcp.protocol.version": protocol}
    with _tracer.start_as_current_span(
        f"{method} {tool}" if tool else method,
        kind=SpanKind.CLIENT,
        attributes=attributes | ({"gen_ai.tool.name": tool} if tool else {}),
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        sending = SendSpan(span)
        try:
            yield sending
        except MCPError as error:
            span.set_attributes({"error.type": str(error.code), "rpc.response.status_code": str(error.code)})
            span.set_status(StatusCode.ERROR)
            raise
        record_result(span, method, sending.response if isinstance(sending.response, dict) else None)
