"""An HTTP server on loopback that records each request and answers as a test tells it."""

import inspect
import json
import socket
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import unquote

from aiohttp import web
from multidict import CIMultiDictProxy

from agent_reach.testing.http import serving


@dataclass
class Seen:
    method: str
    target: str
    """The path and query, as they came."""
    headers: CIMultiDictProxy
    body: bytes
    client_port: int

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return unquote(self.target.partition("?")[2])

    @property
    def json(self):
        return json.loads(self.body)


DROP = object()
"""As an answer: read the request, then close the connection."""


def answer(body=None, status=200, content_type="application/json", **headers):
    """Bytes are sent as they are, and other values as JSON. `Retry_After=` is `Retry-After`."""
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if content and content_type:
        headers["Content-Type"] = content_type
    return lambda seen: web.Response(body=content, status=status, headers=headers)


class Upstream:
    def __init__(self):
        self.url = ""
        self.seen = []
        self._answers = defaultdict(lambda: [answer({"ok": True})])

    def on(self, path, *answers):
        """They are given in turn, and the last one from then on. A function gets the request."""
        self._answers[path] = list(answers)

    def at(self, path):
        return [seen for seen in self.seen if seen.path == path]

    async def handle(self, request):
        port = request.transport.get_extra_info("peername")[1]
        seen = Seen(request.method, request.raw_path, request.headers, await request.read(), port)
        self.seen.append(seen)
        answers = self._answers[seen.path]
        given = answers.pop(0) if answers[1:] else answers[0]
        while callable(given) and not isinstance(given, web.StreamResponse):
            given = given(seen)
            if inspect.isawaitable(given):
                given = await given
        if given is DROP:
            request.transport.abort()
            return web.Response()
        return given if isinstance(given, web.StreamResponse) else web.json_response(given)


@asynccontextmanager
async def running_upstream():
    upstream = Upstream()
    app = web.Application()
    app.router.add_route("*", r"/{path:[\s\S]*}", upstream.handle)
    async with serving(app) as upstream.url:
        yield upstream


@asynccontextmanager
async def refusing_address():
    """An address that is held by this process and takes no connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
