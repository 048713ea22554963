import asyncio

from aiohttp import web
from aiohttp.test_utils import TestServer

from agent_reach import Refusal
from tests.support.backend import HANG, Backend, add, add_write, down, trace_of, until

NEEDS_ID = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}


def dead(reach, name, **manifest):
    return add(reach, name, Backend(then=down), retries=0, **manifest)


async def steps(reach, result):
    return [(step["from"], step["why"]) for step in (await trace_of(reach, result)).detail["fallbacks"]]


async def test_a_chain_is_followed_whole_and_each_step_says_why(reach, session, clock):
    add(reach, "live", Backend(HANG), timeout_ms=100, retries=0, fallback=["by_id", "mirror"])
    add(reach, "by_id", parameters=NEEDS_ID)
    dead(reach, "mirror", fallback=["copy"])
    add(reach, "copy", Backend({"from": "copy"}))
    result = await clock.drive(session.call("live"))
    assert (result.data, result.served_by) == ({"from": "copy"}, "copy")
    assert "copy" in result.text
    assert await steps(reach, result) == [("live", "timeout"), ("by_id", "missing_context")]


async def test_when_every_path_fails(reach, session):
    dead(reach, "live", fallback=["mirror"])
    dead(reach, "mirror")
    assert (await session.call("live")).error == "all_fallback_failed"


async def test_a_refusal_is_final(reach, session):
    live = add(reach, "live", Backend(lambda: Refusal("no such order")), fallback=["mirror"])
    mirror = add(reach, "mirror")
    assert "no such order" in (await session.call("live")).text
    assert (len(live.calls), mirror.calls) == (1, [])


async def test_a_forbidden_fallback_is_neither_used_nor_named(reach):
    dead(reach, "live", fallback=["mirror"])
    mirror = add(reach, "mirror")
    result = await reach.session(user="u1", allow=["live"]).call("live")
    assert (result.error, mirror.calls) == ("unavailable", [])
    assert "mirror" not in result.text


async def test_a_read_does_not_fall_back_to_a_write_nor_a_write_to_a_read(reach, session):
    dead(reach, "look", fallback=["change"])
    change = add_write(reach, "change", Backend(then=down), retries=0, fallback=["peek"])
    peek = add(reach, "peek")
    assert (await session.call("look")).status == "failed"
    assert change.calls == []
    assert (await session.call("change")).status == "failed"
    assert peek.calls == []


async def test_a_write_does_not_fall_back_to_a_path_that_drops_an_argument(reach, session):
    add_write(reach, "refund", Backend(down), retries=0, fallback=["refund_all"])
    refund_all = add_write(reach, "refund_all", parameters=NEEDS_ID)
    assert (await session.call("refund", {"id": "O-1", "amount": 5})).status == "failed"
    assert refund_all.calls == []


async def test_the_last_good_copy_says_its_age_and_is_one_users_own(reach, session, clock):
    add(reach, "live", Backend({"at": "Wuxi"}, then=down), retries=0, fallback=["last_good"])
    await session.call("live")
    await clock.advance(180)
    result = await session.call("live")
    assert (result.data, result.served_by) == ({"at": "Wuxi"}, "last_good")
    assert "3 min old" in result.text
    assert (await reach.session(user="u2", allow=["*"]).call("live")).error == "unavailable"


async def test_a_handoff_is_one_stored_case_and_comes_last(reach, session):
    dead(reach, "live", fallback=["mirror", "copy"])
    dead(reach, "mirror", fallback=["human_handoff"])
    copy = dead(reach, "copy")
    session.turn("where is my cup")
    first, again = [await session.call("live", {"id": "O-1"}) for _ in range(2)]
    assert (first.status, again.id, len(copy.calls)) == ("handed_off", first.id, 2)

    supervisor = reach.session(user="s1", role="supervisor")
    [case] = await reach.runtime.inbox.open_handoffs(supervisor.caller)
    assert (case.context["utterance"], case.context["arguments"]) == ("where is my cup", {"id": "O-1"})
    await reach.runtime.inbox.close_handoff(supervisor.scope, case.id, "It is in Wuxi.")
    assert "Wuxi" in (await session.result(first.id)).text


async def test_a_write_that_then_succeeds_withdraws_its_handoff(reach, session):
    add_write(reach, "pay", Backend(down), retries=0, fallback=["human_handoff"])
    assert (await session.call("pay")).status == "handed_off"
    assert (await session.call("pay")).status == "success"
    assert await reach.runtime.handoffs.waiting("default") == []


