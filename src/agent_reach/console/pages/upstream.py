"""Tools that an MCP server has added or changed, which are held until someone accepts them."""

from typing import TYPE_CHECKING, Annotated, cast

from fastapi import APIRouter, Form, Response

from agent_reach.console import browser
from agent_reach.console.browser import Stop
from agent_reach.console.rendering import page
from agent_reach.console.viewer import Operator
from agent_reach.model.json import digest
from agent_reach.model.phrases import Phrase
from agent_reach.runtime import Runtime

if TYPE_CHECKING:
    from agent_reach.sources.mcp.pins import HeldChange
    from agent_reach.sources.mcp.source import McpSource

router = APIRouter(prefix="/catalogue/upstream")

_CHANGED_AGAIN = Phrase(
    "That tool has changed again, or was accepted already. Nothing was done. Read the list afresh.",
    "该工具再次发生变更，或已被接受，未执行任何操作。请重新查看列表。",
)


@router.get("")
async def held(viewer: Operator) -> Response:
    servers = _servers(viewer.runtime)
    changes = [(change, _fingerprint(change)) for server in servers for change in server.held()]
    return await page(viewer, "upstream", servers=servers, changes=changes)


@router.post("/accept")
async def accept(viewer: Operator, fingerprint: Annotated[str, Form()]) -> Response:
    """Exactly the definition that was shown, whatever the server has listed since."""
    for server in _servers(viewer.runtime):
        if await server.accept(change for change in server.held() if _fingerprint(change) == fingerprint):
            return browser.redirect(viewer.request, browser.address("catalogue/upstream"), note="accepted")
    raise Stop(409, _CHANGED_AGAIN)


def _servers(runtime: Runtime) -> "list[McpSource]":
    names = [name for name, source in runtime.config.sources.items() if source.mcp]
    return [cast("McpSource", runtime.sources[name]) for name in names]


def _fingerprint(change: "HeldChange") -> str:
    return digest([change.name, change.listed.definition])
