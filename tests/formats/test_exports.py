import copy
import json
import re

import jsonschema_rs
import pytest
from anthropic.types import ToolParam
from google.genai.types import FunctionDeclaration
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp.types import Tool
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.responses import FunctionTool
from pydantic import TypeAdapter

from agent_reach.formats.exports import FORMATS, export
from agent_reach.formats.names import ExportNames
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import ReachError
from agent_reach.results.handles import READ_RESULT_TOOL
from agent_reach.selection.budget import fit
from tests.support.needs import shared_rows

SDK_TYPES = {
    "openai": TypeAdapter(ChatCompletionFunctionToolParam).validate_python,
    "openai-responses": FunctionTool.model_validate,
    "anthropic": TypeAdapter(ToolParam).validate_python,
    "gemini": FunctionDeclaration.model_validate,
    "mcp": Tool.model_validate,
}
GEMINI_KEYS = {"type", "description", "default", "nullable", "enum", "format", "anyOf", "items", "properties"}
GEMINI_KEYS |= {"required", "pattern", "minimum", "maximum"}
GEMINI_KEYS |= {bound + what for bound in ("min", "max") for what in ("Length", "Items", "Properties")}
STRING = {"type": "string"}


def catalogue_of(*capabilities):
    return Catalogue({capability.name: capability for capability in capabilities})


def exported(parameters, format, **fields):
    capability = Capability(name="t", parameters=parameters, **fields)
    (tool,) = export(catalogue_of(capability), [capability], format)
    check(tool, format)
    return tool


def schema_of(tool):
    tool = tool.get("function", tool)
    keys = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
    return next((tool[key] for key in keys if key in tool), None)


def check(tool, format):
    """The provider's own types, and the rules that they leave unsaid."""
    SDK_TYPES[format](tool)
    assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", tool.get("function", tool)["name"])
    schema = schema_of(tool)
    if format == "gemini" and "parameters_json_schema" not in tool:
        if schema:
            assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name) for name in schema["properties"])
            check_gemini(schema)
        return
    assert schema["type"] == "object"
    assert isinstance(schema["properties"], dict)
    assert not schema.keys() & {"oneOf", "anyOf", "allOf", "not", "enum", "$ref"}
    assert jsonschema_rs.meta.is_valid(schema)
    assert set(re.findall(r'"\$ref": "#/\$defs/([^"]*)"', json.dumps(schema))) == set(schema.get("$defs", ()))
    if format == "anthropic":
        assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in schema["properties"])


def check_gemini(node):
    assert node.keys() <= GEMINI_KEYS
    assert all(isinstance(value, str) for value in node.get("enum", ()))
    if "anyOf" in node:
        children = node["anyOf"]
    elif node["type"] == "object":
        children = node["properties"].values()
        assert children
        assert set(node.get("required", ())) <= node["properties"].keys()
    else:
        assert node["type"] in ("string", "integer", "number", "boolean", "array")
        children = [node["items"]] if node["type"] == "array" else []
    for child in children:
        check_gemini(child)


@pytest.mark.parametrize("data_set", ["toole", "bfcl", "acebench_zh"])
def test_every_public_tool_exports_to_every_format(data_set):
    fields = ("name", "description", "parameters")
    rows = shared_rows(f"data/{data_set}/tools.jsonl")
    catalogue = catalogue_of(*(Capability(**{key: row[key] for key in fields if key in row}) for row in rows))
    names = catalogue.derived(ExportNames)
    for capability in catalogue.capabilities.values():
        for format in FORMATS:
            (tool,) = export(catalogue, [capability], format)
            check(tool, format)
            assert names.registered(tool.get("function", tool)["name"]) == capability.name
            schema = schema_of(tool) or {"properties": {}}
            shown = [*schema["properties"], *(key[1:-1] for key in schema.get("patternProperties", ()))]
            assert set(shown) >= set(capability.parameters.get("properties", ()))
            assert schema.get("required", []) == capability.parameters.get("required", [])


def test_a_schema_with_no_properties_gets_them_and_the_original_does_not():
    capability = Capability(name="t", parameters={"type": "object"})
    (tool,) = export(catalogue_of(capability), [capability], "openai")
    assert tool["function"]["parameters"] == {"type": "object", "properties": {}}
    assert capability.parameters == {"type": "object"}


