"""Keeps numpy's linear algebra on the calling thread while ranking or indexing is under way.

These matrices are small: BLAS's own threads would double the CPU time by spinning, and gain nothing. The
setting belongs to the whole process, so the host program's is put back when the last user leaves.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy  # noqa: F401  # The controller sees only the libraries that are loaded.
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_controller = ThreadpoolController()
_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@contextmanager
def single_threaded() -> Iterator[None]:
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller.limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
