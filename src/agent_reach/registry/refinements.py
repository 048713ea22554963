"""The `capabilities` section, whose entries refine the capabilities that their keys match, or define one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from agent_reach.config.root import Config
from agent_reach.model.capability import Capability
from agent_reach.model.errors import Problem
from agent_reach.model.json import Json, JsonObject, plain
from agent_reach.model.patterns import matcher
from agent_reach.registry.manifests import Definition, capability_of, fields_of
from agent_reach.registry.origin import Origin
from agent_reach.registry.validation import validated

_DEFINING = frozenset({"endpoint", "executor"})
_GUARDS = ("rules", "ownership")
_MERGED = ("bind", "parameters", "result", "request")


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

    def applied(self, capability: Capability, problems: list[Problem]) -> Capability:
        """Patterns in the order of the file, and the exact name last."""
        name = capability.name
        entries = [each for each in self._patterns if each.matches(name)]
        entries += [self._exact[name]] if name in self._exact else []
        if not entries:
            return capability
        fields = {key: getattr(capability, key) for key in capability.model_fields_set}
        own_parameters = self._exact[name].fields.get("parameters") if name in self._exact else None
        schemas = (capability.parameters, own_parameters or {})
        takes = {*capability.required_context, *capability.optional_context}
        takes.update(name for schema in schemas for name in schema.get("properties", ()))
        for entry in entries:
            fields = _refined(fields, entry.fields, takes if "*" in entry.key else None)
        return validated(Capability, fields, entries[-1].origin, problems, of=name) or capability


def _refined(fields: JsonObject, more: JsonObject, takes: set[str] | None) -> JsonObject:
    more = dict(more)
    if takes is not None and "bind" in more:
        more["bind"] = {name: to for name, to in more["bind"].items() if name.partition(".")[0] in takes}
    for key in _GUARDS:
        if key in more:  # They add up, so that a later entry never drops a guard unseen.
            more[key] = [*fields.get(key, ()), *(more[key] if isinstance(more[key], list) else [more[key]])]
    for key in _MERGED:
        if key in more and fields.get(key) is not None:
            old = fields[key]
            more[key] = _merged(
                old if isinstance(old, dict) else old.model_dump(by_alias=True, exclude_defaults=True),
                more[key],
            )
    replaced = _DEFINING if _DEFINING & more.keys() else ()
    return {key: value for key, value in fields.items() if key not in replaced} | more


def _merged(old: Json, new: Json) -> Json:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}
