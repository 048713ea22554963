import asyncio

import psutil

from tests.mcp.mocks import everything, until


async def test_many_first_calls_start_one_server_and_closing_leaves_nothing(stdio, reach_for):
    async with reach_for(stdio.source()):
        pass
    stdio.plan(children=[False, True])
    descriptors = psutil.Process().num_fds()
    async with reach_for(stdio.source()) as reach:
        results = await asyncio.gather(*(everything(reach).call("up.look", {"n": n}) for n in range(20)))
    assert [result.data["arguments"]["n"] for result in results] == list(range(20))
    _, start = stdio.received("start")
    await until(lambda: not any(map(psutil.pid_exists, start["pids"])))
    assert psutil.Process().num_fds() <= descriptors


async def test_a_server_that_ignores_the_end_of_its_input_is_stopped(stdio, reach_for):
    stdio.plan(lingers=True)
    async with reach_for(stdio.source()):
        pass
    assert not psutil.pid_exists(stdio.received("start")[0]["pids"][0])


async def test_writes_that_a_dead_server_never_read_go_to_one_new_server(stdio, reach_for):
    stdio.plan(children=[False])  # The child keeps the server's pipes open.
    async with reach_for(stdio.source()) as reach:
        call = everything(reach).call
        server = psutil.Process((await call("up.look", {})).data["pid"])
        server.suspend()
        await until(lambda: server.status() == psutil.STATUS_STOPPED)
        writes = asyncio.gather(*(call("up.act", {"n": n}) for n in range(5)))
        await asyncio.sleep(0.2)
        server.kill()
        assert [result.status for result in await writes] == ["success"] * 5
        first, _ = stdio.received("start")
        await until(lambda: not any(map(psutil.pid_exists, first["pids"])))
    assert len(stdio.received("tools/call")) == 6


async def test_a_server_that_exited_is_started_by_the_next_call(stdio, reach_for):
    async with reach_for(stdio.source()) as reach:
        pid = (await everything(reach).call("up.look", {})).data["pid"]
        psutil.Process(pid).kill()
        await until(lambda: not psutil.pid_exists(pid))
        assert (await everything(reach).call("up.act", {})).data["pid"] != pid


async def test_a_deadline_cancels_upstream_and_frees_the_slot(stdio, reach_for, clock):
    limits = {"up.act": {"concurrency_limit": 1}}
    async with reach_for(stdio.source(), capabilities=limits, clock=clock) as reach:
        call = everything(reach).call
        calling = asyncio.create_task(call("up.act", {"sleep_s": 60}, call_id="call_9", deadline_ms=500))
        await until(lambda: stdio.received("tools/call"))
        await clock.advance(0.5)
        assert (await calling).status == "outcome_unknown"
        assert (await call("up.act", {})).ok
    (cancel,) = stdio.received("notifications/cancelled")
    assert cancel["params"]["requestId"] == stdio.received("tools/call")[0]["id"] != "call_9"


async def test_a_caller_that_gives_up_cancels_upstream(stdio, reach_for):
    async with reach_for(stdio.source()) as reach:
        calling = asyncio.create_task(everything(reach).call("up.look", {"sleep_s": 60}))
        await until(lambda: stdio.received("tools/call"))
        calling.cancel()
        await until(lambda: stdio.received("notifications/cancelled"))


async def test_the_server_gets_only_its_own_variables_and_no_terminal(stdio, reach_for, monkeypatch, capfd):
    monkeypatch.setenv("GATEWAY_SECRET", "not-for-servers")
    async with reach_for(stdio.source(env={"REGION": "cn-north", "API_KEY": "key-123456"})) as reach:
        seen = (await everything(reach).call("up.look", {"environment": True})).data
    assert (seen["REGION"], seen["API_KEY"]) == ("cn-north", "[redacted]")
    assert "PATH" in seen
    assert "GATEWAY_SECRET" not in seen
    assert capfd.readouterr() == ("", "")
