"""Every route refuses a missing key, a wrong role and another tenant. A new one fails until it is listed."""

from types import SimpleNamespace

import pytest

from tests.support.backend import Backend, add, add_write, down, lost
from tests.support.gateway import mcp_request

SECRET = "tenant-one-secret"
NOTE = {"properties": {"note": {"type": "string"}}}
OPEN = {"GET /healthz", "GET /readyz", "GET /.well-known/oauth-protected-resource/mcp"}
ROLES = {
    "customer": {"allow": ["order.*", "refund.*"]},
    "supervisor": {"allow": ["order.*", "refund.*"]},
    "guest": {"allow": ["faq.*"]},
}
NOTHING_ALLOWED = {"roles": {"customer": {}, "supervisor": {}}}


def requests(ids):
    """For each route: who may use it, what fills its path, its body, and a word of the rightful answer."""
    call, said = {"name": "order.get"}, {"utterance": "order details"}
    named, published = {"name": "faq.search"}, {"name": "order.published"}
    manifest = published | {"endpoint": "http://127.0.0.1:1/x", "method": "GET", "description": "New"}
    return {
        "POST /v1/call": ("user", None, call, SECRET),
        "POST /mcp": ("user", None, mcp_request("order__get", {})[1], SECRET),
        "POST /v1/batch": ("user", None, {"calls": [call]}, SECRET),
        "POST /v1/select": ("user", None, said, "order.get"),
        "POST /v1/route": ("user", None, said, "order.get"),
        "POST /v1/confirm": ("user", None, {"decision": ids.decision}, SECRET),
        "GET /v1/capabilities": ("user", None, None, "order.get"),
        "GET /v1/capabilities/{name}": ("user", "order.get", None, "order details"),
        "PATCH /v1/sessions/{id}": ("user", ids.session, {}, SECRET),
        "GET /v1/results/{id}": ("user", ids.read, None, SECRET),
        "POST /v1/results/{id}/cancel": ("user", ids.read, None, SECRET),
        "GET /v1/approvals": ("boss", None, None, SECRET),
        "GET /v1/approvals/{id}": ("boss", ids.approvals[0], None, SECRET),
        "POST /v1/approvals/{id}/approve": ("boss", ids.approvals[0], None, '"approved_by":"s1"'),
        "POST /v1/approvals/{id}/reject": ("boss", ids.approvals[1], None, "rejected by s1"),
        "GET /v1/writes": ("boss", None, None, SECRET),
        "POST /v1/writes/{id}/settle": ("boss", ids.unknown, {"happened": True}, '"status":"success"'),
        "GET /v1/handoffs": ("boss", None, None, ids.handoff),
        "POST /v1/handoffs/{id}/close": ("boss", ids.handoff, {"note": "by phone"}, "by phone"),
        "GET /v1/traces": ("admin", None, None, SECRET),
        "GET /v1/traces/{id}": ("admin", ids.read, None, SECRET),
        "GET /v1/keys": ("admin", None, None, ids.key),
        "DELETE /v1/keys/{id}": ("admin", ids.key, None, "revoked"),
        "GET /metrics": ("operator", None, None, "reach_calls_total"),
        "POST /v1/catalogue": ("operator", None, {"manifests": manifest}, "order.published"),
        "GET /v1/catalogue": ("operator", None, None, "order.published"),
        "POST /v1/catalogue/disable": ("operator", None, named, "faq.search"),
        "POST /v1/catalogue/enable": ("operator", None, named, "faq.search"),
        "POST /v1/catalogue/withdraw": ("operator", None, published, "order.published"),
        "POST /v1/catalogue/rollback": ("operator", None, {}, "order.published"),
        "GET /v1/catalogue/revisions": ("operator", None, None, "order.published"),
    }


def for_anyone(ids):
    """These work on the caller's own things or on nothing, so a stranger's use must leave the user's be."""
    return {
        "POST /v1/sessions": (None, {}),
        "POST /v1/sessions/{id}/turns": (ids.session, {"utterance": "hello"}),
        "POST /v1/sessions/{id}/learn": (ids.session, {"result": ids.read}),
        "POST /v1/evaluate": (None, {"candidates": []}),
        "DELETE /v1/memory": (None, None),
    }


