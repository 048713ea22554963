import pytest

from agent_reach import Refusal
from agent_reach.records.causes import Causes
from agent_reach.records.search import Query, Search
from tests.records.conftest import ROLES
from tests.support.backend import HANG, Backend, add, add_write, down, lost

NEEDS_NO = {"type": "object", "properties": {"no": {"type": "string"}}, "required": ["no"]}
PARCEL = "where is my parcel"


@pytest.fixture
def state(tmp_path):
    return str(tmp_path / "state.db")


def add_shop(reach, **track):
    add(reach, "order.track", description="Where a parcel is now", examples=[PARCEL], **track)
    add(reach, "order.list", description="List purchases")
    add(reach, "invoice.get", description="Fetch a tax invoice")


async def why(reach, user="u1", **options):
    return await reach.runtime.part(Causes).latest_wrong(Query(tenant="t1", user=user), **options)


async def marked(reach):
    page = await reach.runtime.part(Search).find(Query(tenant="t1", cause="wrong_choice"))
    return [trace.capability for trace in page.traces]


@pytest.mark.parametrize(("limit", "words"), [(1, "was not offered"), (3, "though it ranked")])
async def test_a_call_is_held_against_the_tools_offered(reach, session, limit, words):
    add_shop(reach)
    await session.select(PARCEL, limit=limit)
    await session.call("invoice.get")
    explanation = await why(reach)
    assert words in explanation.headline and "best match was order.track" in explanation.headline
    assert [trace.kind for trace in explanation.traces] == ["select", "call"]
    assert await marked(reach) == ["invoice.get"]


async def test_a_step_on_the_way_to_the_best_match_is_no_wrong_choice(reach, session):
    add_shop(reach)
    await session.select(PARCEL, limit=1)
    await session.call("order.list")
    assert await marked(reach) == ["order.list"]
    await session.call("order.track")
    assert (await why(reach), await marked(reach)) == (None, [])


async def test_nor_is_a_look_up_before_a_question_whose_answer_leads_there(reach, session):
    add_shop(reach)
    await session.select(PARCEL, limit=1)
    await session.call("order.list")
    await session.select("the one with the tax invoice", limit=1)
    await session.call("order.track")
    assert (await why(reach), await marked(reach)) == (None, [])


async def test_nor_is_a_prerequisite_or_a_call_for_other_words(reach, session):
    add_shop(reach, requires=["order.list"])
    await session.select(PARCEL, limit=1)
    await session.call("order.list")
    session.turn("and my invoice")
    await session.call("invoice.get")
    assert await why(reach) is None


async def test_an_offer_and_a_call_in_different_processes_are_tied(reach, session, make_reach, state, clock):
    other = await make_reach(state=state, clock=clock, roles=ROLES)
    for each in (reach, other):
        add_shop(each)
    await session.select(PARCEL, limit=1)
    await reach.runtime.recorder.flush()
    resumed = other.session(user="u1", tenant="t1", role="customer", id=session.id)
    resumed.turn(PARCEL)
    await resumed.call("invoice.get")
    assert (await why(other)).cause == "wrong_choice"


@pytest.mark.parametrize(
    ("name", "arguments", "step", "cause", "words"),
    [
        ("order.got", {}, None, "wrong_choice", "no tool named order.got"),
        ("order.get", "{}", None, "missing_context", "needs no,"),
        ("order.get", {"number": "1"}, None, "bad_arguments", "number: there is no such name"),
        ("order.get", '{"no": ', None, "bad_arguments", "JSON"),
        ("admin.get", {}, None, "denied", "no `allow` matches it"),
        ("order.get", {"no": "1"}, lambda: Refusal("already\nshipped"), "refused", "already shipped"),
        ("order.get", {"no": "1"}, lambda: RuntimeError("bug"), "handler_failed", "RuntimeError"),
        ("order.get", {"no": "1"}, down, "backend_down", "refused"),
        ("order.get", {"no": "1"}, HANG, "timeout", "no answer in 100 ms"),
    ],
)
async def test_each_failure_has_its_cause(reach, session, clock, name, arguments, step, cause, words):
    add(reach, "order.get", Backend(step), parameters=NEEDS_NO, retries=0, timeout_ms=100)
    add(reach, "admin.get")
    add(reach, "order.list")
    await clock.drive(session.call(name, arguments))
    await session.call("order.list")
    english, chinese = await why(reach), await why(reach, language="zh")
    assert (english.cause, chinese.cause) == (cause, cause)
    assert words in english.headline and "\n" not in english.headline
    assert "\u4e00" <= chinese.headline[0] <= "\u9fff"


async def test_a_lost_write_is_followed_to_its_settlement(reach, session):
    add_write(reach, "refund.create", Backend(lost))
    [result] = await session.batch([("refund.create", {})])
    assert f"reach writes settle {result.id}" in (await why(reach)).advice
    await reach.session(user="s1", tenant="t1", role="supervisor").settle(result.id, happened=False)
    explanation = await why(reach)
    assert (
        explanation.headline.startswith("Lost write") and "s1: it was not carried out" in explanation.headline
    )
    assert explanation.advice is None


async def test_a_rejection_belongs_to_the_requester(reach, session):
    add_write(reach, "refund.create", requires_confirmation={"by": "supervisor"})
    pending = await session.call("refund.create")
    assert await why(reach) is None
    await reach.session(user="s1", tenant="t1", role="supervisor").reject(pending.id, "too late")
    assert "too late" in (await why(reach)).headline
    assert await why(reach, "s1") is None


async def test_an_approved_call_shows_its_steps_in_order(reach, session, clock):
    add_write(reach, "refund.create", parameters=NEEDS_NO, requires_confirmation={"by": "supervisor"})
    pending = await session.call("refund.create", {"no": 7})
    await clock.advance(0.01)
    await reach.session(user="s1", tenant="t1", role="supervisor").approve(pending.id)
    causes = reach.runtime.part(Causes)
    explanation = await causes.explain(pending.id, tenant="t1")
    assert [step.text for step in explanation.steps] == [
        "The call to refund.create was held for approval.",
        "s1 approved it.",
        "The approved call to refund.create succeeded.",
    ]
    assert explanation.steps[0].facts[:2] == ['Sent: {"no":7}', 'Arguments: {"no":"7"}']
    assert await causes.explain(pending.id, tenant="t2") is None


async def test_a_failure_is_found_behind_many_successes(reach, session):
    add(reach, "order.get", Backend(down), retries=0)
    for _ in range(300):
        await session.call("order.get")
    assert (await why(reach)).cause == "backend_down"
