import pytest

from agent_reach import Refusal
from tests.support.backend import Backend, add, add_write, down, lost, trace_of


@pytest.fixture
def orders():
    return {
        "O-1": {"user_id": "u1", "status": "pending", "cost": 3, "phone": "13812345678"},
        "O-2": {"user_id": "u2", "status": "pending", "address": "elsewhere"},
        "O-3": {"status": "pending"},
    }


@pytest.fixture
async def reach(make_reach, orders):
    reach = await make_reach(
        roles={"customer": {"allow": "*", "rules_only": "cost", "hide": ["phone", "user_id"]}}
    )

    @reach.read(ownership="get", retries=0)
    async def get(order: str):
        if orders.get("down"):
            raise down()
        if order not in orders:
            raise Refusal("no such order")
        return orders[order]

    return reach


@pytest.fixture
def session(reach):
    return reach.session(user="u1", role="customer", claims={"limit": 100})


async def test_a_rule_holds_arguments_against_the_caller(reach, session):
    rule = {"require": "args.amount <= claims.limit", "message": "That is over your limit."}
    backend = add_write(reach, "refund", rules=[rule])
    assert (await session.call("refund", {"amount": 99.5})).status == "success"
    refused = await session.call("refund", {"amount": 101})
    assert (refused.error, "over your limit" in refused.text) == ("auth_denied", True)
    assert "args.amount <= claims.limit" in (await trace_of(reach, refused)).detail["rule"]
    assert len(backend.calls) == 1


@pytest.mark.parametrize("arguments", [{}, {"amount": "lots"}, {"amount": None}, {"amount": 10**30}])
async def test_a_rule_that_cannot_be_decided_refuses(reach, session, arguments):
    add_write(reach, "refund", rules=["args.amount <= 100"])
    assert (await session.call("refund", arguments)).error == "auth_denied"


async def test_anothers_record_cannot_be_told_from_a_missing_one(reach, session):
    cancel = add_write(reach, "cancel", ownership="get")
    for name in ("get", "cancel"):
        assert (await session.call(name, {"order": "O-1"})).status == "success"
        refused = [await session.call(name, {"order": order}) for order in ("O-2", "O-3", "O-9")]
        assert len({(result.error, result.text, result.data) for result in refused}) == 1
        assert refused[0].error == "auth_denied"
    assert cancel.calls == [{"order": "O-1"}]
    await reach.runtime.recorder.flush()
    assert "elsewhere" not in repr(await reach.runtime.recorder.store.where())


async def test_the_lookup_needs_no_role_and_may_rename_arguments(reach):
    add_write(reach, "cancel", ownership={"capability": "get", "arguments": {"order": "args.id"}})
    session = reach.session(user="u1", allow=["cancel"])
    assert [(await session.call("cancel", {"id": id})).error for id in ("O-1", "O-2")] == [
        None,
        "auth_denied",
    ]


async def test_every_item_of_a_list_must_be_the_callers(reach, session):
    add(
        reach,
        "search",
        Backend([{"user_id": "u1"}], [{"user_id": "u1"}, {"user_id": "u2"}]),
        ownership="search",
    )
    assert [(await session.call("search")).error for _ in range(2)] == [None, "auth_denied"]


@pytest.mark.parametrize("lookup", ["get", "no_such_capability"])
async def test_without_the_proof_nothing_runs(reach, session, orders, lookup):
    cancel = add_write(reach, "cancel", ownership=lookup)
    orders["down"] = True
    assert (await session.call("cancel", {"order": "O-1"})).status == "failed"
    assert cancel.calls == []


async def test_rules_see_what_is_kept_for_them_and_not_what_is_hidden(reach, session):
    add_write(reach, "by_cost", rules={"lookup": "get", "require": "lookup.cost < 5"})
    add_write(reach, "by_phone", rules={"lookup": "get", "require": "lookup.phone.startsWith('138')"})
    assert (await session.call("by_cost", {"order": "O-1"})).status == "success"
    assert (await session.call("by_phone", {"order": "O-1"})).error == "auth_denied"
    assert (await session.call("get", {"order": "O-1"})).data == {"status": "pending"}


@pytest.mark.parametrize(("script", "status"), [((), "success"), ((lost,), "outcome_unknown")])
async def test_a_repeat_is_not_reported_failed_because_a_check_now_fails(
    reach, session, orders, script, status
):
    rule = {"lookup": "get", "require": "lookup.status == 'pending'"}
    cancel = add_write(reach, "cancel", Backend(*script), rules=rule)
    await session.call("cancel", {"order": "O-1"})
    orders["O-1"]["status"] = "cancelled"
    assert (await session.call("cancel", {"order": "O-1"})).status == status
    orders["down"] = True
    assert (await session.call("cancel", {"order": "O-1"})).status == status
    assert len(cancel.calls) == 1
