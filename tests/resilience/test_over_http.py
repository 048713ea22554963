"""Refusals, lost answers and pauses, from a real server."""

import asyncio
from types import SimpleNamespace

import pytest
from aiohttp import web

from agent_reach.testing import FaultProxy, Faults, Reset, Throttle
from agent_reach.testing.http import serving
from tests.support.backend import until


@pytest.fixture
async def shop():
    """`POST /refunds` records the refund, and then stalls until `shop.answer` is set."""
    shop = SimpleNamespace(keys=[], spare=[], answer=asyncio.Event())

    async def order(request):
        if request.query["id"] == "missing":
            return web.json_response({"error": "no such order"}, status=404)
        return web.json_response({"user_id": "u1"})

    async def refund(request):
        shop.keys.append(request.headers.get("Idempotency-Key"))
        await shop.answer.wait()
        return web.json_response({"refund": 1})

    async def spare(request):
        shop.spare.append(request)
        return web.json_response({"refund": 2})

    app = web.Application()
    app.add_routes([web.get("/order", order), web.post("/refunds", refund), web.post("/spare", spare)])
    async with serving(app) as url, FaultProxy(url) as shop.proxy:
        shop.url = url
        yield shop
        shop.answer.set()


def add_order(reach, shop, **manifest):
    parameters = {"type": "object", "properties": {"id": {"type": "string"}}}
    order = {"name": "order", "endpoint": f"{shop.proxy.url}/order", "method": "GET", "access_level": "read"}
    reach.register(order | {"parameters": parameters} | manifest)


async def test_refusals_leave_the_breaker_closed_and_dropped_connections_open_it(make_reach, shop):
    reach = await make_reach(resilience={"breaker_run": 3})
    add_order(reach, shop, retries=0)
    session = reach.session("u1", allow=["*"])
    for _ in range(5):
        refused = await session.call("order", {"id": "missing"})
        assert (refused.error, "no such order" in refused.text) == ("handler_error", True)
    assert (await session.call("order", {"id": "O-1"})).status == "success"

    shop.proxy.faults = Faults.always(Reset())
    for _ in range(3):
        assert (await session.call("order", {"id": "O-1"})).error == "unavailable"
    shop.proxy.faults = Faults()
    spared = await session.call("order", {"id": "O-1"})
    assert (spared.error, spared.retry_after_s > 0, shop.proxy.faults.requests) == ("unavailable", True, 0)


@pytest.mark.parametrize(("manifest", "tries"), [({}, 1), ({"idempotency_header": "Idempotency-Key"}, 3)])
async def test_a_refund_that_stalls_is_resent_only_under_its_key(
    reach, session, clock, shop, manifest, tries
):
    limits = {"timeout_ms": 300, "retries": 2, "fallback": ["spare"]}
    reach.register({"name": "spare", "endpoint": f"{shop.url}/spare", "method": "POST"})
    reach.register(
        {"name": "refund", "endpoint": f"{shop.url}/refunds", "method": "POST"} | limits | manifest
    )
    calling = asyncio.ensure_future(session.call("refund", {"amount": 5}))

    async def arrived(count):
        await clock.advance(0)
        return len(shop.keys) == count

    for count in range(1, tries + 1):
        await until(lambda count=count: arrived(count))
        await clock.advance(0.31)
    unknown = await calling
    assert (unknown.status, shop.spare) == ("outcome_unknown", [])
    assert shop.keys == [unknown.id if manifest else None] * tries

    async def settled():
        return (await session.result(unknown.id)).data == {"refund": 1}

    shop.answer.set()
    await until(settled)
    assert (await session.call("refund", {"amount": 5})).duplicate
    assert len(shop.keys) == tries


async def test_the_shortest_retry_after_is_waited_out_however_short_the_timeout(reach, session, clock, shop):
    add_order(reach, shop, timeout_ms=500)
    shop.proxy.faults = Faults(Throttle(retry_after_s=1))
    calls = [asyncio.ensure_future(session.call("order", {"id": "O-1"}))]
    await until(lambda: reach.runtime.health["order"].not_before)
    calls.append(asyncio.ensure_future(session.call("order", {"id": "O-2"})))
    await clock.advance(0)
    await clock.advance(1)
    assert [each.status for each in await asyncio.gather(*calls)] == ["success", "success"]


async def test_a_check_that_is_asked_to_pause_tells_the_caller_how_long(reach, session, shop):
    add_order(reach, shop)
    reach.register(
        {"name": "cancel", "endpoint": f"{shop.url}/spare", "method": "POST", "ownership": "order"}
    )
    shop.proxy.faults = Faults(Throttle(retry_after_s=30))
    result = await session.call("cancel", {"id": "O-1"})
    assert (result.error, result.retry_after_s, shop.spare) == ("unavailable", 30, [])
    assert "30 s" in result.text
