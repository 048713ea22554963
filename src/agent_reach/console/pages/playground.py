"""What a role would be offered for some words, and what the router would do. No capability is run."""

import asyncio
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Form, Response

from agent_reach.console.browser import Stop
from agent_reach.console.rendering import page
from agent_reach.console.viewer import Anyone, Viewer
from agent_reach.formats.exports import Tool
from agent_reach.model.phrases import Phrase
from agent_reach.routing.decision import Decision
from agent_reach.selection.ranking import Match
from agent_reach.selection.tokens import count_tokens
from agent_reach.selection.tool_list import ToolList
from agent_reach.session import Session

router = APIRouter(prefix="/playground")

_OTHER_ROLE = Phrase(
    "Only an administrator may try another role, and it must be one that this tenant has.",
    "只有管理员可以试用其他角色，且该角色须在本租户中已定义。",
)


@dataclass(frozen=True, slots=True)
class Trial:
    tools: ToolList
    offered: list[tuple[Tool, Match | None, int]]
    """Each with its tokens. One that is there as a prerequisite may have no match."""
    permitted: int
    decision: Decision


@router.get("")
async def form(viewer: Anyone, q: str = "", role: str = "") -> Response:
    return await _page(viewer, _session(viewer, role if role in _roles(viewer) else "", ""), q, None)


@router.post("")
async def attempt(
    viewer: Anyone,
    q: Annotated[str, Form(max_length=2000)] = "",
    role: Annotated[str, Form()] = "",
    scene: Annotated[str, Form()] = "",
) -> Response:
    session = _session(viewer, role, scene)
    return await _page(viewer, session, q, await _trial(session, q) if q.strip() else None)


async def _trial(session: Session, words: str) -> Trial:
    runtime = session.runtime()
    catalogue = runtime.catalogue()
    decision = await session.route(words, execute=False)
    tools, ranking = await runtime.offers.select(catalogue, session.scope, words, explain=True)
    matches = {match.name: match for match in ranking.matches}
    costs = await asyncio.to_thread(lambda: [count_tokens(tool.text("openai")) for tool in tools.tools])
    offered = [
        (tool, matches.get(tool.capability.name), cost) for tool, cost in zip(tools.tools, costs, strict=True)
    ]
    return Trial(tools, offered, len(runtime.roles.grant(session.caller).permitted(catalogue)), decision)


def _roles(viewer: Viewer) -> list[str]:
    config = viewer.runtime.config
    tenant = config.tenants.get(viewer.caller.tenant)
    return list(config.roles | (tenant.roles if tenant else {})) if viewer.principal.admin else []


def _session(viewer: Viewer, role: str, scene: str) -> Session:
    session, caller = viewer.session(), viewer.caller
    if role and role != caller.role:
        if role not in _roles(viewer):
            raise Stop(403, _OTHER_ROLE)
        caller = replace(caller, role=role, allow=None)
    session.scope = replace(session.scope, caller=replace(caller, scene=scene or None))
    return session


async def _page(viewer: Viewer, session: Session, words: str, trial: Trial | None) -> Response:
    runtime = viewer.runtime
    return await page(
        viewer,
        "playground",
        words=words,
        acting=session.caller,
        roles=_roles(viewer),
        scenes=sorted({scene for each in viewer.capabilities().values() for scene in each.scenes}),
        hiding=runtime.roles.grant(session.caller).role,
        budget=runtime.config.defaults.tool_tokens,
        trial=trial,
    )
