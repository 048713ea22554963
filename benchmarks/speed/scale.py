"""What must not grow, and what must not wait: `python -m benchmarks.speed.scale`. Linux only."""

import asyncio
import json
import statistics
import subprocess
import sys
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from agent_reach import Reach, SyncReach
from benchmarks.sets import SHARED
from benchmarks.speed import edits, product, wire
from benchmarks.speed.timing import ORDER, PARAMETERS, drive, in_process, memory_mb, rows
from tests.support.gateway import connect
from tests.support.servers import PostgreSql, Redis

CAPABILITIES, ROLES = 10_000, 100
ANIMALS = ("axolotl", "gecko", "ferret", "tarantula", "cockatoo")
READ = {"name": "order", "access_level": "read", "parameters": PARAMETERS}
STARTS = """
import asyncio, sys
from agent_reach import Reach

async def main():
    async with Reach.load(sys.argv[1]) as reach:
        await reach.session(user="u1", role="r0").call("nothing")

asyncio.run(main())
"""


def show(what, figure):
    print(f"| {what} | {figure} |", flush=True)


def seconds(*command):
    def once():
        started = time.perf_counter()
        subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
        return time.perf_counter() - started

    return f"{statistics.median(once() for _ in range(3)):.2f} s"


async def order(order_no):
    return ORDER


def calling(session, name="order"):
    async def call(n):
        result = await session.call(name, {"order_no": f"O-{n}"})
        assert result.ok, result.text

    return call


def write_catalogue(folder):
    """Public tools over and over, under new names."""
    tools = [tool for name in ("bfcl", "acebench_zh") for tool in rows(SHARED / name / "tools.jsonl")]
    shared = {"access_level": "read", "executor": "builtins:dict"}
    manifests = [
        shared
        | {"name": f"d{n % ROLES}.{n}.{tool['name']}"}
        | {key: tool[key] for key in ("description", "parameters")}
        for n, tool in enumerate(islice(cycle(tools), CAPABILITIES))
    ]
    roles = {f"r{n}": {"allow": "*", "deny": f"d{n}.*"} for n in range(ROLES)}
    Path(folder, "tools.json").write_text(json.dumps(manifests))
    Path(folder, "reach.yaml").write_text(json.dumps({"manifests": "tools.json", "roles": roles}))
    return Path(folder, "reach.yaml")


async def large_catalogue(path):
    queries = cycle(row["query"] for row in rows(SHARED / "toole/queries.jsonl"))
    async with Reach.load(path) as reach:
        reach.register(READ, order)
        sessions = cycle([reach.session(user=f"u{n}", role=f"r{n}") for n in range(ROLES)])

        def route(_):
            return next(sessions).route(next(queries), execute=False)

        calls = await in_process(lambda n: calling(next(sessions))(n), 20_000)
        show(
            "A call, 10,000 capabilities and 100 roles",
            f"{calls['cpu_ms'] * 1000:.0f} µs CPU, p99 {calls['p99_ms']:.2f} ms",
        )
        await drive(route, ROLES)
        show(
            "A routing decision, the same",
            "p50 {p50_ms:.0f} ms, p99 {p99_ms:.0f} ms".format(**await drive(route, 300)),
        )

        await next(sessions).select("The first selection loads the token counter.")
        waits = [await until_selected(reach, next(sessions), animal) for animal in ANIMALS]
        show("One new capability, until it is selected", f"{statistics.median(waits):.2f} s")

        session = next(sessions)
        show("A call's p99, alone", await paced(calling(session)))
        for what, work in (("selection", lambda _: session.select(next(queries))), ("routing", route)):
            running = asyncio.ensure_future(drive(work, 100_000))
            show(f"While {what} runs without pause", await paced(calling(session)))
            running.cancel()
        for n in range(1000):
            reach.register(
                READ | {"name": f"more{n}", "description": f"{next(queries)} {uuid4().hex[:4]}"}, order
            )
        indexing = asyncio.ensure_future(session.select("anything"))
        show("While 1,000 new capabilities are indexed", await paced(calling(session)))
        assert not indexing.done()
        await indexing


async def until_selected(reach, session, animal):
    """The description is new to the cache of vectors."""
    started = time.perf_counter()
    reach.register(
        READ | {"name": animal, "description": f"Feeds the office {animal}, {uuid4().hex[:4]}."}, order
    )
    assert (await session.select(f"feed the {animal}")).names[0] == animal
    return time.perf_counter() - started


