"""The shop's rules, written from the retail policy of tau2-bench. Each public method of `Store` is a tool."""

import ast
import operator
from collections import Counter
from copy import deepcopy

_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Refused(Exception):
    def __init__(self, message, status=409):
        super().__init__(message)
        self.status = status


class Records:
    """Changed records laid over a database that is never written, so that a reset costs nothing."""

    def __init__(self, database):
        self.original = database
        self._changed = {}

    def get(self, table, key):
        record = self._changed.get((table, key)) or self.original[table].get(key)
        if record is None:
            raise Refused(f"{table.removesuffix('s').capitalize()} not found", 404)
        return record

    def edit(self, table, key):
        self._changed[table, key] = deepcopy(self.get(table, key))
        return self._changed[table, key]

    def changes(self, user_id=None):
        """The records that differ from the original: one customer's, or everyone's."""
        return {
            (table, key): record
            for (table, key), record in self._changed.items()
            if user_id in (None, record["user_id"]) and record != self.original[table][key]
        }

    def reset(self, user_id=None):
        for place in self.changes(user_id):
            del self._changed[place]


class Store:
    """Every write makes all its checks before its first change."""

    def __init__(self, database):
        self.records = Records(database)

    def find_user_id_by_email(self, email):
        return self._find_user(lambda user: user["email"].casefold() == email.casefold())

    def find_user_id_by_name_zip(self, first_name, last_name, zip):
        name = f"{first_name} {last_name}".casefold()
        return self._find_user(
            lambda user: user["address"]["zip"] == zip and " ".join(user["name"].values()).casefold() == name
        )

    def get_user_details(self, user_id):
        return self.records.get("users", user_id)

    def get_order_details(self, order_id):
        return self.records.get("orders", order_id)

    def get_product_details(self, product_id):
        return self.records.get("products", product_id)

    def get_item_details(self, item_id):
        for product in self.records.original["products"].values():
            if item_id in product["variants"]:
                return product["variants"][item_id]
        raise Refused("Item not found", 404)

    def calculate(self, expression):
        try:
            return {"value": round(_evaluate(ast.parse(expression.strip(), mode="eval").body), 2)}
        except (SyntaxError, ValueError, ArithmeticError):
            raise Refused("Use numbers, + - * / and brackets, and do not divide by zero", 400) from None

    def transfer_to_human_agents(self, summary):
        return {"transferred": True}

    def modify_user_address(self, user_id, **address):
        user = self.records.edit("users", user_id)
        user["address"] = address
        return user

    def cancel_pending_order(self, order_id, reason):
        self._order(order_id, "pending")
        if reason not in ("no longer needed", "ordered by mistake"):
            raise Refused("That is not an accepted reason", 400)
        order = self.records.edit("orders", order_id)
        for method_id, amount in _paid(order).items():
            self._charge(order, method_id, -amount)
        order.update(status="cancelled", cancel_reason=reason)
        return order

    def modify_pending_order_address(self, order_id, **address):
        self._order(order_id, "pending")
        order = self.records.edit("orders", order_id)
        order["address"] = address
        return order

    def modify_pending_order_payment(self, order_id, payment_method_id):
        order = self._order(order_id, "pending")
        paid = _paid(order)
        if payment_method_id in paid:
            raise Refused("The new payment method must differ from the current one")
        self._check_funds(order, payment_method_id, sum(paid.values()))
        order = self.records.edit("orders", order_id)
        self._charge(order, payment_method_id, sum(paid.values()))
        for method_id, amount in paid.items():
            self._charge(order, method_id, -amount)
        return order

    def modify_pending_order_items(self, order_id, item_ids, new_item_ids, payment_method_id):
        items, difference = self._swap(
            self._order(order_id, "pending"), item_ids, new_item_ids, payment_method_id
        )
        order = self.records.edit("orders", order_id)
        self._charge(order, payment_method_id, difference)
        order.update(items=items, status="pending (items modified)")
        return order

    def exchange_delivered_order_items(self, order_id, item_ids, new_item_ids, payment_method_id):
        _, difference = self._swap(
            self._order(order_id, "delivered"), item_ids, new_item_ids, payment_method_id
        )
        order = self.records.edit("orders", order_id)
        order.update(
            status="exchange requested",
            exchange_items=sorted(item_ids),
            exchange_new_items=sorted(new_item_ids),
            exchange_payment_method_id=payment_method_id,
            exchange_price_difference=difference,
        )
        return order

    def return_delivered_order_items(self, order_id, item_ids, payment_method_id):
        order = self._order(order_id, "delivered")
        _check_items(order, item_ids)
        is_gift_card = self._method(order, payment_method_id)["source"] == "gift_card"
        if not is_gift_card and payment_method_id not in _paid(order):
            raise Refused("A refund goes to the original payment method or to a gift card")
        order = self.records.edit("orders", order_id)
        order.update(
            status="return requested",
            return_items=sorted(item_ids),
            return_payment_method_id=payment_method_id,
        )
        return order

    def issue_refund(self, order_id, amount):
        """Append-only: nothing here refuses or absorbs a repeat."""
        order = self.records.edit("orders", order_id)
        order.setdefault("goodwill_refunds", []).append(amount)
        return {"order_id": order_id, "goodwill_refunds": order["goodwill_refunds"]}

    def _find_user(self, fits):
        for user_id in self.records.original["users"]:
            if fits(self.records.get("users", user_id)):
                return {"user_id": user_id}
        raise Refused("User not found", 404)

    def _order(self, order_id, status):
        order = self.records.get("orders", order_id)
        if order["status"] != status:
            raise Refused(f"This needs a {status} order, and the order's status is '{order['status']}'")
        return order

    def _method(self, order, method_id):
        methods = self.records.get("users", order["user_id"])["payment_methods"]
        if method_id not in methods:
            raise Refused("Payment method not found", 404)
        return methods[method_id]

    def _check_funds(self, order, method_id, amount):
        method = self._method(order, method_id)
        if method["source"] == "gift_card" and method["balance"] < amount:
            raise Refused("The gift card's balance is too low")

    def _charge(self, order, method_id, amount):
        """A negative amount is a refund. Only a gift card feels either at once."""
        kind = "payment" if amount > 0 else "refund"
        order["payment_history"].append(
            {"transaction_type": kind, "amount": round(abs(amount), 2), "payment_method_id": method_id}
        )
        if self._method(order, method_id)["source"] == "gift_card":
            card = self.records.edit("users", order["user_id"])["payment_methods"][method_id]
            card["balance"] = round(card["balance"] - amount, 2)

    def _swap(self, order, item_ids, new_item_ids, method_id):
        """The order's items after the swap, and how much more they cost."""
        _check_items(order, item_ids)
        if len(item_ids) != len(new_item_ids):
            raise Refused("Give one new item for each old one", 400)
        items = list(order["items"])
        unswapped = [item["item_id"] for item in items]
        for old_id, new_id in zip(item_ids, new_item_ids, strict=True):
            place = unswapped.index(old_id)
            unswapped[place] = None
            variant = self.get_product_details(items[place]["product_id"])["variants"].get(new_id)
            if variant is None or not variant["available"] or new_id == old_id:
                raise Refused(f"Item {new_id} is not another available variant of the same product")
            items[place] = items[place] | {key: variant[key] for key in ("item_id", "price", "options")}
        difference = round(
            sum(item["price"] for item in items) - sum(item["price"] for item in order["items"]), 2
        )
        self._check_funds(order, method_id, difference)
        return items, difference


def _check_items(order, item_ids):
    if missing := Counter(item_ids) - Counter(item["item_id"] for item in order["items"]):
        raise Refused(f"The order does not hold {', '.join(missing)}", 404)


def _paid(order):
    """What each payment method has paid, less what it got back."""
    totals = Counter()
    for entry in order["payment_history"]:
        totals[entry["payment_method_id"]] += entry["amount"] * (
            1 if entry["transaction_type"] == "payment" else -1
        )
    return +totals


def _evaluate(node):
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            return _ARITHMETIC[type(op)](_evaluate(left), _evaluate(right))
    raise ValueError
