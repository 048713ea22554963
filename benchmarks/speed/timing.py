"""Timing that every side shares. The peers' interpreters import it, so it uses the standard library alone."""

import asyncio
import json
import re
import time
from itertools import count
from pathlib import Path

ORDER = {"order_no": "O-1024", "status": "shipped", "position": "Hangzhou", "phone": "13812345678"}
PARAMETERS = {"type": "object", "properties": {"order_no": {"type": "string"}}, "required": ["order_no"]}

_numbers = count()


async def drive(call, calls, callers=1):
    """Await `call(n)` that often, with an `n` that never repeats. Gives throughput and latencies."""
    took = []

    async def caller():
        for _ in range(calls // callers):
            started = time.perf_counter()
            await call(next(_numbers))
            took.append(time.perf_counter() - started)

    started = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(callers)))
    elapsed = time.perf_counter() - started
    took.sort()
    p50, p99 = (took[int(len(took) * share)] * 1000 for share in (0.5, 0.99))
    return {"calls": len(took), "per_s": len(took) / elapsed, "p50_ms": p50, "p99_ms": p99}


async def in_process(call, calls, callers=1, *, warm_up=200, finish=None):
    """CPU is that of every thread, and includes `finish`, which is where the last records are flushed."""
    if warm_up:
        await drive(call, warm_up)
    started = time.process_time()
    figures = await drive(call, calls, callers)
    if finish:
        await finish()
    cpu_ms = (time.process_time() - started) * 1000 / figures["calls"]
    return figures | {"cpu_ms": cpu_ms, "memory_mb": memory_mb()}


def memory_mb(pid="self"):
    """Resident now. Linux only."""
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def rows(path):
    # `splitlines` would also split at a U+2028 inside a string.
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def answer(work):
    """A side runs in a process of its own, and its last line is its figures."""
    print(json.dumps(asyncio.run(work)))
