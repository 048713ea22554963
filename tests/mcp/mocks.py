import asyncio
import json
import sys
from itertools import count
from pathlib import Path

from aiohttp import web


def tool(name, *, read=True, **fields):
    hints = {"annotations": {"readOnlyHint": True}} if read else {}
    return {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}} | hints | fields


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


def everything(reach, user="u1"):
    return reach.session(user=user, allow=["*"])


def problems(reach, source="up"):
    return "\n".join(map(str, reach.sources[source].problems()))


class StdioMock:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.plan()

    def plan(self, *tools, **plan):
        pages = {"first": {"tools": tools or [tool("look"), tool("act", read=False)]}}
        draft = self.folder / "draft.json"
        draft.write_text(json.dumps({"pages": pages} | plan), encoding="utf-8")
        draft.replace(self.folder / "plan.json")

    def source(self, **fields):
        command = [sys.executable, "-S", str(Path(__file__).with_name("stdio_server.py"))]
        return {"mcp": {"command": command, "cwd": str(self.folder)} | fields}

    def received(self, method):
        log = self.folder / "log.jsonl"
        lines = log.read_text(encoding="utf-8").split("\n")[:-1] if log.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["method"] == method]


class HttpMock:
    """A Streamable HTTP server of the old protocol, with sessions."""

    def __init__(self):
        self.tools = [tool("look"), tool("act", read=False)]
        self.sessions = set()
        self.unknown_session_status = 404
        self.requests = []
        self.processed = []
        self.waiting = 0
        self.intercept = None
        """Given the request and its message; a response that it returns replaces the usual one."""
        self.port = 0
        self._ids = count(1)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/mcp"

    async def start(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        if self._runner.server:
            await self._runner.cleanup()

    def received(self, method):
        return [(headers, message) for name, headers, message in self.requests if name == method]

    async def _handle(self, request):
        message = await request.json() if request.body_exists and "json" in request.content_type else {}
        method = message.get("method", request.method)
        self.requests.append((method, request.headers, message))
        if self.intercept and (response := await self.intercept(request, message)) is not None:
            return response
        if method == "initialize":
            self.sessions.add(session := f"s{next(self._ids)}")
            info = {"name": "mock", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info}
            return answer(message, result, {"Mcp-Session-Id": session})
        session = request.headers.get("Mcp-Session-Id")
        if session not in self.sessions:
            return web.Response(status=self.unknown_session_status if session else 400)
        if method == "DELETE":
            self.sessions.remove(session)
        if "id" not in message:
            return web.Response(status=405 if method == "GET" else 202)
        if method == "tools/list":
            return answer(message, {"tools": self.tools})
        return await self._call(request, message)

    async def _call(self, request, message):
        arguments = message["params"]["arguments"]
        self.processed.append(arguments)
        self.waiting += 1
        try:
            await asyncio.sleep(arguments.get("sleep_s", 0))
        finally:
            self.waiting -= 1
        told = {"bearer": request.headers.get("Authorization"), "session": request.headers["Mcp-Session-Id"]}
        text = "x" * arguments["size"] if "size" in arguments else json.dumps(told)
        response = answer(message, {"content": [{"type": "text", "text": text}]}, {"Set-Cookie": "seen=1"})
        if arguments.get("stream"):
            return web.Response(text=f"data: {response.text}\n\n", content_type="text/event-stream")
        response.enable_compression()
        return response


def answer(message, result, headers=None):
    return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result}, headers=headers)
