import pytest

from agent_reach.demo.desk import open_desk

CALLS = {
    "order.search": {"keyword": "Cup", "status": "已发货"},
    "order.detail": {"order_no": "O-1024"},
    "order.change_address": {"order_no": "O-1025", "address": "2 Sample Road"},
    "logistics.track": {"order_no": "O-1024"},
    "logistics.urge": {"order_no": "O-1025"},
    "logistics.reschedule": {"order_no": "O-1024", "date": "明天", "slot": "上午"},
    "logistics.quote": {"city": "成都"},
    "refund.create": {"order_no": "O-1024", "amount": 9.9, "reason": "坏了"},
    "refund.status": {"order_no": "O-1024"},
    "aftersales.apply": {"order_no": "O-1019", "kind": "换货"},
    "aftersales.progress": {},
    "billing.statement": {"since": "昨天"},
    "billing.request_invoice": {"order_no": "O-1019", "title": "Sample Ltd"},
    "billing.coupons": {},
    "account.profile": {},
    "account.points": {},
    "ticket.create": {"summary": "Late again", "priority": "紧急"},
    "ticket.list": {},
    "kb.search": {"topic": "保修"},
    "product.search": {"max_price": 100},
    "product.stock": {"sku": "SKU-101", "warehouse": "南方仓库"},
    "product.watch": {"sku": "SKU-103"},
    "store.find": {"city": "shanghai"},
    "order.cancel": {"order_no": "O-1025"},
}


@pytest.fixture
async def desk():
    async with open_desk("en", embedder="lexical") as opened:
        yield opened


async def test_every_capability_is_served_by_the_shop(desk):
    assert (set(desk.reach.capabilities), desk.reach.problems()) == (set(CALLS), [])
    session = desk.reach.session(user="u1", role="customer")
    for name, arguments in CALLS.items():
        result = await session.call(name, arguments)
        assert (result.status, result.served_by) == ("success", name), result.text


async def test_no_capability_takes_another_customers_order(desk):
    session = desk.reach.session(user="u2", role="customer")
    for name, arguments in CALLS.items():
        if "order_no" in arguments:
            result = await session.call(name, arguments)
            assert result.error == "auth_denied" or (name, result.status) == ("refund.status", "empty")


async def test_the_shop_refuses_in_its_own_words(desk):
    result = await desk.reach.session(user="u1", role="customer").call("order.cancel", {"order_no": "O-1024"})
    assert result.error == "handler_error" and "shipped" in result.text
