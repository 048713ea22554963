import asyncio
import threading

import pytest

from agent_reach import Denied, current_session, requires_permission
from tests.support.backend import add, add_write, trace_of

ROLES = {
    "clerk": {"allow": ["order.*", "kb.*"], "deny": ["order.purge"]},
    "reader": {"allow": [{"read": "*"}]},
    "careful": {"allow": "*", "deny": [{"write": "order.*"}], "max_risk": "low"},
    "partner": {"allow": "*", "credentials": ["partner_key"]},
}


@pytest.fixture
async def reach(make_reach):
    tenants = {"t2": {"roles": {"clerk": {"allow": "kb.*"}}, "features": ["beta"]}}
    reach = await make_reach(roles=ROLES, tenants=tenants)
    add(reach, "order.get", scenes=["orders"], auth="admin_key")
    add_write(reach, "order.cancel", scenes=["orders"], auth="partner_key")
    add_write(reach, "order.purge", scenes=["admin"])
    add(reach, "kb.search")
    add(reach, "kb.beta", requires_feature="beta")
    add(reach, "kb.retired", enabled=False)
    add(reach, "pay.balance", risk_level="medium")
    return reach


@pytest.mark.parametrize(
    ("identity", "permitted"),
    [
        ({}, ""),
        ({"role": "nobody", "allow": ["*"]}, ""),
        ({"allow": []}, ""),
        ({"allow": "kb.*"}, "kb.search"),
        ({"role": "clerk"}, "order.get order.cancel kb.search"),
        ({"role": "clerk", "allow": ["order.get", "order.purge", "pay.*"]}, "order.get"),
        ({"role": "clerk", "scene": "admin"}, "kb.search"),
        ({"role": "clerk", "tenant": "t2"}, "kb.search kb.beta"),
        ({"role": "reader"}, "order.get kb.search pay.balance"),
        ({"role": "reader", "features": ["beta"], "allow": ["kb.*"]}, "kb.search kb.beta"),
        ({"role": "careful"}, "order.get kb.search"),
        ({"role": "partner"}, "order.cancel order.purge kb.search pay.balance"),
    ],
)
async def test_what_is_listed_is_what_can_be_called(reach, identity, permitted):
    session = reach.session(user="u1", **identity)
    errors = {name: (await session.call(name)).error for name in reach.capabilities}
    assert {name for name, error in errors.items() if error != "auth_denied"} == set(permitted.split())
    assert set((await session.select("anything", limit=99)).names) == set(permitted.split())


async def test_an_unknown_name_suggests_only_permitted_ones(reach):
    result = await reach.session(user="u1", role="clerk").call("order.purg")
    assert result.error == "unknown_tool"
    assert "order.get" in result.text
    assert "order.purge" not in result.text


async def test_find_tools_offers_only_permitted_ones(reach):
    result = await reach.session(user="u1", allow=["kb.*"]).call("find_tools", {"query": "order search"})
    assert [tool["description"] for tool in result.data["tools"]] == ["kb.search"]


async def test_a_denial_reveals_no_schema_and_is_recorded_with_its_rule(reach):
    add(reach, "vault.open", parameters={"type": "object", "properties": {"pin": {}}, "required": ["pin"]})
    result = await reach.session(user="u1", role="clerk").call("vault.open", "not json")
    assert (result.error, "pin" in result.text) == ("auth_denied", False)
    assert (await trace_of(reach, result)).detail["rule"] == "no `allow` matches it"


@requires_permission("ledger.post")
def post():
    return "posted"


@requires_permission("ledger.post")
async def post_async():
    return "posted"


@pytest.mark.parametrize(("role", "error"), [("accountant", None), ("clerk", "auth_denied")])
async def test_an_inner_function_checks_the_calling_session(make_reach, role, error):
    roles = {"clerk": {"allow": "report.*"}, "accountant": {"allow": "report.*", "permissions": "ledger.*"}}
    reach = await make_reach(roles=roles)
    add(reach, "report.thread", lambda: post())
    add(reach, "report.loop", post_async)

    @reach.read("report.both")
    async def both():
        return await asyncio.to_thread(post)

    session = reach.session(user="u1", role=role)
    assert [(await session.call(name)).error for name in reach.capabilities] == [error] * 3


async def test_an_inner_function_refuses_when_no_session_is_calling(make_reach):
    with pytest.raises(Denied):
        post()
    reach, refused = await make_reach(), []

    def in_a_bare_thread():
        with pytest.raises(Denied):
            post()
        refused.append(True)

    @reach.read
    def report():
        thread = threading.Thread(target=in_a_bare_thread)
        thread.start()
        thread.join()

    await reach.session(user="u1", allow=["*"]).call("report")
    assert refused


async def test_a_handler_calls_through_the_whole_path_as_the_same_user(make_reach):
    reach = await make_reach(roles={"clerk": {"allow": ["outer", "whoami"], "hide": "phone"}})
    secret = add(reach, "secret")

    @reach.read(bind={"user_id": "user"})
    async def whoami(user_id: str):
        return {"user": user_id, "phone": "13812345678"}

    @reach.read
    def outer():
        session = current_session()
        return [session.call_blocking("whoami").text, session.call_blocking("secret").error]

    result = await reach.session(user="u1", role="clerk").call("outer")
    assert (result.data, secret.calls) == (['{"user":"u1"}', "auth_denied"], [])
    await reach.runtime.recorder.flush()
    assert {trace.request for trace in await reach.runtime.recorder.store.where()} == {result.trace_id}


async def test_handlers_that_call_each_other_are_stopped(make_reach):
    reach = await make_reach()

    @reach.read
    async def again():
        inner = await current_session().call("again")
        return inner.error or inner.data

    assert (await reach.session(user="u1", allow=["*"]).call("again")).data == "limit_reached"