async def test_a_path_that_is_slower_than_the_deadline_is_passed_over(reach, session, clock):
    entered = []

    @reach.read(fallback=["mirror"])
    async def live():
        entered.append(1)
        await clock.sleep(2)
        return 1

    add(reach, "mirror")
    for _ in range(3):
        await clock.drive(session.call("live"))
    result = await session.call("live", deadline_ms=1000)
    assert (result.served_by, len(entered)) == ("mirror", 3)
    assert await steps(reach, result) == [("live", "deadline")]


async def test_a_hung_path_leaves_its_fallback_some_of_the_deadline(reach, session, clock):
    add(reach, "live", Backend(then=HANG), fallback=["mirror"])
    add(reach, "mirror")
    result = await clock.drive(session.call("live", deadline_ms=1000))
    assert result.served_by == "mirror"
    assert clock.monotonic() <= 1


async def test_calls_share_the_deadline_of_their_turn(reach, session, clock):
    backend = add(reach, "live", Backend(then=HANG))

    async def turn():
        with session.deadline(500):
            return [(await session.call("live")).error for _ in range(2)]

    assert await clock.drive(turn()) == ["timeout", "timeout"]
    assert (len(backend.calls), clock.monotonic()) == (1, 0.5)


async def test_the_model_is_told_of_another_path_of_the_route(reach, session):
    dead(reach, "live")
    add(reach, "legacy")
    reach.register({"intent": "track", "primary_paths": ["live", "legacy"]})
    assert "use legacy" in (await session.call("live")).text


async def test_probes_go_to_the_health_endpoint_and_stay_out_of_the_figures(reach, session, clock):
    seen, status = [], [503]

    async def answer(request):
        seen.append((request.path, request.headers.get("X-Reach-Probe")))
        return web.json_response({"from": "live"}, status=status[0])

    app = web.Application()
    app.router.add_get("/{path}", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        live = {"name": "live", "access_level": "read", "endpoint": str(server.make_url("/parcel"))}
        reach.register(live | {"health_endpoint": "/health", "fallback": ["mirror"]})
        add(reach, "mirror")
        health = reach.runtime.health["live"]

        async def probed_until(healthy):
            async def step():
                await clock.advance(0.5)
                return health.healthy is healthy

            await until(step)

        await probed_until(False)
        assert set(seen) == {("/health", "1")}
        assert health.report().calls == 0
        assert (await session.call("live")).served_by == "mirror"
        status[0] = 200
        await probed_until(True)
        assert (await session.call("live")).served_by == "live"


async def test_the_cache_is_one_users_own_and_expires(reach, session, clock):
    backend = add(reach, "look", Backend({"n": [1]}, {"n": [2]}, {"n": [3]}), cache_ttl_ms=1000)
    (await session.call("look")).data["n"].clear()
    assert (await session.call("look")).data == {"n": [1]}
    assert (await reach.session(user="u2", allow=["*"]).call("look")).data == {"n": [2]}
    await clock.advance(1)
    assert (await session.call("look")).data == {"n": [3]}
    assert len(backend.calls) == 3


async def test_identical_reads_in_flight_are_sent_once_and_outlive_their_leader(reach, session, clock):
    backend = add(reach, "look", Backend(then=HANG), cache_ttl_ms=1000)
    leader, *followers = [asyncio.ensure_future(session.call("look")) for _ in range(10)]
    await clock.advance(0)
    assert len(backend.calls) == 1
    leader.cancel()
    await clock.advance(0)
    backend.release.set()
    assert {result.status for result in await asyncio.gather(*followers)} == {"success"}
    assert len(backend.calls) == 2


async def test_a_write_drops_what_it_may_have_changed_for_every_user(reach, session):
    order, article = add(reach, "order", cache_ttl_ms=9000), add(reach, "article", cache_ttl_ms=9000)
    add_write(reach, "refund", invalidates=["order"])
    add_write(reach, "anything")
    clerk = reach.session(user="s1", allow=["*"])
    for write, counts in ((None, (1, 1)), ("refund", (2, 1)), ("anything", (3, 2))):
        if write:
            await clerk.call(write)
        await session.batch([("order",), ("article",)])
        assert (len(order.calls), len(article.calls)) == counts


async def test_a_read_that_overlaps_a_write_is_not_kept(reach, session, clock):
    order = add(reach, "order", Backend(HANG), cache_ttl_ms=9000)
    add_write(reach, "refund")
    reading = asyncio.ensure_future(session.call("order"))
    await session.call("refund")
    order.release.set()
    await reading
    await session.call("order")
    assert len(order.calls) == 2


async def test_failures_are_not_cached(reach, session):
    add(reach, "look", Backend(lambda: Refusal("not yet")), cache_ttl_ms=9000)
    assert [(await session.call("look")).status for _ in range(2)] == ["failed", "success"]
