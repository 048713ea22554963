import pytest
from aiohttp import web

from agent_reach.testing.http import serving
from tests.records.test_figures import record
from tests.support.backend import Backend, add, add_write, down, until


@pytest.fixture
async def chat():
    """A webhook's address, and the texts that it has been sent."""
    texts = []

    async def take(request):
        texts.append(await request.text())
        return web.Response(text="ok")

    app = web.Application()
    app.router.add_post("/hook", take)
    async with serving(app) as url:
        yield {"channels": {"team": {"slack": f"{url}/hook"}}}, texts


async def test_each_figure_off_target_is_told_once(make_reach, clock, chat):
    notices, texts = chat
    reach = await make_reach(clock=clock, notices=notices, records={"alerts": {"minimum_requests": 5}})
    add(reach, "order.get", Backend(then=down), retries=0)
    add(reach, "order.export")
    add_write(reach, "refund.create", requires_confirmation={"by": "supervisor"})
    busy, quiet = (reach.session(user="u1", tenant=name, allow=["*"]) for name in ("busy", "quiet"))
    await quiet.call("order.get")
    for _ in range(5):
        await busy.call("order.get")
        record(reach, busy, ago_s=0, ms=3000, capability="order.export")
    for number in range(2):
        await busy.call("refund.create", {"no": number})

    async def alerts():
        await clock.advance(2)
        return [text for text in texts if "Alert" in text]

    async def all_told():
        return len(await alerts()) >= 3

    await until(all_told)
    later = clock.now() + 200

    async def several_rounds_on():
        return await alerts() and clock.now() > later

    await until(several_rounds_on)
    success, people, latency = await alerts()
    assert "50.0% of calls succeeded" in success and "Backend down" in success
    assert "16.7% of requests needed a person" in people
    assert "order.export" in latency and "mode: async" in latency
    assert "quiet" not in success + people + latency
