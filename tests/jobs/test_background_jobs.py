import asyncio
import subprocess
import sys

import pytest

from agent_reach import Reach
from agent_reach.model.errors import Refusal


class Work:
    """A handler that waits to be let go."""

    def __init__(self):
        self.started, self.may_end = asyncio.Event(), asyncio.Event()

    async def run(self, refuse=False):
        self.started.set()
        await self.may_end.wait()
        if refuse:
            raise Refusal("The month is not closed.")
        return {"rows": 3}


@pytest.fixture
def work():
    return Work()


@pytest.fixture
def reach_with(tmp_path, clock, work):
    def make(access_level="write", **manifest):
        reach = Reach(root=tmp_path, embedder="lexical", clock=clock)
        reach.register({"name": "report", "mode": "async", "access_level": access_level} | manifest, work.run)
        return reach

    return make


def session_of(reach):
    return reach.session(user="u1", allow=["report"])


@pytest.mark.parametrize(("arguments", "expected"), [({}, "success"), ({"refuse": True}, "handler_error")])
async def test_a_handler_outlives_its_call_and_any_instance_sees_its_end(
    reach_with, work, pass_time, ended, arguments, expected
):
    async with reach_with() as one, reach_with() as two:
        started = await session_of(one).call("report", arguments, deadline_ms=500)
        await pass_time(*[2] * 15)
        assert (await session_of(two).result(started.id)).status == "running"
        work.may_end.set()
        result = await ended(session_of(two), started.id)
    assert (result.error or result.status) == expected


@pytest.mark.parametrize(("access_level", "expected"), [("read", "rejected"), ("write", "outcome_unknown")])
@pytest.mark.parametrize("elsewhere", [False, True])
async def test_cancelling(reach_with, work, ended, access_level, expected, elsewhere):
    async with reach_with(access_level) as one, reach_with(access_level) as two:
        started = await session_of(one).call("report", {})
        await work.started.wait()
        await session_of(two if elsewhere else one).cancel(started.id)
        result = await ended(session_of(one), started.id)
    assert (result.error or result.status) == expected


async def test_a_handler_that_runs_too_long_is_stopped(reach_with, ended):
    async with reach_with("read", job={"expires_ms": 5000}) as reach:
        session = session_of(reach)
        assert (await ended(session, (await session.call("report", {})).id)).error == "timeout"


async def test_a_write_that_is_running_at_exit_is_unknown_and_not_repeated(reach_with, work):
    async with reach_with() as reach:
        started = await session_of(reach).call("report", {})
        await work.started.wait()
    async with reach_with() as reach:
        assert (await session_of(reach).result(started.id)).status == "outcome_unknown"
        assert (await session_of(reach).call("report", {})).status == "outcome_unknown"


CRASH = """
import asyncio, os
from agent_reach import Reach
from agent_reach.testing import FakeClock

reach = Reach(embedder="lexical", clock=FakeClock())
reach.register({"name": "report", "mode": "async", "access_level": "write"}, asyncio.Event().wait)

async def main():
    async with reach:
        print((await reach.session(user="u1", allow=["report"]).call("report", {})).id, flush=True)
        os._exit(0)

asyncio.run(main())
"""


async def test_a_write_whose_process_died_is_unknown(reach_with, ended, tmp_path):
    job_id = subprocess.check_output([sys.executable, "-c", CRASH], cwd=tmp_path, text=True).strip()
    async with reach_with() as reach:
        assert (await ended(session_of(reach), job_id)).status == "outcome_unknown"
