"""Clients that repeat whatever was not answered, while a gateway, PostgreSQL and Redis each fail."""

import asyncio
from collections import Counter
from itertools import count
from random import Random

import aiohttp
import pytest

from tests.support.backend import until
from tests.support.servers import PASSWORD

_NO_ANSWER = {"id": None, "status": "no answer", "error": None}


class Load:
    def __init__(self, site):
        self.site, self.random, self.numbers, self.running = site, Random(1), count(), True
        self.seen = Counter()
        self.paid, self.asked, self.approving, self.refunded = {}, {}, set(), set()
        self.inside = self.most_inside = 0
        site.shop.on("/pay", self.slowly)
        site.shop.on("/refund", self.slowly)
        site.shop.on("/narrow", self.narrowly)

    async def slowly(self, _):
        await asyncio.sleep(0.03)
        return {"ok": True}

    async def narrowly(self, request):
        self.inside += 1
        self.most_inside = max(self.most_inside, self.inside)
        try:
            return await self.slowly(request)
        finally:
            self.inside -= 1

    async def post(self, what, path, key, **body):
        await asyncio.sleep(0.04)
        try:
            reply = await self.random.choice(self.site.gateways).post(path, key, **body)
            self.seen["HTTP", reply.status] += 1
            result = reply.json if reply.status == 200 else _NO_ANSWER
        except aiohttp.ClientError:
            result = _NO_ANSWER
        self.seen[what, result["error"] or result["status"]] += 1
        return result

    def call(self, name, session=None, **arguments):
        body = {"name": name, "arguments": arguments, "session": session}
        return self.post(name, "/v1/call", self.site.customer, **body)

    async def pay(self):
        n = next(self.numbers)
        for _ in range(4):  # Even after a success, as a client does whose answer was lost.
            if (result := await self.call("shop.pay", f"c{n}", n=n, amount=1))["status"] == "success":
                self.paid[n] = result["id"]
                if n % 2:
                    return

    async def refund(self):
        n = next(self.numbers)
        if (result := await self.call("shop.refund", n=n))["status"] == "pending_approval":
            self.asked[n] = result["id"]
            if self.random.random() < 0.7:
                self.approving.add(n)
                path = f"/v1/approvals/{result['id']}/approve"
                answers = await asyncio.gather(
                    *(self.post("approve", path, self.site.supervisor) for _ in "ab")
                )
                self.refunded |= {n for each in answers if each["status"] == "success"}

    async def forbidden(self):
        await self.call("shop.pay", n=-1, amount=101)
        await self.call("admin.wipe")

    async def repeat(self, work, *given):
        while self.running:
            await work(*given)

    def start(self):
        reads = [(self.call, f"shop.{name}") for name in ("look", "counted", *["narrow"] * 4)]
        clients = [*[(self.pay,)] * 6, *[(self.refund,)] * 2, (self.forbidden,), *reads]
        return asyncio.gather(*(self.repeat(*client) for client in clients))

    async def sees(self, *answers):
        """Wait until each has been given five more times."""
        before = self.seen.copy()
        await until(lambda: all(self.seen[each] >= before[each] + 5 for each in answers))


_SERVICE = [
    ("shop.pay", "success"),
    ("approve", "success"),
    ("shop.narrow", "success"),
    ("shop.counted", "rate_limited"),
]


@pytest.mark.timeout(180)
async def test_nothing_is_doubled_lost_or_skipped(site, postgresql, redis_server):
    load = Load(site)
    clients = load.start()
    try:
        await load.sees(*_SERVICE)

        await asyncio.to_thread(postgresql.stop)
        await load.sees(("shop.refund", "unavailable"), ("shop.look", "success"))
        assert (await site.gateways[0].get("/readyz")).status == 503
        await asyncio.to_thread(postgresql.start)
        await load.sees(*_SERVICE)

        redis_server.stop()
        await load.sees(
            ("shop.counted", "unavailable"), ("shop.narrow", "unavailable"), ("shop.pay", "success")
        )
        await asyncio.to_thread(redis_server.start)
        await load.sees(*_SERVICE)

        site.kill(victim := site.gateways[0])
        await site.add_gateway()
        await load.sees(*_SERVICE)
    finally:
        load.running = False
        await clients

    payments, refunds = (Counter(seen.json["n"] for seen in site.shop.at(p)) for p in ("/pay", "/refund"))
    assert {*payments.values(), *refunds.values()} == {1}
    assert load.paid.keys() <= payments.keys()
    assert load.refunded <= refunds.keys() <= load.approving
    assert (len(site.shop.at("/counted")), load.most_inside) == (30, 2)
    assert (site.shop.at("/wipe"), payments[-1], load.seen["HTTP", 500]) == ([], 0, 0)
    assert not any(PASSWORD in each.log.read_text(encoding="utf-8") for each in (victim, *site.gateways))

    async def status(result_id):
        return (await site.gateways[-1].get(f"/v1/results/{result_id}", site.customer)).json["status"]

    acknowledged = [*load.paid.values(), *(load.asked[n] for n in load.refunded)]
    assert set(await asyncio.gather(*map(status, acknowledged))) == {"success"}
    waiting = [load.asked[n] for n in load.asked.keys() - load.approving]
    assert set(await asyncio.gather(*map(status, waiting))) == {"pending_approval"}
    decided = set(await asyncio.gather(*(status(load.asked[n]) for n in load.approving)))
    assert decided <= {"success", "pending_approval", "running", "outcome_unknown"}