@pytest.mark.parametrize("format", FORMATS)
def test_changing_an_export_changes_nothing_else(format):
    parameters = {"type": "object", "properties": {"a": {"type": "string", "enum": ["x"]}}}
    capability = Capability(name="t", parameters=copy.deepcopy(parameters))
    catalogue = catalogue_of(capability)
    schema_of(export(catalogue, [capability], format)[0])["properties"]["a"]["enum"].append("y")
    assert schema_of(export(catalogue, [capability], format)[0]) == parameters == capability.parameters


@pytest.mark.parametrize("format", FORMATS)
def test_extensions_and_bound_parameters_stay_at_home(format):
    place = {"type": "object", "properties": {"x-ray": STRING | {"x-aliases": {"a": ["b"]}}}}
    properties = {"user_id": STRING, "place": place | {"default": {"x-ray": "a"}}}
    parameters = {"type": "object", "x-internal": 1, "properties": properties, "required": ["user_id"]}
    assert schema_of(exported(parameters, format, bind={"user_id": "user"})) == {
        "type": "object",
        "properties": {
            "place": {"type": "object", "properties": {"x-ray": STRING}, "default": {"x-ray": "a"}}
        },
    }


def test_gemini_gets_a_type_on_every_object_and_items_in_every_array():
    properties = {
        "ship": {"properties": {"type": STRING}},
        "grid": {"type": "array", "items": {"type": "array"}},
    }
    shown = exported({"type": "object", "properties": properties}, "gemini")["parameters"]["properties"]
    assert shown["ship"] == {"type": "object", "properties": {"type": STRING}}
    assert shown["grid"]["items"]["items"]


@pytest.mark.parametrize(
    ("written", "narrowed"),
    [
        ({"anyOf": [STRING, {"type": "null"}]}, {"type": "string", "nullable": True}),
        (
            {"type": ["string", "null"], "enum": ["a", None]},
            {"type": "string", "enum": ["a"], "nullable": True},
        ),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, {"type": "string", "enum": ["a", "b"]}),
        ({"enum": [1, 2]}, {"type": "integer", "format": "enum", "enum": ["1", "2"]}),
        ({"type": "number", "enum": [0.5, 1]}, {"type": "number", "description": "(enum: [0.5,1])"}),
        (
            {"type": "string", "format": "date", "description": "Day."},
            {"type": "string", "description": 'Day. (format: "date")'},
        ),
        ({"allOf": [STRING, {"maxLength": 3}]}, {"type": "string", "maxLength": 3}),
        ({"type": "array", "items": [STRING, STRING]}, {"type": "array", "items": STRING}),
    ],
)
def test_gemini_keeps_the_meaning_in_its_own_terms(written, narrowed):
    assert exported({"properties": {"a": written}}, "gemini")["parameters"]["properties"]["a"] == narrowed


@pytest.mark.parametrize("properties", [{"仓库": STRING}, {"tags": {"type": "object"}}])
def test_what_geminis_subset_cannot_say_goes_as_json_schema(properties):
    assert (
        exported({"properties": properties}, "gemini")["parameters_json_schema"]["properties"] == properties
    )


def test_anthropic_gets_an_equal_schema_for_names_that_it_refuses():
    properties = {"filter[id]": {"type": "integer"}, "q": STRING}
    parameters = {"properties": properties, "required": ["filter[id]"], "additionalProperties": False}
    valid = jsonschema_rs.validator_for(exported(parameters, "anthropic")["input_schema"]).is_valid
    assert valid({"filter[id]": 1, "q": "a"})
    assert not valid({"filter[id]": "a"})


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("reference", ["#/definitions/Dept", "#"])
def test_a_cycle_is_exported_and_unused_definitions_are_not(format, reference):
    subs = {"type": "array", "items": {"$ref": reference}}
    dept = {"type": "object", "required": ["name"], "properties": {"name": STRING, "subs": subs}}
    root = dept if reference == "#" else {"$ref": reference}
    schema = schema_of(exported(root | {"definitions": {"Dept": dept, "Unused": STRING}}, format))
    valid = jsonschema_rs.validator_for(schema).is_valid
    assert valid({"name": "a", "subs": [{"name": "b"}]})
    assert not valid({"name": "a", "subs": [{}]})
    assert "Unused" not in json.dumps(schema)


