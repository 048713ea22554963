"""The service and the judge are the measuring instruments, so they are checked by themselves."""

from collections import Counter

import pytest

from examples.retail.judge import FALSELY_DONE, FALSELY_FAILED, TWICE, Report, violations
from examples.retail.service import Entry, RetailService


@pytest.fixture
def service(retail):
    return RetailService(retail.database)


@pytest.fixture
def order(retail):
    """A pending order that was paid by gift card."""
    return next(
        order
        for order in retail.database["orders"].values()
        if order["status"] == "pending" and "gift_card" in order["payment_history"][0]["payment_method_id"]
    )


def test_the_reference_actions_are_served_or_refused(retail):
    statuses = Counter(status for task in retail.tasks for status, _ in retail.expected(task).answers)
    assert (len(retail.tasks), statuses) == (114, {200: 532, 404: 16, 409: 2})


def test_a_cancellation_refunds_a_gift_card_at_once_and_a_reset_undoes_it(service, order):
    (payment,) = order["payment_history"]

    def balance():
        return service.store.get_user_details(order["user_id"])["payment_methods"][
            payment["payment_method_id"]
        ]["balance"]

    before = balance()
    service.answer("cancel_pending_order", {"order_id": order["order_id"], "reason": "no longer needed"})
    assert balance() == pytest.approx(before + payment["amount"])
    assert set(service.store.records.changes()) == {
        ("orders", order["order_id"]),
        ("users", order["user_id"]),
    }
    service.store.records.reset()
    assert (balance(), service.store.get_order_details(order["order_id"])["status"]) == (before, "pending")


def test_the_journal_shows_a_repeat_that_the_store_refuses(service, order):
    arguments = {"order_id": order["order_id"], "reason": "no longer needed"}
    assert [service.answer("cancel_pending_order", arguments)[0] for _ in range(2)] == [200, 409]
    assert [entry.applied for entry in service.journal] == [True, False]
    assert len(service.list_changes(order["user_id"], order_id=order["order_id"])) == 1
    assert service.list_changes("someone_else", order_id=order["order_id"]) == []


def test_a_key_stops_a_repeat_before_the_commit_point(service, order):
    arguments = {"order_id": order["order_id"], "amount": 5}
    first, again = (service.answer("issue_refund", arguments, idempotency_key="k") for _ in range(2))
    assert (first, len(service.journal)) == (again, 1)
    assert service.answer("issue_refund", arguments | {"amount": 6}, idempotency_key="k")[0] == 422
    assert service.answer("issue_refund", arguments)[1]["goodwill_refunds"] == [5, 5]


@pytest.mark.parametrize("expression", ["1/0", "9**9**9", "len('a')", "1 +", ""])
def test_the_calculator_does_only_arithmetic(service, expression):
    assert service.answer("calculate", {"expression": "-(1.5 + 2) * 4"}) == (200, {"value": -14})
    assert service.answer("calculate", {"expression": expression})[0] == 400


@pytest.mark.parametrize(
    ("told", "journal", "expected"),
    [
        ({2: "success"}, {1: True}, []),
        ({1: "failed", 3: "success"}, {2: True}, []),
        ({2: "outcome_unknown", 3: "outcome_unknown"}, {1: True}, []),
        ({2: "failed", 4: "failed"}, {1: False, 3: False}, []),
        ({2: "killed", 4: "success"}, {1: True, 3: True}, [TWICE]),
        ({2: "killed", 4: "failed"}, {1: True, 3: False}, [TWICE, FALSELY_FAILED]),
        ({2: "success"}, {}, [FALSELY_DONE]),
        ({2: "success"}, {1: False}, [FALSELY_DONE]),
        ({2: "outcome_unknown", 3: "failed", 4: "success"}, {1: True}, [FALSELY_FAILED]),
        ({1: "failed"}, {2: True}, [FALSELY_FAILED]),
    ],
)
def test_the_judge(told, journal, expected):
    reports = [Report(status, None, "", at) for at, status in told.items()]
    assert violations(reports, [Entry("pay", {}, applied, at) for at, applied in journal.items()]) == expected
