"""The gateway for a process that is ours alone, without the parts of its libraries that it never uses."""

import asyncio
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from agent_reach.heap import return_free_pages, share_one_heap
from agent_reach.reach import Reach
from agent_reach.sources.mcp.sdk import spare_memory
from agent_reach.sparing import absent, defer, validators_deferred

if TYPE_CHECKING:
    from agent_reach.gateway.app import Gateway

_TRIM_S = 10


def lean_app(reach: Reach) -> "Gateway":
    share_one_heap()
    spare_memory()
    if "uvicorn" not in sys.modules and find_spec("uvicorn"):
        defer("uvicorn")  # It would load its own command line and reloader, and needs only this of itself.
        vars(sys.modules["uvicorn"])["Config"] = import_module("uvicorn.config").Config
    # Its models of OpenAPI serve only /openapi.json. If it is missing, the next import says how to get it.
    with validators_deferred(), suppress(ImportError):
        import_module("fastapi")
    # FastAPI loads all of pydantic 1 to check that no route uses it.
    with absent("pydantic.v1"):
        from agent_reach.gateway.app import create_app

        app = create_app(reach)
    app.chores.append((_TRIM_S, lambda: asyncio.to_thread(return_free_pages)))
    return app
