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
    schema, more = _lifted(schema), [also_required] if isinstance(also_required, str) else also_required
    if more:
        stated = schema.get("required", [])
        both_lists = isinstance(stated, list) and isinstance(more, list)
        schema = schema | {
            "required": stated + [name for name in more if name not in stated] if both_lists else more
        }
    return schema if "type" in schema else {"type": "object"} | schema


def _is_map_of_properties(schema: JsonObject) -> bool:
    """Read as a schema, `{city: {type: string}}` would check nothing at all."""
    words = _SCHEMA_WORDS & schema.keys()
    return all(isinstance(value, dict) for value in schema.values()) and words <= {"type"}


def _lifted(schema: JsonObject) -> JsonObject:
    """With each property's own `required: true` moved to the list of the object that holds it."""
    properties = schema.get("properties")
    if not isinstance(properties, dict) or not any(map(_flagged, properties.values())):
        return schema
    flags = {name: str(each["required"]).lower() for name, each in properties.items() if _flagged(each)}
    lifted = {
        name: _lifted({key: value for key, value in each.items() if key != "required"})
        if name in flags
        else each
        for name, each in properties.items()
    }
    required = [name for name, flag in flags.items() if flag in ("true", "yes")]
    required += [name for name in schema.get("required") or () if name not in required]
    return schema | {"properties": lifted} | ({"required": required} if required else {})


def _flagged(schema: Json) -> bool:
    flag = schema.get("required") if isinstance(schema, dict) else None
    return isinstance(flag, bool) or (
        isinstance(flag, str) and flag.lower() in ("true", "yes", "false", "no")
    )
