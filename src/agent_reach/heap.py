"""Keeps glibc's heap small. Other allocators are left as they are."""

import os
import sys
from functools import cache
from typing import Any

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Or each thread keeps one as large as its largest job. They take turns at the interpreter anyway."""
    if "MALLOC_ARENA_MAX" not in os.environ and (glibc := _glibc()):
        glibc.mallopt(_M_ARENA_MAX, 1)


def return_free_pages() -> None:
    """On its own, glibc gives back only the heap's end."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> Any:
    if sys.platform != "linux":
        return None
    from ctypes import CDLL

    return library if hasattr(library := CDLL(None), "malloc_trim") else None
