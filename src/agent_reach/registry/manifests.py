"""From manifests, in files or in Python, to checked definitions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import jsonschema_rs

from agent_reach.arguments.schema import Schema, UnusableSchema
from agent_reach.model.capability import RESERVED_NAMES, Capability
from agent_reach.model.catalogue import Handler
from agent_reach.model.errors import Problem
from agent_reach.model.json import Json, JsonObject, dumps
from agent_reach.model.route import Route
from agent_reach.registry.origin import Origin
from agent_reach.registry.spellings import Conflict, canonical
from agent_reach.registry.syntax import MOST_FAULTS
from agent_reach.registry.validation import validated
from agent_reach.registry.variables import expanded, variables_in

LISTS = ("capabilities", "tools", "routes")
_ADDRESSES = ("endpoint", "health_endpoint")
_LARGEST_SCHEMA_BYTES = 2 << 20
"""Kubernetes' largest has 300 KB."""
_CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|passw|cookie|session|signature", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Definition:
    value: Capability | Route
    origin: Origin
    handler: Handler | None = None

    @property
    def key(self) -> tuple[type, str]:
        return (Route, self.value.intent) if isinstance(self.value, Route) else (Capability, self.value.name)

    def says_the_same(self, other: "Definition") -> bool:
        """To `==` alone, a schema's `0` is `false`."""
        one, another = self.value, other.value
        return one is another or (one == another and one.model_dump_json() == another.model_dump_json())


def definitions_in(
    data: Json, origin: Origin, problems: list[Problem], *, expand: bool
) -> Iterator[Definition]:
    """One manifest or route, a list of them, or such lists under `capabilities`, `tools` and `routes`."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            if len(problems) < MOST_FAULTS:
                yield from definitions_in(item, origin.at(index), problems, expand=expand)
    elif not isinstance(data, dict):
        if data is not None:
            problems.append(
                origin.problem("This is not a manifest.", "Write `name: …` and the other fields.")
            )
    elif data and data.keys() <= set(LISTS):
        for key, items in data.items():
            yield from definitions_in(items, origin.at(key), problems, expand=expand)
    elif "intent" in data or "primary_paths" in data:
        if route := validated(Route, data, origin, problems):
            yield Definition(route, origin)
    else:
        origin = origin.at("capability") if "capability" in data else origin
        if capability := capability_of(fields_of(data, origin, problems, expand=expand), origin, problems):
            yield Definition(capability, origin)


def fields_of(
    manifest: JsonObject, origin: Origin, problems: list[Problem], *, expand: bool
) -> JsonObject | None:
    """Only addresses and headers take variables: in a template, `${amount}` is a price."""
    try:
        fields = canonical(manifest)
    except Conflict as conflict:
        problems.append(origin.at(conflict.key).problem(str(conflict), "Keep one."))
        return None
    if expand:
        fields |= {
            key: expanded(fields[key], origin.at(key), problems) for key in _ADDRESSES if key in fields
        }
        if isinstance(request := fields.get("request"), dict) and isinstance(request.get("headers"), dict):
            headers = _headers(request["headers"], origin.at("request", "headers"), problems)
            fields["request"] = request | {"headers": headers}
    return fields


def _headers(headers: JsonObject, origin: Origin, problems: list[Problem]) -> Json:
    """A definition is shown, stored and published, so a secret must not be written into one."""
    for name, value in headers.items():
        if _CREDENTIAL_HEADER.search(name) and variables_in(str(value)):
            remedy = f"Put `header: {{{name}: …}}` in an entry of `credentials`, and name that in `auth`."
            fault = f"The header {name} looks like a credential, which would not be kept secret here."
            problems.append(origin.at(name).problem(fault, remedy))
    return expanded(headers, origin, problems)


def capability_of(fields: JsonObject | None, origin: Origin, problems: list[Problem]) -> Capability | None:
    if fields is None:
        return None
    name, before = fields.get("name"), len(problems)
    capability = validated(Capability, fields, origin, problems, of=name if isinstance(name, str) else "")
    if isinstance(name, str) and name in RESERVED_NAMES:
        problems.append(origin.problem(f"`{name}` is the name of a built-in.", "Choose another name."))
    if "endpoint" in fields and "executor" in fields:
        problems.append(
            origin.at("executor").problem(f"{name} has an `endpoint` and an `executor`.", "Keep one.")
        )
    if large := [key for key in ("parameters", "returns") if _is_too_large(fields.get(key))]:
        fault = f"{name}: `{large[0]}` is larger than {_LARGEST_SCHEMA_BYTES >> 20} MiB."
        problems.append(origin.at(large[0]).problem(fault, "Shorten its enums, or split the capability."))
    # A source's schemas can be huge, and are compiled when they are first called.
    elif "source" not in fields and isinstance(fields.get("parameters"), dict):
        problems += _schema_problems(name, fields["parameters"], origin)
    return capability if len(problems) == before else None


def _is_too_large(schema: Json) -> bool:
    return schema is not None and len(dumps(schema).encode()) > _LARGEST_SCHEMA_BYTES


def _schema_problems(name: object, schema: JsonObject, origin: Origin) -> Iterator[Problem]:
    if schema["type"] != "object":
        remedy = "Write `type: object`, with each argument under `properties`."
        yield origin.at("parameters", "type").problem(f"{name}: `parameters` is not an object.", remedy)
        return
    try:
        # Not `jsonschema_rs.meta`, which fetches what `$schema` names and misses a bad `pattern` or `$ref`.
        jsonschema_rs.validator_for(schema, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        with suppress(UnusableSchema):
            Schema(schema)  # It also takes the older drafts.
            return
        keys, reason = getattr(error, "instance_path", []), getattr(error, "message", str(error))
        path = ".".join(map(str, ["parameters", *keys]))
        remedy = "The types are string, integer, number, boolean, array, object and null."
        yield origin.at("parameters", *keys).problem(
            f"{name}: `{path}` is not valid JSON Schema: {reason.splitlines()[0][:200]}.",
            remedy if keys[-1:] == ["type"] else "Correct it.",
        )
