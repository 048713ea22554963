"""Sessions, and choosing a capability for what the user said."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import Body as BodyOf
from fastapi import Path, Response
from pydantic import Field

from agent_reach.formats.exports import FORMATS
from agent_reach.gateway.api import common
from agent_reach.gateway.api.common import Anyone, Body, DeadlineMs, Id, OwnSession, TheSessions, Utterance
from agent_reach.gateway.errors import bad_request
from agent_reach.gateway.wire import Exact
from agent_reach.model.ids import new_id
from agent_reach.model.json import JsonObject, dumps
from agent_reach.model.phrases import Language
from agent_reach.model.result import Result
from agent_reach.routing.decision import Action, Decision
from agent_reach.routing.evaluator import evaluate as evaluated

router = common.router("Conversations")

SessionId = Annotated[str, Path(max_length=512)]

_LARGEST_CONTEXT = 16_384
_EVALUATION = {"candidates": [{"capability": "order.track", "match": 0.9, "required": ["order_no"]}]}


class SessionOptions(Body):
    scene: Id | None = None
    """Only what is offered in this scene."""
    context: dict[str, Any] | None = None
    """Values that routing may use as arguments. They never say who the caller is."""
    language: Language | None = None


class Turn(Body):
    utterance: Utterance
    """What the user said."""


class SelectRequest(Turn):
    session: Id | None = None
    limit: Annotated[int, Field(ge=1, le=512)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    format: Annotated[str, Field(json_schema_extra={"enum": [*FORMATS]})] = "openai"
    builtins: bool | None = None
    """End the list with `find_tools` and `read_result`."""


class Selection(Body):
    names: list[str]
    tools: list[dict[str, Any]]
    tokens: int
    over_budget: bool
    warning: str | None


class RouteRequest(Turn):
    session: Id | None = None
    execute: bool = True
    """False decides and runs nothing."""
    deadline_ms: DeadlineMs | None = None


class ConfirmRequest(Body):
    decision: Id
    """The `trace_id` of a `confirm` decision of the last hour."""


class LearnRequest(Body):
    result: Id
    """The id of the result that the user confirmed."""


@router.post("/sessions", status_code=201)
async def open_session(
    principal: Anyone, sessions: TheSessions, options: SessionOptions | None = None
) -> Exact:
    """Start a conversation. This is optional: any id of your own works as `session`."""
    return Exact(await sessions.configure(principal, new_id(), _stated(options or SessionOptions())), 201)


@router.patch("/sessions/{id}")
async def change_session(
    id: SessionId, options: SessionOptions, principal: Anyone, sessions: TheSessions
) -> Exact:
    """Replace the fields that are given."""
    return Exact(await sessions.configure(principal, id, _stated(options)))


@router.post("/sessions/{id}/turns", status_code=204)
async def turn(id: SessionId, said: Turn, principal: Anyone, sessions: TheSessions) -> Response:
    """Say that the user has spoken, after which an identical write is a new one."""
    session = await sessions.resume(principal, id)
    session.turn(said.utterance)
    await sessions.keep_turn(session)
    return Response(status_code=204)


@router.post("/select", response_model=Selection)
async def select(request: SelectRequest, principal: Anyone, sessions: TheSessions) -> Exact:
    """The few permitted tools that fit a request, best first, in a provider's format."""
    session = await sessions.resume(principal, request.session, to_call=())
    found = await session.select(
        request.utterance, request.limit, request.max_tokens, builtins=request.builtins
    )
    await sessions.keep_turn(session)
    facts = {name: getattr(found, name) for name in ("names", "tokens", "over_budget", "warning")}
    return Exact(facts | {"tools": found.export(request.format)})


@router.post("/route", response_model=Decision)
async def route(request: RouteRequest, principal: Anyone, sessions: TheSessions) -> Exact:
    """Choose a capability with no model, and run it if it is a read."""
    session = await sessions.resume(principal, request.session, to_call=())
    decision = await session.route(request.utterance, request.execute, deadline_ms=request.deadline_ms)
    await sessions.keep_turn(session)
    if decision.action is Action.CONFIRM:
        await sessions.propose(session, decision)
    return Exact(replace(decision, onward={}))


@router.post("/confirm", response_model=Result)
async def confirm(request: ConfirmRequest, principal: Anyone, sessions: TheSessions) -> Exact:
    """Run what a `confirm` decision proposed, now that the user has agreed. It is checked like any call."""
    session, decision = await sessions.proposed(principal, request.decision)
    return Exact(await session.confirm(decision))


@router.post("/evaluate")
async def evaluate(request: Annotated[dict[str, Any], BodyOf(examples=[_EVALUATION])]) -> Exact:
    """Score your own candidates and decide. It reads no catalogue, runs nothing and stores nothing."""
    return Exact(evaluated(request))


@router.post("/sessions/{id}/learn")
async def learn(id: SessionId, request: LearnRequest, principal: Anyone, sessions: TheSessions) -> Exact:
    """Say that the user confirmed a result as the answer to their last words, which become an example."""
    session = await sessions.resume(principal, id)
    return Exact({"learned": await session.learn(await session.result(request.result))})


@router.delete("/memory", status_code=204)
async def forget(session: OwnSession, sessions: TheSessions) -> Response:
    """Erase this user's sessions, what is remembered of them, and the examples learned from their words."""
    await session.forget()
    await sessions.forget(session.caller)
    return Response(status_code=204)


def _stated(options: SessionOptions) -> JsonObject:
    if len(dumps(options.context)) > _LARGEST_CONTEXT:
        raise bad_request(f"`context` is over {_LARGEST_CONTEXT:,} characters.")
    return options.model_dump(exclude_unset=True)
