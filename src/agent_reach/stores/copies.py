"""Where cached results are kept."""

from collections import Counter, OrderedDict
from collections.abc import Awaitable, Iterable
from typing import NamedTuple, Protocol

from agent_reach.clock import Clock


class Shelf(NamedTuple):
    """One tenant's copies of one capability's results."""

    tenant: str
    name: str
    ttl_ms: int


class Found(NamedTuple):
    generation: str
    """Changes with each drop. A copy made from a read that began before a drop is never found."""
    text: str | None = None
    age_s: float = 0.0


class Copies(Protocol):
    async def find(self, shelf: Shelf, key: str) -> Found:
        """Raises `StateUnavailable`."""

    async def keep(self, shelf: Shelf, key: str, generation: str, text: str) -> None: ...

    def drop(self, tenant: str, names: Iterable[str | None]) -> Awaitable[None] | None:
        """None names them all. It goes ahead whether or not anyone waits, and never fails."""


class MemoryCopies:
    """A drop only changes the generation; the copies then age out."""

    def __init__(self, max_bytes: int, clock: Clock) -> None:
        self._max_bytes = max_bytes
        self._clock = clock
        self._copies: OrderedDict[str, tuple[float, str]] = OrderedDict()
        self._bytes = 0
        self._drops: Counter[tuple[str, str | None]] = Counter()
        self._used = False

    async def find(self, shelf: Shelf, key: str) -> Found:
        self._used = True
        generation = f"{self._drops[shelf.tenant, None]}.{self._drops[shelf.tenant, shelf.name]}"
        kept = self._copies.get(key + generation)
        if kept is None or (age_s := self._clock.monotonic() - kept[0]) >= shelf.ttl_ms / 1000:
            return Found(generation)
        self._copies.move_to_end(key + generation)
        return Found(generation, kept[1], age_s)

    async def keep(self, shelf: Shelf, key: str, generation: str, text: str) -> None:
        if replaced := self._copies.pop(key + generation, None):
            self._bytes -= _size(replaced[1])
        self._copies[key + generation] = (self._clock.monotonic(), text)
        self._bytes += _size(text)
        while self._bytes > self._max_bytes:
            self._bytes -= _size(self._copies.popitem(last=False)[1][1])

    def drop(self, tenant: str, names: Iterable[str | None]) -> None:
        if self._used:
            self._drops.update((tenant, name) for name in names)


def _size(text: str) -> int:
    return text.__sizeof__() + 200  # With its key and its place in the table.
