"""Keeps a process on glibc small. Other allocators are left as they are."""

import mmap
import os
import sys
from contextlib import suppress
from functools import cache
from typing import Any

_M_ARENA_MAX = -8
_MOST_RELOCATED = 16 << 20
"""A smaller read-only part may hold addresses that the loader wrote, which the file would not give back."""


def share_one_heap() -> None:
    """Or each thread keeps one as large as its largest job. They take turns at the interpreter anyway."""
    if "MALLOC_ARENA_MAX" not in os.environ and (library := glibc()):
        library.mallopt(_M_ARENA_MAX, 1)


def return_free_pages() -> None:
    """On its own, glibc gives back only the heap's end."""
    if library := glibc():
        library.malloc_trim(0)


def return_constants_of(file: str) -> None:
    """Of a compiled library whose tables were read once. A page that is needed again comes from its file."""
    if sys.platform == "linux" and (library := glibc()):
        from ctypes import c_size_t

        import psutil

        with suppress(psutil.Error, OSError):
            for each in psutil.Process().memory_maps(grouped=False):
                if each.path == file and each.perms == "r--p" and each.size > _MOST_RELOCATED:
                    start = int(each.addr.partition("-")[0], 16)
                    library.madvise(c_size_t(start), c_size_t(each.size), mmap.MADV_DONTNEED)


@cache
def glibc() -> Any:
    """None where the C library is another."""
    if sys.platform != "linux":
        return None
    from ctypes import CDLL

    return library if hasattr(library := CDLL(None), "malloc_trim") else None
