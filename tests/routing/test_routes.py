from dataclasses import replace

import pytest

from agent_reach import ReachError
from tests.support.backend import HANG, Backend, add

WHERE = "我的快递 O-1024 到哪了"


async def test_a_read_runs_and_a_dry_run_does_not(shop, session):
    shop.add_tracking()
    dry = await session.route(WHERE, execute=False)
    assert (dry.action, dry.capability, dry.result, shop.calls) == ("execute", "logistics.track", None, [])
    decision = await session.route(WHERE)
    assert decision.score >= decision.threshold == 0.7
    assert (decision.result.data, decision.sources) == (
        {"from": "logistics.track"},
        {"order_no": "utterance"},
    )


async def test_a_write_waits_for_confirmation_and_is_sent_once(shop, session):
    decision = await session.route("O-1024 我要退款")
    assert (decision.action, "O-1024" in decision.question, shop.calls) == ("confirm", True, [])
    await session.confirm(decision)
    session.turn("好的")
    assert (await session.confirm(decision)).duplicate
    assert shop.calls == [("refund.create", {"order_no": "O-1024"})]
    with pytest.raises(ReachError):
        await session.confirm(await session.route("售后单审核了吗"))


@pytest.mark.parametrize("utterance", ["I want my coffee black", ""])
async def test_it_abstains_with_its_scores(make_reach, utterance):
    reach = await make_reach()
    refund = add(reach, "refund", examples=["I want my money back"])
    track = add(reach, "track", examples=["where is my parcel"])
    decision = await reach.session(user="u1", allow=["*"]).route(utterance)
    assert decision.action in ("clarify", "fallback")
    assert {each.capability for each in decision.candidates} == {"refund", "track"}
    assert all(each.score < decision.threshold for each in decision.candidates)
    assert refund.calls == track.calls == []


async def test_small_talk_opens_one_case(shop, session):
    first, second = [await session.route(text) for text in ("zzz qqq", "xxyy")]
    assert (first.reason, first.result.status, second.result.id) == (
        "no_match",
        "handed_off",
        first.result.id,
    )


async def test_what_the_caller_may_not_use_is_no_candidate(shop):
    shop.add_tracking()
    decision = await shop.reach.session(user="u1", allow=["aftersales.*"]).route(WHERE)
    assert [each.capability for each in decision.candidates] == ["aftersales.progress"]
    assert (await shop.reach.session(user="u1").route(WHERE)).capability is None


@pytest.mark.parametrize(
    ("utterance", "reason"), [("查一下物流进度", "missing_context"), (WHERE, "unhealthy")]
)
async def test_another_intent_never_stands_in(shop, session, utterance, reason):
    shop.add_tracking()
    if reason == "unhealthy":
        await shop.break_down("logistics.track", order_no="O-1000")
    decision = await session.route(utterance)
    assert (decision.capability, decision.reason, shop.calls) == ("logistics.track", reason, [])


@pytest.fixture
def routed(shop):
    for name in ("track.v2", "track.v1", "track.nightly", "track.weekly"):
        shop.add_tracking(name)
    route = {
        "intent": "track",
        "aliases": ["东西送到什么地方了"],
        "primary_paths": ["track.v2", "track.v1"],
        "fallback_paths": ["track.nightly", "track.weekly", "human_handoff"],
        "condition_rules": {"track.v1": {"requires_feature": "legacy"}},
    }
    shop.reach.register(route)
    return shop


async def test_paths_of_one_intent_share_its_match_and_its_aliases(routed, session):
    legacy = routed.reach.session(user="u1", allow=["*"], features=["legacy"])
    for asker, paths in ((session, ["track.v2"]), (legacy, ["track.v2", "track.v1"])):
        decision = await asker.route("O-1024 东西送到什么地方了", execute=False)
        assert decision.action == "execute"
        assert [
            each.capability for each in decision.candidates if each.capability.startswith("track")
        ] == paths


