import json

import pytest

from agent_reach.results.emptiness import is_empty


@pytest.mark.parametrize(
    "data",
    [
        *(None, "", " \n", [], {}, "[]"),
        {"orders": []},
        {"code": 0, "msg": "ok", "data": {"list": [], "total": 0, "pageSize": 20}},
        {"errcode": 0, "data": None},
        {"object": "list", "data": [], "has_more": False, "meta": {"page": 1}},
    ],
)
def test_these_hold_no_data(data):
    assert is_empty(data)


@pytest.mark.parametrize(
    "data",
    [
        *(0, False, [0], [[]], "0"),
        {"count": 0},
        {"data": 0},
        {"ok": True, "errors": []},
        {"order_no": "O-1", "refunds": []},
        {"status": "shipped", "items": []},
        {"total": 45, "items": []},
        {"items": [], "next_cursor": "p2"},
        {"code": 500, "msg": "busy", "data": None},
    ],
)
def test_these_are_answers(data):
    assert not is_empty(data)


async def test_nothing_is_empty_for_a_read_and_success_for_a_write(answered):
    read = await answered([])
    assert read.status == "empty"
    assert "found nothing" in json.loads(read.text)["notes"][0]
    write = await answered(None, access_level="write", success_when="result.code == 0")
    assert (write.status, write.text) == ("success", "Done. The backend returned no data.")


async def test_a_failure_inside_an_envelope_is_a_refusal_in_the_backends_words(answered):
    body = {"code": 4001, "msg": "库存不足", "data": None}
    result = await answered(body, success_when="result.code == 0", config={"language": "zh"})
    assert (result.status, result.error, result.data) == ("failed", "handler_error", body)
    assert result.text.startswith("后端拒绝了该请求：“库存不足”。原样重试没有用")
    assert result.text.endswith('{"code":4001}')


@pytest.mark.parametrize(("level", "status"), [("read", "failed"), ("write", "outcome_unknown")])
async def test_an_answer_that_cannot_be_judged_is_never_a_success_nor_a_failed_write(answered, level, status):
    result = await answered({"gateway": "busy"}, access_level=level, success_when="result.code == 0")
    assert (result.status, result.data) == (status, {"gateway": "busy"})


async def test_a_huge_number_elsewhere_does_not_stop_an_answer_being_judged(answered):
    result = await answered({"code": 0, "id": 2**70}, access_level="write", success_when="result.code == 0")
    assert (result.status, result.data["id"]) == ("success", 2**70)


@pytest.mark.parametrize(
    ("data", "status"),
    [({"found": 0}, "empty"), ({"found": 1, "cut": True}, "partial"), ({"found": 1}, "success")],
)
async def test_stated_rules_set_the_status(answered, data, status):
    result = await answered(data, empty_when="result.found == 0", partial_when="result.cut")
    assert result.status == status
    assert ("only part" in result.text) == (status == "partial")


async def test_an_answer_that_breaks_its_schema_is_a_success_with_a_warning(answered):
    returns = {"properties": {"user": {"properties": {"phone": {"type": "integer"}}}}}
    result = await answered(
        {"user": {"phone": "MARKER"}}, access_level="write", returns=returns, hiding={"hide": ["phone"]}
    )
    assert result.status == "success"
    assert "$.user.phone" in json.loads(result.text)["notes"][0]
    assert "MARKER" not in result.text


async def test_a_mismatch_deep_in_a_recursive_union_is_placed_at_once(answered):
    node = {"$ref": "#/$defs/node"}
    forms = [{"type": "object", "properties": {"next": node, tag: {}}} for tag in "abc"]
    tree = {"anyOf": [{"type": "array", "items": {"properties": {"tree": node}}}, {"type": "null"}]}
    returns = {"properties": {"rows": tree}, "$defs": {"node": {"anyOf": forms}}}
    data = 1
    for _ in range(40):
        data = {"next": data}
    result = await answered({"rows": [{"tree": data}]}, returns=returns)
    assert result.status == "success" and "$.rows.tree" in result.text
