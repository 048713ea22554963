"""What waits for a person: approvals, writes of unknown outcome, and handoffs."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from agent_reach.gateway.api import common
from agent_reach.gateway.api.common import Body, OwnSession, TheRuntime
from agent_reach.gateway.errors import not_found
from agent_reach.gateway.wire import Exact
from agent_reach.model.json import JsonObject
from agent_reach.model.result import Result

router = common.router("Approvals and follow-up")

_CALL = ("id", "tenant", "user", "capability", "at")
_APPROVAL = (*_CALL, "arguments", "state", "cause", "reason", "approvers", "expires_at", "decided_by", "note")

Note = Annotated[str, Field(max_length=2000)]


class Rejection(Body):
    reason: Note = ""


class Finding(Body):
    happened: bool
    """What you found in the backend. After `false` the write can be sent again."""


class Closing(Body):
    note: Note = ""


@router.get("/approvals")
async def approvals(session: OwnSession) -> Exact:
    """Those that wait for this caller, oldest first."""
    return Exact({"approvals": [_shown(each, _APPROVAL) for each in await session.approvals()]})


@router.get("/approvals/{id}")
async def approval(id: str, session: OwnSession, runtime: TheRuntime) -> Exact:
    """For its requester, and for those who may decide it."""
    if (found := await runtime.inbox.approval(session.caller, id)) is None:
        raise not_found("approval")
    return Exact(_shown(found, _APPROVAL))


@router.post("/approvals/{id}/approve", response_model=Result)
async def approve(id: str, session: OwnSession) -> Exact:
    """Run the call, once, as its requester."""
    return common.followed(await session.approve(id))


@router.post("/approvals/{id}/reject", response_model=Result)
async def reject(id: str, session: OwnSession, rejection: Rejection | None = None) -> Exact:
    """Requesters may withdraw their own."""
    return common.followed(await session.reject(id, rejection.reason if rejection else ""))


@router.get("/writes")
async def unknown_writes(session: OwnSession, runtime: TheRuntime) -> Exact:
    """The writes of unknown outcome that this caller may settle."""
    writes = await runtime.inbox.unknown_writes(session.caller)
    return Exact({"writes": [_shown(each, (*_CALL, "arguments")) for each in writes]})


@router.post("/writes/{id}/settle", response_model=Result)
async def settle(id: str, finding: Finding, session: OwnSession) -> Exact:
    """Say what became of one."""
    return common.followed(await session.settle(id, happened=finding.happened))


@router.get("/handoffs")
async def handoffs(session: OwnSession, runtime: TheRuntime) -> Exact:
    """The open cases that this caller may take."""
    cases = await runtime.inbox.open_handoffs(session.caller)
    return Exact({"handoffs": [_shown(each, (*_CALL, "request", "cause", "context")) for each in cases]})


@router.post("/handoffs/{id}/close", response_model=Result)
async def close_handoff(
    id: str, session: OwnSession, runtime: TheRuntime, closing: Closing | None = None
) -> Exact:
    """The user can read the note."""
    note = closing.note if closing else ""
    return common.followed(await runtime.inbox.close_handoff(session.scope, id, note))


def _shown(item: object, fields: Iterable[str]) -> JsonObject:
    return {name: getattr(item, name) for name in fields}
