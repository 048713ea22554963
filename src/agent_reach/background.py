"""Chores that repeat for as long as a `Reach` is open."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextvars import Context
from random import uniform

from agent_reach.clock import Clock
from agent_reach.model.errors import StateUnavailable

logger = logging.getLogger(__name__)


class Background:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tasks: list[asyncio.Task[None]] = []

    def every(self, seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
        """Each has its own task, so that a slow one delays no other."""
        self._tasks.append(asyncio.create_task(self._repeat(seconds, chore), context=Context()))

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _repeat(self, seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
        failing = False
        while True:
            # Jitter keeps several processes from falling into step.
            await self._clock.sleep(seconds * uniform(0.85, 1.15))
            try:
                await chore()
                failing = False
            except Exception as error:
                if not failing:
                    expected = isinstance(error, StateUnavailable)
                    logger.warning("%s is waiting: %s", chore.__qualname__, error, exc_info=not expected)
                failing = True
