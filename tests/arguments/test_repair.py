import json
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agent_reach.call import current_call

INTEGER, STRING, BOOLEAN, NUMBER = ({"type": name} for name in ("integer", "string", "boolean", "number"))
ADDRESS = {"type": "object", "properties": {"city": STRING}}
IDS = {"type": "array", "items": INTEGER}


async def test_json_inside_a_string_is_read(tool):
    ship = tool({"addr": ADDRESS, "ids": IDS, "note": STRING})
    result = await ship.call({"addr": '{"city":"Wuxi"}', "ids": "[4,5]", "note": "[4,5]"})
    assert ship.received == [{"addr": {"city": "Wuxi"}, "ids": [4, 5], "note": "[4,5]"}]
    assert [sentence.partition(":")[0] for sentence in result.repairs] == ["addr", "ids"]
    assert await ship.gets({"ids": '["4"]'}) == {"ids": [4]}
    for ids in ("[4,5", "4,5", "{}"):
        assert "ids: expected an array, each item an integer" in await ship.refuses({"ids": ids})


async def test_null_for_an_optional_is_left_out(tool):
    search = tool({"q": STRING, "page": INTEGER, "owner": {"type": ["string", "null"]}, "to": ADDRESS}, ["q"])
    assert await search.gets({"q": "x", "page": None, "owner": None}) == {"q": "x", "owner": None}
    assert await search.gets({"q": "x"}) == {"q": "x"}
    assert await search.gets({"q": "x", "to": {"city": None}}) == {"q": "x", "to": {}}
    assert "q: expected a string" in await search.refuses({"q": None})


async def test_booleans_and_numbers_as_text(tool):
    order = tool({"notify": BOOLEAN, "qty": INTEGER, "price": NUMBER, "code": STRING})
    for sent, wanted in [
        ({"notify": "false", "qty": "3"}, {"notify": False, "qty": 3}),
        ({"notify": " True", "qty": "１２", "price": "-1.5"}, {"notify": True, "qty": 12, "price": -1.5}),
        ({"qty": "3.0", "code": 7623}, {"qty": 3, "code": "7623"}),
    ]:
        assert json.dumps(await order.gets(sent)) == json.dumps(wanted)
    for name, values in {
        "notify": ["maybe", "", 2],
        "qty": ["3.7", True, 3.7, "1,000", "1_000", "2²", "3个", "", "1e999"],
        "price": ["nan", "inf", "0.12345678901234567890123"],
        "code": [1.10, True],
    }.items():
        for value in values:
            assert f"{name}: expected" in await order.refuses({name: value})


async def test_enums_are_matched_by_case_width_and_alias(tool):
    region = {"enum": ["华南", "华北", "SKU"], "x-aliases": {"华南": ["南方仓库", "仓库"], "华北": ["仓库"]}}
    many = {"type": "array", "items": {"enum": ["华南"]}, "x-aliases": {"华南": ["南方"]}}
    stock = tool({"region": region, "many": many, "unit": {"enum": ["Mb", "MB"]}, "level": {"enum": [1, 2]}})
    assert await stock.gets({"region": "南方仓库", "many": ["南方"]}) == {"region": "华南", "many": ["华南"]}
    assert await stock.gets({"region": "ｓｋｕ ", "level": "2"}) == {"region": "SKU", "level": 2}
    assert '"华南", "华北"' in await stock.refuses({"region": "仓库"})
    assert '"Mb", "MB"' in await stock.refuses({"unit": "mb"})


async def test_full_width_text_is_narrowed_only_when_it_is_invalid(tool):
    track = tool({"order_no": {"type": "string", "pattern": r"^O-\d+$"}, "note": STRING})
    sent = {"order_no": "Ｏ－１０２４", "note": "Ｏ－１，好"}
    assert await track.gets(sent) == sent | {"order_no": "O-1024"}


async def test_repair_follows_cyclic_references_and_all_of(tool):
    department = {
        "allOf": [
            {"properties": {"name": STRING}, "required": ["name"]},
            {
                "properties": {
                    "size": INTEGER,
                    "subs": {"type": "array", "items": {"$ref": "#/$defs/a~1b%20c"}},
                }
            },
        ]
    }
    create = tool(parameters={"type": "object", "$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": department}})
    received = await create.gets(
        {"name": "a", "subs": [{"name": "b", "subs": '[{"name": "c", "size": "2"}]'}]}
    )
    assert received["subs"][0]["subs"] == [{"name": "c", "size": 2}]
    assert "subs[0].name: is required" in await create.refuses({"name": "a", "subs": [{}]})
    assert "boss: there is no such name" in await create.refuses({"name": "a", "boss": "b"})


