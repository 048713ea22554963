"""Does a gateway stay flat? `python -m benchmarks.soak [--calls 500000]`

Sixteen callers drive a real gateway process in front of an HTTP backend: reads through the HTTP API and both
generations of MCP, with writes, refusals, failures, new sessions and new connections among them. It fails if
memory, open files or tasks grow once the first fifth is over, by when the bounded caches have filled.
"""

import argparse
import asyncio
import json
import re
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil
from aiohttp import web

from agent_reach import Reach
from agent_reach.testing.http import serving
from tests.support.gateway import connect, make_key, mcp_request, serve_process

CALLERS = 16
SAMPLES = 10
ALLOWED_GROWTH = {"memory_mb": 5, "files": CALLERS, "tasks": 2}
"""Pooled connections and background chores come and go, by up to this much."""
ORDER = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
COUNTING = """
import asyncio, signal, sys
from agent_reach.cli import main
def tell(*_):
    print(f"held={len(asyncio.all_tasks())},{sys.getallocatedblocks()}", flush=True)
signal.signal(signal.SIGUSR1, tell)
main()
"""
"""The `reach` command, made to say how many tasks it has, and how many of Python's blocks of memory."""


def configuration(backend):
    read = {"endpoint": f"{backend}/orders", "method": "GET", "access_level": "read", "parameters": ORDER}
    return {
        "embedder": "lexical",
        "capabilities": {
            "order.get": read | {"rate_limit": "1000000/minute"},
            "order.broken": read | {"endpoint": f"{backend}/broken", "retries": 0},
            "order.cancel": read | {"method": "POST", "access_level": "write"},
            "staff.pay": read,
        },
        "roles": {"customer": {"allow": ["order.*"], "hide": ["phone"]}},
    }


def backend():
    async def orders(_):
        return web.json_response({"status": "shipped", "phone": "13812345678"})

    async def broken(_):
        return web.Response(status=500)

    app = web.Application()
    app.router.add_route("*", "/orders", orders)
    app.router.add_get("/broken", broken)
    return app


async def call(client, key, number):
    """The outcome that it had, and the one that it should have."""
    unusual = {
        1: ("order.cancel", "success"),
        2: ("order.broken", "unavailable"),
        3: ("staff.pay", "auth_denied"),
        4: (f"order.none{number}", "unknown_tool"),
    }
    name, expected = unusual.get(number % 100, ("order.get", "success"))
    arguments = {"id": number}
    if number % 10 in (5, 6):
        headers, body = mcp_request(name, arguments)
        if number % 10 == 6:
            headers = {"MCP-Protocol-Version": "2025-11-25", "Mcp-Session-Id": str(number)}
            del body["params"]["_meta"]
        result = (await client.post("/mcp", key, headers=headers, **body)).json["result"]["_meta"][
            "reach/result"
        ]
    else:
        session = f"s{number}" if number % 10 == 7 else None
        headers = {"Connection": "close"} if number % 100 == 8 else None
        reply = await client.post(
            "/v1/call", key, headers=headers, name=name, arguments=arguments, session=session
        )
        result = reply.json
    return result.get("error") or result["status"], expected


async def drive(client, keys, numbers, wrong):
    async def caller():
        for number in numbers:
            got, expected = await call(client, keys[number % len(keys)], number)
            wrong[f"{got} instead of {expected}"] += got != expected

    await asyncio.gather(*(caller() for _ in range(CALLERS)))


async def soak(calls, folder):
    async with serving(backend()) as url:
        config = folder / "reach.yaml"
        config.write_text(json.dumps(configuration(url)), encoding="utf-8")
        async with Reach.load(config) as reach:
            keys = [await make_key(reach, f"u{n}", "customer", f"t{n % 7}") for n in range(101)]
        samples, wrong, step = [], Counter(), calls // SAMPLES
        with serve_process(config, command=[sys.executable, "-c", COUNTING]) as served:
            gateway = psutil.Process(served.process.pid)
            async with connect(served.url) as client:
                for done in range(step, calls + 1, step):
                    cpu_before = sum(gateway.cpu_times()[:2])
                    await drive(client, keys, iter(range(done - step, done)), wrong)
                    await asyncio.sleep(1)
                    samples.append(
                        {
                            "calls": done,
                            "memory_mb": round(gateway.memory_info().rss / 1e6, 1),
                            "files": gateway.num_fds(),
                            **await count_held(served),
                            "cpu_us_per_call": round(
                                (sum(gateway.cpu_times()[:2]) - cpu_before) / step * 1e6
                            ),
                        }
                    )
                    print(json.dumps(samples[-1]), flush=True)
    return samples, +wrong


async def count_held(served):
    heard = served.log.read_text(encoding="utf-8").count("held=")
    served.process.send_signal(signal.SIGUSR1)
    while len(counts := re.findall(r"held=(\d+),(\d+)\n", served.log.read_text(encoding="utf-8"))) == heard:
        await asyncio.sleep(0.05)
    return dict(zip(("tasks", "blocks"), map(int, counts[-1]), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=500_000)
    with tempfile.TemporaryDirectory() as folder:
        samples, wrong = asyncio.run(soak(parser.parse_args().calls, Path(folder)))
    settled, faults = samples[SAMPLES // 5 - 1], [f"{count} calls: {what}" for what, count in wrong.items()]
    for name, allowed in ALLOWED_GROWTH.items():
        growth = samples[-1][name] - settled[name]
        print(f"{name}: {settled[name]} after {settled['calls']:,} calls, {samples[-1][name]} at the end")
        if growth > allowed:
            faults.append(f"{name} grew by {growth:g}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
