import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach.config.sources import SourceConfig
from agent_reach.model.capability import Capability
from agent_reach.sources.openapi.description import Description
from agent_reach.sources.openapi.importer import import_description
from tests.openapi.building import INTEGER, TEXT, api, call, operation, parameter, record, ref, swagger
from tests.support.upstream import answer


def converted(document):
    description = Description("file:///api.json", "api.json")
    description.add(description.uri, document)
    return import_description("api", SourceConfig(openapi="x", base_url="http://127.0.0.1:1"), description)


def body_schema(body, schemas=None):
    (manifest,) = converted(api({"/a": {"post": operation("a", body=body)}}, schemas)).manifests
    return manifest["parameters"]


def accepts(schema, value):
    return jsonschema_rs.Draft202012Validator(schema).is_valid(value)


async def test_a_cyclic_schema_is_checked_at_every_depth(imported, upstream):
    dept = record("name", name=TEXT, subs={"type": "array", "items": ref("Dept")})
    paths = {"/depts": {"post": operation("add", body=ref("Dept"))}, "/ping": {"get": operation("ping")}}
    reach = await imported(api(paths, {"Dept": dept}))
    tools = await reach.session(user="u1", allow=["*"]).select("add", limit=2)
    assert len(reach.capabilities) == 2
    assert "Dept" in json.dumps(tools.export("openai"))

    refused = await call(reach, "add", {"name": "a", "subs": [{}]})
    assert refused.error == "invalid_params"
    assert "subs[0].name" in refused.text
    await call(reach, "add", {"name": "a", "subs": [{"name": "b"}]})
    assert [seen.json for seen in upstream.seen] == [{"name": "a", "subs": [{"name": "b"}]}]


async def test_the_parts_of_all_of_become_one_set_of_arguments(imported, upstream):
    parts = [
        {"properties": {"sku": TEXT}, "required": ["sku"]},
        {"properties": {"qty": INTEGER}, "required": ["qty"]},
    ]
    reach = await imported(api({"/cart": {"post": operation("add", body={"allOf": parts})}}))
    assert reach.capabilities["api.add"].parameters == record("sku", "qty", sku=TEXT, qty=INTEGER)
    assert (await call(reach, "add", {"sku": "A1"})).error == "invalid_params"
    await call(reach, "add", {"sku": "A1", "qty": 2})
    assert [seen.json for seen in upstream.seen] == [{"sku": "A1", "qty": 2}]


async def test_null_in_an_answer_is_kept_and_at_worst_a_warning(imported, upstream):
    tier = {"type": "string", "enum": ["gold", "basic"]}
    paths = {
        "/me": {"get": operation("me", returns=record(id=INTEGER, tier=tier | {"nullable": True}))},
        "/join": {"post": operation("join", returns=record(id=INTEGER, tier=tier))},
    }
    upstream.on("/me", {"id": 1, "tier": None})
    upstream.on("/join", answer({"id": 1, "tier": None}, 201))
    reach = await imported(api(paths))
    read, write = await call(reach, "me"), await call(reach, "join")
    assert (read.status, read.data) == (write.status, write.data) == ("success", {"id": 1, "tier": None})
    assert "differs" not in read.text
    assert "differs from the declared schema at $.tier" in write.text


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"type": "string", "enum": ["a"], "nullable": True}, ["a", None], ["b"]),
        ({"allOf": [ref("Size")], "nullable": True}, ["S", None], ["XL"]),
        ({"oneOf": [TEXT, INTEGER], "nullable": True}, ["a", 1, None], [True]),
        ({"type": "integer", "x-nullable": True}, [None], ["1"]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, [0.1], [0]),
        ({"type": "number", "maximum": 5, "exclusiveMaximum": False}, [5], [6]),
        ({"type": "number", "exclusiveMinimum": 0}, [1], [0]),
        ({"allOf": [{"type": "number", "maximum": 9}, {"type": "integer", "maximum": 20}]}, [9], [10, 1.5]),
        ({"allOf": [ref("Size"), {"enum": ["M", "XL"]}]}, ["M"], ["S", "XL"]),
        ({"type": "string", "enum": [1, 2]}, ["1"], [1]),
        ({"type": "array", "items": TEXT, "enum": ["a"]}, [["a"]], [["b"]]),
        ({"type": "array", "items": [TEXT, INTEGER]}, [["a", 1]], [[1, "a"]]),
        ({"type": "Long", "pattern": "[", "minLength": -1}, [1], ["a"]),
        ({"properties": {"a": {"type": "string", "required": True}}}, [{"a": "x"}], [{}]),
        (record(nullable=TEXT, type=TEXT, readOnly=TEXT), [{"type": "x"}], [{"nullable": 1}, None]),
    ],
)
def test_older_and_sloppy_spellings_keep_their_meaning(field, good, bad):
    schema = body_schema(record(v=field), {"Size": {"type": "string", "enum": ["S", "M"]}})
    assert all(accepts(schema, {"v": value}) for value in good)
    assert not any(accepts(schema, {"v": value}) for value in bad)


