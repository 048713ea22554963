import asyncio
import json
import shutil
import socket
import sys
from pathlib import Path

import psutil
import pytest

from agent_reach import Reach, current_session
from tests.mcp.mocks import everything, until


def jobs(*names, **fields):
    open_schema = {"type": "object", "additionalProperties": True}
    usual = {"access_level": "read", "retries": 0, "parameters": open_schema}
    return {f"job.{name}": {"executor": f"handlers:{name}"} | usual | fields for name in names}


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(autouse=True)
def handlers(tmp_path):
    shutil.copy(Path(__file__).with_name("handlers.py"), tmp_path)


async def test_values_cross_to_one_warm_process_and_back(make_reach):
    reach = await make_reach(capabilities=jobs("echo", executor="handlers.echo"))
    sent = {"id": 7311223344556677889123, "note": "退款\n✓", "long": "x" * 300_000, "none": None}
    first, second = [(await everything(reach).call("job.echo", sent)).data for _ in range(2)]
    assert first == second == sent | {"pid": first["pid"]}
    assert psutil.Process(first["pid"]).ppid() == psutil.Process().pid


async def test_what_handlers_return_raise_and_print(make_reach, capfd, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "secret")
    monkeypatch.setenv("SHOP_REGION", "cn")
    reach = await make_reach(
        capabilities=jobs("count_loops", "noisy", "picture", "large", "environment", "refuse", "explode"),
        workers={"env": ["SHOP_REGION"]},
        limits={"response_bytes": 100_000},
    )
    call = everything(reach).call
    for _ in range(2):
        assert (await call("job.count_loops", {})).data == {"loops": 1, "day": "2027-01-02", "total": "1.10"}
        assert (await call("job.noisy", {})).data == {"stdin": ""}
    assert capfd.readouterr() == ("", "")
    assert (await call("job.picture", {})).attachments[0].content == bytes(range(256))

    assert "large" in (await call("job.large", {"size": 200_000})).text
    assert len((await call("job.large", {"size": 90_000})).data) == 90_000

    seen = (await call("job.environment", {})).data
    assert (seen["SHOP_REGION"], "SHOP_TOKEN" in seen) == ("cn", False)

    refused = await call("job.refuse", {})
    assert (refused.error, refused.data, "库存不足" in refused.text) == ("handler_error", {"left": 0}, True)
    exploded = await call("job.explode", {})
    assert (exploded.status, "swordfish" in exploded.text) == ("failed", False)


async def test_spinning_eating_and_exiting_each_fail_alone(make_reach, tmp_path):
    faulty = jobs("eat", "gulp", "eat_shared", "leave", "leave_politely") | jobs("spin", timeout_ms=1000)
    reach = await make_reach(capabilities=faulty | jobs("echo"), workers={"memory_mb": 120})
    call = everything(reach).call
    healthy = (await call("job.echo", {})).data

    failures = asyncio.gather(*(call(name, {}) for name in faulty))
    while not failures.done():
        assert (await call("job.echo", {})).data == healthy
        await asyncio.sleep(0.05)
    assert [result.error for result in await failures] == ["handler_error"] * 5 + ["timeout"]
    await until(lambda: all(gone(int(pid)) for pid in (tmp_path / "pids0").read_text().split()))


async def test_one_capability_cannot_take_every_worker(make_reach, tmp_path):
    reach = await make_reach(capabilities=jobs("hang", "echo"), workers={"per_capability": 2})
    hung = asyncio.gather(*(everything(reach).call("job.hang", {"n": n}) for n in range(6)))
    await until(lambda: len(list(tmp_path.glob("hanging*"))) == 2)
    assert (await everything(reach).call("job.echo", {})).ok
    assert len(list(tmp_path.glob("hanging*"))) == 2
    hung.cancel()
    await asyncio.wait([hung])


async def test_a_write_is_unknown_only_if_its_worker_took_it(make_reach):
    writes = jobs("leave", "absent", "echo", access_level="write")
    call = everything(await make_reach(capabilities=writes)).call
    assert (await call("job.leave", {})).status == "outcome_unknown"
    assert (await call("job.absent", {})).error == "unavailable"

    psutil.Process((await call("job.echo", {})).data["pid"]).kill()
    assert (await call("job.echo", {"n": 2})).status != "outcome_unknown"
    assert (await call("job.echo", {"n": 3})).ok


async def test_a_slow_import_is_not_held_against_the_timeout(make_reach, tmp_path):
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(1)\ndef run(n): return n\n")
    capabilities = jobs("slow", executor="slow:run", timeout_ms=700, access_level="write")
    call = everything(await make_reach(capabilities=capabilities)).call
    results = await asyncio.gather(*(call("job.slow", {"n": n}) for n in range(1, 21)))
    assert [result.data for result in results] == list(range(1, 21))


