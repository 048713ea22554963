"""From `reach.yaml`, or the same keys in Python, to a `Config`."""

from dataclasses import dataclass, replace
from pathlib import Path

from agent_reach.config.root import Config
from agent_reach.model.errors import ConfigError, Problem
from agent_reach.model.json import Json, JsonObject
from agent_reach.registry.documents import Document, parse_document
from agent_reach.registry.origin import Origin
from agent_reach.registry.validation import validated
from agent_reach.registry.variables import expanded

_NEEDED_ONLY_WHEN_USED = ("credentials", "model", "notices")
_OWN_RULES = ("capabilities", "routes")


@dataclass(frozen=True, slots=True)
class Configuration:
    config: Config
    origin: Origin
    unset: list[Problem]
    """Variables that only some calls need. They stop nothing else from working."""
    manifests: list[object]
    """As they were written, for messages: a variable's value is never printed."""
    content: bytes | None = None
    """Of the file, if it came from one."""


def read_configuration(
    path: Path, content: bytes, overrides: JsonObject, problems: list[Problem]
) -> Configuration:
    document = parse_document(content, str(path))
    keys = configuration_keys(document)
    root = keys.get("root") or "."
    if isinstance(root, str):
        root = path.absolute().parent / root
    read = configuration_of(keys | {"root": root} | overrides, Origin(document), problems)
    return replace(read, content=content)


def configuration_keys(document: Document) -> JsonObject:
    keys = document.data or {}
    if not isinstance(keys, dict):
        raise ConfigError(
            [Origin(document).problem("This is not a configuration.", "`reach init` writes one.")]
        )
    return keys


def configuration_of(keys: JsonObject, origin: Origin, problems: list[Problem]) -> Configuration:
    """After a fault it holds the sections that are sound, so that the manifests can be checked too."""
    unset: list[Problem] = []
    sections = {
        key: _expanded(key, value, origin.at(key), problems, unset)
        for key, value in keys.items()
        if value is not None
    }
    if isinstance(sections.get("root"), str | Path):
        sections["root"] = Path(sections["root"]).absolute()
    config = validated(Config, sections, origin, problems)
    if config is None:
        sound = {key: value for key, value in sections.items() if validated(Config, {key: value}, origin, [])}
        config = Config.model_validate(sound)
    paths = keys.get("manifests")
    return Configuration(
        config,
        origin,
        unset,
        list(paths) if isinstance(paths, list | tuple) else [paths] * len(config.manifests),
    )


def _expanded(key: str, value: Json, origin: Origin, problems: list[Problem], unset: list[Problem]) -> Json:
    if key in _OWN_RULES:
        return value
    if key != "sources" or not isinstance(value, dict):
        return expanded(value, origin, unset if key in _NEEDED_ONLY_WHEN_USED else problems)
    return {
        name: expanded(
            source, origin.at(name), unset if isinstance(source, dict) and "mcp" in source else problems
        )
        for name, source in value.items()
    }
