import asyncio
import re
import sys

import pytest

from agent_reach import Reach
from tests.mcp.mocks import StdioMock, everything, problems, tool, until


async def test_every_page_is_read(stdio, reach_for):
    pages = {
        "first": {"tools": [tool("t1"), tool("t2")], "nextCursor": "p2"},
        "p2": {"tools": [], "nextCursor": ""},
        "": {"tools": [tool("t3")]},
    }
    stdio.plan(pages=pages)
    async with reach_for(stdio.source()) as reach:
        assert set(reach.capabilities) == {"up.t1", "up.t2", "up.t3"}
        assert (await everything(reach).call("up.t3", {})).data["tool"] == "t3"
        assert problems(reach) == ""


async def test_endless_pages_stop_with_a_warning(stdio, reach_for):
    page = {"tools": [tool("t1")], "nextCursor": "p2"}
    stdio.plan(pages={"first": page, "p2": page})
    async with reach_for(stdio.source()) as reach:
        assert list(reach.capabilities) == ["up.t1"]
        assert "never end" in problems(reach)


async def test_a_malformed_tool_spoils_no_other(stdio, reach_for):
    stdio.plan(tool("bad", inputSchema="none"), {"description": "nameless"}, {"name": "bare"}, tool("good"))
    async with reach_for(stdio.source()) as reach:
        assert set(reach.capabilities) == {"up.bare", "up.good"}
        assert "`bad` was left out" in problems(reach)


async def test_only_a_true_hint_makes_a_read(stdio, reach_for):
    stdio.plan(
        tool("get_a"),
        tool("get_b", read=False),
        tool("get_c", annotations={"readOnlyHint": "true", "idempotentHint": True}),
    )
    async with reach_for(stdio.source() | {"owner": "ops"}) as reach:
        found = [reach.capabilities[f"up.get_{letter}"] for letter in "abc"]
    assert [capability.safe_to_resend for capability in found] == [True, False, False]
    assert {capability.owner for capability in found} == {"ops"}


async def test_awkward_names_export_safely_and_call_their_own_tools(stdio, tmp_path):
    names = ["q" * 70 + "_a", "q" * 70 + "_b", "查询库存", "stock.get", "stock_get"]
    stdio.plan(*map(tool, names))
    runs = []
    for _ in range(2):
        async with Reach(root=tmp_path, embedder="lexical", sources={"erp.cn": stdio.source()}) as reach:
            session = everything(reach)
            tools = await session.select("stock", limit=5, max_tokens=5000)
            exported = [entry["function"]["name"] for entry in tools.export("openai")]
            runs.append({name: (await session.call(name, {})).data["tool"] for name in exported})
    assert runs[0] == runs[1]
    assert sorted(runs[0].values()) == sorted(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in runs[0])


async def test_a_silent_server_is_named_and_the_others_serve(stdio, tmp_path, make_reach):
    silent = StdioMock(tmp_path / "silent")
    silent.plan(silent=True)
    reach = await make_reach(sources={"a": stdio.source(), "b": silent.source() | {"timeout_ms": 600}})
    assert set(reach.capabilities) == {"a.look", "a.act"}
    assert re.search("`b`.*timed out", problems(reach, "b"))
    assert (await everything(reach).call("a.look", {})).ok


async def test_a_known_server_is_not_waited_for_and_gets_no_call_unlisted(stdio, reach_for, clock):
    source = stdio.source(start_timeout_ms=3000)
    async with reach_for(source):
        pass
    stdio.plan(silent=True)
    # No time limit can pass on this clock, so entering would hang if it waited.
    async with asyncio.timeout(20), reach_for(source, clock=clock) as reach:
        assert "up.act" in reach.capabilities
        result = await clock.drive(everything(reach).call("up.act", {}))
    assert result.status == "failed"
    assert stdio.received("tools/call") == []


async def test_a_server_that_was_down_appears_when_it_comes_up(http, reach_for, clock):
    await http.stop()
    async with reach_for({"mcp": {"url": http.url}}, clock=clock) as reach:
        assert (reach.sources["up"].state, dict(reach.capabilities)) == ("down", {})
        await http.start()
        await clock.advance(1)
        await until(lambda: "up.look" in reach.capabilities)
        assert (await everything(reach).call("up.look", {})).ok
        assert (reach.sources["up"].state, problems(reach)) == ("up", "")


@pytest.mark.parametrize("on_unknown", ["exit", "ignore"])
async def test_an_old_server_that_cannot_take_the_probe_still_starts(stdio, reach_for, on_unknown):
    stdio.plan(on_unknown=on_unknown)
    async with reach_for(stdio.source(start_timeout_ms=3000)) as reach:
        assert (await everything(reach).call("up.look", {})).ok


async def test_a_missing_command_is_named_with_its_server(reach_for):
    async with reach_for({"mcp": {"command": "mocksrv --fast"}}) as reach:
        assert re.search("`up`.*`mocksrv` was not found", problems(reach))


async def test_a_failed_start_quotes_stderr_without_secrets(reach_for, capfd):
    script = "import os, sys; sys.exit('bad login ' + os.environ['LOGIN'])"
    source = {"mcp": {"command": [sys.executable, "-S", "-c", script], "env": {"LOGIN": "hunter2-hunter2"}}}
    async with reach_for(source) as reach:
        assert re.search(r"status 1.*bad login \[redacted\]", problems(reach), re.DOTALL)
    assert "hunter2" not in capfd.readouterr().err


async def test_a_command_in_a_folder_with_a_space_is_found_on_its_own_path(stdio, reach_for, tmp_path):
    program = tmp_path / "my tools" / "mocksrv"
    program.parent.mkdir()
    program.symlink_to(sys.executable)
    arguments = stdio.source()["mcp"]["command"][1:]
    for fields in ({"command": "mocksrv", "env": {"PATH": str(program.parent)}}, {"command": str(program)}):
        async with reach_for(stdio.source(args=arguments, **fields)) as reach:
            assert (await everything(reach).call("up.look", {})).ok


async def test_a_deadline_holds_while_the_server_is_starting(stdio, reach_for):
    async with reach_for(stdio.source()):
        pass
    stdio.plan(silent=True)
    async with asyncio.timeout(20), reach_for(stdio.source()) as reach:
        result = await everything(reach).call("up.act", {}, deadline_ms=200)
    assert (result.status, result.error) == ("failed", "timeout")
