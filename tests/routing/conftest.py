import pytest

from agent_reach.model.errors import Fault, FaultKind

ORDER_NO = {"type": "string", "pattern": r"^O-\d{4}$", "description": "订单号"}
NEEDS_ORDER = {"type": "object", "properties": {"order_no": ORDER_NO}, "required": ["order_no"]}


class Shop:
    """A small catalogue whose handlers note their calls, and fail while their name is in `down`."""

    def __init__(self, reach):
        self.reach = reach
        self.calls = []
        self.down = set()
        self.orders = [
            {"order_no": "O-1024", "item": "陶瓷杯", "placed_on": "2027-01-14"},
            {"order_no": "O-1025", "item": "台灯", "placed_on": "2027-01-14"},
            {"order_no": "O-1019", "item": "保温杯", "placed_on": "2027-01-02"},
        ]

    def add(self, name, description, examples=(), answer=None, **manifest):
        async def handler(**arguments):
            self.calls.append((name, arguments))
            if name in self.down:
                raise Fault(FaultKind.UNREACHABLE, "refused", sent=False)
            return answer(**arguments) if answer else {"from": name}

        fields = {"name": name, "description": description, "examples": list(examples), "retries": 0}
        self.reach.register({"access_level": "read"} | fields | manifest, handler)

    def add_tracking(self, name="logistics.track", **manifest):
        examples = ["我的快递到哪了", "包裹现在到哪了", "查一下物流", "where is my parcel"]
        self.add(name, "查询订单物流进度", examples, **{"parameters": NEEDS_ORDER} | manifest)

    def add_search(self):
        def search(placed_on=""):
            return [order for order in self.orders if order["placed_on"].startswith(placed_on)]

        dated = {
            "type": "object",
            "properties": {"placed_on": {"type": "string", "format": "date", "x-prefer": "past"}},
        }
        self.add("order.search", "检索历史订单", ["我最近的订单有哪些"], search, parameters=dated)

    async def break_down(self, name, **arguments):
        """Until its breaker opens."""
        self.down.add(name)
        for _ in range(5):
            await self.reach.session(user="other", allow=[name]).call(name, arguments)
        self.calls.clear()

    @property
    def called(self):
        return [name for name, _ in self.calls]


@pytest.fixture
async def shop(make_reach, clock):
    shop = Shop(await make_reach(clock=clock, timezone="Asia/Shanghai"))
    shop.add("aftersales.progress", "查询售后进度", ["退货处理得怎么样了", "售后单审核了吗"])
    refunds = ["我要退款", "把钱退给我", "I want my money back"]
    shop.add("refund.create", "申请订单退款", refunds, access_level="write", parameters=NEEDS_ORDER)
    return shop


@pytest.fixture
def session(shop):
    return shop.reach.session(user="u1", tenant="t1", allow=["*"], id="c1")
