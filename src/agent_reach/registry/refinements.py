"""The `capabilities` section, whose entries refine the capabilities that their keys match, or define one."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest

from pydantic import BaseModel

from agent_reach.config.root import Config
from agent_reach.model.capability import Capability
from agent_reach.model.errors import Problem
from agent_reach.model.json import Json, JsonObject, dumps, plain
from agent_reach.model.patterns import matcher
from agent_reach.model.rules import Confirmation
from agent_reach.registry.manifests import Definition, capability_of, fields_of
from agent_reach.registry.origin import Origin
from agent_reach.registry.references import Suggestions, argument_names, nearest
from agent_reach.registry.spellings import requiring
from agent_reach.registry.validation import validated

_DEFINING = frozenset({"endpoint", "executor"})
_GUARDS = ("rules", "ownership")
_MERGED = ("bind", "parameters", "result", "request", "requires_confirmation")
_CONDITIONS = {"when", "total", "auto_approve_when"}


@dataclass(frozen=True, slots=True)
class Refinement:
    key: str
    fields: JsonObject
    origin: Origin
    matches: Callable[[str], bool]


class Refinements:
    def __init__(self, config: Config, origin: Origin, problems: list[Problem]) -> None:
        self._sources = tuple(f"{name}." for name in config.sources)
        self.all: list[Refinement] = []
        for key, entry in config.capabilities.items():
            fields = fields_of(plain(entry), origin.at(key), problems, expand=True)
            if fields is not None and fields.pop("name", key) != key:
                problems.append(
                    origin.at(key, "name").problem(f"{key} cannot be renamed here.", "Remove `name`.")
                )
            elif fields is not None and capability_of(fields | {"name": key}, origin.at(key), problems):
                self.all.append(Refinement(key, fields, origin.at(key), matcher([key])))
        self._patterns = [each for each in self.all if "*" in each.key]
        self._exact = {each.key: each for each in self.all if "*" not in each.key}

    def defined(self) -> Iterator[Definition]:
        """An entry that says how to reach it is a capability. It starts bare, and its entry refines it."""
        for key, entry in self._exact.items():
            described = "description" in entry.fields and not key.startswith(self._sources)
            if described or _DEFINING & entry.fields.keys():
                yield Definition(Capability(name=key), entry.origin)

    def changed_since(self, earlier: "Refinements", names: Collection[str]) -> set[str]:
        """The names that may be refined differently: keys, and those of `names` that patterns match."""
        patterns = zip_longest(self._patterns, earlier._patterns)
        moved = [each.key for pair in patterns if _differ(*pair) for each in pair if each]
        keys = self._exact.keys() | earlier._exact.keys()
        changed = {key for key in keys if _differ(self._exact.get(key), earlier._exact.get(key))}
        return changed.union(filter(matcher(moved), names) if moved else ())

    def idle(self, capabilities: Mapping[str, Capability]) -> Iterator[Problem]:
        """Entries that match nothing, and bindings that fit nothing: either may be a lost guard."""
        suggest = Suggestions(capabilities)
        for entry in self.all:
            if entry.key in capabilities:
                continue
            candidates = capabilities if "*" in entry.key else {}
            matched = [each for name, each in candidates.items() if entry.matches(name)]
            if not matched:
                fault = f"`{entry.key}` under `capabilities` matches nothing."
                yield entry.origin.problem(fault, suggest(entry.key))
                continue
            takes = set().union(*map(argument_names, matched))
            for bound in entry.fields.get("bind", ()):
                if bound.partition(".")[0] not in takes:
                    fault = f"`{entry.key}` binds `{bound}`, which nothing that it matches takes."
                    yield entry.origin.at("bind", bound).problem(fault, nearest(bound, takes))

    def applied(self, capability: Capability, problems: list[Problem]) -> Capability:
        """Patterns in the order of the file, and the exact name last."""
        name = capability.name
        entries = [each for each in self._patterns if each.matches(name)]
        entries += [self._exact[name]] if name in self._exact else []
        if not entries:
            return capability
        fields = {key: getattr(capability, key) for key in capability.model_fields_set}
        own_parameters = self._exact[name].fields.get("parameters") if name in self._exact else None
        takes = argument_names(capability) | {*(own_parameters or {}).get("properties", ())}
        for entry in entries:
            fields = _refined(fields, _narrowed(entry.fields, takes) if "*" in entry.key else entry.fields)
        return validated(Capability, fields, entries[-1].origin, problems, of=name) or capability


def _differ(one: Refinement | None, other: Refinement | None) -> bool:
    return not (one and other and one.key == other.key and dumps(one.fields) == dumps(other.fields))


def _narrowed(fields: JsonObject, takes: set[str]) -> JsonObject:
    """A pattern speaks only of the parameters that a capability has."""
    fields = dict(fields)
    if "bind" in fields:
        fields["bind"] = {name: to for name, to in fields["bind"].items() if name.partition(".")[0] in takes}
    if "parameters" in fields:
        schema = dict(fields["parameters"])
        if "properties" in schema:
            schema["properties"] = {
                name: each for name, each in schema["properties"].items() if name in takes
            }
        required = [name for name in schema.pop("required", ()) if name in takes]
        fields["parameters"] = requiring(schema, required)
    return fields


def _refined(fields: JsonObject, more: JsonObject) -> JsonObject:
    more = dict(more)
    stated = fields.get("requires_confirmation")
    if more.get("requires_confirmation") is True and isinstance(stated, Confirmation | dict):
        # "Always" drops the conditions, and keeps who approves.
        more["requires_confirmation"] = dict.fromkeys(_CONDITIONS)
    for key in _GUARDS:
        if key in more:  # They add up, so that a later entry never drops a guard unseen.
            more[key] = [*fields.get(key, ()), *(more[key] if isinstance(more[key], list) else [more[key]])]
    for key in _MERGED:
        if key in more:
            more[key] = _merged(fields.get(key), more[key])
    if "parameters" in more and (required := fields.get("parameters", {}).get("required")):
        added = more["parameters"]["required"]
        more["parameters"] = requiring(more["parameters"] | {"required": required}, added)
    replaced = _DEFINING if _DEFINING & more.keys() else ()
    return {key: value for key, value in fields.items() if key not in replaced} | more


def _merged(old: Json, new: Json) -> Json:
    if isinstance(old, BaseModel):
        old = old.model_dump(by_alias=True, exclude_defaults=True)
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
