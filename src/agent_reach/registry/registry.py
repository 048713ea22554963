"""Gathers definitions from everywhere into one catalogue. A change with any fault changes nothing."""

import time
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue, Handler
from agent_reach.model.errors import ConfigError, Place, Problem, ReachError
from agent_reach.model.json import Json, JsonObject, digest, plain
from agent_reach.model.secrets import Secrets
from agent_reach.registry import lacks, references
from agent_reach.registry.configuration import Configuration, configuration_of, read_configuration
from agent_reach.registry.documents import read_bytes
from agent_reach.registry.layers import CODE, FILES, IN_CONFIG, PUBLISHED, Layers
from agent_reach.registry.manifest_files import ManifestFiles, Saved
from agent_reach.registry.manifests import Definition, capability_of, definitions_in
from agent_reach.registry.origin import Origin, users_code
from agent_reach.registry.refinements import Refinements

_MOST_NAMED = 8
_ENDING_BYTES = 32

_Checked = dict[str, list[Definition]]
"""What each manifest gave, by its digest."""


class Registry:
    secrets: Secrets
    read_at_ns: int
    """When its files began to be read. One that changed later may be newer than what is loaded."""
    _read: Configuration
    _file: tuple[Path, JsonObject] | None
    _manifest_files: ManifestFiles
    _layers: Layers
    _checked: dict[str, _Checked]
    """By layer, so that only what has changed is checked again."""

    def __init__(self, **keys: Any) -> None:
        self.read_at_ns, problems = time.time_ns(), list[Problem]()
        self._set_up(configuration_of(keys, users_code(), problems), problems, None)

    @classmethod
    def load(cls, path: Path, **overrides: Any) -> Self:
        registry, problems = cls.__new__(cls), list[Problem]()
        registry.read_at_ns = time.time_ns()
        read = read_configuration(path, read_bytes(path), overrides, problems)
        registry._set_up(read, problems, (path.absolute(), overrides))
        return registry

    @property
    def catalogue(self) -> Catalogue:
        return self._layers.catalogue

    def add(self, manifest: object, handler: Handler | None = None) -> list[Capability]:
        """A manifest or route, a list of them, or the path of a file or folder of them."""
        problems: list[Problem] = []
        origin = users_code()
        if isinstance(manifest, str | PathLike):
            path = Path(manifest)
            path = path if path.exists() else self.config.path(str(path))
            found = list(ManifestFiles().definitions(path, problems))
        else:
            found = list(definitions_in(_as_json(manifest, origin), origin, problems, expand=True))
        if handler is not None:
            if not callable(handler) or (len(found) != 1 and not problems):
                fault = "A handler is one function for one capability."
                problems.append(origin.problem(fault, "Register each manifest with its own."))
            found = [replace(each, handler=handler) for each in found]
        if problems or handler is None or not self._layers.attach(found[0]):
            self._layers.change(CODE, found, problems, keep=True)
        return [
            self._layers.capabilities[each.value.name] for each in found if isinstance(each.value, Capability)
        ]

    def add_function(self, function: Handler, name: str | None = None, **fields: Any) -> Capability:
        from agent_reach.registry.functions import described

        manifest, handler = described(function, users_code())
        return self.add(manifest | ({} if name is None else {"name": name}) | fields, handler)[0]

    def set_source(self, name: str, manifests: Sequence[JsonObject]) -> list[Problem]:
        """Replace all that a source offers. What cannot be taken is reported, and the rest load."""
        problems: list[Problem] = []
        shared = self.config.sources[name].shared_fields()
        origin = Origin(self._read.origin.at("sources", name).place)

        def check(manifest: JsonObject) -> list[Definition]:
            capability = capability_of(shared | manifest | {"source": name}, origin, problems)
            return [Definition(capability, origin)] if capability else []

        layer = f"source {name}"
        found, checked = _check_changed(manifests, self._checked.get(layer, {}), check)
        self._checked = self._checked | {layer: checked}
        return problems + self._layers.change_what_fits(layer, found)

    def set_published(self, manifests: Sequence[JsonObject]) -> None:
        """Definitions from the database, which replace others of their names. No variable is expanded."""
        problems: list[Problem] = []
        origin = Origin(Place("the published catalogue"))
        found, checked = _check_changed(
            manifests,
            self._checked.get(PUBLISHED, {}),
            lambda manifest: list(definitions_in(manifest, origin, problems, expand=False)),
        )
        self._layers.change(PUBLISHED, found, problems)
        self._checked = self._checked | {PUBLISHED: checked}

    def set_disabled(self, names: frozenset[str]) -> None:
        self._layers.disable(names)

    def fork(self) -> Self:
        """A copy that can be changed on another thread, and then adopted or dropped."""
        other = copy(self)
        other._layers = self._layers.fork()
        return other

    def adopt(self, fork: Self) -> None:
        vars(self).update(vars(fork))

    def reload(self, saved: Saved | None = None) -> None:
        """Read the configuration and its manifests again. What came from elsewhere stays."""
        if self._file is None:
            raise ReachError("Only a Reach that was loaded from a file can be reloaded.")
        (path, overrides), fork, problems = self._file, self.fork(), list[Problem]()
        if saved is None:
            content: bytes | None = read_bytes(path)
        else:
            content = saved.content if saved.path.resolve() == path.resolve() else self._read.content
        if content is None or content == self._read.content:
            fork.config = self._read.config
            fork._layers.change(FILES, fork._read_manifests(self._manifest_files, problems, saved), problems)
        else:
            read = fork._read = read_configuration(path, content, overrides, problems)
            fork.config, fork._checked = read.config, {PUBLISHED: self._checked.get(PUBLISHED, {})}
            refinements = Refinements(read.config, read.origin.at("capabilities"), problems)
            found = fork._read_manifests(self._manifest_files, problems, saved)
            fork._layers.reconfigure(refinements, found, problems)
        self.adopt(fork)

    def may_be_unfinished(self, saved: Saved) -> bool:
        """Whether it is shorter than the file that is loaded, and has lost that one's ending."""
        is_config = self._file and saved.path.resolve() == self._file[0].resolve()
        loaded = (self._read.content if is_config else self._manifest_files.content_of(saved.path)) or b""
        # It is counted, because every item of a list may end alike.
        ending = loaded[-_ENDING_BYTES:]
        return len(saved.content) < len(loaded) and saved.content.count(ending) < loaded.count(ending)

    def files(self) -> list[Path]:
        """The configuration, and the files and folders of its manifests."""
        return [*(self._file[:1] if self._file else ()), *map(self.config.path, self.config.manifests)]

    def unresolved(self) -> list[Problem]:
        """What definitions refer to and lack."""
        idle = self._layers.refinements.idle(self.catalogue.capabilities)
        return [*self._read.unset, *idle, *references.unresolved(self.config, self.catalogue)]

    def notices(self) -> list[Problem]:
        unstated = [name for name, each in self.catalogue.capabilities.items() if each.access_level is None]
        if not unstated:
            return []
        more = f" and {len(unstated) - _MOST_NAMED} more" if len(unstated) > _MOST_NAMED else ""
        fault = lacks.ACCESS_LEVEL(names=", ".join(unstated[:_MOST_NAMED]) + more)
        return [Problem(fault, lacks.STATE_THE_LEVEL(), self.catalogue.places[unstated[0]])]

    def _set_up(
        self, read: Configuration, problems: list[Problem], file: tuple[Path, JsonObject] | None
    ) -> None:
        self.config, self._read, self._file = read.config, read, file
        self.secrets = Secrets(self.config.embedder.api_key or "")
        self._checked = {}
        refinements = Refinements(self.config, read.origin.at("capabilities"), problems)
        self._layers = Layers(refinements)
        problems += self._layers.change_what_fits(IN_CONFIG, list(refinements.defined()))
        self._layers.change(FILES, self._read_manifests(None, problems), problems)

    def _read_manifests(
        self, earlier: ManifestFiles | None, problems: list[Problem], saved: Saved | None = None
    ) -> list[Definition]:
        read, files = self._read, ManifestFiles(earlier, besides=self._file and self._file[0], saved=saved)
        found = [
            Definition(route, read.origin.at("routes", index))
            for index, route in enumerate(self.config.routes)
        ]
        for index, expanded in enumerate(self.config.manifests):
            if (path := self.config.path(expanded)).exists():
                found += files.definitions(path, problems)
            else:
                written, remedy = read.manifests[index], f"Relative paths start at {self.config.root}."
                problems.append(read.origin.at("manifests", index).problem(f"There is no {written}.", remedy))
        self._manifest_files = files
        return found


def _check_changed(
    manifests: Sequence[JsonObject], before: _Checked, check: Callable[[JsonObject], list[Definition]]
) -> tuple[list[Definition], _Checked]:
    checked = [(key := digest(manifest), before.get(key) or check(manifest)) for manifest in manifests]
    return [each for _, found in checked for each in found], dict(checked)


def _as_json(manifest: object, origin: Origin) -> Json:
    """A copy, so that the caller's later changes to its own do not reach the catalogue."""
    try:
        return manifest.manifest() if isinstance(manifest, Capability) else plain(manifest)
    except (ValueError, RecursionError) as error:
        problem = origin.problem(
            f"This manifest is not made of JSON values: {error}.", "Use dicts, lists and text."
        )
        raise ConfigError([problem]) from None
