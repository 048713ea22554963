"""How long the overview and searches take among a million traces, and what recording adds to a call.

python benchmarks/traces.py [--traces N] [--state postgresql://…]
"""

import argparse
import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp

from agent_reach import Reach
from agent_reach.console.logins import Logins
from agent_reach.gateway.app import create_app
from agent_reach.gateway.server import Server
from agent_reach.gateway.serving import listen
from agent_reach.model.ids import new_id
from agent_reach.model.trace import Trace
from agent_reach.records.causes import Causes
from agent_reach.records.figures import Figures
from agent_reach.records.metrics import metrics_text
from agent_reach.records.retention import Retention
from agent_reach.records.search import ALL_TENANTS, Query, Search
from agent_reach.stores.keys import KeyStore, Rights
from agent_reach.stores.sieves import Sieves

DAY = 86_400
TARGET_S = 0.5
CAPABILITIES, TENANTS, USERS, DAYS = 200, 10, 20_000, 30
ERRORS = ("timeout", "unavailable", "invalid_params", "auth_denied")


async def fill(reach: Reach, count: int) -> None:
    """Through the recorder, evenly over 30 days. Popularity follows Zipf's law, and 3% fail."""
    recorder, random, now = reach.runtime.recorder, Random(0), time.time()
    names = [f"domain.action_{n}" for n in range(CAPABILITIES)]
    chosen = random.choices(names, [1 / (n + 1) for n in range(CAPABILITIES)], k=count)
    for number, name in enumerate(chosen):
        user, id = random.randrange(USERS), new_id()
        error = random.choice(ERRORS) if random.random() < 0.03 else None
        status, ms = "failed" if error else "success", random.lognormvariate(4, 1)
        text = f'{{"order_no":"O-{number}","status":"in transit","carrier":"顺丰","eta":"2026-03-04"}}'
        detail = {"arguments": {"order_no": f"O-{number}"}, "attempts": [{"ms": ms, "status": status}]}
        detail |= {"raw_chars": len(text), "shown_chars": len(text), "text": text}
        at = now - DAYS * DAY * (1 - number / count)
        who = (f"t{user % TENANTS}", f"u{user}", "customer", f"c{user}-{number // 5000}")
        recorder.record(
            Trace(id, id, "call", at, *who, "r1", "我的快递到哪了", name, status, error, ms, detail)
        )
        if number % 10_000 == 0:
            await recorder.catch_up()
            await reach.runtime.part(Retention).tick()
            await reach.runtime.values.put("turn", "sieving", True, ttl_s=600)  # It is timed below.
    await recorder.catch_up()
    sieves, started = Sieves(reach.runtime.database), time.process_time()
    while await sieves.extend(up_to=count):
        pass
    print(f"{'sieving a trace':<36}{(time.process_time() - started) / count * 1e6:14.1f} µs of CPU")


async def timed(work: Callable[[], Awaitable[object]]) -> list[float]:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        await work()
        times.append(time.perf_counter() - started)
    return times


async def queries(reach: Reach) -> bool:
    runtime, now = reach.runtime, time.time()
    figures, search = runtime.part(Figures), runtime.part(Search)

    def overview(tenant, days):
        return lambda: figures.overview(tenant=tenant, since=now - days * DAY)

    def find(**fields):
        return lambda: search.find(Query(tenant="t7", **fields))

    held = {
        "overview, one tenant, 24 h": overview("t7", 1),
        "overview, one tenant, 30 days": overview("t7", DAYS),
        "overview, all tenants, 30 days": overview(ALL_TENANTS, DAYS),
        "search by user": find(user="u7"),
        "search by a user with no traces": find(user="nobody"),
        "why, by user": lambda: runtime.part(Causes).latest_wrong(Query(tenant=ALL_TENANTS, user="u7")),
        "search by session alone": find(session="c7-0"),
        "search by value, with the user": find(user="u7", value="O-1024"),
        "search by value, one tenant": find(value="O-1024"),
        "search by value, all tenants": lambda: search.find(Query(tenant=ALL_TENANTS, value="O-1024")),
        "search by a value that all hold": find(value="顺丰"),
        "search by a value that none holds": find(value="张三"),
    }
    others = {
        "search by cause": find(cause="timeout"),
        "search by a rare capability": find(capability=f"domain.action_{CAPABILITIES - 1}"),
        "missed requests": lambda: figures.missed(tenant="t7"),
        "metrics": lambda: metrics_text(runtime),
    }
    return await report(held, others)


async def pages(reach: Reach) -> bool:
    """Whole pages of the console, over HTTP, as a tenant's supervisor. The worst includes the first."""
    runtime, server = reach.runtime, Server(create_app(reach))
    key, _ = await KeyStore(runtime.database, runtime.clock).create("s1", "t7", Rights("supervisor"))
    link = await Logins(runtime.values).link(key)
    (latest,) = (await runtime.part(Search).find(Query(tenant="t7", wrong=True), limit=1)).traces
    with listen("127.0.0.1", 0) as listening:
        serving = asyncio.create_task(server.serve([listening]))
        url, jar = f"http://127.0.0.1:{listening.getsockname()[1]}", aiohttp.CookieJar(unsafe=True)
        async with aiohttp.ClientSession(url, cookie_jar=jar, raise_for_status=True) as http:

            async def read(path):
                async with http.get(f"/console/{path}", allow_redirects=False) as response:
                    assert response.status == 200
                    await response.read()

            def opening(*paths):
                return {f"page /{path[:28]}": partial(read, path) for path in paths}

            (await http.get(link, allow_redirects=False)).close()
            held = opening("", "?period=30d", "traces?user=u7")
            met = await report(held, opening("traces", f"traces/{latest.id}", "inbox", "missed"))
        server.should_exit = True
        await serving
    return met


async def report(held: dict, others: dict) -> bool:
    met = True
    for name, work in (held | others).items():
        times = await timed(work)
        late = name in held and max(times) > TARGET_S
        met &= not late
        print(
            f"{name:<36}median {median(times) * 1000:7.1f} ms, worst {max(times) * 1000:7.1f} ms",
            "LATE" * late,
        )
    return met


async def cost_of_a_read(root: str) -> None:
    """CPU of every thread, so storing the traces is included."""
    reach = Reach(root=root, state="calls.db", embedder="lexical", roles={"customer": {"allow": ["order.*"]}})

    @reach.read("order.track")
    async def track(order_no: str) -> dict[str, str]:
        """Where a parcel is."""
        return {"order_no": order_no, "status": "in transit"}

    async with reach:
        session, rounds = reach.session(user="u1", role="customer"), []
        for _ in range(7):
            started = time.process_time()
            for _ in range(5000):
                await session.call("order.track", {"order_no": "O-1024"})
            await reach.runtime.recorder.catch_up()
            rounds.append((time.process_time() - started) / 5000 * 1e6)
    print(f"{'a governed read':<36}median {median(rounds):7.1f} µs of CPU, best {min(rounds):.1f}")


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=1_000_000)
    parser.add_argument("--state", default="state.db", help="An empty state. It is left filled.")
    options = parser.parse_args()
    with TemporaryDirectory() as root:
        await cost_of_a_read(root)
        async with Reach(root=root, state=options.state, embedder="lexical") as reach:
            await fill(reach, options.traces)
            return 0 if all([await queries(reach), await pages(reach)]) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
