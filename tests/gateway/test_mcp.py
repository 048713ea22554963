"""The MCP server, through the SDK's own client, in both generations of the protocol."""

import asyncio
import json
import re

import pytest
from mcp import MCPError
from mcp_types import ElicitResult

from agent_reach.model.errors import Refusal
from agent_reach.model.result import Attachment
from tests.support.backend import HANG, Backend, add, add_write, until
from tests.support.gateway import fields_of, mcp_client, mcp_request, serving

BIG = 7311223344556677889
ORDER = {"type": "object", "properties": {"order_id": {"type": "integer"}}, "required": ["order_id"]}
OWN = {"by": "requester"}


@pytest.fixture(params=["auto", "legacy"])
def mode(request):
    return request.param


@pytest.fixture
def connect(gateway, key, mode):
    return lambda key=key, **options: mcp_client(gateway.url, key, mode=mode, **options)


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


def fill(reach, count):
    for number in range(count):
        add(reach, f"order.report{number}", description=f"Report number {number}")


async def test_a_small_catalogue_is_listed_whole_by_credential(gateway, connect, mode):
    add(gateway.reach, "order.track")
    add_write(gateway.reach, "refund.create")
    add(gateway.reach, "faq.search")
    async with connect() as customer, connect(await gateway.key("g", "guest")) as guest:
        assert customer.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        tools = (await customer.list_tools()).tools
        assert [(tool.name, tool.annotations.read_only_hint) for tool in tools] == [
            ("order__track", True),
            ("refund__create", False),
            ("read_result", True),
        ]
        assert await names(guest) == ["faq__search", "read_result"]
        denied = await guest.call_tool("order__track")
        assert denied.is_error and fields_of(denied)["error"] == "auth_denied"
        with pytest.raises(MCPError) as unknown:
            await guest.call_tool("order__trak")
        assert unknown.value.code == -32602 and "order__track" not in unknown.value.message


async def test_a_call_keeps_big_integers_and_hides_fields(gateway, connect):
    backend = add(gateway.reach, "order.get", Backend(then={"id": BIG, "phone": "138"}), parameters=ORDER)
    async with connect() as client:
        answer = await client.call_tool("order__get", {"order_id": BIG})
        wrong = await client.call_tool("order__get", {"order_id": "soon"})
    assert backend.calls == [{"order_id": BIG}]
    assert json.loads(answer.content[0].text) == answer.structured_content == {"id": BIG}
    assert wrong.is_error and "order_id" in wrong.content[0].text


async def test_a_refusal_keeps_its_words_and_its_code(gateway, connect):
    add(gateway.reach, "order.get", Backend(lambda: Refusal("no such order", data={"code": "E_ORDER"})))
    async with connect() as client:
        answer = await client.call_tool("order__get")
    assert answer.is_error and "no such order" in answer.content[0].text
    assert answer.structured_content == {"code": "E_ORDER"}


async def test_a_long_result_stays_within_its_budget_and_is_its_users_alone(gateway, connect):
    add(gateway.reach, "order.list", Backend(then={"rows": [{"n": n} for n in range(20_000)]}))
    async with connect() as client, connect(await gateway.key("u2", "customer")) as other:
        answer = await client.call_tool("order__list")
        assert len(answer.model_dump_json()) < 7000
        asked = {"handle": fields_of(answer)["handle"], "query": "rows[-1].n"}
        assert (await client.call_tool("read_result", asked)).structured_content == {"result": 19_999}
        assert (await other.call_tool("read_result", asked)).is_error


async def test_a_large_catalogue_is_searched_and_keeps_reads_and_writes_apart(gateway, connect):
    fill(gateway.reach, 45)
    refund = add_write(gateway.reach, "refund.create", description="Give money back", parameters=ORDER)
    add_write(gateway.reach, "staff.pay", description="Give money to staff")
    async with connect() as client:
        assert await names(client) == ["find_tools", "call_read_tool", "call_write_tool", "read_result"]
        found = json.loads((await client.call_tool("find_tools", {"query": "money back"})).content[0].text)
        best = found["tools"][0]
        assert (best["name"], best["call_with"]) == ("refund__create", "call_write_tool")
        assert "staff" not in json.dumps(found)

        call = {"name": best["name"], "arguments": {"order_id": 1}}
        refused = await client.call_tool("call_read_tool", call)
        assert refused.is_error and "call_write_tool" in refused.content[0].text and not refund.calls
        assert (await client.call_tool("call_write_tool", call | {"repeat": True})).is_error
        assert not (await client.call_tool("call_write_tool", call)).is_error
        assert refund.calls == [{"order_id": 1}]
        assert not (await client.call_tool("call_read_tool", {"name": "order.report3"})).is_error
        forbidden = await client.call_tool("call_read_tool", {"name": "staff.pay"})
        assert fields_of(forbidden)["error"] == "auth_denied"


