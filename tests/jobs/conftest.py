import asyncio

import pytest

from agent_reach import Reach
from tests.support.upstream import running_upstream


@pytest.fixture
async def upstream():
    async with running_upstream() as server:
        yield server


@pytest.fixture
def reach_with(tmp_path, clock, upstream):
    """A `Reach`, not yet entered, whose `export` is an async write to `/exports`. All share one state."""

    def make(*, others=None, config=None, **manifest):
        export = {
            "endpoint": f"{upstream.url}/exports",
            "access_level": "write",
            "mode": "async",
            "retries": 0,
        }
        capabilities = {"export": export | manifest} | (others or {})
        return Reach(
            root=tmp_path, embedder="lexical", clock=clock, capabilities=capabilities, **config or {}
        )

    return make


@pytest.fixture
def pass_time(clock):
    """Move the clock a step at a time, leaving real time after each for sockets and the database."""

    async def passing(*steps_s):
        for step_s in steps_s:
            await clock.advance(step_s)
            await asyncio.sleep(0.02)

    return passing


@pytest.fixture
def ended(pass_time):
    async def wait(session, job_id, step_s=1):
        for _ in range(300):
            if (result := await session.result(job_id)).status != "running":
                return result
            await pass_time(step_s)
        raise AssertionError("the job never ended")

    return wait
