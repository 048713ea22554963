import json

from hypothesis import given
from hypothesis import strategies as st

from agent_reach.model.capability import Capability
from agent_reach.model.json import dumps
from agent_reach.results.snapshots import key_outputs
from agent_reach.selection.tokens import count_tokens

ANY = Capability(name="shop.get")


def test_identifiers_come_first_then_statuses_amounts_and_names():
    data = {
        "note": "leave it at the door",
        "姓名": "张三",
        "totalAmount": 12,
        "status": "paid",
        "items": [{"sku": "A"}, {"sku": "B"}],
        "cards": {"card_1234": {"id": "card_1234"}},
        "订单号": "O-1",
    }
    assert key_outputs(ANY, data) == [
        ("订单号", "O-1"),
        ("keys(cards)", ["card_1234"]),
        ("items[].sku", ["A", "B"]),
        ("status", "paid"),
        ("totalAmount", 12),
        ("姓名", "张三"),
        ("note", "leave it at the door"),
    ]


def test_stated_fields_replace_the_guess():
    capability = Capability(name="shop.get", result={"snapshot": ["eta", "items.n", "absent"]})
    data = json.dumps({"id": 1, "eta": "Monday", "items": [{"n": 1}, {"n": 2}]})
    assert key_outputs(capability, data) == [("eta", "Monday"), ("items.n", [1, 2])]


def test_a_list_that_is_cut_says_so():
    ((path, kept),) = key_outputs(ANY, [{"id": number} for number in range(100_000)])
    assert (path, kept) == (f"[].id[:{len(kept)}]", list(range(len(kept))))
    assert len(kept) > 50
    ((path, kept),) = key_outputs(ANY, [{"id": number} for number in range(101)], max_tokens=1000)
    assert (path, len(kept)) == ("[].id[:100]", 100)


def test_identifiers_are_picked_out_of_long_text():
    text = "Commit 3f2a9c1 fixes it. " + "And so on. " * 50 + "See ticket T-20481."
    assert key_outputs(ANY, text)[0] == ("identifiers", ["3f2a9c1", "T-20481"])


def test_retail_records_keep_the_ids_that_later_actions_take(shared):
    shop = json.loads(shared("data/tau_retail/db.json").read_text(encoding="utf-8"))
    needs = [
        (user, [*user["orders"], *user["payment_methods"]]) for user in list(shop["users"].values())[:100]
    ]
    for order in list(shop["orders"].values())[:100]:
        ids = [item[key] for item in order["items"] for key in ("item_id", "product_id")]
        needs.append((order, [*ids, order["order_id"], order["payment_history"][0]["payment_method_id"]]))
    for record, needed in needs:
        snapshot = dumps(key_outputs(ANY, record))
        assert all(value in snapshot for value in needed)


VALUES = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["id", "a", "k_12345", ""]), inner),
)


@given(VALUES, st.integers(1, 150))
def test_any_snapshot_fits(data, max_tokens):
    assert count_tokens(dumps(key_outputs(ANY, data, max_tokens=max_tokens))) <= max_tokens