async def paced(call):
    """One call each 2 ms. Time that the loop was held up counts as the call's."""
    waits = []

    async def later(n):
        due = time.perf_counter() + 0.002
        await asyncio.sleep(0.002)
        await call(n)
        waits.append((time.perf_counter() - due) * 1000)

    await drive(later, 1000)
    waits.sort()
    return f"{waits[990]:.1f} ms, longest {waits[-1]:.0f} ms"


async def features(root):
    big = [ORDER | {"note": "x" * 100}] * 100_000
    async with Reach(root=root, roles=product.ROLES) as reach:
        reach.register(READ, order)
        reach.register(READ | {"name": "order.big"}, lambda order_no: big)
        reach.register(READ | {"name": "order.worker", "executor": "builtins:dict"})
        session = reach.session(user="u1", role="customer", id="long")
        early = await in_process(calling(session), 1000)
        await drive(calling(session), 200_000)
        late = await in_process(calling(session), 1000)
        show(
            "A call in one session, at first and after 200,000",
            f"{early['cpu_ms'] * 1000:.0f} µs, {late['cpu_ms'] * 1000:.0f} µs CPU",
        )
        worker = await in_process(calling(session, "order.worker"), 2000)
        show("A call in a worker process", f"p50 {worker['p50_ms']:.2f} ms")
        large = await in_process(calling(session, "order.big"), 3, warm_up=0)
        show("A 20 MB result with a hidden field", f"{large['p50_ms'] / 1000:.2f} s")


def synchronous(root):
    with SyncReach(root=root, roles=product.ROLES) as reach:
        reach.register(READ, order)
        session, started = reach.session(user="u1", role="customer"), time.process_time()
        for n in range(5000):
            session.call("order", {"order_no": f"O-{n}"})
    show("A call through SyncReach", f"{(time.process_time() - started) / 5000 * 1e6:.0f} µs CPU")


async def with_models(gateway):
    async with connect(gateway.url) as client:
        for utterance in ("where is my order", "我的订单到哪了"):
            assert (await client.post("/v1/select", gateway.key, utterance=utterance)).status == 200
    return memory_mb(gateway.pid)


def gateways():
    with wire.backends() as (backend, _):
        with wire.product(backend) as gateway:
            without = gateway.measure(wire.HTTP, "order", 3200)["memory_mb"]
            show("A gateway that serves HTTP, without the models", f"{without:.0f} MB")
            for protocol in (wire.NEW, wire.OLD):
                without = gateway.measure(protocol, "order", 3200)["memory_mb"]
            show("Once it has also served MCP", f"{without:.0f} MB")
            show("With the models", f"{asyncio.run(with_models(gateway)):.0f} MB")
        with wire.product(backend, relay=True) as gateway:
            relaying = gateway.measure(wire.NEW, "orders__order", 3200)["memory_mb"]
            show("A gateway in front of an MCP server, without the models", f"{relaying:.0f} MB")
        with closing(PostgreSql()) as postgresql, closing(Redis()) as redis:
            postgresql.start()
            redis.start()
            shared = {"state": postgresql.new_database(), "redis": redis.url}
            for level, callers in (("read", 1), ("write", 16)):
                figures = asyncio.run(product.calls(level, 1600, callers, **shared))
                show(
                    f"A {level} on PostgreSQL and Redis",
                    f"{figures['cpu_ms']:.2f} ms CPU, {figures['per_s']:,.0f} a second",
                )
            for workers in (1, 2):
                with wire.product(backend, "--workers", str(workers), **shared) as gateway:
                    figures = gateway.measure(wire.HTTP, "order", 4800)
                show(
                    f"POST /v1/call on them, --workers {workers}",
                    f"{figures['cpu_ms']:.2f} ms CPU, {figures['per_s']:,.0f} a second",
                )


def main():
    print("| Work | Measured |\n|---|---|")
    show("`import agent_reach`, with Python's own start", seconds("-c", "import agent_reach"))
    show("`reach --help`", seconds("-m", "agent_reach", "--help"))
    with TemporaryDirectory() as root:
        path = write_catalogue(root)
        show("A start with 10,000 capabilities, to the first answer", seconds("-c", STARTS, path))
        asyncio.run(large_catalogue(path))
        for row in edits.measure(path):
            show(*row)
        asyncio.run(features(root))
        synchronous(root)
        gateways()


if __name__ == "__main__":
    main()
