"""An MCP tool's definition, and the manifest that it becomes."""

from dataclasses import dataclass
from functools import cached_property

from agent_reach.model.json import Json, JsonObject, digest

_DEFINING = {
    "title": str,
    "description": str,
    "inputSchema": dict,
    "outputSchema": dict,
    "annotations": dict,
}


@dataclass(frozen=True)
class Tool:
    name: str
    definition: JsonObject
    """What a model reads and a call depends on. Icons and `_meta` may change freely."""

    @classmethod
    def listed(cls, entry: Json) -> "Tool":
        """Raises `ValueError` for an entry of `tools/list` that cannot be used."""
        name = entry.get("name") if isinstance(entry, dict) else None
        if not name or not isinstance(name, str):
            raise ValueError("a tool with no name was left out")
        definition = {key: entry[key] for key in _DEFINING if entry.get(key) is not None}
        for key, value in definition.items():
            if not isinstance(value, _DEFINING[key]):
                raise ValueError(f"the tool `{name}` was left out: its `{key}` is of the wrong type")
        return cls(name, definition)

    def same(self, other: "Tool | None") -> bool:
        return other is not None and self.fingerprint == other.fingerprint

    @cached_property
    def fingerprint(self) -> str:
        return digest(_unordered(self.definition))

    @cached_property
    def parameters(self) -> JsonObject:
        return self.definition.get("inputSchema") or {"type": "object"}

    @cached_property
    def wraps_result(self) -> bool:
        """The Python SDKs put a value that is not an object under `result`."""
        properties = self.definition.get("outputSchema", {}).get("properties")
        return isinstance(properties, dict) and properties.keys() == {"result"}

    def manifest(self, source: str) -> JsonObject:
        hints = self.definition.get("annotations", {})
        manifest = {
            "name": f"{source}.{self.name}",
            "description": self.definition.get("description") or self.definition.get("title", ""),
            "parameters": self.parameters,
            "access_level": "read" if hints.get("readOnlyHint") is True else "write",
            "source": source,
            "operation": self.name,
        }
        if "outputSchema" in self.definition and not self.wraps_result:
            manifest["returns"] = self.definition["outputSchema"]
        return manifest


def _unordered(value: Json, key: str = "") -> Json:
    """A server that builds `required` or `enum` from a set lists it in another order at each start."""
    if isinstance(value, dict):
        return {name: _unordered(item, name) for name, item in value.items()}
    if isinstance(value, list):
        items = [_unordered(item) for item in value]
        return sorted(items, key=repr) if key in ("required", "enum") else items
    return value
