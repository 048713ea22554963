"""The capabilities that can serve an intent, for one caller."""

from functools import cached_property

from agent_reach.model.capability import RESERVED_NAMES
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.route import PathRule, Route
from agent_reach.policy.roles import Grant

_NO_RULE = PathRule()


class Paths:
    def __init__(self, catalogue: Catalogue, grant: Grant, default_depth: int) -> None:
        self._catalogue = catalogue
        self._grant = grant
        self._default_depth = default_depth

    @cached_property
    def permitted(self) -> frozenset[str]:
        """Not before it is needed: by then ranking has worked it out, off the event loop."""
        return self._grant.permitted(self._catalogue)

    def no_intents(self) -> frozenset[str]:
        """Capabilities that must not compete for a request: stand-ins, and paths behind a closed gate."""
        routes = self._catalogue.routes.values()
        gated = {name for route in routes for name in route.condition_rules if not self._is_open(route, name)}
        if gated:
            gated -= {name for route in routes for name in route.primary_paths if self._is_open(route, name)}
        stand_ins = self._catalogue.derived(_stand_ins)
        return stand_ins | gated if gated else stand_ins

    def primary(self, intent: str) -> list[str]:
        route = self._catalogue.routes.get(intent)
        if route is None:
            return [intent] if intent in self.permitted else []
        return [name for name in route.primary_paths if name in self.permitted and self._is_open(route, name)]

    def fallback(self, intent: str, chosen: str) -> list[str]:
        """The chosen path's own list whole, then the route's to its depth, then a copy or a handoff."""
        route, names = self._catalogue.routes.get(intent), list(self._catalogue.capabilities[chosen].fallback)
        if route:
            depth = self._default_depth if route.fallback_depth is None else route.fallback_depth
            usable = [
                name for name in route.fallback_paths if name in self.permitted and self._is_open(route, name)
            ]
            names += usable[:depth] + [name for name in route.fallback_paths if name in RESERVED_NAMES]
        open_ = (
            name for name in names if name in self.permitted and (not route or self._is_open(route, name))
        )
        return list(dict.fromkeys([*open_, *(name for name in names if name in RESERVED_NAMES)]))

    def timeout_ms(self, intent: str, name: str) -> int | None:
        route = self._catalogue.routes.get(intent)
        return route.condition_rules.get(name, _NO_RULE).timeout_ms if route else None

    def _is_open(self, route: Route, name: str) -> bool:
        feature = route.condition_rules.get(name, _NO_RULE).requires_feature
        return feature is None or feature in self._grant.features


def _stand_ins(catalogue: Catalogue) -> frozenset[str]:
    """A route's fallbacks, and a capability's fallback that is plainly its copy, would split its match."""
    routes, capabilities = catalogue.routes.values(), catalogue.capabilities
    found = {name for route in routes for name in route.fallback_paths}
    for capability in (each for each in capabilities.values() if each.fallback):
        for other in (capabilities[name] for name in capability.fallback if name in capabilities):
            if other.name.startswith(capability.name) or other.description in ("", capability.description):
                found.add(other.name)
    return frozenset(found - {name for route in routes for name in route.primary_paths})
