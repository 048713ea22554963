"""A gateway with a few capabilities and roles, and people who use its console."""

import re
from dataclasses import dataclass

from tests.support.backend import Backend, add, add_write, down, lost

LONG_ID = 7311223344556677889
MARKUP = "<img src=x onerror=alert(1)><b id=injected>bold</b>"

CONFIG = {
    "roles": {
        "customer": {"allow": ["order.*", "refund.*"], "mask": ["email"]},
        "supervisor": {"allow": ["order.*"], "hide": ["phone"]},
        "finance": {"approve": ["refund.*"]},
        "guest": {"allow": ["order.track"], "hide": ["address"]},
    },
    "routes": [{"intent": "find_parcel", "primary_paths": ["order.track"], "fallback_paths": ["vault.open"]}],
}


class Office:
    def __init__(self, gateway):
        self.gateway, self.reach, self.url = gateway, gateway.reach, gateway.url
        reach, order_id = self.reach, {"type": "object", "properties": {"order_id": {"type": "integer"}}}
        self.parcels = parcel = Backend(then={"position": "Wuxi", "phone": "13800005678"})
        add(
            reach,
            "order.track",
            parcel,
            description="Where a parcel is now.",
            examples=["where is my parcel"],
        )
        add(reach, "order.notes", Backend(then=down), retries=0, fallback=["human_handoff"])
        add(reach, "vault.open", description="Opens the vault.")
        self.refunds = add_write(reach, "refund.create", requires_confirmation=True)
        self.cancels = add_write(reach, "order.cancel", Backend(lost), parameters=order_id)

    def customer(self, user="u1", tenant="default"):
        return self.reach.session(user=user, tenant=tenant, role="customer")

    async def visitor(self, user="s1", role="supervisor", tenant="default", **rights):
        return await log_in(self.gateway, await self.gateway.key(user, role, tenant, **rights))

    async def enter(self, page, path="", *, user="s1", role="supervisor", **rights):
        """Open a page in the browser, logging in on the way."""
        await page.goto(f"{self.url}/console/{path}")
        await page.get_by_label("API key or token").fill(await self.gateway.key(user, role, **rights))
        await press(page, "Log in")


async def press(page, name):
    async with page.expect_navigation():
        await page.get_by_role("button", name=name, exact=True).click()


@dataclass
class Visitor:
    """Uses the console over plain HTTP."""

    gateway: object
    cookie: str

    async def get(self, path, **query):
        return await self.gateway.get(f"/console/{path}", headers={"Cookie": self.cookie}, **query)

    async def read(self, path, **query):
        reply = await self.get(path, **query)
        assert reply.status == 200, reply.text
        return reply.text

    async def post(self, path, *, headers=None, **form):
        token = re.search(r'name="form_token" value="(\w+)"', await self.read("inbox"))[1]
        headers = {"Cookie": self.cookie, "Origin": self.gateway.url} | (headers or {})
        return await self.gateway.request(
            "POST", f"/console/{path}", headers=headers, data={"form_token": token} | form
        )


async def log_in(gateway, key):
    reply = await gateway.request("POST", "/console/login", data={"credential": key})
    assert reply.status == 303, reply.text
    return Visitor(gateway, reply.headers["set-cookie"].partition(";")[0])
