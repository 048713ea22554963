"""Publishing, switching off and rolling back, with the revisions that these leave."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from typing import Annotated, Literal

import yaml
from fastapi import APIRouter, Form, Query, Response

from agent_reach.console import browser
from agent_reach.console.browser import Stop
from agent_reach.console.rendering import page
from agent_reach.console.viewer import NOT_FOUND, Operator, Viewer
from agent_reach.model.errors import ConfigError, Problem
from agent_reach.model.json import JsonObject
from agent_reach.model.phrases import Phrase
from agent_reach.registry.documents import parse_document
from agent_reach.stores.published import Change, Revision

router = APIRouter(prefix="/catalogue")

_PAGE = 20
_LARGEST_NUMBER = 2**31 - 1
_HOLDS_A_SECRET = Phrase(
    "This definition holds a secret, which a published one cannot. Edit it in its file.",
    "该定义含有密钥，而发布的清单不能包含密钥。请在其配置文件中修改。",
)

Text = Annotated[str, Form()]
Number = Annotated[int, Form(ge=0, le=_LARGEST_NUMBER)]


@router.get("/revisions")
async def revisions(viewer: Operator, before: int | None = Query(None, ge=1, le=_LARGEST_NUMBER)) -> Response:
    return await _history(viewer, before=before)


@router.get("/publish")
async def editor(viewer: Operator, name: str = "") -> Response:
    manifest = _served(viewer, name)
    if name and manifest is None:
        raise Stop(404, NOT_FOUND)
    if manifest and manifest != viewer.runtime.catalogue().capabilities[name].manifest():
        raise Stop(409, _HOLDS_A_SECRET)
    text = manifest and yaml.safe_dump(manifest, allow_unicode=True, sort_keys=False, width=120)
    return await _editor(viewer, text or "")


@router.post("/publish")
async def publish(
    viewer: Operator,
    step: Annotated[Literal["check", "publish"], Form()],
    expect: Number,
    text: Text = "",
    note: Text = "",
) -> Response:
    publisher = viewer.runtime.publisher
    try:
        document = await asyncio.to_thread(parse_document, text, "manifest")
        if step == "check":
            changes = [_against_served(viewer, each) for each in await publisher.check(document)]
            return await _editor(viewer, text, changes=changes)
        revision = await publisher.publish(document, author=viewer.caller.user, note=note, expect=expect)
    except ConfigError as error:
        return await _editor(viewer, text, problems=error.problems)
    return _to_history(viewer, revision, "published")


@router.post("/roll-back")
async def roll_back(viewer: Operator, to: Number) -> Response:
    return await _revise(
        viewer, viewer.runtime.publisher.roll_back(to, author=viewer.caller.user), "rolled_back"
    )


@router.post("/disable")
async def disable(viewer: Operator, name: Text) -> Response:
    return await _revise(
        viewer, viewer.runtime.publisher.disable(name, author=viewer.caller.user), "switched"
    )


@router.post("/enable")
async def enable(viewer: Operator, name: Text) -> Response:
    return await _revise(viewer, viewer.runtime.publisher.enable(name, author=viewer.caller.user), "switched")


def _served(viewer: Viewer, name: str) -> JsonObject | None:
    capability = viewer.runtime.catalogue().capabilities.get(name)
    return viewer.runtime.registry.secrets.scrub_json(capability.manifest()) if capability else None


def _against_served(viewer: Viewer, change: Change) -> Change:
    """To the publisher, one that replaces a file's definition is wholly new."""
    if change.kind != "capability" or change.before:
        return change
    return replace(change, before=_served(viewer, change.name))


async def _revise(viewer: Viewer, revising: Awaitable[Revision], note: str) -> Response:
    try:
        return _to_history(viewer, await revising, note)
    except ConfigError as error:
        return await _history(viewer, problems=error.problems)


def _to_history(viewer: Viewer, revision: Revision, note: str) -> Response:
    path = browser.address("catalogue/revisions")
    return browser.redirect(viewer.request, path, note=note if revision.changes else "unchanged")


async def _history(
    viewer: Viewer, *, before: int | None = None, problems: tuple[Problem, ...] = ()
) -> Response:
    publisher = viewer.runtime.publisher
    return await page(
        viewer,
        "revisions",
        http_status=400 if problems else 200,
        revisions=await publisher.revisions(limit=_PAGE, before=before),
        serving=publisher.number,
        problems=problems or publisher.problems,
    )


async def _editor(
    viewer: Viewer,
    text: str,
    *,
    changes: list[Change] | None = None,
    problems: tuple[Problem, ...] = (),
) -> Response:
    return await page(
        viewer,
        "publish",
        http_status=400 if problems else 200,
        text=text,
        changes=changes,
        problems=problems,
        expect=viewer.runtime.publisher.number,
    )
