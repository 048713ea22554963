import pytest

from agent_reach.registry.registry import Registry

TEXT = {"type": "string"}
REFUND = {"name": "shop.refund", "parameters": {"user_id": TEXT, "note": TEXT}, "required": ["user_id"]}


def refined(entries, **fields):
    return Registry(capabilities=entries).add(REFUND | fields)[0]


def test_patterns_apply_in_order_and_the_exact_name_last():
    entries = {"shop.refund": {"owner": "exact"}, "*": {"owner": "a", "retries": 1}, "shop.*": {"retries": 2}}
    capability = refined(entries)
    assert (capability.owner, capability.retries) == ("exact", 2)


def test_guards_add_up():
    capability = refined({"*": {"rules": "args.a > 1"}, "shop.refund": {"rules": []}}, rules=["args.b > 1"])
    assert [rule.require for rule in capability.rules] == ["args.b > 1", "args.a > 1"]


@pytest.mark.parametrize("later", [True, {"expires_ms": 1000}])
def test_a_later_entry_keeps_who_approves(later):
    capability = refined({"*": {"requires_confirmation": later}}, requires_confirmation={"by": "supervisor"})
    assert capability.confirmation.by == ("supervisor",)


def test_true_asks_for_approval_always_and_false_never():
    stated = {"by": "supervisor", "when": "args.amount > 100"}
    assert (
        refined({"*": {"requires_confirmation": True}}, requires_confirmation=stated).confirmation.when
        is None
    )
    assert refined({"*": {"requires_confirmation": False}}, requires_confirmation=stated).confirmation is None


def test_parameters_merge_and_what_was_required_still_is():
    entry = {"parameters": {"note": {"maxLength": 9}}, "required": ["note"]}
    schema = refined({"shop.refund": entry}).parameters
    assert schema["properties"] == {"user_id": TEXT, "note": TEXT | {"maxLength": 9}}
    assert schema["required"] == ["user_id", "note"]
    assert refined({"shop.refund": {"required": "note"}}).parameters["required"] == ["user_id", "note"]


def test_a_pattern_speaks_only_of_parameters_that_exist():
    entry = {"bind": {"user_id": "user", "org": "tenant"}, "parameters": {"org": TEXT}, "required": ["org"]}
    capability = refined({"*": entry})
    assert capability.bind == {"user_id": "user"}
    assert capability.parameters == refined({}).parameters


@pytest.mark.parametrize("key", ["shop.*", "shop.refund"])
def test_a_misspelt_bind_is_reported(key):
    registry = Registry(capabilities={key: {"bind": {"userid": "user"}}})
    registry.add(REFUND, print)
    [problem] = registry.unresolved()
    assert "userid" in problem.message and "user_id" in problem.remedy


def test_an_entry_that_only_refines_defines_nothing_and_waits():
    registry = Registry(capabilities={"shop.refund": {"bind": {"user_id": "user"}}})
    assert not registry.catalogue.capabilities
    assert "matches nothing" in registry.unresolved()[0].message
    assert registry.add(REFUND, print)[0].bind == {"user_id": "user"}
    assert registry.unresolved() == []


def test_an_entry_with_an_endpoint_defines():
    registry = Registry(capabilities={"ping": {"endpoint": "http://127.0.0.1/ping"}})
    assert registry.catalogue.capabilities["ping"].endpoint == "http://127.0.0.1/ping"
