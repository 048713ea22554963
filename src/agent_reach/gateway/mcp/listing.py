"""The tools that an MCP client is given. They depend on its credential and on nothing else."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from agent_reach.formats.exports import export
from agent_reach.model.caller import Caller
from agent_reach.model.capability import FIND_TOOLS, READ_RESULT
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.json import JsonObject, dumps
from agent_reach.results.handles import READ_RESULT_TOOL

if TYPE_CHECKING:
    from agent_reach.runtime import Runtime

CALL_READ = "call_read_tool"
CALL_WRITE = "call_write_tool"

_CHARS_FOR_A_TOOL = 2500
"""A few enormous schemas make a large catalogue too."""
_CALLING = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": f"As {FIND_TOOLS} gave it"},
        "arguments": {
            "type": "object",
            "description": "As its input_schema describes",
            "additionalProperties": True,
        },
    },
    "required": ["name"],
}
_READ_RESULT = export(Catalogue(), [READ_RESULT_TOOL], "mcp")[0] | {
    "name": READ_RESULT,
    "description": "Read more of a shortened result. Given the id of an approval or a job as `handle`, "
    "say how that stands now.",
}
_FIXED: list[JsonObject] = [
    {
        "name": FIND_TOOLS,
        "description": "Search this organisation's systems for the tools that can do something. Start here, "
        "and search again in other words if none fits.",
        "inputSchema": {
            "type": "object",
            "properties": {"query": {"type": "string", "description": "What you need to do"}},
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": CALL_READ,
        "description": f"Call a tool from {FIND_TOOLS} that only reads.",
        "inputSchema": _CALLING,
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": CALL_WRITE,
        "description": f"Call a tool from {FIND_TOOLS} that changes something.",
        "inputSchema": _CALLING,
        "annotations": {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False},
    },
    _READ_RESULT,
]


@dataclass(frozen=True, slots=True)
class Listing:
    tools: dict[str, JsonObject]
    """By exported name."""
    whole: bool


_SEARCHING = Listing({tool["name"]: tool for tool in _FIXED}, whole=False)


def listing_for(runtime: "Runtime", caller: Caller) -> Listing:
    catalogue, most = runtime.catalogue(), runtime.config.gateway.list_whole_up_to
    permitted = runtime.roles.grant(caller).permitted(catalogue)
    return _SEARCHING if len(permitted) > most else catalogue.derived(_Listings).of(permitted, most)


class _Listings:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.of = lru_cache(maxsize=512)(self._build)

    def _build(self, permitted: frozenset[str], most: int) -> Listing:
        catalogue = self._catalogue
        tools = export(catalogue, (catalogue.capabilities[name] for name in sorted(permitted)), "mcp")
        if tools and len(dumps(tools)) > most * _CHARS_FOR_A_TOOL:
            return _SEARCHING
        return Listing({tool["name"]: tool for tool in (*tools, _READ_RESULT)}, whole=True)
