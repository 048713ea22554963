"""What every SQL store promises, on both databases. Each race is run between two sets of connections."""

import asyncio
from contextlib import AsyncExitStack
from decimal import Decimal
from itertools import cycle, islice

import pytest
from sqlalchemy import func, select, text

from agent_reach import Reach
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.trace import Trace
from agent_reach.stores.jobs import Job, JobStore
from agent_reach.stores.retention import forget_closed
from agent_reach.stores.tables import all_tables
from tests.support.backend import HANG, Backend, add, add_write, down, lost, trace_of, until
from tests.support.upstream import running_upstream

DAY_S = 86_400


@pytest.fixture
async def pair(state, tmp_path, clock):
    """`await pair(**config)` is two open `Reach`es on one state."""
    async with AsyncExitStack() as stack:

        async def make(**config):
            usual = {"state": state, "embedder": "lexical", "roles": {"supervisor": {}}, "clock": clock}
            return [await stack.enter_async_context(Reach(root=tmp_path, **usual | config)) for _ in range(2)]

        yield make


def on_both(nodes, name, backend=None, **manifest):
    backend = backend or Backend()
    for node in nodes:
        add_write(node, name, backend, **manifest)
    return backend


async def at_once(nodes, count, work):
    return await asyncio.gather(*(work(node, n) for n, node in enumerate(islice(cycle(nodes), count))))


async def rows(reach, table):
    query = select(func.count()).select_from(all_tables().tables[f"reach_{table}"])
    return await reach.runtime.database.read(lambda connection: connection.scalar(query))


def call(reach, name, arguments=None, user="u1"):
    return reach.session(user, allow=["*"], id="c1").call(name, arguments)


async def test_values_expire_and_a_lease_has_one_holder(pair, clock):
    one, other = stores = [node.runtime.values for node in await pair()]
    await one.put("kind", "key", {"名": [1, 2**70, "a\0b"]}, ttl_s=0.1)
    assert (await other.get("kind", "key"), await other.get("another", "key")) == (
        {"名": [1, 2**70, "a\0b"]},
        None,
    )
    for _ in range(2):
        won = await at_once(stores, 20, lambda store, n: store.put_new("lease", "key", n, ttl_s=0.1))
        assert (won.count(True), await other.get("lease", "key")) == (1, won.index(True))
        await clock.advance(0.1)
    assert await other.get("kind", "key") is None


async def test_a_prefix_is_matched_exactly_and_keys_come_in_order(pair):
    values = (await pair())[0].runtime.values
    keys = [
        "a",
        "a/",
        "a/B",
        "a/a",
        "a0",
        "A/b",
        "a_b",
        "a%",
        "é/1",
        "张/1",
        "张三",
        "a/\U0010ffff",
        "\ud7ffx",
    ]
    await asyncio.gather(*(values.put("kind", key, 1) for key in keys))
    for prefix in ["", *{key[:length] for key in keys for length in (1, 2, 3)}]:
        assert list(await values.items("kind", prefix)) == sorted(k for k in keys if k.startswith(prefix))
    assert await values.delete_all("kind", "a/") == 4


async def test_changes_to_one_key_land_in_order(pair):
    values = (await pair())[0].runtime.values
    for n in range(30):
        values.put("kind", "key", n)
    await values.database.caught_up()
    assert await values.get("kind", "key") == 29
    values.put("kind", "key", 30)
    await values.delete("kind", "key")
    assert await values.get("kind", "key") is None


async def test_failed_work_leaves_nothing_and_spares_its_neighbours(pair):
    values = (await pair())[0].runtime.values

    def half(connection):
        connection.execute(text("INSERT INTO reach_values (kind, key, value) VALUES ('kind', 'half', '1')"))
        connection.execute(text("SELECT nonsense"))

    work = [values.put("kind", "a", 1), values.database.write(half), values.put("kind", "b", 1)]
    assert isinstance((await asyncio.gather(*work, return_exceptions=True))[1], StateUnavailable)
    assert list(await values.items("kind")) == ["a", "b"]


async def test_closing_waits_for_what_was_handed_in(pair):
    one, other = await pair()
    for n in range(20):
        one.runtime.values.put("kind", f"key{n % 2}", n)
    await one.runtime.database.aclose()
    assert await other.runtime.values.items("kind") == {"key0": 18, "key1": 19}


