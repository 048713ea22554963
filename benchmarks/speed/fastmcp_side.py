"""FastMCP at its quickest: no middleware or authentication, stateless JSON, uvloop, one shared client."""

import asyncio
import logging
import sys

import httpx2
import uvicorn
import uvloop
from fastmcp import Client, FastMCP
from fastmcp.server import create_proxy

from benchmarks.speed.timing import ORDER, answer, in_process


async def bare():
    server = FastMCP("orders")

    @server.tool
    async def order(order_no: str) -> dict:
        return ORDER

    return await in_process(lambda n: server.call_tool("order", {"order_no": f"O-{n}"}), 8_000)


async def serve(kind, backend, port):
    if kind == "openapi":
        parameter = {"name": "order_no", "in": "query", "required": True, "schema": {"type": "string"}}
        operation = {
            "operationId": "order",
            "parameters": [parameter],
            "responses": {"200": {"description": "ok"}},
        }
        described = {
            "openapi": "3.0.3",
            "info": {"title": "Orders", "version": "1"},
            "paths": {"/order": {"get": operation}},
        }
        server = FastMCP.from_openapi(described, client=httpx2.AsyncClient(base_url=backend, trust_env=False))
    else:
        server = create_proxy(await Client(f"{backend}/mcp").__aenter__())
    app = server.http_app(stateless_http=True, json_response=True)
    await uvicorn.Server(uvicorn.Config(app, port=port, log_level="error", access_log=False)).serve()


if __name__ == "__main__":
    logging.disable(logging.INFO)
    if sys.argv[1] == "bare":
        answer(bare())
    else:
        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            runner.run(serve(sys.argv[1], sys.argv[2], int(sys.argv[3])))
