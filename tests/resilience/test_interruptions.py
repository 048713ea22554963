"""One write, asked of two processes by callers who give up at any moment, is applied at most once."""

import asyncio
from random import Random

import pytest

from agent_reach.call import current_call
from tests.support.backend import add_write, down, lost

MANIFESTS = {
    "plain": {},
    "keyed": {"idempotency_header": "Key"},
    "fallback": {"fallback": ["spare"], "retries": 0},
    "keyed with a fallback": {"idempotency_header": "Key", "fallback": ["spare"], "retries": 0},
    "under a total": {"requires_confirmation": {"total": {"of": "args.order", "over": 1e9}}},
}


@pytest.mark.parametrize("manifest", MANIFESTS.values(), ids=MANIFESTS)
async def test_an_interrupted_write_is_never_doubled_or_falsely_done(make_reach, state, manifest):
    random, applied, sessions = Random(1), set(), []

    async def backend(order):
        await asyncio.sleep(0)
        if random.random() < 0.3:
            raise down()
        # Without a key, each request is applied.
        call = current_call.get()
        applied.add((order, call.idempotency_key if call.capability.idempotency_header else object()))
        await asyncio.sleep(random.choice([0, 0.002]))
        if random.random() < 0.2:
            raise lost()
        return {"order": order}

    for _ in range(2):
        reach = await make_reach(
            state=state, resilience={"backoff_ms": 0, "breaker_retry_ms": 1, "duplicate_window_ms": 3_600_000}
        )
        add_write(reach, "pay", backend, **manifest)
        add_write(reach, "spare", backend)
        sessions.append(reach)

    async def ask(order):
        session = random.choice(sessions).session(f"u{order}", allow=["*"], id="c1")
        calling = asyncio.ensure_future(session.call("pay", {"order": order}))
        if random.random() < 0.6:
            await asyncio.wait([calling], timeout=random.uniform(0, 0.02))
            calling.cancel()
        await asyncio.wait([calling])
        if not calling.cancelled() and calling.result().ok:
            assert order in dict(applied)

    async def insist(order):
        for _ in range(3):
            await asyncio.gather(ask(order), ask(order))

    for batch in range(0, 20, 4):
        await asyncio.gather(*map(insist, range(batch, batch + 4)))
    assert len(applied) == len(dict(applied)) > 5
