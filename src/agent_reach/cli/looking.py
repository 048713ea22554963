"""For commands that look at the state, and must not act for the processes that serve it."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.reach import Reach


def without_chores(config: Path, work: Callable[["Reach"], Awaitable[common.T]]) -> common.T:
    """A chore would take up a dead process's approved calls and jobs, perhaps without their handlers."""

    async def alone(reach: "Reach") -> common.T:
        await reach.runtime.background.aclose()
        return await work(reach)

    return common.run(config, alone)