def test_definitions_that_double_at_each_level_are_not_written_out():
    pair = lambda level: {"properties": {side: {"$ref": f"#/$defs/d{level}"} for side in "ab"}}  # noqa: E731
    definitions = {f"d{level}": pair(level + 1) for level in range(40)} | {"d40": STRING}
    assert len(json.dumps(exported(pair(0) | {"$defs": definitions}, "gemini"))) < 10_000


@pytest.mark.parametrize("format", FORMATS)
def test_combinators_at_the_root_become_one_object(format):
    options = [
        {"properties": {"by": {"const": kind}, kind: STRING}, "required": ["by", kind]}
        for kind in ("id", "email")
    ]
    parts = [{"properties": {"sku": STRING}, "required": ["sku"]}, {"oneOf": options}]
    schema = schema_of(exported({"allOf": parts}, format))
    assert schema["properties"].keys() == {"sku", "by", "id", "email"}
    assert schema["required"] == ["sku", "by"]
    assert schema["description"] == "Give one of: id | email."
    assert jsonschema_rs.is_valid(schema, {"sku": "A", "by": "email", "email": "a@b.c"})


@pytest.mark.parametrize("format", FORMATS)
def test_one_tool_that_cannot_be_expressed_does_not_spoil_the_list(format, caplog):
    good = Capability(name="good", parameters={"properties": {"a": STRING}})
    bad = Capability(name="bad", description="half a pair: \ud83d", parameters={"properties": ["a"]})
    tools = export(catalogue_of(bad, good), [bad, good], format)
    for tool in tools:
        check(tool, format)
    assert schema_of(tools[1])["properties"] == {"a": STRING}
    assert "'bad' is exported without its parameters" in caplog.text


@pytest.mark.parametrize(
    ("fields", "annotations"),
    [
        ({"access_level": "read"}, {"readOnlyHint": True}),
        ({}, {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False}),
        (
            {"access_level": "write", "risk_level": "low", "idempotent": True},
            {"readOnlyHint": False, "destructiveHint": False, "idempotentHint": True},
        ),
    ],
)
def test_mcp_annotations_claim_only_what_the_manifest_states(fields, annotations):
    assert exported({}, "mcp", **fields)["annotations"] == annotations


def test_past_a_providers_limit_the_best_and_the_built_ins_are_kept(caplog):
    catalogue = catalogue_of(*(Capability(name=f"t{number}") for number in range(520)))
    ranked = list(catalogue.capabilities)
    tools = fit(catalogue, ranked, max_tokens=None, language="en", builtins=[READ_RESULT_TOOL])
    assert [tool["function"]["name"] for tool in tools.export("openai")] == [*ranked[:127], "read_result"]
    assert "openai takes at most 128 tools" in caplog.text
    assert (len(tools.export("gemini")), len(tools.export("mcp"))) == (512, 521)


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(ReachError, match="openai, openai-responses, anthropic, gemini, mcp"):
        export(Catalogue(), [], "claude")


def schemas(children):
    named = st.dictionaries(st.sampled_from(["a", "type", "items", "名"]), children, max_size=3)
    return st.one_of(
        st.builds(lambda found: {"properties": found, "required": list(found)[:1]}, named),
        st.builds(lambda item: {"type": "array", "items": item}, children),
        st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(children, min_size=1, max_size=2)
        ),
    )


LEAVES = [True, {}, STRING, {"type": "null"}, {"type": ["integer", "array"]}, {"enum": [1, "a", None]}]
SCHEMAS = st.recursive(
    st.sampled_from([*LEAVES, {"$ref": "#"}, {"$ref": "#/$defs/d"}]), schemas, max_leaves=8
)


@settings(max_examples=150)
@given(schemas(SCHEMAS), SCHEMAS)
def test_any_schema_exports_within_the_rules_with_its_parameters(parameters, definition):
    for format in FORMATS:
        schema = schema_of(exported(parameters | {"$defs": {"d": definition}}, format)) or {}
        assert set(schema.get("required", ())) >= set(parameters.get("required", ()))
