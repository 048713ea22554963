"""Definitions by where they came from, and which of them is in force for each name."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from pathlib import Path

from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue, Handler
from agent_reach.model.errors import ConfigError, Place, Problem
from agent_reach.model.route import Route
from agent_reach.registry.manifests import Definition
from agent_reach.registry.origin import Origin
from agent_reach.registry.references import cycle, with_capability_names
from agent_reach.registry.refinements import Refinements

IN_CONFIG, FILES, CODE, PUBLISHED = "config", "files", "code", "published"
"""Each source has a layer too. `published` overrides, `config` yields, and the rest may not clash."""

_LINKS = ("fallback", "requires")
_RENAME = "Rename one, or refine it under `capabilities`."

Key = tuple[type, str]
Layer = dict[Key, Definition]


class _Places(Mapping[str, Place]):
    def __init__(self, origins: dict[str, Origin]) -> None:
        self._origins = origins

    def __getitem__(self, name: str) -> Place:
        return self._origins[name].place

    def __iter__(self) -> Iterator[str]:
        return iter(self._origins)

    def __len__(self) -> int:
        return len(self._origins)


def _rank(layer: str) -> tuple[bool, bool]:
    return layer == PUBLISHED, layer != IN_CONFIG


def _circular(field: str, circle: list[str], definitions: Mapping[Key, Definition | None]) -> Problem:
    member = next(filter(None, (definitions.get((Capability, name)) for name in circle)), None)
    fault = f"`{field}` goes in a circle: {' → '.join(circle)}."
    return Problem(fault, "Remove one of these steps.", member.origin.at(field).place if member else None)


class Layers:
    """A change costs in proportion to its own size, not the catalogue's."""

    def __init__(self, refinements: Refinements) -> None:
        self.refinements = refinements
        self.capabilities: dict[str, Capability] = {}
        self._layers: dict[str, Layer] = {}
        self._disabled: frozenset[str] = frozenset()
        self._routes: dict[str, Route] = {}
        self._handlers: dict[str, Handler] = {}
        self._origins: dict[str, Origin] = {}
        self._catalogue: Catalogue | None = None

    @property
    def catalogue(self) -> Catalogue:
        if self._catalogue is None:
            places = _Places(dict(self._origins))
            off = {
                name: Capability.model_validate(self.capabilities[name].manifest() | {"enabled": False})
                for name in self._disabled & self.capabilities.keys()
            }
            self._catalogue = Catalogue(
                self.capabilities | off, dict(self._handlers), self._named_routes(), places
            )
        return self._catalogue

    def fork(self) -> "Layers":
        other = copy(self)
        vars(other).update({key: dict(value) for key, value in vars(self).items() if isinstance(value, dict)})
        other._layers = {name: dict(layer) for name, layer in self._layers.items()}
        return other

    def disable(self, names: frozenset[str]) -> None:
        """These and no others, wherever they are defined and whatever refines them."""
        if names != self._disabled:
            self._disabled, self._catalogue = names, None

    def attach(self, definition: Definition) -> bool:
        """Give its handler to the manifest that the configuration read from the same file, if any."""
        listed, (_, name) = self._layers.get(FILES, {}).get(definition.key), definition.key
        if not (listed and definition.handler) or name in self._handlers:
            return False
        if Path(listed.origin.place.file).resolve() != Path(definition.origin.place.file).resolve():
            return False
        self._handlers[name], self._catalogue = definition.handler, None
        return True

    def change(
        self,
        name: str,
        definitions: Iterable[Definition],
        problems: list[Problem],
        *,
        keep: bool = False,
        also: Iterable[Key] = (),
    ) -> None:
        """Replace a layer, or with `keep` add to it. Raises `ConfigError` if `problems` has or gains any.

        `also` are worked out again in the same step.
        """
        old = self._layers.setdefault(name, {})
        new = self._without_clashes(name, definitions, problems, keep=keep)
        rewritten = [key for key, each in new.items() if old.get(key) is not each]
        changed = [key for key in rewritten if key not in old or not old[key].says_the_same(new[key])]
        changed += [] if keep else [key for key in old if key not in new]
        winners = {key: self._winner(key, self._layers | {name: new}) for key in (*changed, *also)}
        refined = {
            key[1]: self.refinements.applied(each.value, problems) if each else None  # type: ignore[arg-type]
            for key, each in winners.items()
            if key[0] is Capability
        }
        problems += self._cycles(refined, winners)
        if problems:
            raise ConfigError(problems)
        if keep:
            old.update(new)
        else:
            self._layers[name] = new
        for key, winner in winners.items():
            self._put_in_force(key, winner, refined.get(key[1]))
        self._follow(name, rewritten)

    def change_what_fits(self, name: str, definitions: list[Definition]) -> list[Problem]:
        problems: list[Problem] = []
        fitting = self._without_clashes(name, definitions, problems, keep=False)
        old = self._layers.get(name, {})
        for field in _LINKS:
            while circle := self._circle_among(fitting, old, field):
                problems.append(_circular(field, circle, fitting))
                for member in circle:
                    fitting.pop((Capability, member), None)
        try:
            self.change(name, fitting.values(), [])
        except ConfigError as error:
            problems += error.problems
        return problems

    def reconfigure(
        self, refinements: Refinements, files: Iterable[Definition], problems: list[Problem]
    ) -> None:
        """In one step, as each may be sound only with the other. A fault spoils this, so fork first."""
        names = sorted(refinements.changed_since(self.refinements, self.capabilities))
        old, new = self._layers[IN_CONFIG], {each.key: each for each in refinements.defined()}
        self.refinements, self._layers[IN_CONFIG] = refinements, new
        also = [
            *(key for key in old | new if (key in old) != (key in new)),
            *((Capability, n) for n in names),
        ]
        self.change(FILES, files, problems, also=also)
        self._follow(IN_CONFIG, new)

    def _follow(self, name: str, keys: Iterable[Key]) -> None:
        """Note where these of a layer are written now, if they are the ones in force."""
        layer, rank = self._layers[name], _rank(name)
        for other, above in self._layers.items():
            if above and _rank(other) > rank:
                keys = [key for key in keys if key not in above]
        if origins := {key[1]: layer[key].origin for key in keys}:
            self._origins |= origins
            self._catalogue = None

    def _without_clashes(
        self, name: str, definitions: Iterable[Definition], problems: list[Problem], *, keep: bool
    ) -> Layer:
        apart = (IN_CONFIG, PUBLISHED)
        others = [
            layer for other, layer in self._layers.items() if other not in apart and (keep or other != name)
        ]
        new: Layer = {}
        rivals = [new] if name in apart else [new, *filter(None, others)]
        for each in definitions:
            key = each.key
            for layer in rivals:
                if key in layer:
                    fault = f"{key[1]} is already defined at {layer[key].origin.place}."
                    problems.append(each.origin.problem(fault, _RENAME))
                    break
            else:
                new[key] = each
        return new

    @staticmethod
    def _winner(key: Key, layers: dict[str, Layer]) -> Definition | None:
        holding = [name for name, layer in layers.items() if key in layer]
        holding.sort(key=_rank)
        return layers[holding[-1]][key] if holding else None

    def _cycles(
        self, refined: dict[str, Capability | None], winners: dict[Key, Definition | None]
    ) -> Iterator[Problem]:
        for field in _LINKS:
            if circle := cycle(refined, field, lambda name: refined.get(name, self.capabilities.get(name))):
                yield _circular(field, circle, winners)

    def _circle_among(self, new: Layer, old: Layer, field: str) -> list[str]:
        """A circle that one of `new` would be in. What is as it was in `old` cannot start one."""

        def find(name: str) -> Capability | None:
            if (each := new.get((Capability, name))) and isinstance(each.value, Capability):
                return self.refinements.applied(each.value, [])
            return self.capabilities.get(name)

        circle = cycle(
            [key[1] for key, each in new.items() if key[0] is Capability and old.get(key) is not each],
            field,
            find,
        )
        return circle if any((Capability, name) in new for name in circle) else []

    def _put_in_force(self, key: Key, winner: Definition | None, capability: Capability | None) -> None:
        kind, name = key
        self._catalogue = None
        if winner is None:
            (self._routes if kind is Route else self.capabilities).pop(name, None)
            return
        self._origins[name] = winner.origin
        if isinstance(winner.value, Route):
            self._routes[name] = winner.value
        elif capability:
            self.capabilities[name] = capability
            # A published definition of a registered function still runs that function.
            if (registered := self._layers.get(CODE, {}).get(key)) and registered.handler:
                self._handlers[name] = registered.handler

    def _named_routes(self) -> dict[str, Route]:
        if not self._routes:
            return {}
        names = {
            each.executor.replace(":", "."): name for name, each in self.capabilities.items() if each.executor
        }
        names |= {name: name for name in self.capabilities}
        # A name that is also a capability's means the capability.
        off = self._disabled.difference(self.capabilities)
        routes = self._routes.items()
        return {intent: with_capability_names(route, names) for intent, route in routes if intent not in off}