async def test_a_request_id_is_not_a_call_id(gateway, connect):
    backend = add_write(gateway.reach, "refund.create", repeatable=True)
    for meta in (None, None, *[{"reach/session": "s", "reach/call_id": "c1"}] * 2):
        async with connect() as client:
            answer = await client.call_tool("refund__create", meta=meta)
    assert len(backend.calls) == 3 and fields_of(answer)["duplicate"]


async def test_giving_up_stops_a_read_and_loses_no_writes_outcome(gateway, connect):
    started, stopped = asyncio.Event(), asyncio.Event()

    @gateway.reach.read("order.slow")
    async def slow():
        """Never answers."""
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    write = add_write(gateway.reach, "refund.create", Backend(HANG))
    async with connect() as client:
        writing = asyncio.create_task(client.call_tool("refund__create"))
        await until(lambda: write.calls)
        writing.cancel()
        reading = asyncio.create_task(client.call_tool("order__slow"))
        await until(started.is_set)
        reading.cancel()
        await until(stopped.is_set)
        write.release.set()
        again = fields_of(await client.call_tool("refund__create"))
    assert (again["status"], again["duplicate"], len(write.calls)) == ("success", True, 1)


@pytest.mark.parametrize(
    ("action", "content", "status", "runs"),
    [
        ("accept", {"confirm": True}, "success", 1),
        ("accept", {"confirm": False}, "failed", 0),
        ("accept", {}, "pending_approval", 0),
        ("decline", None, "failed", 0),
        ("cancel", None, "pending_approval", 0),
    ],
)
async def test_the_user_confirms_their_own_call_in_a_form(gateway, connect, action, content, status, runs):
    backend = add_write(gateway.reach, "refund.create", parameters=ORDER, requires_confirmation=OWN)
    asked = []

    async def user(context, params):
        asked.append(params.message)
        return ElicitResult(action=action, content=content)

    async with connect(elicitation_callback=user) as client:
        fields = fields_of(await client.call_tool("refund__create", {"order_id": BIG}))
    assert len(asked) == 1 and str(BIG) in asked[0]
    assert (fields["status"], len(backend.calls)) == (status, runs)
    assert not runs or fields["approved_by"] == "u1"


async def test_nobody_is_asked_for_an_approval_that_is_not_theirs_to_give(gateway, connect):
    backend = add_write(gateway.reach, "refund.create", requires_confirmation=True)
    add_write(gateway.reach, "refund.own", requires_confirmation=OWN)

    async def eager(context, params):
        return ElicitResult(action="accept", content={"confirm": True})

    async with connect(elicitation_callback=eager) as client, connect() as formless:
        assert fields_of(await formless.call_tool("refund__own"))["status"] == "pending_approval"
        pending = fields_of(await client.call_tool("refund__create"))
        assert pending["status"] == "pending_approval" and not backend.calls
        await gateway.reach.session("s1", role="supervisor").approve(pending["id"])
        followed = await client.call_tool("read_result", {"handle": pending["id"]})
        assert fields_of(followed)["approved_by"] == "s1"


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18"])
async def test_older_revisions_are_spoken(gateway, key, version):
    add(gateway.reach, "order.get")
    add(gateway.reach, "order.hear", Backend(then=Attachment("audio/wav", b"RIFF")))
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    opened = await gateway.post("/mcp", key, jsonrpc="2.0", id=0, method="initialize", params=hello)
    assert opened.json["result"]["protocolVersion"] == version
    headers = {"MCP-Protocol-Version": version} if version >= "2025-06-18" else None

    async def call(params):
        sent = {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params}
        return (await gateway.post("/mcp", key, headers=headers, **sent)).json

    assert (await call({"name": "order__get"}))["result"]["content"] == [
        {"type": "text", "text": '{"ok":true}'}
    ]
    headers = {"MCP-Protocol-Version": version}
    sound = (await call({"name": "order__hear"}))["result"]["content"][1]
    assert sound["type"] == ("audio" if version >= "2025-03-26" else "resource")
    for wrong in ({"name": 5}, {"name": "order__get", "_meta": {"reach/session": "\n"}}):
        assert (await call(wrong))["error"]["code"] == -32602