async def test_a_healthy_path_is_chosen_over_one_that_is_down(routed):
    await routed.break_down("track.v2", order_no="O-1000")
    decision = await routed.reach.session(user="u1", allow=["*"], features=["legacy"]).route(WHERE)
    assert (decision.action, routed.called) == ("execute", ["track.v1"])


async def test_fallbacks_go_one_deep_and_then_to_a_person(routed, session):
    routed.down = {"track.v2"}
    assert (await session.route(WHERE)).result.served_by == "track.nightly"
    routed.down.add("track.nightly")
    assert (await session.route(WHERE)).result.status == "handed_off"
    assert set(routed.called) == {"track.v2", "track.nightly"}


async def test_below_the_threshold_only_the_fallback_runs_and_says_so(routed, session):
    await routed.break_down("track.v2", order_no="O-1000")
    decision = await session.route(WHERE)
    assert (decision.action, decision.capability, decision.score) == ("fallback", "track.v2", 0)
    assert (routed.called, "track.v2" in decision.result.text) == (["track.nightly"], True)


async def test_a_path_has_its_own_timeout(shop, session, clock):
    add(shop.reach, "slow", Backend(HANG), examples=["where is my parcel"], retries=0)
    add(shop.reach, "copy")
    rules = {"slow": {"timeout_ms": 250}}
    shop.reach.register(
        {"intent": "t", "primary_paths": "slow", "fallback_paths": "copy", "condition_rules": rules}
    )
    await session.route("where is my parcel", execute=False)
    started = clock.monotonic()
    decision = await clock.drive(session.route("where is my parcel"))
    await shop.reach.runtime.recorder.flush()
    trace = await shop.reach.runtime.recorder.store.get(decision.result.trace_id)
    assert (decision.result.served_by, trace.detail["attempts"][0]["ms"]) == ("copy", 250)
    assert clock.monotonic() > started


async def test_the_published_route_format_names_executors(make_reach, shared):
    reach = await make_reach(manifests=[shared("cases/manifests/route.json")])
    loans = Backend({"due": "2027-02-01"})
    reach.register(shared("cases/manifests/context_style.yaml"), loans)
    decision = await reach.session(user="u1", tenant="t1", allow=["*"], context={"card_no": "C-7"}).route(
        "查询借阅记录"
    )
    assert (decision.candidates[0].intent, decision.action) == ("check_loan", "confirm")
    assert decision.sources == {"card_no": "session"}


async def test_a_decision_is_confirmed_once_as_it_was_shown_and_by_its_own_user(shop):
    def session(user="u1"):
        return shop.reach.session(user, allow=["*"])

    decision = await session().route("O-1024 我要退款")
    for user, changes in (("u2", {}), ("u1", {"arguments": {"order_no": "O-1025"}})):
        with pytest.raises(ReachError):
            await session(user).confirm(replace(decision, **changes))
    for each in (session(), session()):
        each.turn("好的")
        assert (await each.confirm(decision)).status == "success"
    assert shop.calls == [("refund.create", {"order_no": "O-1024"})]


async def test_a_hidden_value_is_sent_but_is_in_no_question_decision_or_trace(make_reach):
    reach = await make_reach(roles={"customer": {"allow": ["*"], "hide": ["phone"]}})
    backend = add(
        reach, "call.back", examples=["call me back"], access_level="write", required_context=["phone"]
    )
    session = reach.session("u1", role="customer", claims={"phone": "13800001111"})
    decision = await session.route("call me back")
    await session.confirm(decision)
    await reach.runtime.recorder.flush()
    assert "13800001111" in str(backend.calls)
    assert "13800001111" not in f"{decision} {await reach.runtime.recorder.store.where()}"


async def test_a_write_never_stands_in_for_a_read(shop, session):
    shop.add_tracking()
    shop.reach.register(
        {"intent": "track", "primary_paths": ["logistics.track"], "fallback_paths": ["refund.create"]}
    )
    shop.down.add("logistics.track")
    reasons = {(await session.route(WHERE)).reason for _ in range(7)}
    assert (reasons, set(shop.called)) == ({"ready", "unhealthy"}, {"logistics.track"})
