import asyncio

import pytest

from tests.support.backend import HANG, Backend, add, until
from tests.support.gateway import mcp_request


@pytest.mark.parametrize("path", ["/v1/call", "/v1/select", "/mcp", "/console/login"])
async def test_a_large_body_is_refused_with_or_without_a_length(make_gateway, path):
    gateway = await make_gateway(gateway={"body_bytes": 1000})
    key = await gateway.key("u1", "customer")

    async def chunks():
        for _ in range(3):
            yield b" " * 400

    for body in (b" " * 1001, chunks()):
        assert (await gateway.request("POST", path, key, data=body)).status == 413


@pytest.mark.parametrize("path", ["/v1/call", "/v1/batch", "/v1/sessions", "/mcp"])
async def test_absurd_nesting_is_refused(gateway, key, path):
    body = '{"context":' + "[" * 100_000 + "]" * 100_000 + "}"
    reply = await gateway.request("POST", path, key, data=body, headers={"Content-Type": "application/json"})
    assert reply.status == 400


async def test_a_body_that_never_comes_gives_its_place_back(make_gateway):
    gateway = await make_gateway(gateway={"body_timeout_ms": 50, "in_flight": 1})
    key = await gateway.key("u1", "customer")
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.url.rpartition(":")[2])
    lines = ["POST /v1/call HTTP/1.1", "Host: localhost", f"Authorization: Bearer {key}", "Content-Length: 9"]
    writer.write("\r\n".join([*lines, "", "{"]).encode())
    assert b" 408 " in await reader.readline()
    writer.close()
    assert (await gateway.get("/v1/capabilities", key)).status == 200


async def test_load_is_shed_for_one_user_first_and_then_for_all(make_gateway):
    gateway = await make_gateway(gateway={"in_flight": 3, "in_flight_per_user": 2})
    backend = add(gateway.reach, "order.slow", Backend(HANG, HANG, HANG))
    busy, other = await gateway.key("u1", "customer"), await gateway.key("u2", "customer")
    hung = [asyncio.create_task(gateway.call(busy, "order.slow")) for _ in range(2)]
    await until(lambda: len(backend.calls) == 2)
    headers, body = mcp_request("order__slow", {})
    refused = await gateway.post("/mcp", busy, headers=headers, **body)
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")

    hung.append(asyncio.create_task(gateway.call(other, "order.slow")))
    await until(lambda: len(backend.calls) == 3)
    assert (await gateway.post("/v1/call", other, name="order.slow")).status == 503
    assert (await gateway.get("/healthz")).status == 200

    backend.release.set()
    assert {each["status"] for each in await asyncio.gather(*hung)} == {"success"}
    assert (await gateway.call(busy, "order.slow"))["status"] == "success"