async def test_tuples_maps_and_odd_names_are_repaired(tool):
    pair = {"type": "array", "prefixItems": [STRING, INTEGER], "items": BOOLEAN}
    counts = {"type": "object", "additionalProperties": INTEGER}
    mixed = tool({"pair": pair, "数量 %41/~#": counts})
    sent = {"pair": ["1", "1", "true"], "数量 %41/~#": {"a": "2"}}
    assert await mixed.gets(sent) == {"pair": ["1", 1, True], "数量 %41/~#": {"a": 2}}


async def test_a_union_is_repaired_only_to_a_single_meaning(tool):
    union = tool(
        {
            "page": {"anyOf": [INTEGER, NUMBER, {"type": "null"}]},
            "id": {"anyOf": [INTEGER, STRING]},
            "flag": {"oneOf": [BOOLEAN, {"enum": ["TRUE"]}]},
        }
    )
    assert await union.gets({"page": "2", "id": "7"}) == {"page": 2, "id": "7"}
    assert 'true, "TRUE"' in await union.refuses({"flag": "true"})
    assert "an integer or a number or null" in await union.refuses({"page": "two"})


async def test_a_tagged_union_is_repaired_and_reported_in_its_own_branch(tool):
    class Card(BaseModel):
        kind: Literal["card"]
        number: str

    class Points(BaseModel):
        kind: Literal["points"]
        number: int
        member: str

    class Payment(BaseModel):
        method: Annotated[Card | Points, Field(discriminator="kind")] | None = None

    pay = tool(parameters=Payment.model_json_schema())
    received = await pay.gets({"method": '{"kind": "POINTS", "number": "5", "member": "m"}'})
    assert received == {"method": {"kind": "points", "number": 5, "member": "m"}}
    text = await pay.refuses({"method": {"kind": "points", "number": "x"}})
    assert "method.number: expected an integer" in text
    assert "method.member: is required" in text
    text = await pay.refuses({"method": {"kind": "cash", "number": "1", "member": "m"}})
    assert '"card"' in text
    assert '"points"' in text


async def test_many_repairs_are_summed_up(tool):
    bulk = tool({"ids": IDS})
    result = await bulk.call({"ids": [str(number) for number in range(1000)]})
    assert bulk.received == [{"ids": list(range(1000))}]
    assert len(result.repairs) == 21
    assert "980" in result.repairs[-1]
    assert "too large to repair" in await bulk.refuses({"ids": ["1"] * 50_000})


async def test_messages_follow_the_language(tool, make_reach):
    order = tool({"qty": INTEGER}, on=await make_reach(state="zh.db", language="zh"))
    assert (await order.call({"qty": "3"})).repairs == ('qty：已将 "3" 理解为 3。',)
    assert "qty：应为整数" in await order.refuses({"qty": "x"})


async def test_the_trace_notes_each_repair(reach):
    async def ship(addr, ids):
        return current_call.get().trace.detail["repairs"]

    parameters = {"type": "object", "properties": {"addr": ADDRESS, "ids": IDS}}
    reach.register({"name": "ship", "access_level": "read", "parameters": parameters}, ship)
    result = await reach.session(user="u1", allow=["*"]).call("ship", {"addr": "{}", "ids": [4, "5"]})
    assert result.data == [{"path": "addr", "kind": "json_text"}, {"path": "ids[1]", "kind": "number"}]


async def test_deeply_nested_unions_cannot_run_away(tool):
    node = {"$ref": "#/$defs/node"}
    forms = [{"type": "object", "properties": {"next": node}, "required": [name]} for name in "xy"]
    parameters = {"type": "object", "properties": {"tree": node}, "$defs": {"node": {"anyOf": forms}}}
    tree = {}
    for _ in range(50):
        tree = {"next": tree, "x": 1, "y": 1}
    assert "tree: is invalid" in await tool(parameters=parameters).refuses({"tree": tree})