async def test_an_answer_may_arrive_at_another_gateway(gateway, key, make_reach):
    backend = add_write(gateway.reach, "refund.create", requires_confirmation=OWN)
    hello = {"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    async with serving(await make_reach()) as other:
        opened = await other.post("/mcp", key, jsonrpc="2.0", id=0, method="initialize", params=hello)
        headers = {"Authorization": f"Bearer {key}", "Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "refund__create"}}
        async with gateway.http.post(f"{gateway.url}/mcp", json=call, headers=headers) as stream:
            question = json.loads((await stream.content.readuntil(b"\n\n")).partition(b"data: ")[2])
            agreed = {"action": "accept", "content": {"confirm": True}}
            sent = await other.post("/mcp", headers=headers, jsonrpc="2.0", id=question["id"], result=agreed)
            assert sent.status == 202
            assert '"approved_by":"u1"' in await stream.text()
    assert len(backend.calls) == 1


async def test_clients_are_told_when_their_list_changes(gateway, key):
    told = {"customer": [], "guest": []}

    def noting(role):
        async def note(message):
            told[role].append(message.method)

        return {"mode": "legacy", "message_handler": note}

    async with (
        mcp_client(gateway.url, key) as modern,
        modern.listen(tools_list_changed=True) as events,
        mcp_client(gateway.url, key, **noting("customer")) as older,
        mcp_client(gateway.url, await gateway.key("g", "guest"), **noting("guest")),
    ):
        assert older.server_capabilities.tools.list_changed
        await until(lambda: len(gateway.app.mcp_server.endpoint._server.changes._followers) == 3)
        add(gateway.reach, "order.new")
        await asyncio.wait_for(anext(aiter(events)), 5)
        await until(lambda: told["customer"])
        assert await names(modern) == await names(older) == ["order__new", "read_result"]
    assert told == {"customer": ["notifications/tools/list_changed"], "guest": []}


async def test_a_schema_of_2020_12_is_listed_as_written_unless_it_could_name_a_bound_parameter(
    gateway, connect
):
    choice = {"anyOf": [{"required": ["phone"]}, {"required": ["user"]}]}
    written = {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"} | choice
    plain = {"phone": {"type": "string"}, "user": {"type": "string"}}
    marked = plain | {"phone": {"type": "string", "x-mcp-header": "Phone"}}
    add(gateway.reach, "order.a", parameters=written | {"properties": marked})
    add(gateway.reach, "order.b", parameters=written | {"properties": marked}, bind={"user": "user"})
    async with connect() as client:
        free, bound, _ = (await client.list_tools()).tools
    assert free.input_schema == written | {"properties": plain}
    assert "anyOf" not in bound.input_schema and "user" not in json.dumps(bound.input_schema)


@pytest.mark.parametrize("way", ["plain", "streaming", "handshake"])
async def test_a_body_is_read_as_a_models_text_is(gateway, key, way):
    backend = add(gateway.reach, "order.get")
    headers, body = mcp_request("order__get", "ARGUMENTS", {"progressToken": 1} if way == "streaming" else {})
    if way == "handshake":
        headers = {"MCP-Protocol-Version": "2025-11-25"}
        del body["params"]["_meta"]
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

    async def send(arguments):
        text = json.dumps(body).replace('"ARGUMENTS"', arguments)
        return await gateway.request("POST", "/mcp", key, headers=headers, data=text)

    refused = await send('{"id": 1, "id": 2}')
    assert (refused.status, refused.json["error"]["code"]) == (400, -32700)
    await send(f'{{"id": {BIG}.0}}')
    assert backend.calls == [{"id": BIG}]


async def test_a_plain_call_is_answered_as_the_sdks_own_transport_would(gateway, key, monkeypatch):
    add_write(gateway.reach, "order.cancel", requires_confirmation=OWN)
    add(gateway.reach, "order.get", Backend(then={"note": None, "to": "无锡"}))
    prefix, usual = "io.modelcontextprotocol/", mcp_request("order__get", {})
    asking = mcp_request("order__cancel", {})
    asking[1]["params"]["_meta"][f"{prefix}clientCapabilities"] = {"elicitation": {}}
    requests = [usual, asking, mcp_request("none", {}), mcp_request("order__get", [])]
    for meta in ({"reach/deadline_ms": -1}, {f"{prefix}clientInfo": 7}):
        requests.append(mcp_request("order__get", {}, meta))
    for header in ({"Mcp-Name": "other"}, {"Accept": "text/html"}, {"Content-Type": "text/plain"}):
        requests.append((usual[0] | header, usual[1]))
    requests += [(usual[0], usual[1] | odd) for odd in ({"id": None}, {"id": True}, {"jsonrpc": "1"})]

    async def answers():
        replies = [await gateway.post("/mcp", key, headers=headers, **body) for headers, body in requests]
        texts = [re.sub("[0-9a-f]{32}", "", reply.text) for reply in replies]
        return [
            (reply.status, json.loads(text) if "{" in text else text)
            for reply, text in zip(replies, texts, strict=True)
        ]

    plain = await answers()
    assert [status for status, _ in plain[:6]] == [200, 200, 200, 200, 200, 400]
    monkeypatch.setattr("agent_reach.gateway.mcp.http.plain_call", lambda *_: None)
    assert await answers() == plain
