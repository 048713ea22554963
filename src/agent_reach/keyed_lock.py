"""A lock for each key, kept only while someone holds it or waits."""

import asyncio


class KeyedLock:
    def __init__(self) -> None:
        self._held: dict[str, asyncio.Event | None] = {}

    async def acquire(self, key: str) -> None:
        while key in self._held:
            released = self._held[key] = self._held[key] or asyncio.Event()
            await released.wait()
        self._held[key] = None

    def release(self, key: str) -> None:
        if released := self._held.pop(key):
            released.set()
