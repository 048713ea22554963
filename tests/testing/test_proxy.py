import asyncio
import gzip
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from agent_reach.model.errors import ReachError
from agent_reach.testing import Delay, FaultProxy, Faults, Hang, LostReply, Reset, ServerError, Throttle
from agent_reach.testing.http import serving


@pytest.fixture
async def backend():
    seen = []

    async def record(request):
        seen.append((request.method, request.raw_path, request.headers.copy(), await request.read()))
        headers = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Content-Encoding", "gzip")]
        return web.Response(status=201, headers=headers, body=gzip.compress("已收到".encode()))

    async def events(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"data: first\n\n")
        await asyncio.Event().wait()

    async def drop(request):
        seen.append(request.method)
        request.transport.abort()
        return web.Response()

    app = web.Application()
    app.add_routes([web.get("/events", events), web.put("/drop", drop), web.route("*", "/{path:.*}", record)])
    async with serving(app) as url:
        yield SimpleNamespace(url=url, seen=seen)


@pytest.fixture
async def client():
    async with aiohttp.ClientSession() as session:
        yield session


async def test_a_request_and_its_answer_pass_unchanged(backend, client):
    path, body = "/orders/%23W1%2F2?a=1,2&q=%E6%9D%AF+x", gzip.compress(b"\x00\xff")
    headers = {"Idempotency-Key": "k", "Content-Encoding": "gzip"}
    async with FaultProxy(backend.url + "/v1/") as proxy:
        reply = await client.patch(URL(proxy.url + path, encoded=True), data=body, headers=headers)
        assert (reply.status, await reply.text("utf-8")) == (201, "已收到")
        assert reply.headers.getall("Set-Cookie") == ["a=1", "b=2"]
    ((method, raw_path, sent_headers, sent_body),) = backend.seen
    assert (method, raw_path, sent_body) == ("PATCH", "/v1" + path, body)
    assert headers.items() <= dict(sent_headers).items()


@pytest.mark.parametrize(
    ("fault", "status", "reached"),
    [
        (ServerError(503), 503, 0),
        (ServerError(504, after_commit=True), 504, 1),
        (Throttle(retry_after_s=9), 429, 0),
    ],
)
async def test_an_error_answer_falls_on_the_stated_side_of_the_commit(
    backend, client, fault, status, reached
):
    async with FaultProxy(backend.url, Faults(fault)) as proxy:
        reply = await client.post(proxy.url)
    assert (reply.status, len(backend.seen)) == (status, reached)
    assert reply.headers.get("Retry-After") == ("9" if status == 429 else None)


@pytest.mark.parametrize(("fault", "reached"), [(Reset(), 0), (LostReply(), 1)])
async def test_a_connection_drops_on_the_stated_side_of_the_commit(backend, client, fault, reached):
    async with FaultProxy(backend.url, Faults(fault)) as proxy:
        with pytest.raises(aiohttp.ClientConnectionError):
            await client.post(proxy.url)
    assert len(backend.seen) == reached


async def test_a_delayed_write_lands_after_its_caller_gave_up(backend, client, clock):
    async with FaultProxy(backend.url, Faults(Delay(30)), clock=clock) as proxy:
        call = asyncio.ensure_future(client.post(proxy.url, data=b"pay"))
        while not proxy.faults.requests:
            await asyncio.sleep(0.005)
        call.cancel()
        await asyncio.sleep(0.02)
        assert backend.seen == []
        await clock.advance(30)
        await proxy.drained()
        assert [body for *_, body in backend.seen] == [b"pay"]


async def test_hung_requests_do_not_keep_the_proxy_open(backend, client):
    async with FaultProxy(backend.url, Faults(Hang())) as proxy:
        call = asyncio.ensure_future(client.post(proxy.url))
        while not proxy.faults.requests:
            await asyncio.sleep(0.005)
        await proxy.drained()
    with pytest.raises(aiohttp.ClientConnectionError):
        await call


async def test_a_hung_request_whose_caller_left_ends_with_the_proxy(backend, client):
    before = asyncio.all_tasks()
    async with FaultProxy(backend.url, Faults(Hang())) as proxy:
        call = asyncio.ensure_future(client.post(proxy.url))
        while not proxy.faults.requests:
            await asyncio.sleep(0.005)
        call.cancel()
        await asyncio.sleep(0.02)
    await asyncio.sleep(0)
    assert asyncio.all_tasks() == before


async def test_only_the_chosen_requests_are_faulted_until_the_outage_ends(backend, client):
    async with FaultProxy(
        backend.url, Faults.always(ServerError()), only=lambda method, _: method == "POST"
    ) as proxy:
        assert [(await send(proxy.url)).status for send in (client.get, client.post)] == [201, 500]
        proxy.faults = Faults()
        assert (await client.post(proxy.url)).status == 201


async def test_events_arrive_as_they_are_sent(backend, client):
    async with FaultProxy(backend.url) as proxy, client.get(proxy.url + "/events") as reply:
        assert await reply.content.readline() == b"data: first\n"


async def test_the_proxy_never_repeats_a_request_itself(backend, client):
    async with FaultProxy(backend.url) as proxy:
        await client.get(proxy.url)
        assert (await client.put(proxy.url + "/drop")).status == 502
    assert backend.seen[1:] == ["PUT"]


def test_an_address_needs_its_scheme():
    with pytest.raises(ReachError, match="http://"):
        FaultProxy("localhost:8000")
