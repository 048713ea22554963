import json

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach.model.json import dumps
from agent_reach.results.wording import shortened

ORDERS = {"orders": [{"no": f"O-{n}", "total": n, "phone": "MARKER"} for n in range(300)], "count": 300}


def nested(depth):
    return {"level": nested(depth - 1)} if depth else "x" * 900


async def page(session, handle, budget, **arguments):
    result = await session.call("read_result", {"handle": handle, **arguments})
    assert (result.ok, result.handle) == (True, None)
    assert len(result.text) <= budget
    return json.loads(result.text)


async def whole(session, handle, budget, query="", first=None):
    """The value at `query`, put together as a model would: by following `left_out`."""
    value, offset = None, 0
    while offset is not None:
        shown, first = first or await page(session, handle, budget, query=query, offset=offset), None
        part, start, offset = shown["result"], offset, None
        for rest in shown.get("left_out", ()):
            place = rest.get("query", "")
            if place == query:
                offset = rest["offset"]
                continue
            inner = jmespath.compile(place.removeprefix(query).lstrip("|.")).parsed
            *parents, key = steps(inner)
            if isinstance(part, list):
                parents, key = ([parents[0] - start, *parents[1:]], key) if parents else ([], key - start)
            holder = part
            for parent in parents:
                holder = holder[parent]
            holder[key] = await whole(session, handle, budget, place)
        value = part if value is None else value | part if isinstance(part, dict) else value + part
    return value


def steps(node):
    if node["type"] in ("field", "index"):
        return [node["value"]]
    return [step for child in node["children"] for step in steps(child)]


async def test_a_long_result_keeps_its_small_fields_and_whole_items(answered):
    result = await answered(ORDERS, result={"max_chars": 800})
    shown = json.loads(result.text)
    kept = len(shown["result"]["orders"])
    assert 700 < len(result.text) <= 800
    assert shown["result"] == {"orders": ORDERS["orders"][:kept], "count": 300}
    assert shown["left_out"] == [{"query": "orders", "offset": kept, "total": 300}]
    assert shown["handle"] == result.handle
    assert result.data == ORDERS


async def test_long_items_each_show_their_start(answered):
    hits = [{"body": "words " * 2000, "id": number} for number in range(8)]
    assert [hit["id"] for hit in json.loads((await answered(hits)).text)["result"]] == [0, 1, 2, 3, 4]


async def test_json_inside_a_string_is_cut_by_its_structure(answered):
    assert json.loads((await answered(json.dumps(ORDERS, indent=2))).text)["result"]["count"] == 300


@pytest.mark.parametrize(
    "data",
    [
        ORDERS,
        '汉"字\n' * 1000,
        [1, {"id": 2, "正 文": "a\\" * 1500, "tags": list(range(400))}, 3],
        {f"key-{number}": [number] * 5 for number in range(200)},
        [[list(range(200))] * 2] * 2,
        nested(30),
    ],
    ids=["list", "string", "huge item", "wide object", "lists in lists", "deep"],
)
async def test_paging_reaches_every_part_within_the_same_budget(serve, data):
    session = await serve(data, result={"max_chars": 500})
    result = await session.call("shop.get", {})
    assert await whole(session, result.handle, 500, first=json.loads(result.text)) == data


async def test_a_key_longer_than_the_budget_is_read_as_text(serve):
    data = {"k" * 900: 1}
    session = await serve(data, result={"max_chars": 300})
    handle = (await session.call("shop.get", {})).handle
    (rest,) = (await page(session, handle, 300))["left_out"]
    assert json.loads(await whole(session, handle, 300, rest["query"])) == data


async def test_a_query_is_answered_and_paged(serve):
    session = await serve(ORDERS, result={"max_chars": 400})
    handle = (await session.call("shop.get", {})).handle
    assert await page(session, handle, 400, query="orders[?total==`250`].no") == {"result": ["O-250"]}
    assert await page(session, handle, 400, query="result.count") == {"result": 300}
    assert await whole(session, handle, 400, "orders[].total") == list(range(300))
    assert "matched nothing" in (await page(session, handle, 400, query="absent"))["notes"][0]


@pytest.mark.parametrize("query", ["orders[", "sum(orders)", "orders[::0]", "[@,@]|" * 40 + "@", "(" * 1500])
async def test_a_bad_query_is_explained(serve, query):
    session = await serve(ORDERS)
    handle = (await session.call("shop.get", {})).handle
    result = await session.call("read_result", {"handle": handle, "query": query})
    assert result.status == "failed"
    assert result.text.startswith("The query cannot be run")


async def test_a_handle_is_its_owners_alone_after_a_restart_and_until_it_expires(make_reach, clock):
    config = {
        "roles": {"clerk": {"allow": ["*"], "hide": ["phone"]}, "boss": {"allow": ["*"]}},
        "clock": clock,
        "defaults": {"handle_ttl_ms": 2000},
    }
    first, second = await make_reach(**config), await make_reach(**config)
    first.register({"name": "shop.get", "access_level": "read"}, lambda: ORDERS)

    async def stored_by(role):
        return (await first.session(user="u1", role=role).call("shop.get", {})).handle

    async def read(handle, **caller):
        session = second.session(**{"user": "u1", "role": "boss"} | caller)
        return (await session.call("read_result", {"handle": handle, "query": "orders[9].[no,phone]"})).text

    clerks, bosses = await stored_by("clerk"), await stored_by("boss")
    assert await read(bosses) == '{"result":["O-9","MARKER"]}'
    assert await read(clerks) == await read(bosses, role="clerk") == '{"result":["O-9",null]}'
    unknown = await read("r0")
    assert await read(bosses, user="u2") == await read(bosses, tenant="t2") == unknown
    await clock.advance(3)
    assert await read(bosses) == unknown


TEXT = st.builds(lambda text, times: text * times, st.text('a"\n汉\0', max_size=5), st.integers(0, 200))
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: (
        st.builds(lambda items, times: items * times, st.lists(inner, max_size=3), st.integers(1, 9))
        | st.dictionaries(st.text(max_size=9), inner, max_size=12)
    ),
    max_leaves=20,
)


@settings(max_examples=200)
@given(VALUES, st.integers(30, 1500), st.lists(TEXT, max_size=3), TEXT)
def test_any_value_is_shortened_to_valid_json_that_fits_and_says_what_is_missing(value, room, notes, message):
    text = shortened(message, value, notes, "r0123456789ab", room, "en")
    shown = json.loads(text)
    assert len(text) <= room
    assert shown["handle"]
    if "result" in shown:
        assert bool(shown["left_out"]) == (dumps(shown["result"]) != dumps(value))
        for rest in shown["left_out"]:
            assert rest["offset"] < rest["total"] == len(jmespath.search(rest.get("query", "@"), value))
