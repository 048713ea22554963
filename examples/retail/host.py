"""Runs a product in processes that can be killed: `python host.py reach` or `python host.py fastmcp`.

It prints a port and forks for each connection, so that a restart does not pay for the imports again. Over the
connection go lines of JSON: first the settings, answered by the process id, then calls and their answers.
It imports only the product named, because a peer runs in an environment of its own.
"""

import asyncio
import json
import os
import select
import signal
import socket
import sys
import traceback
from contextlib import asynccontextmanager, suppress
from pathlib import Path


def reach_product():
    import agent_reach.executors.http.executor
    import agent_reach.runtime
    import agent_reach.session
    import agent_reach.sources.openapi.source  # noqa: F401
    from agent_reach import Reach

    @asynccontextmanager
    async def start(config):
        async with Reach(**config) as reach:

            async def call(tool, arguments, user, tenant):
                session = reach.session(user=user, tenant=tenant, role="customer", id=tenant)
                result = await session.call(f"retail.{tool}", arguments)
                return result.status, result.error, result.text

            yield call

    return start


def fastmcp_product():
    import logging

    import httpx2
    import yaml
    from fastmcp import Client, FastMCP

    logging.disable()
    description = yaml.safe_load(Path(__file__).with_name("openapi.yaml").read_text(encoding="utf-8"))

    @asynccontextmanager
    async def start(config):
        url, timeout_s = config["sources"]["retail"]["base_url"], config["defaults"]["timeout_ms"] / 1000
        async with (
            httpx2.AsyncClient(base_url=url, timeout=timeout_s, trust_env=False) as http,
            Client(FastMCP.from_openapi(description, client=http)) as client,
        ):

            async def call(tool, arguments, user, tenant):
                result = await client.call_tool(tool, arguments, raise_on_error=False)
                text = result.content[0].text
                if not result.is_error:
                    return "success", None, text
                return "failed", "handler_error" if "HTTP error 40" in text else "unavailable", text

            yield call

    return start


async def answer_calls(connection, start):
    reader, writer = await asyncio.open_connection(sock=connection)

    async def answer(call, id, **request):
        writer.write(json.dumps([id, *await call(**request)]).encode() + b"\n")

    async with start(json.loads(await reader.readline())) as call, asyncio.TaskGroup() as calls:
        writer.write(b"%d\n" % os.getpid())
        with suppress(ConnectionError):
            async for line in reader:
                calls.create_task(answer(call, **json.loads(line)))


def main(product):
    start = {"reach": reach_product, "fastmcp": fastmcp_product}[product]()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        # Standard input closes when whoever started this is gone.
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as connection:
                if os.fork() == 0:
                    try:
                        asyncio.run(answer_calls(connection, start))
                    except BaseException:
                        traceback.print_exc()
                    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
