"""The definitions that were accepted for a source, beside those that its server last listed."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import unified_diff
from typing import TYPE_CHECKING

from agent_reach.model.json import JsonObject
from agent_reach.sources.mcp.tools import Tool

if TYPE_CHECKING:
    from agent_reach.stores.values import Values

_PINNED = "mcp.pinned"
_LISTED = "mcp.listed"


@dataclass(frozen=True)
class HeldChange:
    source: str
    listed: Tool
    pinned: Tool | None
    """None for a tool that is new."""

    @property
    def name(self) -> str:
        return f"{self.source}.{self.listed.name}"

    @property
    def kind(self) -> str:
        return "changed" if self.pinned else "new"

    @property
    def diff(self) -> str:
        lines = unified_diff(_lines(self.pinned), _lines(self.listed), "accepted", "now", lineterm="")
        return "\n".join(lines)


class Pins:
    def __init__(self, source: str, server: str, values: "Values", *, holds_new: bool) -> None:
        """`server` changes with the source's configuration, after which the last list says nothing."""
        self.listed: dict[str, Tool] | None = None
        self._pinned: dict[str, Tool] = {}
        """A tool that vanishes stays here, so that it cannot come back changed."""
        self._stored: JsonObject | None = None
        self._source = source
        self._server = server
        self._values = values
        self._holds_new = holds_new

    def accepted(self, name: str) -> Tool | None:
        return self._pinned.get(name)

    def offered(self) -> list[Tool]:
        return [
            self._pinned[name] for name, tool in (self.listed or {}).items() if tool.same(self.accepted(name))
        ]

    def held(self) -> list[HeldChange]:
        pairs = ((tool, self.accepted(name)) for name, tool in (self.listed or {}).items())
        return [HeldChange(self._source, tool, pinned) for tool, pinned in pairs if not tool.same(pinned)]

    async def recall(self) -> None:
        """Take up where the last run stopped."""
        await self._read()
        self._stored = await self._values.get(_LISTED, self._source)
        if self._stored and self._stored["server"] == self._server and self._pinned:
            self.listed = _tools(self._stored["tools"])

    async def settle(self) -> None:
        """Store `listed`, pin it if it is the first, and see what has been accepted elsewhere."""
        listed = self.listed or {}
        await self._read()
        if listed and not self._pinned:
            await self._values.put_new(_PINNED, self._source, _definitions(listed.values()))
            await self._read()
        if not self._holds_new and (new := [t for name, t in listed.items() if name not in self._pinned]):
            await self.pin(new)
        record = {"server": self._server, "tools": _definitions(listed.values())}
        if self.listed is not None and record != self._stored:
            await self._values.put(_LISTED, self._source, record)
            self._stored = record

    async def pin(self, tools: Iterable[Tool]) -> None:
        await self._read()
        pinned = self._pinned | {tool.name: tool for tool in tools}
        await self._values.put(_PINNED, self._source, _definitions(pinned.values()))
        self._pinned = pinned

    async def _read(self) -> None:
        definitions = await self._values.get(_PINNED, self._source) or {}
        if definitions != _definitions(self._pinned.values()):
            self._pinned = _tools(definitions)


def _definitions(tools: Iterable[Tool]) -> JsonObject:
    return {tool.name: tool.definition for tool in tools}


def _tools(definitions: JsonObject) -> dict[str, Tool]:
    return {name: Tool(name, definition) for name, definition in definitions.items()}


def _lines(tool: Tool | None) -> list[str]:
    """A reviewer must see what a model would, so invisible characters are spelt out."""
    text = json.dumps(tool.definition, indent=2, sort_keys=True, ensure_ascii=False) if tool else ""
    spelt = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    return spelt.splitlines()
