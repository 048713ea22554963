import asyncio
import json

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.needs import shared_rows

NODE = {"$ref": "#/$defs/node"}
PROPERTIES = {
    "n": {"type": "integer", "minimum": 0},
    "flag": {"type": ["boolean", "null"]},
    "kind": {"enum": ["a", "B", 1], "x-aliases": {"a": ["甲"]}},
    "day": {"type": "string", "format": "date"},
    "list": {"type": "array", "items": {"anyOf": [{"type": "number"}, NODE]}, "uniqueItems": True},
    "node": {"oneOf": [NODE, {"type": "null"}]},
}
SCHEMA = {
    "type": "object",
    "properties": PROPERTIES,
    "$defs": {"node": {"type": "object", "properties": PROPERTIES, "additionalProperties": False}},
}
NAMES = st.sampled_from(list(PROPERTIES))
LIKELY = st.sampled_from(["3", "true", "b", "甲", "昨天", "2月30日", "{}", "[1]", "\ud800", "{x}", 10**30])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | LIKELY,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(NAMES | st.text(), inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=6,
)
ARGUMENTS = st.dictionaries(NAMES, VALUES, max_size=2)


async def test_no_value_makes_a_call_raise_or_reaches_the_handler_invalid(tool):
    anything = tool(parameters=SCHEMA)
    reference = jsonschema.Draft202012Validator(SCHEMA)
    loop = asyncio.get_running_loop()

    @settings(max_examples=500)
    @given(ARGUMENTS | ARGUMENTS.map(json.dumps) | VALUES)
    def check(sent):
        result = asyncio.run_coroutine_threadsafe(anything.call(sent), loop).result()
        assert result.status == "success" or result.error == "invalid_params", result.text
        result.text.encode()
        if result.ok:
            reference.validate(anything.received[-1])

    await asyncio.to_thread(check)
    assert len(anything.received) > 20


@pytest.mark.parametrize("data_set", ["bfcl", "acebench_zh"])
async def test_reference_calls(tool, data_set):
    schemas = {row["name"]: row["parameters"] for row in shared_rows(f"data/{data_set}/tools.jsonl")}
    calls = shared_rows(f"data/{data_set}/calls.jsonl")
    tools = {name: tool(parameters=schemas[name]) for name in {call["tool"] for call in calls}}
    unchanged = 0
    for call in calls:
        called, schema, sent = tools[call["tool"]], schemas[call["tool"]], call["arguments"]
        named = schema.get("properties", {})
        if call["valid"] and (not named or sent.keys() <= named.keys()):
            received = await called.gets(sent)
            assert json.dumps({name: received[name] for name in sent}) == json.dumps(sent)
            assert all(received[name] == named[name]["default"] for name in received.keys() - sent.keys())
            unchanged += 1
        elif (result := await called.call(sent)).ok:
            jsonschema.Draft202012Validator(schema).validate(called.received[-1])
        else:
            assert result.error == "invalid_params", result.text
    assert unchanged > 0.8 * len(calls)
