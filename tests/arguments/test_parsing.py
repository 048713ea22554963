import json
from datetime import date
from decimal import Decimal
from enum import Enum

import pytest
from pydantic import BaseModel

LIMIT = {"limit": {"type": "integer"}}


async def test_blank_arguments_are_an_empty_object(tool):
    listing = tool(LIMIT)
    for sent in ("", "  ", "\n", None, "{}", "null", '""', b""):
        assert await listing.gets(sent) == {}


async def test_cut_off_json_is_never_completed(tool):
    listing = tool(LIMIT)
    for sent in ('{"limit": 1', '{"limit": 1}{"limit": 2}', "{'limit': 1}", json.dumps('{"limit": 1')):
        assert "not valid JSON" in await listing.refuses(sent)


async def test_arguments_must_be_an_object(tool):
    listing = tool(LIMIT)
    for sent in ("[]", "0", "false", '"text"', [], 0, False):
        assert "JSON object" in await listing.refuses(sent)


async def test_text_that_was_encoded_twice_is_read_and_reported(tool):
    listing = tool(LIMIT)
    result = await listing.call(json.dumps('{"limit": 1}'))
    assert listing.received == [{"limit": 1}]
    assert len(result.repairs) == 1


async def test_a_key_given_twice_must_agree(tool):
    anything = tool()
    assert await anything.gets('{"a": 1, "a": 1}') == {"a": 1}
    for sent in (
        '{"a": 1, "a": 2}',
        '{"a": 1, "a": true}',
        '{"b": [{"a": 1, "\\u0061": 2}]}',
        '{"a": 1, "a": "\\u003a"}',
    ):
        assert '"a" is given twice' in await anything.refuses(sent)


async def test_values_without_a_json_form_are_refused(tool):
    anything = tool()
    circle = {}
    circle["a"] = circle
    texts = ['{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}', '{"a": "\ud800"}', b'{"a": "\xff"}']
    values = [
        float("nan"),
        [float("inf")],
        "\ud800",
        {"\ud800": 1},
        {1: 2},
        object(),
        b"x",
        iter([1]),
        circle,
    ]
    for sent in [*texts, *({"a": value} for value in values), {"a": 10**5000}]:
        await anything.refuses(sent)


async def test_a_host_programs_objects_arrive_as_json(tool):
    class Size(Enum):
        SMALL = "s"

    class Address(BaseModel):
        city: str

    sent = {
        "day": date(2026, 12, 1),
        "price": Decimal("1.10"),
        "size": Size.SMALL,
        "to": (Address(city="Wuxi"),),
    }
    assert await tool().gets(sent) == {
        "day": "2026-12-01",
        "price": "1.10",
        "size": "s",
        "to": [{"city": "Wuxi"}],
    }


async def test_the_handler_gets_a_private_copy(tool):
    sent = {"items": [{"qty": 1}]}
    received = await tool(bind={"user_id": "user"}).gets(sent)
    received["items"][0]["qty"] = 2
    assert sent == {"items": [{"qty": 1}]}


@pytest.mark.parametrize("written", ["7311223344556677889", '"7311223344556677889"', "7311223344556677889.0"])
async def test_a_long_id_keeps_every_digit(tool, written):
    received = await tool({"order_id": {"type": "integer"}}).gets(f'{{"order_id": {written}}}')
    assert repr(received["order_id"]) == "7311223344556677889"


async def test_size_and_nesting_are_limited(tool, make_reach):
    small = await make_reach(state="small.db", limits={"argument_bytes": 200, "argument_depth": 4})
    limited = tool({"a": {"type": "array"}}, on=small)
    assert await limited.gets({"a": [[[]]]}) == {"a": [[[]]]}
    for sent in ({"a": [[[[]]]]}, '{"a": [[[[]]]]}', {"a": "[[[[]]]]"}):
        assert "4 levels" in await limited.refuses(sent)
    for sent in ({"a": ["字" * 70]}, json.dumps({"a": ["x" * 200]})):
        assert "200 bytes" in await limited.refuses(sent)


async def test_absurd_nesting_is_refused(tool):
    deep = []
    for _ in range(5000):
        deep = [deep]
    for sent in ({"a": deep}, '{"a":' + "[" * 100_000 + "]" * 100_000 + "}"):
        assert "64 levels" in await tool().refuses(sent)
