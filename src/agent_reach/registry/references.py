"""What definitions refer to: names that lead nowhere, and names that lead in a circle."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from agent_reach.config.root import Config
from agent_reach.model.capability import HUMAN_HANDOFF, LAST_GOOD, Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import Problem
from agent_reach.model.route import Route

_ENDINGS = (HUMAN_HANDOFF, LAST_GOOD)
_MOST_SUGGESTIONS = 100
_NOTHING_NEAR = "Define it, or remove the reference."
_EXECUTOR = re.compile(r"(\w+)(?:\.\w+)*[.:]\w+(?:\.\w+)*")


def cycle(starts: Iterable[str], field: str, find: Callable[[str], Capability | None]) -> list[str]:
    """A circle of `fallback` or `requires` that can be reached from `starts`, or nothing."""
    graph: dict[str, tuple[str, ...]] = {}
    waiting = list(starts)
    while waiting:
        name = waiting.pop()
        if name not in graph and (capability := find(name)) and (onward := getattr(capability, field)):
            graph[name] = onward
            waiting += onward
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def with_capability_names(route: Route, by_executor: dict[str, str]) -> Route:
    """`by_executor` also maps each name to itself, so that a name wins over an executor."""

    def named(path: str) -> str:
        return by_executor.get(path) or by_executor.get(path.replace(":", ".")) or path

    update = {
        "primary_paths": tuple(map(named, route.primary_paths)),
        "fallback_paths": tuple(map(named, route.fallback_paths)),
        "condition_rules": {named(path): rule for path, rule in route.condition_rules.items()},
    }
    return route.model_copy(update=update)


def unresolved(config: Config, catalogue: Catalogue) -> Iterator[Problem]:
    suggest = Suggestions(catalogue.capabilities)
    yield from _missing_modules(config.root, catalogue)
    for name, capability in catalogue.capabilities.items():
        faults = (*_lacks(capability, config, catalogue), *_dead_ends(capability, catalogue, suggest))
        for fault, remedy in faults:
            yield Problem(f"{name} {fault}.", remedy, catalogue.places[name])
    for intent, route in catalogue.routes.items():
        paths = (*route.primary_paths, *route.fallback_paths)
        for path in paths:
            if path not in catalogue.capabilities and path not in _ENDINGS:
                fault = f"The route {intent} has the path {path}, which is no capability or executor."
                yield Problem(fault, suggest(path), catalogue.places[intent])
        for path in route.condition_rules.keys() - paths:
            fault = f"The route {intent} has a rule for {path}, which is not one of its paths."
            yield Problem(fault, nearest(path, paths), catalogue.places[intent])


def nearest(name: str, known: Iterable[str], *, besides: str | None = None) -> str:
    from rapidfuzz import fuzz, process

    found = process.extract(name, list(known), scorer=fuzz.ratio, limit=2, score_cutoff=75)
    return next((f"Did you mean {near}?" for near, _, _ in found if near != besides), _NOTHING_NEAR)


class Suggestions:
    """For the first broken references only, because each one is compared with every name."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = known
        self._left = _MOST_SUGGESTIONS

    def __call__(self, name: str, *, besides: str | None = None) -> str:
        self._left -= 1
        return nearest(name, self._known, besides=besides) if self._left >= 0 else _NOTHING_NEAR


def argument_names(capability: Capability) -> set[str]:
    """What `bind` can set."""
    context = (*capability.required_context, *capability.optional_context)
    return {*capability.parameters.get("properties", ()), *context}


def _missing_modules(root: Path, catalogue: Catalogue) -> Iterator[Problem]:
    """Nothing is imported, because a handler's code belongs in its worker."""
    exists: dict[str, bool] = {}
    for name, capability in catalogue.capabilities.items():
        if not capability.executor or name in catalogue.handlers:
            continue
        if (written := _EXECUTOR.fullmatch(capability.executor)) is None:
            fault = f"{name} has an `executor` that names no function."
            yield Problem(fault, "Write it as `module:function`.", catalogue.places[name])
            continue
        if (module := written[1]) not in exists:
            exists[module] = bool(
                module in sys.modules or PathFinder.find_spec(module, [str(root)]) or find_spec(module)
            )
        if not exists[module]:
            fault = f"{name} has the executor {capability.executor}, but there is no module {module}."
            remedy = f"Put it in {root}, install it, or register the capability with a handler."
            yield Problem(fault, remedy, catalogue.places[name])


def _lacks(capability: Capability, config: Config, catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    handled, source = capability.name in catalogue.handlers, config.sources.get(capability.source or "")
    if not (handled or capability.executor or capability.endpoint or source):
        yield (
            "has nothing to carry it out",
            "Give it an `endpoint` or `executor`, or register it with a handler.",
        )
    if capability.endpoint and not handled and not urlsplit(capability.endpoint).netloc:
        yield "has an `endpoint` with no host", "Write the whole address, from http:// or https:// on."
    if capability.auth and capability.auth not in config.credentials:
        yield f"needs the credential {capability.auth}", "Add it under `credentials`."
    probe = capability.health_endpoint
    if (
        probe
        and not urlsplit(probe).netloc
        and not (capability.endpoint or (source and source.mcp and source.mcp.url))
    ):
        yield f"has no base address for its probe {probe}", "Write `health_endpoint` as a whole address."
    takes = argument_names(capability)
    for bound in capability.bind:
        if takes and bound.partition(".")[0] not in takes:
            yield f"binds `{bound}`, which is not one of its parameters", nearest(bound, takes)


def _dead_ends(
    capability: Capability, catalogue: Catalogue, suggest: Suggestions
) -> Iterator[tuple[str, str]]:
    lookups = (*capability.ownership, capability.reconcile, *(rule.lookup for rule in capability.rules))
    references = {
        "falls back to": [name for name in capability.fallback if name not in _ENDINGS],
        "requires": capability.requires,
        "looks up": [lookup.capability for lookup in lookups if lookup],
    }
    for verb, names in references.items():
        for name in names:
            if (other := catalogue.capabilities.get(name)) is None:
                yield f"{verb} {name}, which is not registered", suggest(name, besides=capability.name)
            elif verb == "looks up" and other.is_write:
                yield f"{verb} {name}, which is not a read", "Give that one `access_level: read`."
            elif verb == "falls back to" and other.is_write != capability.is_write:
                yield f"{verb} {name}, but only one of them is a write", "Give both the same `access_level`."