def test_read_only_fields_are_not_asked_for_even_where_another_part_requires_them():
    schemas = {"Id": INTEGER | {"readOnly": True}, "Base": record(id=ref("Id"), name=TEXT)}
    schema = body_schema({"allOf": [ref("Base"), {"required": ["id", "name"]}]}, schemas)
    assert schema == record("name", name=TEXT)


@pytest.mark.parametrize("entry", ["Pet", "Cat"])
def test_children_inherit_from_a_parent_that_lists_them(entry):
    tags = {"propertyName": "kind", "mapping": {"cat": ref("Cat")["$ref"]}}
    schemas = {
        "Pet": record("name", name=TEXT, kind=TEXT)
        | {"oneOf": [ref("Cat"), ref("Dog")], "discriminator": tags},
        "Cat": {"allOf": [ref("Pet"), record(lives=INTEGER)]},
        "Dog": {"allOf": [ref("Pet"), record(bark=TEXT)]},
    }
    schema = body_schema(record(first=ref(entry), pet=ref("Pet")), schemas)
    assert accepts(schema, {"pet": {"kind": "cat", "name": "a", "lives": 9}})
    assert accepts(schema, {"pet": {"kind": "Dog", "name": "a"}})
    assert not accepts(schema, {"pet": {"kind": "cat", "name": "a", "lives": "nine"}})
    assert not accepts(schema, {"first": {"kind": "cat"}})


@pytest.mark.parametrize("wrap", [lambda s: s, lambda s: {"allOf": [s, record(extra=TEXT)]}])
def test_schemas_grow_in_step_with_a_description_that_doubles_at_each_level(wrap):
    levels = 1000
    schemas = {f"L{n}": record(a=wrap(ref(f"L{n + 1}")), b=wrap(ref(f"L{n + 1}"))) for n in range(levels)}
    document = api(
        {"/a": {"post": operation("a", body=ref("L0"), returns=ref("L0"))}},
        schemas | {f"L{levels}": record()},
    )
    (manifest,) = converted(document).manifests
    assert len(json.dumps(manifest)) < 10 * len(json.dumps(document))
    assert not accepts(manifest["parameters"], {"a": {"b": {"a": {"b": {"a": {"b": 1}}}}}})


def test_an_operation_that_cannot_be_imported_is_reported_and_the_rest_load():
    paths = {
        "/dangling": {"post": operation("a", body=ref("Gone"))},
        "/loop": {"post": operation("b", body=ref("Loop"))},
        "/own-part": {"post": operation("c", body=ref("OwnPart"))},
        "/style": {"get": operation("d", parameter("q", style="zigzag"))},
        "/../admin": {"get": operation("e")},
        "/blank": {"get": None},
        "/fine": {"get": operation("fine", returns=ref("Gone"), deprecated=True)},
    }
    imported = converted(api(paths, {"Loop": ref("Loop"), "OwnPart": {"allOf": [ref("OwnPart")]}}))
    assert [manifest["name"] for manifest in imported.manifests] == ["api.fine"]
    assert {problem.message.split()[1] for problem in imported.skipped} == set(paths) - {"/fine"}
    assert any("schemas/Gone, which does not exist" in problem.message for problem in imported.skipped)


KEYS = st.sampled_from(
    [
        "type",
        "properties",
        "items",
        "required",
        "enum",
        "allOf",
        "oneOf",
        "anyOf",
        "not",
        "nullable",
        "minimum",
        "exclusiveMinimum",
        "pattern",
        "format",
        "default",
        "const",
        "description",
        "title",
        "additionalProperties",
        "discriminator",
        "propertyName",
        "readOnly",
        "$ref",
        "schema",
        "content",
        "in",
        "name",
        "style",
        "code",
        "msg",
        "example",
        "examples",
        "encoding",
        "contentMediaType",
    ]
)
WORDS = st.sampled_from(["string", "object", "array", "null", "file", "query", "body", "#/x/A", "#/x/B", "("])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=14,
)
OBJECTS = st.dictionaries(KEYS, JUNK, max_size=5)


@settings(max_examples=150)
@given(OBJECTS, OBJECTS, st.sampled_from(["application/json", "multipart/form-data", "text/xml", None]))
def test_whatever_a_description_holds_what_is_imported_is_valid(first, second, media_type):
    parameters = [{"name": "p", "in": "query", "schema": second} | first]
    raw = operation("a", *parameters, body=first, media_type=media_type or "", returns=second)
    imported = converted((api if media_type else swagger)({"/a": {"post": raw}}, x={"A": first, "B": second}))
    assert len(imported.manifests) + len(imported.skipped) == 1
    for manifest in imported.manifests:
        Capability.model_validate(manifest)
        jsonschema_rs.Draft202012Validator(manifest["parameters"])
        jsonschema_rs.Draft202012Validator(manifest.get("returns", {}))
