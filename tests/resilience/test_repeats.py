"""What a repeat is told after the first request ended in any but the plain way."""

import asyncio
import sqlite3
import threading

import pytest

from agent_reach import Refusal, current_session
from tests.support.backend import HANG, Backend, add, add_write, down, lost, until

PAY = ("pay", {"order": "O-1", "amount": 5})
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}}


async def test_a_write_that_succeeds_when_resent_is_then_a_duplicate(reach, session):
    backend = add_write(reach, "pay", Backend(lost), idempotency_header="Key", retries=0)
    session.turn("pay it")
    assert (await session.call(*PAY)).status == "outcome_unknown"
    session.turn("did it go through?")
    assert (await session.call(*PAY)).status == "success"
    assert (await session.call(*PAY)).duplicate
    assert len(backend.calls) == 2
    session.turn("pay the same once more")
    assert not (await session.call(*PAY)).duplicate


async def test_a_settled_write_is_a_duplicate_in_each_conversation_that_asked(reach, session, clock):
    backend = add_write(reach, "pay", Backend(lost))
    other = reach.session(user="u1", allow=["*"], id="c2")
    unknown = await session.call(*PAY)
    await reach.session(user="s1", role="supervisor").settle(unknown.id, happened=True)
    results = [await each.call(*PAY, call_id="call_7") for each in (other, session, other)]
    await clock.advance(100)
    results.append(await other.call(*PAY, call_id="call_7"))
    assert {(each.id, each.duplicate) for each in results} == {(unknown.id, True)}
    assert len(backend.calls) == 1


@pytest.mark.parametrize("repeatable", [False, True])
async def test_a_write_reconciled_in_its_own_call_does_not_swallow_the_next(reach, session, repeatable):
    backend = add_write(reach, "pay", Backend(lost), reconcile="payments", repeatable=repeatable)
    add(reach, "payments", Backend(then=[{"amount": 5}]), parameters=ORDER)
    session.turn("pay it")
    assert (await session.call(*PAY)).status == "success"
    session.turn("pay the same once more")
    assert not (await session.call(*PAY)).duplicate
    assert len(backend.calls) == 2


@pytest.mark.parametrize("manifest", [{}, {"requires_confirmation": {"when": "args.amount > 9"}}])
async def test_a_repeat_that_runs_out_of_time_behind_the_first_is_not_failed(reach, session, clock, manifest):
    backend = add_write(reach, "pay", Backend(HANG), **manifest)
    first = asyncio.ensure_future(session.call(*PAY))
    await until(lambda: backend.calls)
    repeat = asyncio.ensure_future(session.call(*PAY, deadline_ms=100))
    await asyncio.sleep(0)
    await clock.advance(0.2)
    backend.release.set()
    assert ((await repeat).status, (await repeat).id) == ("outcome_unknown", (await first).id)


@pytest.mark.parametrize(
    ("words", "later_s", "duplicate"), [("pay it", 5, True), ("again", 5, False), ("pay it", 61, False)]
)
async def test_a_turn_replayed_by_another_process_is_the_same_turn(
    reach, session, make_reach, clock, words, later_s, duplicate
):
    backend = add_write(reach, "pay")
    session.turn("pay it")
    await session.call(*PAY)
    await clock.advance(later_s)
    restarted = await make_reach(clock=clock)
    add_write(restarted, "pay", backend)
    resumed = restarted.session(user="u1", allow=["*"], id=session.id)
    resumed.turn(words)
    assert (await resumed.call(*PAY)).duplicate is duplicate


async def test_a_write_that_is_refused_after_an_inner_write_is_not_run_again(reach, session):
    charge = add_write(reach, "charge")

    @reach.write
    async def pay(order: str, amount: int):
        await current_session().call("charge", {"amount": amount})
        raise Refusal("out of stock")

    first, again = await session.call(*PAY), await session.call(*PAY)
    assert (first.error, again.error, again.duplicate) == ("handler_error", "handler_error", True)
    assert "charge" in first.text and "out of stock" in first.text
    assert len(charge.calls) == 1


async def test_a_write_whose_inner_write_took_effect_does_not_fall_back(reach, session):
    charge, spare = add_write(reach, "charge"), add_write(reach, "spare")

    @reach.write(fallback=["spare"], retries=0)
    async def pay(order: str, amount: int):
        await current_session().call("charge", {"amount": amount})
        raise down()

    assert (await session.call(*PAY)).status == "failed"
    assert (len(charge.calls), spare.calls) == (1, [])


async def test_a_write_taken_over_by_another_process_does_not_also_fall_back(make_reach):
    started, refuse, paid = asyncio.Event(), asyncio.Event(), Backend()

    async def connecting(**_):
        started.set()
        await refuse.wait()
        raise down()

    sessions = []
    for handler in (connecting, paid):
        reach = await make_reach()
        add_write(reach, "pay", handler, idempotency_header="Key", retries=0, fallback=["spare"])
        add_write(reach, "spare", paid)
        sessions.append(reach.session(user="u1", allow=["*"]))
    first = asyncio.ensure_future(sessions[0].call(*PAY))
    await started.wait()
    await sessions[1].call(*PAY)
    refuse.set()
    assert (await first).status == "success"
    assert len(paid.calls) == 1


async def test_a_process_that_dies_just_after_its_fallback_wrote_leaves_nothing_open(
    reach, session, monkeypatch
):
    add_write(reach, "pay", Backend(down), retries=0, fallback=["spare", "human_handoff"])
    add_write(reach, "spare")
    stopped = Backend(HANG)
    monkeypatch.setattr(reach.runtime.handoffs, "withdraw", lambda _: stopped())
    calling = asyncio.ensure_future(session.call(*PAY, call_id="call_0"))
    await until(lambda: stopped.calls)
    with sqlite3.connect(reach.runtime.database.url.database) as state:
        states = state.execute("select state from reach_writes").fetchall()
    stopped.release.set()
    await calling
    assert states == [("done",), ("done",)]


async def test_a_handler_that_is_run_again_repeats_no_inner_write(make_reach):
    reach = await make_reach(resilience={"backoff_ms": 0})
    point, ending = add_write(reach, "point"), Backend(lost)

    @reach.write(idempotent=True)
    async def pay(order: str, amount: int):
        for _ in range(2):
            await current_session().call("point")
        return await ending()

    assert (await reach.session("u1", allow=["*"]).call(*PAY)).status == "success"
    assert (len(ending.calls), len(point.calls)) == (2, 2)


@pytest.mark.parametrize("then", [{"ok": True}, lost])
async def test_a_handoff_is_withdrawn_when_a_later_try_may_have_written(reach, session, then):
    add_write(reach, "pay", Backend(then=down), retries=0, fallback=["spare", "human_handoff"])
    add_write(reach, "spare", Backend(down, then), retries=0)
    assert (await session.call(*PAY)).status == "handed_off"
    await session.call(*PAY)
    assert await reach.runtime.inbox.open_handoffs(reach.session("s1", role="supervisor").caller) == []


async def test_not_found_is_not_believed_while_the_handler_still_runs(reach, session, clock):
    started, finish, paid = threading.Event(), threading.Event(), []

    @reach.write(timeout_ms=100, reconcile={"capability": "payments", "settle_ms": 0})
    def pay(order: str, amount: int):
        started.set()
        finish.wait()
        paid.append(amount)

    add(reach, "payments", Backend(then={"found": False}), parameters=ORDER)
    calling = asyncio.ensure_future(session.call(*PAY))
    await until(started.is_set)
    await clock.advance(0.11)
    result = await calling
    finish.set()
    assert result.status == "outcome_unknown"
