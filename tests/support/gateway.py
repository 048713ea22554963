"""Gateways for tests, on free loopback ports: in this process, or as a real `reach serve`."""

import asyncio
import re
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from agent_reach.gateway.app import create_app
from agent_reach.gateway.server import Server
from agent_reach.gateway.serving import listen
from agent_reach.model.json import loads
from agent_reach.stores.keys import KeyStore, Rights
from tests.support.command import reach_command

REACH = [sys.executable, "-m", "agent_reach"]


@dataclass
class Reply:
    status: int
    headers: object
    text: str

    @property
    def json(self):
        return loads(self.text)


class Client:
    """`await client.post("/v1/call", key, name="x")` sends its keywords as the JSON body."""

    def __init__(self, url, http):
        self.url, self.http = url, http

    async def request(self, method, path, key=None, *, headers=None, **options):
        headers = (bearer(key) if key else {}) | (headers or {})
        async with self.http.request(
            method, self.url + path, headers=headers, allow_redirects=False, **options
        ) as response:
            return Reply(response.status, response.headers, await response.text())

    async def get(self, path, key=None, /, *, headers=None, **query):
        return await self.request("GET", path, key, headers=headers, params=query)

    async def post(self, path, key=None, /, *, headers=None, **body):
        return await self.request("POST", path, key, headers=headers, json=body)

    async def call(self, key, name, arguments=None, **fields):
        """The result's fields."""
        reply = await self.post("/v1/call", key, name=name, arguments=arguments, **fields)
        assert reply.status == 200, reply.text
        return reply.json


class InProcess(Client):
    def __init__(self, url, http, app):
        super().__init__(url, http)
        self.app, self.reach = app, app.reach

    async def key(self, user="u1", role=None, tenant="default", **rights):
        return await make_key(self.reach, user, role, tenant, **rights)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


async def make_key(reach, user="u1", role=None, tenant="default", *, ttl_s=None, **rights):
    """`rights` are those of `Rights`, such as `admin=True` or `allow=("*",)`."""
    store = KeyStore(reach.runtime.database, reach.runtime.clock)
    return (await store.create(user, tenant, Rights(role, **rights), ttl_s=ttl_s))[0]


@asynccontextmanager
async def connect(url):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        yield Client(url, http)


@asynccontextmanager
async def serving(reach):
    """Serve `reach` on this event loop."""
    server = Server(create_app(reach))
    server.capture_signals = nullcontext
    with listen("127.0.0.1", 0) as listening:
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        running = asyncio.create_task(server.serve([listening]))
        try:
            while not server.started:
                assert not running.done(), "the gateway did not start"
                await asyncio.sleep(0.005)
            async with connect(url) as client:
                yield InProcess(url, client.http, server.app)
        finally:
            server.should_exit = True
            await running


@dataclass
class Process:
    url: str
    process: subprocess.Popen
    log: Path


def create_key(config, *options):
    """Through `reach keys create`."""
    return reach_command("keys", "create", "--config", config, *options, cwd=None, check=0).stdout.strip()


@contextmanager
def serve_process(config, *options, port=0, env=None, command=REACH):
    """A real `reach serve`, which is listening on entry and gets SIGTERM on exit."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "serve.log")
        command = [*command, "serve", "--config", str(config), "--port", str(port), *options]
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, env=env)
        try:
            give_up = time.monotonic() + 120
            while not (found := re.search(r"Serving (http://\S+)", log.read_text(encoding="utf-8"))):
                assert process.poll() is None and time.monotonic() < give_up, log.read_text(encoding="utf-8")
                time.sleep(0.05)
            yield Process(found[1], process, log)
        finally:
            process.terminate()
            try:
                process.wait(40)
            finally:
                process.kill()


@asynccontextmanager
async def mcp_client(url, key, *, headers=None, **options):
    """The SDK's client. `mode="legacy"` makes it use the handshake of 2025-11-25."""
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    sent = bearer(key) | (headers or {})
    # There is no TLS here, and loading the certificates would take longer than a test does.
    async with (
        httpx2.AsyncClient(headers=sent, timeout=60, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def fields_of(answer):
    """The result's fields, from an MCP answer."""
    return answer.meta["reach/result"]


def mcp_request(name, arguments, meta=None):
    """The headers and body of one `tools/call` of 2026-07-28, for callers that need no client."""
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": name}
    meta = (meta or {}) | {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": name, "arguments": arguments, "_meta": meta}
    return headers, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
