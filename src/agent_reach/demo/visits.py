"""What the visitors of the console's demo say, and the call that the scripted model makes for each."""

from dataclasses import dataclass, field

from agent_reach.demo.sample import CUSTOMER, OTHER_CUSTOMER
from agent_reach.model.json import JsonObject
from agent_reach.model.phrases import Phrase


@dataclass(frozen=True, slots=True)
class Visit:
    en: str
    zh: str
    capability: str | None = None
    """With none, the router chooses."""
    arguments: JsonObject = field(default_factory=dict)
    user: str | None = None
    """With none, any of the customers who have no orders."""


_CUP, _KETTLE = {"order_no": "O-1024"}, {"order_no": "O-2048"}
_CITIES = (("Wuhan", "武汉"), ("Xiamen", "厦门"), ("Dalian", "大连"))

USUAL = (
    Visit("Where is my parcel?", "我的快递到哪了？", "logistics.track", _CUP, CUSTOMER),
    Visit("When will the kettle arrive?", "水壶什么时候能送到？", "logistics.track", _KETTLE, OTHER_CUSTOMER),
    Visit("Show my recent orders", "我最近买了些什么？", "order.search", user=CUSTOMER),
    Visit("How much did I pay for that order?", "这一单我付了多少钱？", "order.detail", _CUP, CUSTOMER),
    Visit("How many points do I have?", "我有多少积分？", "account.points", user=OTHER_CUSTOMER),
    Visit("Do I have any coupons?", "我有什么券可以用？", "billing.coupons", user=CUSTOMER),
    Visit("Is the cup in stock?", "杯子还有货吗？", "product.stock", {"sku": "SKU-101"}),
    Visit("Is the lamp still in stock?", "台灯是不是卖完了？", "product.stock", {"sku": "SKU-102"}),
    Visit("I'm looking for something under 100", "推荐个一百块以内的", "product.search", {"max_price": 100}),
    Visit("How much is shipping to Lhasa?", "寄到拉萨运费多少？", "logistics.quote", {"city": "Lhasa"}),
    Visit("What is your return policy?", "几天内可以退货？", "kb.search", {"topic": "returns"}),
    Visit("Where is your nearest shop?", "附近有实体店吗？", "store.find"),
)

MISSED = (
    Phrase("Can I get it gift-wrapped?", "能帮我包装成礼物吗？"),
    Phrase("It has been stuck for three days", "三天了一动不动"),
    Phrase("Finance wants paperwork for this", "财务那边要个凭证"),
    Phrase("Do you take trade-ins?", "可以以旧换新吗？"),
)

LEFT_OPEN = (
    *(Visit(f"Any shop in {en}?", f"{zh}有门店吗？", "store.find", {"city": en}) for en, zh in _CITIES),
    Visit("Where is the parcel of order O-2048?", "订单 O-2048 的快递到哪了？", user=OTHER_CUSTOMER),
    Visit("How long is the warranty?", "保修多久？", "kb.search", {"topic": "warranty"}),
    Visit("Has my refund arrived?", "退的钱到账了吗？", "billing.statement", user=OTHER_CUSTOMER),
    Visit(
        "I don't want the lamp after all. Refund it.",
        "台灯不想要了，退款吧。",
        "refund.create",
        {"order_no": "O-1025", "amount": "89", "reason": "unwanted"},
        CUSTOMER,
    ),
)
