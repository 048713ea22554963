import asyncio
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from inspect import getmembers, iscoroutinefunction

import pytest

import agent_reach
from agent_reach import Reach, ReachError, Session, SyncReach
from agent_reach.pipeline import Stages
from agent_reach.sync import SyncSession
from tests.support.backend import add, trace_of


def test_every_public_name_loads():
    assert [name for name in agent_reach.__all__ if getattr(agent_reach, name).__name__ != name] == []


def test_the_order_of_the_stages():
    assert " ".join(Stages._fields) == (
        "authorise recall deadline quotas arguments rules approvals cache ledger jobs fallbacks retries"
    )


CALLS_ONLY = """
import sys
from agent_reach import SyncReach

with SyncReach() as reach:
    reach.read("ping")(lambda: "pong")
    assert reach.session(user="u1", allow=["*"]).call("ping").text == "pong"
heavy = {"numpy", "ai_edge_litert", "onnxruntime", "aiohttp", "mcp", "alembic", "bpe_openai._bindings"}
print(*sorted(heavy & sys.modules.keys()))
"""


def test_calling_loads_no_model_and_nothing_else_that_is_heavy(tmp_path):
    assert subprocess.check_output([sys.executable, "-c", CALLS_ONLY], cwd=tmp_path, text=True).split() == []


def test_the_synchronous_facade_mirrors_a_session_from_any_thread(tmp_path):
    asynchronous = {name for name, _ in getmembers(Session, iscoroutinefunction) if not name.startswith("_")}
    assert asynchronous <= vars(SyncSession).keys()
    reach = SyncReach(root=tmp_path, embedder="lexical")
    reach.read("double", examples=["twice as much"])(lambda n: n * 2)
    with reach, ThreadPoolExecutor(4) as threads:
        session = reach.session(user="u1", allow=["*"])
        assert session.select("twice").names == ["double"]
        assert list(threads.map(lambda n: session.call("double", {"n": n}).data, range(1, 5))) == [2, 4, 6, 8]
    with pytest.raises(ReachError, match="with reach"):
        session.call("double")


def test_reads_are_stored_by_exit_and_a_reach_can_be_entered_again(tmp_path):
    reach = Reach(root=tmp_path)
    add(reach, "look")
    session = reach.session(user="u1", allow=["*"])

    async def visit(calls):
        async with reach:
            stored = len(await reach.runtime.recorder.store.where(limit=9999))
            for _ in range(calls):
                await session.call("look")
        return stored

    with pytest.raises(ReachError, match="async with"):
        asyncio.run(session.call("look"))
    assert [asyncio.run(visit(calls)) for calls in (1500, 0)] == [0, 1500]


@pytest.mark.parametrize("name", ["", None, 7, "x" * 100_000, "\0", "\ud800"])
async def test_no_name_makes_a_call_raise_or_go_unrecorded(make_reach, name):
    reach = await make_reach()
    add(reach, "look")
    result = await reach.session(user="u1", allow=["*"]).call(name, {"\ud800": object()})
    assert (result.error, len(result.text) < 400) == ("unknown_tool", True)
    assert (await trace_of(reach, result)).error == "unknown_tool"


async def test_messages_follow_the_users_language(make_reach):
    session = (await make_reach()).session(user="u1", allow=["*"])
    assert "no tool" in (await session.call("x")).text
    session.turn("你好")
    assert "不存在" in (await session.call("x")).text


@pytest.mark.parametrize("user", [None, "", "a\nb", "x" * 513])
def test_a_session_needs_a_real_user(tmp_path, user):
    with pytest.raises(ReachError, match="`user`"):
        Reach(root=tmp_path).session(user=user)


@pytest.mark.skipif(sys.platform == "win32", reason="signals cannot be aimed at a thread")
def test_ctrl_c_cancels_a_synchronous_call(tmp_path, request):
    reach, cancelled = SyncReach(root=tmp_path), threading.Event()

    @reach.read
    async def hang():
        try:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    # A shell starts a background job with the signal ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
    with reach:
        with pytest.raises(KeyboardInterrupt):
            reach.session(user="u1", allow=["*"]).call("hang")
        assert cancelled.wait(5)


def test_context_with_no_json_form_is_named(tmp_path):
    with pytest.raises(ReachError, match="`context`"):
        Reach(root=tmp_path).session(user="u1", context={"cart": object()})