@pytest.fixture
async def world(make_gateway):
    gateway = await make_gateway(roles=ROLES, tenants={"t2": NOTHING_ALLOWED}, egress=["127.0.0.1:1"])
    reach = gateway.reach
    add(reach, "faq.search")
    add(reach, "order.get", Backend(then={"note": SECRET}), description="order details")
    add(reach, "order.down", Backend(then=down), fallback=["human_handoff"], retries=0)
    add_write(reach, "refund.create", parameters=NOTE, requires_confirmation=True)
    add_write(reach, "refund.lost", Backend(lost), parameters=NOTE)
    add_write(reach, "order.cancel", Backend(then={"note": SECRET}), examples=["cancel my subscription"])
    keys = {
        "user": await gateway.key("u1", "customer", "t1"),
        "boss": await gateway.key("s1", "supervisor", "t1"),
        "admin": await gateway.key("a1", None, "t1", admin=True),
        "operator": await gateway.key("o1", None, admin=True),
    }

    async def id_of(name, arguments=None):
        return (await gateway.call(keys["user"], name, arguments))["id"]

    proposal = await gateway.post("/v1/route", keys["user"], utterance="cancel my subscription")
    ids = SimpleNamespace(
        decision=proposal.json["trace_id"],
        read=await id_of("order.get"),
        handoff=await id_of("order.down"),
        unknown=await id_of("refund.lost", {"note": SECRET}),
        approvals=[await id_of("refund.create", {"note": f"{SECRET} {n}"}) for n in range(2)],
        session=(await gateway.post("/v1/sessions", keys["user"], context={"note": SECRET})).json["id"],
        key=(await gateway.key("old", "customer", "t1")).split("_")[1],
    )
    return SimpleNamespace(gateway=gateway, keys=keys, ids=ids)


async def send(gateway, route, key, filling, body):
    method, path = route.split()
    headers = mcp_request("order__get", {})[0] if path == "/mcp" else None
    return await gateway.request(
        method, path.format(id=filling, name=filling), key, json=body, headers=headers
    )


async def test_every_route_is_listed_and_refuses_a_missing_or_wrong_key(world):
    gateway, paths = world.gateway, world.gateway.app.openapi()["paths"]
    served = {f"{method.upper()} {path}" for path in paths for method in paths[path]} | {"POST /mcp"}
    assert served == OPEN | requests(world.ids).keys() | for_anyone(world.ids).keys()
    for route in (served - OPEN) | {"GET /mcp", "DELETE /mcp", "POST /mcp/", "GET /v1/not-yet-written"}:
        for key in (None, "reach_0_0"):
            assert (await send(gateway, route, key, "x", {})).status == 401, route


async def test_every_route_gives_nothing_to_a_wrong_role_or_another_tenant(world):
    gateway, ids = world.gateway, world.ids
    strangers = [
        await gateway.key("g1", "guest", "t1"),
        # The same names and roles as those who may, and the right to administer too.
        await gateway.key("u1", "customer", "t2", admin=True),
        await gateway.key("s1", "supervisor", "t2", admin=True),
    ]
    for route, (filling, body) in for_anyone(ids).items():
        for key in strangers:
            reply = await send(gateway, route, key, filling, body)
            assert reply.status < 300 and SECRET not in reply.text and "true" not in reply.text, route

    for route, (who, filling, body, word) in requests(ids).items():
        for key in strangers:
            reply = await send(gateway, route, key, filling, body)
            assert reply.status in (200, 403, 404) and SECRET not in reply.text, (route, reply.text)
            assert reply.status != 200 or word not in reply.text, (route, reply.text)
            if (filling and "/sessions/" not in route) or "/catalogue" in route:
                assert reply.status != 200, route
        reply = await send(gateway, route, world.keys[who], filling, body)
        assert reply.status == 200 and word in reply.text, (route, reply.text)
