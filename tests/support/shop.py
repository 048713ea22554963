"""A small shop for tasks to run in, and its fixtures."""

import pytest

from agent_reach import Refusal
from tests.support.provider import Provider


class Shop:
    ROLES = {  # noqa: RUF012
        "customer": {"allow": "*", "deny": "staff.*", "hide": "phone"},
        "supervisor": {"allow": "*", "approve": "*"},
    }

    def __init__(self):
        self.calls = []

    def stock(self, reach):
        made = self.calls.append

        @reach.read("order.get")
        async def get(order_no: str):
            """Look up an order."""
            made(("get", order_no))
            if order_no.startswith("missing"):
                raise Refusal("No such order.")
            return {"order_no": order_no, "status": "paid", "phone": "13800001111"}

        @reach.read("order.history")
        async def history(order_no: str):
            """Everything that has happened to an order."""
            events = [f"event {number} took place in the warehouse, as was planned" for number in range(60)]
            return {"order_no": order_no, "parcel_id": f"P-{order_no}-4471", "events": events}

        @reach.write("order.cancel")
        async def cancel(order_no: str):
            """Cancel an order."""
            made(("cancel", order_no))
            return {"cancelled": order_no}

        @reach.write("order.refund", requires_confirmation={"by": "supervisor"})
        async def refund(order_no: str):
            """Refund an order."""
            made(("refund", order_no))
            return {"refunded": order_no}

        @reach.write("order.reorder", requires_confirmation={"by": "requester"})
        async def reorder(order_no: str):
            """Place an order again."""
            made(("reorder", order_no))
            return {"placed": order_no}

        @reach.read("weather.today")
        async def weather():
            """The weather forecast."""
            return "sunny"

        @reach.read("staff.salaries")
        async def salaries():
            """The salaries of those who handle an order."""

        return reach

    @staticmethod
    def crowd(reach):
        """So many tools that a turn is not given them all."""
        for number in range(40):
            description = (
                f"Audit the order ledger of branch {number}, with each refund and cancellation in it."
            )
            manifest = {"name": f"branch{number}.audit", "description": description, "access_level": "read"}
            reach.register(manifest, lambda: "audited")

    @staticmethod
    def customer(reach, user="u1", id="c1"):
        return reach.session(user=user, role="customer", id=id)

    @staticmethod
    def supervisor(reach):
        return reach.session(user="s1", role="supervisor")


@pytest.fixture
async def provider():
    async with Provider().running() as running:
        yield running
    assert all("bound to a different conversation" in each for each in running.rejections), running.rejections


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def open_shop(make_reach, provider, shop):
    """Each call is another `Reach` on the same state, as another process would be."""

    async def opened(**config):
        return shop.stock(await make_reach(**{"model": provider.config(), "roles": shop.ROLES} | config))

    return opened


@pytest.fixture
async def reach(open_shop):
    return await open_shop()


@pytest.fixture
def session(reach, shop):
    return shop.customer(reach)