async def test_identical_writes_at_once_are_sent_once(pair):
    nodes = await pair()
    pay = on_both(nodes, "pay")
    results = await at_once(nodes, 60, lambda node, n: call(node, "pay", {"n": n // 6}, user=f"u{n // 6}"))
    assert sorted(each["n"] for each in pay.calls) == list(range(10))
    assert len({result.id for result in results if not result.duplicate and result.status == "success"}) == 10


async def test_an_unknown_outcome_holds_everywhere_and_is_settled_once(pair):
    nodes = await pair()
    pay = on_both(nodes, "pay", Backend(lost))
    first = await call(nodes[0], "pay")
    assert ((await call(nodes[1], "pay")).status, len(pay.calls)) == ("outcome_unknown", 1)
    write = await nodes[1].runtime.settlement.store.get(first.id)
    won = await at_once(
        nodes, 10, lambda node, n: node.runtime.settlement.declare(write, happened=n % 2, by="s")
    )
    assert won.count(True) == 1


async def test_an_approval_is_asked_once_and_decided_once(pair):
    nodes = await pair()
    refund = on_both(nodes, "refund", risk_level="high")
    (asked,) = {result.id for result in await at_once(nodes, 10, lambda node, _: call(node, "refund"))}
    await at_once(nodes, 10, lambda node, n: node.session(f"s{n}", role="supervisor").approve(asked))
    assert (len(refund.calls), (await nodes[1].session("u1").result(asked)).status) == (1, "success")


async def test_a_running_total_is_never_passed(pair):
    stores = [node.runtime.decisions.store for node in await pair()]
    limit = {"limit": Decimal(1), "now": 0, "window_s": 60}
    totals = await at_once(
        stores, 30, lambda store, n: store.add_to_total("k", f"c{n}", Decimal("0.1"), **limit)
    )
    assert sum(total <= 1 for total in totals) == 10


async def test_a_job_has_one_follower_and_one_ending(pair):
    stores = [JobStore(node.runtime.database) for node in await pair()]
    job = Job("j1", "f", "t", "u", "export", False, 0, 9e9, 9e9, "dead", 9e9, None, {}, {"n": 1}, None)
    await stores[0].add(job)
    assert await stores[1].get("j1") == job
    assert sum(await at_once(stores, 10, lambda store, n: store.take(job, f"node{n}", 1e10))) == 1
    assert sum(await at_once(stores, 10, lambda store, n: store.end("j1", {"n": n}, 1))) == 1


async def test_a_handoff_is_opened_once_and_its_notice_sent_once(pair):
    async with running_upstream() as chat:
        nodes = await pair(
            notices={"channels": {"desk": {"webhook": chat.url + "/hook", "secret": "signing-key"}}}
        )
        scope = nodes[0].session("u1").scope
        case = {"request": "r1", "cause": "stuck", "context": {}}
        opened = await at_once(nodes, 10, lambda node, _: node.runtime.handoffs.open(scope, **case))
        await at_once(nodes, 6, lambda node, _: node.runtime.outbox.tick())
        assert (len({each.id for each in opened}), len(chat.seen), await rows(nodes[0], "notices")) == (
            1,
            1,
            0,
        )


async def test_every_trace_is_kept_once(pair):
    nodes = await pair()
    for node in nodes:
        add(node, "look")
    results = await at_once(nodes, 200, lambda node, n: call(node, "look", {"n": n}))
    await nodes[1].runtime.recorder.flush()
    await nodes[1].runtime.recorder.store.add([await trace_of(nodes[0], results[0])])
    assert await rows(nodes[0], "traces") == 200


async def test_a_nul_is_only_text(pair):
    nodes = await pair()
    refund = on_both(nodes, "refund", risk_level="high")
    session = nodes[0].session("u1", allow=["*"])
    asked = await session.call("refund", {"note": "a\0b"}, call_id="call\0")
    assert (await nodes[1].session("s", role="supervisor").approve(asked.id)).status == "success"
    assert refund.calls == [{"note": "a\0b"}]
    assert (
        (await session.result("no\0such")).error == (await session.result("no such")).error != "unavailable"
    )
    assert await nodes[0].runtime.values.get("kind", "no\0such") is None
    assert (await trace_of(nodes[0], await session.call("no\0such"))).error == "unknown_tool"


async def test_retention_removes_what_is_closed_and_nothing_open(pair, clock):
    reach = (await pair(records={"retention_days": 0.5}))[0]
    runtime, supervisor = reach.runtime, reach.session("s", role="supervisor")
    add_write(reach, "pay", Backend(lost))
    slow = add_write(reach, "slow", Backend(HANG))
    add_write(reach, "refund", Backend(lost), risk_level="high")
    add(reach, "look", Backend(then=down), retries=0, fallback=["human_handoff"])
    unknown, _ = [await call(reach, "pay", {"n": n}) for n in range(2)]
    unanswered, done, rejected, pending = [await call(reach, "refund", {"n": n}) for n in range(4)]
    await supervisor.approve(unanswered.id)
    await supervisor.approve(done.id)
    await supervisor.reject(rejected.id, "no")
    waiting, closed = [await call(reach, "look", user=user) for user in ("u1", "u2")]
    await runtime.handoffs.close(closed.id, by="s", note="")
    sending = asyncio.create_task(call(reach, "slow"))
    await until(lambda: slow.calls)

    async def kept_after(days):
        await forget_closed(runtime.database, reach.config, clock.now() + days * DAY_S)
        return [await rows(reach, table) for table in ("writes", "approvals", "handoffs")]

    assert (await kept_after(1.9), await kept_after(400)) == ([5, 4, 2], [3, 2, 1])
    results = [await reach.session("u1").result(each.id) for each in (unknown, unanswered, pending, waiting)]
    assert [r.status for r in results] == [
        "outcome_unknown",
        "outcome_unknown",
        "pending_approval",
        "handed_off",
    ]
    slow.release.set()
    assert (await sending).status == "success"


async def test_a_batch_of_traces_is_stored_whole_and_once_however_long(pair):
    reach, _ = await pair()
    store = reach.runtime.recorder.store
    batch = [Trace(f"t{n}", "r", "call", float(n), "t", "u", None, "s", "v") for n in range(100)]
    await store.add(batch[:33])
    await store.add(batch)
    assert [trace.id for trace in await store.where(limit=200)] == [trace.id for trace in reversed(batch)]
