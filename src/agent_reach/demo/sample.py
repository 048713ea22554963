"""The shop's data. Every person, order and address is invented, and dates count back from today."""

from dataclasses import dataclass
from datetime import date, timedelta

from agent_reach.model.json import JsonObject
from agent_reach.model.phrases import Language

CUSTOMER = "u1"
OTHER_CUSTOMER = "u2"


@dataclass(frozen=True, slots=True)
class Sample:
    """Each method makes one table, in one language."""

    today: date
    language: Language

    def say(self, en: str, zh: str) -> str:
        return zh if self.language == "zh" else en

    def day(self, offset: int) -> str:
        return (self.today + timedelta(days=offset)).isoformat()

    def products(self) -> list[JsonObject]:
        rows = [
            ("SKU-101", self.say("ceramic cup", "陶瓷杯子"), 39, (120, 45, 0)),
            ("SKU-102", self.say("desk lamp", "护眼台灯"), 89, (8, 0, 14)),
            ("SKU-103", self.say("headphones", "降噪耳机"), 499, (0, 0, 0)),
            ("SKU-104", self.say("electric kettle", "电热水壶"), 129, (31, 12, 9)),
        ]
        return [
            {
                "sku": sku,
                "name": name,
                "price": price,
                "stock": dict(zip(("华东", "华南", "华北"), stock, strict=True)),
            }
            for sku, name, price, stock in rows
        ]

    def orders(self) -> list[JsonObject]:
        cup, lamp, headphones, kettle = self.products()
        addresses = {account["user_id"]: account["address"] for account in self.accounts()}
        rows = [
            ("O-1025", CUSTOMER, lamp, "paid", 0),
            ("O-1024", CUSTOMER, cup, "shipped", -1),
            ("O-1019", CUSTOMER, headphones, "delivered", -6),
            ("O-1007", CUSTOMER, kettle, "delivered", -20),
            ("O-2048", OTHER_CUSTOMER, kettle, "shipped", -2),
        ]
        return [
            {
                "order_no": order_no,
                "user_id": user,
                "item": product["name"],
                "amount": product["price"],
                "refundable": product["price"],
                "status": status,
                "placed_on": self.day(offset),
                "address": addresses[user],
            }
            for order_no, user, product, status, offset in rows
        ]

    def parcels(self) -> list[JsonObject]:
        door = self.say("your door", "已送达")
        rows = [
            ("O-1024", self.say("the Hangzhou sorting centre", "位于杭州转运中心"), 1),
            ("O-1019", door, -4),
            ("O-1007", door, -18),
            ("O-2048", self.say("the Chengdu depot", "位于成都派送站"), 0),
        ]
        carrier = self.say("Sample Express", "示例快递")
        return [
            {"order_no": order_no, "carrier": carrier, "position": position, "arrives_on": self.day(offset)}
            for order_no, position, offset in rows
        ]

    def accounts(self) -> list[JsonObject]:
        rows = [
            (
                CUSTOMER,
                self.say("Sample Customer A", "示例顾客甲"),
                "13800005678",
                self.say("Shanghai", "上海市"),
            ),
            (
                OTHER_CUSTOMER,
                self.say("Sample Customer B", "示例顾客乙"),
                "13900004321",
                self.say("Chengdu", "成都市"),
            ),
        ]
        return [
            {
                "user_id": user,
                "name": name,
                "phone": phone,
                "email": f"{user}@example.com",
                "address": self.say(f"1 Sample Road, {city}", f"{city}示例路1号"),
                "id_card": "000000199001010000",
                "risk_note": self.say("returns goods often", "退货较频繁"),
            }
            for user, name, phone, city in rows
        ]

    def points(self) -> list[JsonObject]:
        return [
            {"user_id": user, "level": level, "points": points, "expires_on": self.day(180)}
            for user, level, points in [
                (CUSTOMER, self.say("gold", "金卡"), 2360),
                (OTHER_CUSTOMER, self.say("silver", "银卡"), 410),
            ]
        ]

    def statement(self) -> list[JsonObject]:
        """Long enough to overrun a result's budget."""
        purchases = [
            {
                "user_id": order["user_id"],
                "date": order["placed_on"],
                "for": order["item"],
                "amount": order["amount"],
            }
            for order in self.orders()
        ]
        coffee = self.say("coffee subscription", "咖啡订阅")
        return purchases + [
            {"user_id": CUSTOMER, "date": self.day(-7 * week), "for": coffee, "amount": 25}
            for week in range(3, 59)
        ]

    def coupons(self) -> list[JsonObject]:
        return [{"user_id": CUSTOMER, "saves": 10, "on_orders_over": 99, "expires_on": self.day(14)}]

    def cases(self) -> list[JsonObject]:
        return [
            {
                "case_no": "A-3001",
                "user_id": CUSTOMER,
                "order_no": "O-1007",
                "kind": "repair",
                "stage": "inspecting",
                "updated_on": self.day(-2),
            }
        ]

    def tickets(self) -> list[JsonObject]:
        return [
            {
                "ticket_no": "T-7001",
                "user_id": CUSTOMER,
                "summary": self.say("The box was dented", "外包装有压痕"),
                "status": "answered",
                "reply": self.say("We have told the warehouse.", "已反馈仓库改进包装。"),
            }
        ]

    def articles(self) -> list[JsonObject]:
        texts = {
            "returns": self.say("Return anything within 7 days of delivery.", "签收后7天内可无理由退货。"),
            "warranty": self.say("Electrical goods have a one-year warranty.", "电器类商品保修一年。"),
            "payment": self.say("We take cards, Alipay and WeChat Pay.", "支持银行卡、支付宝和微信支付。"),
            "price_protection": self.say(
                "We refund a price drop within 15 days.", "下单后15天内降价可退差价。"
            ),
        }
        return [{"topic": topic, "text": text} for topic, text in texts.items()]

    def stores(self) -> list[JsonObject]:
        return [
            {"city": city, "address": self.say("8 Sample Square", "示例广场8号"), "hours": "10:00-22:00"}
            for city in (self.say("Shanghai", "上海"), self.say("Chengdu", "成都"))
        ]
