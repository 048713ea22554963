"""One operation of the service hangs or fails, and the rest go on. benchmarks/bulkhead.py times this."""

import asyncio

import pytest

from agent_reach.testing import FaultProxy, Faults, Hang, ServerError
from examples.retail.replay import configuration

PRODUCT = ("retail.get_product_details", {"product_id": "9523456873"})


@pytest.fixture
async def proxy(replay):
    async with FaultProxy(replay.url, only=lambda _, path: path == "/calculation") as running:
        yield running


@pytest.fixture
async def session(proxy, make_reach, clock, tmp_path):
    config = configuration(proxy.url, tmp_path / "state.db") | {"resilience": {"backoff_ms": 0}}
    return (await make_reach(**config, clock=clock)).session(user="u1", role="knowledge")


def calculate(session, number):
    return session.call("retail.calculate", {"expression": f"{number} + 1"})


async def test_a_healthy_capability_answers_while_200_calls_hang_on_its_host(session, proxy, clock):
    proxy.faults = Faults.always(Hang())
    hung = [asyncio.ensure_future(calculate(session, number)) for number in range(200)]
    async with asyncio.timeout(60):
        while proxy.faults.requests < 200:
            await asyncio.sleep(0.01)
            await clock.advance(0.1 if clock.monotonic() < 5 else 0)
        assert (await session.call(*PRODUCT)).ok
    assert not any(call.done() for call in hung)
    assert {result.status for result in await clock.drive(asyncio.gather(*hung))} == {"failed"}


async def test_a_dead_backend_is_spared_and_used_again_once_it_recovers(session, proxy, clock):
    proxy.faults = Faults.always(ServerError())
    for number in range(200):
        call = asyncio.ensure_future(calculate(session, number))
        while not (await asyncio.wait([call], timeout=0.005))[0]:
            await clock.advance(0)
        assert call.result().error == "unavailable"
    assert 0 < proxy.faults.requests <= 20

    proxy.faults = Faults()
    await clock.advance(20)
    assert (await calculate(session, 1)).data == {"value": 2}
