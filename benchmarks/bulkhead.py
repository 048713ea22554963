"""What a hung or dead backend costs everyone else, with default settings. See docs/guarantees.md.

python -m benchmarks.bulkhead
"""

import asyncio
import statistics
import time
from contextlib import asynccontextmanager
from itertools import product
from tempfile import TemporaryDirectory

from aiohttp import web

from agent_reach import Reach
from agent_reach.testing import FaultProxy, Faults, Hang, ServerError
from agent_reach.testing.http import serving

CALLS = 200
SAMPLES = 1000
ROUNDS = 9


async def answer(request):
    return web.json_response({"ok": True})


@asynccontextmanager
async def two_backends():
    """`sick` and `healthy` share a host and port, so they share a connection pool too."""
    app = web.Application()
    app.router.add_get("/{name}", answer)
    async with serving(app) as url, FaultProxy(url, only=lambda _, path: path == "/sick") as proxy:
        shared = {
            "access_level": "read",
            "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}},
        }
        capabilities = {name: shared | {"endpoint": f"{proxy.url}/{name}"} for name in ("sick", "healthy")}
        with TemporaryDirectory() as folder:
            async with Reach(root=folder, embedder="lexical", capabilities=capabilities) as reach:
                yield reach.session(user="u1", allow=["*"]), proxy


async def p99_ms(session):
    times = []
    for n in range(SAMPLES):
        started = time.perf_counter()
        result = await session.call("healthy", {"n": n})
        times.append((time.perf_counter() - started) * 1000)
        assert result.ok, result.text
    return statistics.quantiles(times, n=100)[-1]


async def beside_hung_calls():
    """The healthy capability's p99 alone, and then while every call to the other hangs."""
    async with two_backends() as (session, proxy):
        await p99_ms(session)  # Warms up.
        usual = await p99_ms(session)
        proxy.faults = Faults.always(Hang())
        hung = [asyncio.ensure_future(session.call("sick", {"n": n})) for n in range(CALLS)]
        async with asyncio.timeout(5):
            while proxy.faults.requests < CALLS:
                await asyncio.sleep(0.01)
        beside = await p99_ms(session)
        assert not any(call.done() for call in hung)
        for call in hung:
            call.cancel()
        await asyncio.wait(hung)
    return usual, beside


async def against_a_dead_backend(was_healthy, callers):
    """How many requests reach it, and how many seconds after it recovers a call succeeds."""
    async with two_backends() as (session, proxy):
        for n in range(50 if was_healthy else 0):
            assert (await session.call("sick", {"n": n})).ok
        dead = proxy.faults = Faults.always(ServerError())
        numbers = iter(range(CALLS))

        async def keep_calling():
            for n in numbers:
                assert not (await session.call("sick", {"n": n})).ok

        await asyncio.gather(*(keep_calling() for _ in range(callers)))
        proxy.faults, recovered = Faults(), time.monotonic()
        async with asyncio.timeout(120):
            while not (await session.call("sick", {})).ok:
                await asyncio.sleep(0.1)
        return dead.requests, time.monotonic() - recovered


async def main():
    rounds = [await beside_hung_calls() for _ in range(ROUNDS)]
    usual, beside = map(statistics.median, zip(*rounds, strict=True))
    low, *_, high = ratios = sorted(b / u for u, b in rounds)
    print(f"Healthy p99, median of {ROUNDS} rounds: {usual:.2f} ms alone, {beside:.2f} ms beside hung calls")
    print(f"Ratio in a round: median {statistics.median(ratios):.2f}, from {low:.2f} to {high:.2f}")
    cases = list(product((False, True), (1, 16, CALLS)))
    outcomes = await asyncio.gather(*(against_a_dead_backend(*case) for case in cases))
    for (was_healthy, callers), (reached, waited_s) in zip(cases, outcomes, strict=True):
        case = f"500 {'after 50 good calls' if was_healthy else 'from the start'}, {callers} at a time"
        print(f"{case}: {reached} requests for {CALLS} calls; used again after {waited_s:.1f} s")


if __name__ == "__main__":
    asyncio.run(main())
