"""Importing the MCP SDK, which is done only when it is needed."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from agent_reach.sparing import absent, defer, validators_deferred

_GATHERERS = ("mcp", "mcp.server", "mcp.client")
"""Packages that only re-export, and so import all of the SDK, its cryptography included."""
_sparing = False


def spare_memory() -> None:
    """For a process that is ours alone: load only the parts of the SDK that get used, which saves 20 MB.

    All of it still works. A package's `__init__` runs when a name is first asked of it, and pydantic builds a
    type's validator when it is first needed.
    """
    global _sparing
    if "mcp" not in sys.modules and find_spec("mcp"):
        _sparing = True
        for name in _GATHERERS:
            defer(name)


def import_with_sdk(name: str) -> ModuleType:
    """A module of ours that imports the SDK."""
    if not _sparing or name in sys.modules:
        return import_module(name)
    # sse-starlette would load uvicorn's command line to hear of a shutdown. The gateway ends its own streams.
    with validators_deferred(), absent("uvicorn.main"):
        return import_module(name)
