"""Gemini's `parameters`: a subset of OpenAPI 3.0, with no references and a type on every value."""

import re

from agent_reach.formats.schemas import DEFS, described, merged
from agent_reach.model.json import Json, JsonObject, dumps

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_KEPT = {
    "string": ("minLength", "maxLength", "pattern"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
    "object": ("minProperties", "maxProperties"),
}
_FORMATS = {"string": ("date-time",), "integer": ("int32", "int64"), "number": ("float", "double")}
_IN_WORDS = ("format", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_UNTYPED = ("string", "number", "boolean")
_UNROLLED = 2
"""How often a definition is written out inside itself."""
_MOST_NODES = 2000
"""Writing out shared definitions can double a schema at each level."""


class _TooWide(Exception):
    """The subset cannot say this."""


class _Endless(_TooWide):
    """A definition has been unrolled as far as it goes."""


def gemini_parameters(schema: JsonObject) -> JsonObject:
    """The field of a function declaration that carries `schema`, which must be `portable`.

    What the subset cannot say, such as a free-form object, goes in Gemini's field for full JSON Schema.
    """
    if not schema["properties"] and not schema.get("additionalProperties"):
        return {}
    if all(map(_NAME.fullmatch, schema["properties"])):
        try:
            return {"parameters": _Narrower(schema.get("$defs", {})).narrow(schema, ())}
        except _TooWide:
            pass
    return {"parameters_json_schema": schema}


class _Narrower:
    def __init__(self, definitions: JsonObject) -> None:
        self._definitions = definitions
        self._nodes = 0

    def narrow(self, schema: JsonObject, entered: tuple[str, ...]) -> JsonObject:
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise _TooWide
        schema = dict(schema)
        if reference := schema.pop("$ref", None):
            if entered.count(reference) >= _UNROLLED:
                raise _Endless
            target = self._definitions[reference.removeprefix(DEFS)]
            return self.narrow(merged(schema, target), (*entered, reference))
        if parts := schema.pop("allOf", None):
            return self.narrow(self._joined(schema, parts), entered)
        if "const" in schema:
            schema["enum"] = [schema.pop("const")]
        notes = {key: schema.pop(key) for key in ("description", "default") if schema.get(key) is not None}
        options = schema.pop("anyOf", None) or schema.pop("oneOf", None)
        if options:
            narrowed = _union([self.narrow(merged(option, schema), entered) for option in options])
        else:
            narrowed = _union([self._typed(schema, kind, entered) for kind in _kinds(schema)])
        own_words = narrowed.get("description") if "description" in notes else None
        return described(narrowed | notes, own_words) if own_words else narrowed | notes

    def _joined(self, schema: JsonObject, parts: list[JsonObject]) -> JsonObject:
        for part in parts:
            if "$ref" in schema and "$ref" in part:
                schema = merged(schema, self._definitions[part["$ref"].removeprefix(DEFS)])
            schema = merged(schema, part)
        return schema

    def _typed(self, schema: JsonObject, kind: str, entered: tuple[str, ...]) -> JsonObject:
        node = {"type": kind} | {key: schema[key] for key in _KEPT.get(kind, ()) if key in schema}
        if kind == "object":
            node |= self._properties(schema, entered)
        elif kind == "array":
            stated = (*schema.get("prefixItems", ()), schema.get("items"))
            items = [item for item in stated if item and isinstance(item, dict)]
            node["items"] = _standing_alone(_union([self.narrow(item, entered) for item in items or [{}]]))
        if schema.get("format") in _FORMATS.get(kind, ()):
            node["format"] = schema["format"]
        unsaid = {key: schema[key] for key in _IN_WORDS if key in schema and key not in node}
        values = [value for value in schema.get("enum", ()) if _fits(value, kind)]
        if values and kind == "string":
            node["enum"] = values
        elif values and kind == "integer":
            node |= {"format": "enum", "enum": [str(value) for value in values]}
        elif values:
            unsaid["enum"] = values
        if unsaid:
            node["description"] = f"({', '.join(f'{key}: {dumps(value)}' for key, value in unsaid.items())})"
        return node

    def _properties(self, schema: JsonObject, entered: tuple[str, ...]) -> JsonObject:
        required = schema.get("required", ())
        properties = {}
        stated = schema.get("properties", {})
        for name in dict.fromkeys([*stated, *required]):
            try:
                properties[name] = _standing_alone(self.narrow(stated.get(name, {}), entered))
            except _Endless:
                if name in required:
                    raise
        if not properties:
            raise _Endless if stated else _TooWide
        return {"properties": properties} | ({"required": list(required)} if required else {})


def _kinds(schema: JsonObject) -> list[str]:
    stated = schema.get("type") or [_TYPES.get(type(value), "null") for value in schema.get("enum", ())]
    return [stated] if isinstance(stated, str) else list(dict.fromkeys(stated or _UNTYPED))


def _fits(value: Json, kind: str) -> bool:
    found = _TYPES.get(type(value))
    return found == kind or (found, kind) == ("integer", "number")


def _union(options: list[JsonObject]) -> JsonObject:
    """`anyOf`, with null as `nullable`, and as one schema where one will do."""
    nullable = any(option.get("type") == "null" or option.get("nullable") for option in options)
    flat = [inner for option in options for inner in option.get("anyOf", [option])]
    real = list({dumps(option): option for option in flat if option["type"] != "null"}.values())
    if len(real) > 1 and all(option.keys() == {"type", "enum"} for option in real):
        real = [{"type": "string", "enum": list(dict.fromkeys(v for option in real for v in option["enum"]))}]
    if not real:
        return {"type": "null"}
    union = {"anyOf": real} if len(real) > 1 else real[0]
    return union | {"nullable": True} if nullable else union


def _standing_alone(schema: JsonObject) -> JsonObject:
    """OpenAPI 3.0 has no type for null by itself."""
    return schema | {"type": "string", "nullable": True} if schema.get("type") == "null" else schema
