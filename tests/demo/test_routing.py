import pytest

from agent_reach.demo.desk import open_desk
from agent_reach.testing import Faults, ServerError
from tests.support.ranking import need_model

CUP = "帮我看看昨天买的那个杯子现在到哪了"


@pytest.mark.parametrize(
    ("language", "utterance", "position"),
    [("zh", CUP, "杭州"), ("en", "Where is the cup I bought yesterday?", "Hangzhou")],
)
async def test_a_request_ends_in_the_parcels_position(language, utterance, position):
    need_model()
    async with open_desk(language) as desk:
        decision = await desk.reach.session(user="u1", role="customer").route(utterance, deadline_ms=120_000)
    assert (decision.action, decision.sources) == ("execute", {"order_no": "prerequisite order.search"})
    assert position in decision.result.text


async def test_after_sales_progress_never_stands_in_for_logistics():
    need_model()
    async with open_desk("zh", defaults={}) as desk:
        session = desk.reach.session(user="u1", role="customer")
        unclear = await desk.reach.session(user="u1", role="customer").route("查一下物流进度")
        desk.shop.faults["logistics"] = Faults.always(ServerError(503))
        down = [await session.route("查一下 O-1024 的物流进度") for _ in range(5)]
        await desk.reach.runtime.recorder.flush()
        called = {trace.capability for trace in await desk.reach.runtime.recorder.store.where()}
    assert (unclear.capability, unclear.action) == ("logistics.track", "clarify")
    assert (down[-1].reason, {each.result.served_by for each in down}) == ("unhealthy", {"order.detail"})
    assert "aftersales.progress" not in called
