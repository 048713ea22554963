"""The shop's operations. Like many internal systems, they trust their caller and never spot a repeat."""

from collections.abc import Callable
from typing import Any, TypeVar

from agent_reach.demo.sample import Sample
from agent_reach.model.errors import Refusal
from agent_reach.model.json import Json, JsonObject

Operation = TypeVar("Operation", bound=Callable[..., Json])

ROUTES: list[tuple[str, str, str]] = []
"""Method, path and the name of the operation, in the order in which paths are matched."""


def _at(method: str, path: str) -> Callable[[Operation], Operation]:
    def register(operation: Operation) -> Operation:
        ROUTES.append((method, path, operation.__name__))
        return operation

    return register


def _where(rows: list[JsonObject], **wanted: Json) -> list[JsonObject]:
    """The rows with these values, leaving out the owner where that was asked for. `None` matches all."""
    return [
        {key: value for key, value in row.items() if key != "user_id" or key not in wanted}
        for row in rows
        if all(value is None or row[key] == value for key, value in wanted.items())
    ]


class Backends:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.orders = sample.orders()
        self.parcels = sample.parcels()
        self.cases = sample.cases()
        self.tickets = sample.tickets()
        self.refunds: list[JsonObject] = []
        self.urges: list[JsonObject] = []
        self.invoices: list[JsonObject] = []
        self.watchers: set[tuple[str, str]] = set()

    @_at("GET", "/orders")
    def search_orders(self, user_id: str, keyword: str = "", **wanted: str) -> Json:
        return [
            {key: order[key] for key in ("order_no", "item", "amount", "status", "placed_on")}
            for order in _where(self.orders, user_id=user_id, **wanted)
            if keyword.casefold() in order["item"]
        ]

    @_at("GET", "/orders/{order_no}")
    def order(self, order_no: str) -> JsonObject:
        return self._one(self.orders, "order_no", order_no)

    @_at("POST", "/orders/{order_no}/cancel")
    def cancel(self, order_no: str) -> Json:
        order = self._order_that_is(order_no, "paid", "cancelled")
        order.update(status="cancelled", refundable=0)
        return {"order_no": order_no, "status": "cancelled"}

    @_at("PUT", "/orders/{order_no}/address")
    def change_address(self, order_no: str, address: str) -> Json:
        self._order_that_is(order_no, "paid")["address"] = address
        return {"order_no": order_no, "address": address}

    @_at("GET", "/logistics/health")
    def health(self) -> Json:
        return {"ok": True}

    @_at("GET", "/logistics/quote")
    def quote(self, city: str) -> Json:
        return {"city": city, "fee": 8, "days": 3, "free_over": 99}

    @_at("GET", "/logistics/{order_no}")
    def track(self, order_no: str) -> Json:
        order = self._order_that_is(order_no, "shipped", "delivered")
        return self._one(self.parcels, "order_no", order_no) | {"item": order["item"]}

    @_at("POST", "/logistics/{order_no}/urges")
    def urge(self, order_no: str) -> Json:
        self._order_that_is(order_no, "paid", "shipped")
        return _add(self.urges, "urge_no", "U-4", order_no=order_no)

    @_at("PUT", "/logistics/{order_no}/appointment")
    def reschedule(self, order_no: str, date: str, slot: str | None = None) -> Json:
        self._order_that_is(order_no, "shipped")
        self._one(self.parcels, "order_no", order_no)["arrives_on"] = date
        return {"order_no": order_no, "arrives_on": date, "slot": slot}

    @_at("POST", "/refunds")
    def refund(self, order_no: str, amount: float, reason: str) -> Json:
        order = self.order(order_no)
        if amount > (left := order["refundable"]):
            message = self._sample.say(f"At most {left} can be refunded.", f"最多可退 {left} 元。")
            raise Refusal(message, http_status=409)
        order["refundable"] = round(left - amount, 2)
        fields = {"order_no": order_no, "amount": amount, "reason": reason, "arrives_on": self._sample.day(3)}
        return _add(self.refunds, "refund_no", "R-5", user_id=order["user_id"], **fields)

    @_at("GET", "/refunds")
    def list_refunds(self, user_id: str, order_no: str | None = None) -> Json:
        return _where(self.refunds, user_id=user_id, order_no=order_no)

    @_at("GET", "/refunds/cases")
    def list_cases(self, user_id: str) -> Json:
        return _where(self.cases, user_id=user_id)

    @_at("POST", "/refunds/cases")
    def open_case(self, order_no: str, kind: str) -> Json:
        order = self._order_that_is(order_no, "delivered")
        fields = {"order_no": order_no, "kind": kind, "stage": "received", "updated_on": self._sample.day(0)}
        return _add(self.cases, "case_no", "A-3", user_id=order["user_id"], **fields)

    @_at("GET", "/billing/statement")
    def statement(self, user_id: str, since: str = "") -> Json:
        return [
            entry for entry in _where(self._sample.statement(), user_id=user_id) if entry["date"] >= since
        ]

    @_at("POST", "/billing/invoices")
    def invoice(self, order_no: str, title: str) -> Json:
        return _add(self.invoices, "invoice_no", "I-6", title=title, amount=self.order(order_no)["amount"])

    @_at("GET", "/billing/coupons")
    def coupons(self, user_id: str) -> Json:
        return _where(self._sample.coupons(), user_id=user_id)

    @_at("GET", "/accounts/{user_id}")
    def account(self, user_id: str) -> Json:
        return self._one(self._sample.accounts(), "user_id", user_id)

    @_at("GET", "/accounts/{user_id}/points")
    def points(self, user_id: str) -> Json:
        return self._one(self._sample.points(), "user_id", user_id)

    @_at("POST", "/tickets")
    def open_ticket(self, user_id: str, summary: str, priority: str = "normal") -> Json:
        return _add(self.tickets, "ticket_no", "T-7", user_id=user_id, summary=summary, priority=priority)

    @_at("GET", "/tickets")
    def list_tickets(self, user_id: str) -> Json:
        return _where(self.tickets, user_id=user_id)

    @_at("GET", "/kb")
    def articles(self, topic: str | None = None) -> Json:
        return _where(self._sample.articles(), topic=topic)

    @_at("GET", "/products")
    def search_products(self, keyword: str = "", max_price: str = "inf") -> Json:
        return [
            {key: product[key] for key in ("sku", "name", "price")}
            for product in self._sample.products()
            if keyword.casefold() in product["name"] and product["price"] <= float(max_price)
        ]

    @_at("GET", "/products/{sku}/stock")
    def stock(self, sku: str, warehouse: str | None = None) -> Json:
        stock = self._one(self._sample.products(), "sku", sku)["stock"]
        if warehouse is None:
            return {"sku": sku, "in_stock": sum(stock.values())}
        return {"sku": sku, "warehouse": warehouse, "in_stock": stock[warehouse]}

    @_at("POST", "/products/{sku}/watchers")
    def watch(self, sku: str, user_id: str) -> Json:
        self._one(self._sample.products(), "sku", sku)
        self.watchers.add((sku, user_id))
        return {"sku": sku, "watching": True}

    @_at("GET", "/stores")
    def stores(self, city: str = "") -> Json:
        return [
            store
            for store in self._sample.stores()
            if not city or store["city"].casefold() in city.casefold()
        ]

    def _one(self, rows: list[JsonObject], key: str, value: str) -> JsonObject:
        for row in rows:
            if row[key] == value:
                return row
        raise Refusal(self._sample.say(f"There is no {value}.", f"{value} 不存在。"), http_status=404)

    def _order_that_is(self, order_no: str, *statuses: str) -> JsonObject:
        order = self.order(order_no)
        if (status := order["status"]) not in statuses:
            message = self._sample.say(
                f"Not while the order is {status}.", f"订单状态为 {status}，无法办理。"
            )
            raise Refusal(message, http_status=409)
        return order


def _add(rows: list[JsonObject], key: str, prefix: str, **fields: Any) -> JsonObject:
    rows.append({key: f"{prefix}{len(rows) + 1:03}", **fields})
    return rows[-1]
