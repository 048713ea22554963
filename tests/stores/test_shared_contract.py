"""What counters and copies promise, in memory and in Redis."""

import asyncio
from contextlib import aclosing

import pytest

from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.model.rates import Rate
from agent_reach.sharing import sharing
from agent_reach.stores.copies import Shelf
from agent_reach.stores.counters import Quota

ORDERS, STOCK, OTHERS = (
    Shelf("t1", "orders", 60_000),
    Shelf("t1", "stock", 60_000),
    Shelf("t2", "orders", 60_000),
)


@pytest.fixture(params=["memory", "redis"])
async def store(request):
    """On the real clock, because Redis keeps its own."""
    url = request.getfixturevalue("redis_server").url if request.param == "redis" else None
    async with aclosing(sharing(Config(redis=url, resilience={"cache_bytes": 10_000}), Clock())) as shared:
        yield shared


def quota(name, calls, window_s=60):
    return Quota(("user", name), Rate(calls, window_s))


async def test_a_quota_admits_exactly_its_number(store):
    answers = await asyncio.gather(*(store.counters.take([quota("a", 30)]) for _ in range(100)))
    assert answers.count(None) == 30
    await store.counters.sweep()
    assert 50 < (await store.counters.take([quota("a", 30)])).wait_s <= 60
    assert await store.counters.take([]) is None


async def test_a_refused_call_takes_from_none_and_names_the_longest_wait(store):
    wide, short, long = quota("wide", 3), quota("short", 1), quota("long", 1, 3600)
    assert await store.counters.take([wide, short, long]) is None
    for _ in range(5):
        assert (await store.counters.take([wide, short, long])).quota == long
    assert [await store.counters.take([wide]) is None for _ in range(3)] == [True, True, False]


async def test_keys_are_kept_apart_whatever_they_hold(store):
    for key in [("user", "a:b", "c"), ("user", "a", "b:c"), ("user", "A:b", "c"), ("user", "张\0", "")]:
        assert await store.counters.take([Quota(key, Rate(1, 60))]) is None


async def test_waiting_as_told_is_enough(store):
    while (refusal := await store.counters.take([quota("a", 2, 1)])) is None:
        pass
    await asyncio.sleep(refusal.wait_s + 0.002)
    assert await store.counters.take([quota("a", 2, 1)]) is None


async def keep(store, shelf, text="一", key=""):
    key = f"{shelf}{key}"
    await store.copies.keep(shelf, key, (await store.copies.find(shelf, key)).generation, text)


async def kept(store, *shelves, key=""):
    return [(await store.copies.find(shelf, f"{shelf}{key}")).text for shelf in shelves]


async def drop(store, tenant, names):
    if dropped := store.copies.drop(tenant, names):
        await dropped


async def test_a_drop_takes_what_it_names_and_no_more(store):
    for shelf in (ORDERS, STOCK, OTHERS):
        await keep(store, shelf)
    await drop(store, "t1", [])
    await drop(store, "t1", ["orders"])
    assert await kept(store, ORDERS, STOCK, OTHERS) == [None, "一", "一"]
    await drop(store, "t1", [None])
    assert await kept(store, STOCK, OTHERS) == [None, "一"]


async def test_a_read_that_began_before_a_drop_leaves_no_copy(store):
    begun = await store.copies.find(ORDERS, str(ORDERS))
    await drop(store, "t1", [None])
    await store.copies.keep(ORDERS, str(ORDERS), begun.generation, "old")
    assert await kept(store, ORDERS) == [None]


async def test_copies_expire(store):
    await keep(store, brief := Shelf("t1", "orders", 20))
    await asyncio.sleep(0.03)
    assert await kept(store, brief) == [None]


async def test_copies_stay_within_their_bytes(store):
    for n in range(30):
        await keep(store, ORDERS, "x" * 1000, key=n)
    assert 5 <= sum([await kept(store, ORDERS, key=n) != [None] for n in range(30)]) <= 10
