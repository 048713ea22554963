import pytest

from tests.openapi.building import INTEGER, TEXT, api, call, operation, record, ref

FLAG = {"type": "boolean"}


def coded(**code):
    return record(code=INTEGER | code, msg=TEXT, data={})


@pytest.mark.parametrize(
    ("returns", "good", "bad"),
    [
        (coded(), {"code": 0}, {"code": 7}),
        (coded(), {"code": 200}, {"code": 500}),
        (coded(example=500), {"code": 0}, {"code": 500}),
        (coded(description="1 表示成功，0 表示失败"), {"code": 1}, {"code": 0}),
        (coded(description="状态码，0失败 1成功"), {"code": 1}, {"code": 0}),
        (coded(description="成功：20000"), {"code": 20000}, {"code": 0}),
        (coded(description="-1: error, 0: success"), {"code": 0}, {"code": 200}),
        (coded(default=1000), {"code": 1000}, {"code": 0}),
        (coded(type="string", example="000000"), {"code": "000000"}, {"code": "A0400"}),
        (record(errcode=INTEGER, errmsg=TEXT, userid=TEXT), {}, {"errcode": 40013}),
        ({"oneOf": [coded(const=1), coded(const=0)]}, {"code": 0}, {"code": 1}),
        (record(code=INTEGER, data=ref("Gone")), {"code": 0}, {"code": 1}),
        (record(ok=FLAG, channel=TEXT), {"ok": True}, {"ok": False}),
        (record(success=FLAG, data={}), {"success": True}, {"success": False}),
    ],
)
async def test_a_failure_inside_a_200_is_a_failure_with_no_rule_written(
    imported, upstream, returns, good, bad
):
    upstream.on("/stock", good | {"data": [1]}, bad | {"msg": "库存不足"})
    reach = await imported(api({"/stock": {"get": operation("stock", returns=returns)}}))
    assert (await call(reach, "stock")).status == "success"
    failed = await call(reach, "stock")
    assert (failed.status, failed.error) == ("failed", "handler_error")
    assert "库存不足" in failed.text


@pytest.mark.parametrize(
    "returns",
    [
        record(id=INTEGER, code=TEXT, message=TEXT),
        record(code=TEXT, data={}),
        record(code=INTEGER, name=TEXT),
        record(id=INTEGER, success=FLAG, message=TEXT),
        record(status=TEXT, message=TEXT),
    ],
)
async def test_a_record_with_such_a_field_is_no_envelope(imported, returns):
    reach = await imported(api({"/a": {"get": operation("a", returns=returns)}}))
    assert reach.capabilities["api.a"].success_when is None


async def test_an_assumed_code_is_reported_until_the_source_states_a_rule(imported, upstream):
    document = api({"/a": {"get": operation("a", returns=coded())}})
    assert any("assumed" in problem.message for problem in (await imported(document)).problems())

    upstream.on("/a", {"code": 1, "data": [1]})
    reach = await imported(document, success_when="result.code == 1")
    assert not reach.problems()
    assert (await call(reach, "a")).status == "success"
