"""The other ways in which manifests are written. They are translated here, and nothing else knows them."""

from agent_reach.model.json import Json, JsonObject

_ANY_CASE = {"access_level": str.lower, "risk_level": str.lower, "mode": str.lower, "method": str.upper}
_SCHEMA_WORDS = frozenset(
    {"type", "properties", "$ref", "$schema", "allOf", "anyOf", "oneOf", "additionalProperties"}
)


class Conflict(ValueError):
    """Two spellings of one field."""

    def __init__(self, key: str, other: str) -> None:
        super().__init__(f"`{key}` and `{other}` say the same thing in two ways.")
        self.key = key


def canonical(manifest: JsonObject) -> JsonObject:
    """A copy in the one spelling that `Capability` reads. Raises `Conflict`."""
    if isinstance(inner := manifest.get("capability"), dict):
        manifest = {key: value for key, value in manifest.items() if key != "capability"} | inner
    fields = {key: value for key, value in manifest.items() if value is not None}
    if "tool_name" in fields:
        _set(fields, "name", fields.pop("tool_name"), "tool_name")
    if "domain" in fields and "action" in fields:
        _set(fields, "name", f"{fields.pop('domain')}.{fields.pop('action')}", "action")
    if "params" in fields:
        params = fields.pop("params")
        _set(fields, "parameters", {"type": "object", "properties": params}, "params")
    if "required" in fields:
        fields.setdefault("parameters", {})
    if isinstance(fields.get("parameters"), dict):
        fields["parameters"] = _schema(fields["parameters"], fields.pop("required", []))
    for key, change in _ANY_CASE.items():
        if isinstance(fields.get(key), str):
            fields[key] = change(fields[key])
    return fields


def _set(fields: JsonObject, key: str, value: Json, spelled: str) -> None:
    if fields.setdefault(key, value) != value:
        raise Conflict(spelled, key)


def _schema(schema: JsonObject, also_required: Json) -> JsonObject:
    if _is_map_of_properties(schema):
        schema = {"type": "object", "properties": schema}
    schema = requiring(_lifted(schema), [also_required] if isinstance(also_required, str) else also_required)
    return schema if "type" in schema else {"type": "object"} | schema


def requiring(schema: JsonObject, names: Json) -> JsonObject:
    """With these names required too. What is not a list is left for the schema's check to report."""
    stated = schema.get("required", [])
    if not names or not isinstance(stated, list):
        return schema
    both = stated + [name for name in names if name not in stated] if isinstance(names, list) else names
    return schema | {"required": both}


def _is_map_of_properties(schema: JsonObject) -> bool:
    """Read as a schema, `{city: {type: string}}` would check nothing at all."""
    words = _SCHEMA_WORDS & schema.keys()
    return all(isinstance(value, dict) for value in schema.values()) and words <= {"type"}


def _lifted(schema: JsonObject) -> JsonObject:
    """With each property's own `required: true` moved to the list of the object that holds it."""
    if isinstance(schema.get("items"), dict):
        schema = schema | {"items": _lifted(schema["items"])}
    if not isinstance(schema.get("properties"), dict):
        return schema
    properties, required = {}, []
    for name, each in schema["properties"].items():
        if _flagged(each):
            each = dict(each)
            if str(each.pop("required")).lower() in ("true", "yes"):
                required.append(name)
        properties[name] = _lifted(each) if isinstance(each, dict) else each
    return requiring(schema | {"properties": properties}, required)


def _flagged(schema: Json) -> bool:
    flag = schema.get("required") if isinstance(schema, dict) else None
    return isinstance(flag, bool) or (
        isinstance(flag, str) and flag.lower() in ("true", "yes", "false", "no")
    )
