"""What the gateways stand in front of: `GET /order`, and the same as an MCP tool at `/mcp`."""

import json
import sys

import uvicorn
from mcp.server import MCPServer

from benchmarks.speed.timing import ORDER

server = MCPServer("orders", log_level="ERROR")
BODY = json.dumps(ORDER).encode()


@server.tool(annotations={"readOnlyHint": True})
async def order(order_no: str) -> dict:
    return ORDER


mcp = server.streamable_http_app(stateless_http=True, json_response=True)


async def app(scope, receive, send):
    if scope["type"] != "http" or scope["path"] != "/order":
        await mcp(scope, receive, send)
        return
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(BODY))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": BODY})


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), log_level="error", access_log=False, timeout_keep_alive=600)