async def test_an_import_that_never_ends_fails_as_unsent(make_reach, tmp_path):
    (tmp_path / "stuck.py").write_text("import time\ntime.sleep(60)\n")
    capabilities = jobs("stuck", executor="stuck:run", access_level="write")
    reach = await make_reach(capabilities=capabilities, workers={"start_timeout_ms": 300})
    result = await everything(reach).call("job.stuck", {})
    assert (result.status, result.error) == ("failed", "timeout")


async def test_a_handler_reaches_only_the_allowlist(make_reach):
    visits = []

    async def serve(reader, writer):
        visits.append(writer.get_extra_info("sockname")[1])
        await reader.read(4096)
        writer.write(b"HTTP/1.0 200 OK\r\n\r\nhello")
        writer.close()

    async with (
        await asyncio.start_server(serve, "127.0.0.1", 0) as listed,
        await asyncio.start_server(serve, "127.0.0.1", 0) as unlisted,
    ):
        good, bad = (server.sockets[0].getsockname()[1] for server in (listed, unlisted))
        reach = await make_reach(
            capabilities=jobs("fetch", "connect", "send_datagram"), egress=f"localhost:{good}"
        )
        call = everything(reach).call
        assert (await call("job.fetch", {"url": f"http://localhost:{good}/"})).data == "hello"
        assert (await call("job.connect", {"host": "127.0.0.1", "port": good})).ok
        assert not (await call("job.fetch", {"url": f"http://localhost:{bad}/"})).ok
        assert not (await call("job.connect", {"host": "127.0.0.1", "port": bad})).ok
        with socket.socket(type=socket.SOCK_DGRAM) as receiver:
            receiver.bind(("127.0.0.1", bad))
            assert not (await call("job.send_datagram", {"port": bad})).ok
    assert set(visits) == {good}


async def test_permissions_are_those_of_the_calling_session(make_reach):
    roles = {"clerk": {"allow": ["job.*"], "permissions": ["refund.create"]}, "guest": {"allow": ["job.*"]}}
    reach = await make_reach(capabilities=jobs("guarded"), roles=roles)
    assert (await reach.session(user="c1", role="clerk").call("job.guarded", {})).data == "c1"
    assert (await reach.session(user="g1", role="guest").call("job.guarded", {})).error == "auth_denied"


async def test_a_handlers_calls_take_the_whole_path_as_its_caller(make_reach):
    reach = await make_reach(capabilities=jobs("relay", "act_for_an_earlier_caller"))

    @reach.read("who")
    async def who() -> str:
        """Who is calling."""
        return current_session().caller.user

    order = {"name": "who", "arguments": {}}
    assert (await everything(reach, "u7").call("job.relay", order)).data["data"] == "u7"
    narrow = reach.session(user="u8", allow=["job.relay"])
    assert (await narrow.call("job.relay", order)).data["error"] == "auth_denied"

    assert (await everything(reach, "u1").call("job.act_for_an_earlier_caller", {})).data == "u1"
    assert (await everything(reach, "u2").call("job.act_for_an_earlier_caller", {})).error == "auth_denied"


async def test_nested_calls_get_workers_when_the_pool_is_full(make_reach):
    reach = await make_reach(capabilities=jobs("countdown"), workers={"per_capability": 1})
    results = await asyncio.gather(*(everything(reach).call("job.countdown", {"n": 2}) for _ in range(3)))
    assert [result.data for result in results] == [[2, 1, 0]] * 3


async def test_idle_workers_stop_and_closing_stops_the_last(tmp_path, clock):
    async with Reach(
        root=tmp_path, embedder="lexical", capabilities=jobs("echo", "noisy"), clock=clock
    ) as reach:
        first = (await everything(reach).call("job.echo", {})).data["pid"]
        await everything(reach).call("job.noisy", {})
        await clock.advance(310)
        await until(lambda: not psutil.pid_exists(first))
        last = (await everything(reach).call("job.echo", {})).data["pid"]
    assert not psutil.pid_exists(last)


async def test_no_worker_outlives_a_killed_parent(tmp_path):
    script = (
        "import asyncio, json, sys\n"
        "from agent_reach import Reach\n"
        "async def main():\n"
        "    async with Reach(embedder='lexical', capabilities=json.loads(sys.argv[1])) as reach:\n"
        "        await reach.session(user='u1', allow=['*']).call('job.spin', {})\n"
        "asyncio.run(main())\n"
    )
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, json.dumps(jobs("spin")), cwd=tmp_path
    )
    try:
        await until((tmp_path / "pids0").exists)
    finally:
        parent.kill()
        await parent.wait()
    await until(lambda: all(gone(int(pid)) for pid in (tmp_path / "pids0").read_text().split()))


@pytest.mark.parametrize("isolation", ["process", "none"])
async def test_a_write_whose_handler_cannot_take_the_arguments_has_simply_failed(make_reach, isolation):
    write = jobs("pay", executor="textwrap:dedent", access_level="write", isolation=isolation)
    call = everything(await make_reach(capabilities=write)).call
    assert (await call("job.pay", {"txet": "a"})).error == "unavailable"
    assert (await call("job.pay", {"text": 1})).status == "outcome_unknown"
