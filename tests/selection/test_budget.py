import json
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.formats.exports import FORMATS
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.results.handles import READ_RESULT_TOOL
from agent_reach.selection.budget import fit
from agent_reach.selection.tokens import count_tokens
from tests.support.needs import shared_rows

PROSE = ("description", "title", "examples", "example")


def tool(number):
    words = "Looks up a parcel. " + "It then tells a long story. " * number + "Not for refunds."
    properties = {
        "day": {"type": "string", "description": "When it was sent. Any day will do. Format: YYYY-MM-DD."},
        "title": {"type": "string", "enum": ["快递", "post"], "description": "寄送方式。" * number},
    }
    parameters = {"type": "object", "properties": properties, "required": ["title"]}
    level = "read" if number % 2 else "write"
    return Capability(name=f"shop.t{number}", description=words, parameters=parameters, access_level=level)


@cache
def catalogue():
    return Catalogue({f"shop.t{number}": tool(number) for number in range(30)})


def counted(tools):
    return max(
        count_tokens(json.dumps(tools.export(format), ensure_ascii=False, separators=(",", ":")))
        for format in FORMATS
    )


def without_prose(schema):
    bare = {key: value for key, value in schema.items() if key not in PROSE}
    if "properties" in bare:
        bare["properties"] = {name: without_prose(child) for name, child in bare["properties"].items()}
    return bare | ({"items": without_prose(bare["items"])} if "items" in bare else {})


def test_tokens_are_counted_for_any_text():
    assert count_tokens("") == 0
    assert count_tokens("hello world") == 2
    assert count_tokens("<|endoftext|>") == 7
    assert count_tokens("a" * 2_000_000) == 250_000
    assert count_tokens("\ud83d") == 1


@given(
    st.lists(st.integers(0, 29), unique=True, min_size=1),
    st.integers(0, 3000),
    st.sampled_from([(), (READ_RESULT_TOOL,)]),
    st.text(max_size=40),
)
def test_a_list_keeps_to_its_budget_in_every_format_with_whole_schemas(numbers, budget, builtins, hint):
    ranked = [f"shop.t{number}" for number in numbers]
    hints = dict.fromkeys(ranked, hint)
    tools = fit(catalogue(), ranked, max_tokens=budget, language="en", builtins=builtins, hints=hints)
    assert tools.tokens == counted(tools)
    assert tools.over_budget == (tools.tokens > budget) == (tools.warning is not None)
    assert not tools.over_budget or len(tools) == 1
    assert tools.names[0] == ranked[0]
    assert tools.names == [name for name in ranked if name in tools.names]
    shown = tools.export("anthropic")
    assert [item["name"] for item in shown[len(tools) :]] == [builtin.name for builtin in builtins]
    for name, item in zip(tools.names, shown, strict=False):
        assert without_prose(item["input_schema"]) == without_prose(catalogue().capabilities[name].parameters)


def test_nothing_is_shortened_while_there_is_room():
    tools = fit(catalogue(), ["shop.t9"], max_tokens=1200, language="en", hints={"shop.t9": "Say so."})
    (shown,) = tools.export("mcp")
    assert shown["description"] == tool(9).description + " Say so."
    assert shown["inputSchema"] == tool(9).parameters
    assert "Say so." not in str(fit(catalogue(), ["shop.t9"], max_tokens=1200, language="en").export("mcp"))


def test_the_best_keeps_its_prose_and_the_rest_keep_their_cautions_and_formats():
    ranked = [f"shop.t{number}" for number in range(10, 20)]
    best, *_, last = fit(catalogue(), ranked, max_tokens=900, language="en").export("mcp")
    assert best["description"] == tool(10).description
    assert last["description"] == "Looks up a parcel. Not for refunds."
    assert "YYYY-MM-DD" in last["inputSchema"]["properties"]["day"]["description"]


def test_a_tool_that_is_too_large_gives_way_unless_it_is_the_best():
    choices = {"type": "string", "enum": [f"warehouse {number}" for number in range(500)]}
    large = Capability(name="large", parameters={"properties": {"place": choices}})
    both = Catalogue({**catalogue().capabilities, "large": large})
    assert fit(both, ["shop.t1", "large", "shop.t2"], max_tokens=500, language="en").names == [
        "shop.t1",
        "shop.t2",
    ]
    tools = fit(both, ["large", "shop.t1"], max_tokens=500, language="zh")
    assert (tools.names, tools.over_budget) == (["large"], True)
    assert f"{tools.tokens} 个 token，超出了 500" in tools.warning
    assert tools.export("mcp")[0]["inputSchema"]["properties"]["place"] == choices


@pytest.mark.parametrize("budget", [None, 0, 100])
def test_an_empty_list_costs_nothing(budget):
    tools = fit(catalogue(), [], max_tokens=budget, language="en")
    assert (len(tools), tools.tokens, tools.over_budget, tools.export("openai")) == (0, 0, False, [])


async def test_900_tokens_hold_the_right_one_of_80_tools_for_95_percent_of_requests(make_reach):
    rows = {row["name"]: row for row in shared_rows("data/bfcl/tools.jsonl")[:80]}
    reach = await make_reach()
    for row in rows.values():
        manifest = {key: row[key] for key in ("name", "description", "parameters")}
        reach.register(manifest | {"access_level": "read"}, lambda **_: None)
    session = reach.session(user="u1", allow=["*"])
    found = []
    for request in shared_rows("data/bfcl/queries.jsonl"):
        if right := rows.keys() & request["gold"]:
            tools = await session.select(request["query"], max_tokens=900)
            assert counted(tools) == tools.tokens <= 900
            for name, item in zip(tools.names, tools.export("mcp"), strict=False):
                assert without_prose(item["inputSchema"]) == without_prose(rows[name]["parameters"])
            found.append(bool(right & set(tools.names)))
    assert sum(found) / len(found) >= 0.95
