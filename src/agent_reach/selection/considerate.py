"""Keeps ranking and indexing out of the way of the process's other work.

The matrices are small: BLAS's own threads would double the CPU time by spinning, and gain nothing. And the
event loop would wait 5 ms for the interpreter's lock. Both settings belong to the whole process, so the host
program's are put back when the last user leaves.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, ParamSpec, TypeVar

from agent_reach.model.trace import Trace

P = ParamSpec("P")
T = TypeVar("T")

_SWITCH_INTERVAL_S = 0.0001
_MOST_THREADS = 4
_BATCHES_AFTER_A_CALL = 16
"""Some seconds of embedding."""

_lock = threading.Lock()
_limit = ExitStack()
_users = 0
_sparing_batches = 0


async def off_loop(work: Callable[P, T], /, *args: P.args, **options: P.kwargs) -> T:
    """`asyncio.to_thread`, for work that keeps the interpreter busy."""
    return await asyncio.to_thread(considerately()(work), *args, **options)


@contextmanager
def considerately() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            usual = sys.getswitchinterval()
            sys.setswitchinterval(min(usual, _SWITCH_INTERVAL_S))
            # The interpreter rounds down to a microsecond, and would lose one each time.
            _limit.callback(sys.setswitchinterval, usual + 5e-7)
            _limit.enter_context(_blas().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


def notice_call(trace: Trace) -> None:
    global _sparing_batches
    if trace.kind == "call":
        _sparing_batches = _BATCHES_AFTER_A_CALL


def threads_for_batch() -> int:
    """To embed on. While calls are being served, one core is left to the event loop.

    On a shared core it would wait for the kernel's next tick, some 4 ms, whatever the threads' priority.
    """
    global _sparing_batches
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if _sparing_batches > 0:
        _sparing_batches -= 1
        cores -= 1
    return max(1, min(_MOST_THREADS, cores))


@cache
def _blas() -> Any:
    import numpy  # noqa: F401  # The controller sees only the libraries that are loaded.
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController().select(user_api="blas")
