"""Combines converted schemas. They are shared between operations, so none is ever changed in place."""

from agent_reach.model.json import JsonObject
from agent_reach.sources.openapi.keywords import types_of

NOTES = frozenset({"title", "description", "default", "examples", "deprecated", "x-aliases", "x-prefer"})
_NULL = {"type": "null"}
_COMPOSED = frozenset({"$ref", "allOf", "anyOf", "oneOf", "not", "const"})
_LOWER = frozenset({"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"})
_UPPER = frozenset({"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"})


def merged(first: JsonObject, second: JsonObject) -> JsonObject:
    """One schema for what both demand. Where they contradict each other, `second` is taken as an override."""
    if not first or not second:
        return first or second
    both = dict(first)
    apart: JsonObject = {}
    for key, theirs in second.items():
        ours = both.setdefault(key, theirs)
        if ours is theirs or ours == theirs:
            continue
        if key in ("properties", "patternProperties", "dependentSchemas"):
            both[key] = ours | {name: merged(ours.get(name, {}), schema) for name, schema in theirs.items()}
        elif key == "items" and isinstance(ours, dict) and isinstance(theirs, dict):
            both[key] = merged(ours, theirs)
        elif key in ("required", "allOf"):
            both[key] = ours + [item for item in theirs if item not in ours]
        elif key == "type":
            both[key] = _common_types(first, second) or theirs
        elif key == "enum":
            both[key] = [value for value in theirs if value in ours] or theirs
        elif key in _LOWER or key in _UPPER:
            both[key] = (max if key in _LOWER else min)(ours, theirs)
        elif key in NOTES or key in ("format", "const", "additionalProperties") or key.startswith("content"):
            both[key] = theirs
        else:
            apart[key] = theirs
    if apart:
        both["allOf"] = [*both.get("allOf", ()), apart]
    return both


def or_null(schema: JsonObject) -> JsonObject:
    if not _COMPOSED.isdisjoint(schema):
        notes = {key: value for key, value in schema.items() if key in NOTES}
        return {"anyOf": [{key: schema[key] for key in schema if key not in NOTES}, _NULL]} | notes
    widened = dict(schema)
    if "type" in schema and "null" not in types_of(schema):
        widened["type"] = [*types_of(schema), "null"]
    if "enum" in schema and None not in schema["enum"]:
        widened["enum"] = [*schema["enum"], None]
    return widened


def without_null(schema: JsonObject) -> JsonObject:
    """For places that have no way to write null, such as a query."""
    for key in ("anyOf", "oneOf"):
        branches = [branch for branch in schema.get(key, ()) if branch.get("type") != "null"]
        if 0 < len(branches) < len(schema.get(key, ())):
            rest = {name: value for name, value in schema.items() if name != key}
            schema = merged(branches[0], rest) if len(branches) == 1 else rest | {key: branches}
    types = [name for name in types_of(schema) if name != "null"]
    if 0 < len(types) < len(types_of(schema)):
        schema = schema | {"type": types[0] if len(types) == 1 else types}
    if None in schema.get("enum", ()) and len(schema["enum"]) > 1:
        schema = schema | {"enum": [value for value in schema["enum"] if value is not None]}
    return schema


def _common_types(first: JsonObject, second: JsonObject) -> str | list[str]:
    ours, theirs = types_of(first), types_of(second)
    common = [name for name in ours if name in theirs]
    if "number" not in common and all({"integer", "number"} & set(side) for side in (ours, theirs)):
        common = list(dict.fromkeys(["integer", *common]))
    return common[0] if len(common) == 1 else common
