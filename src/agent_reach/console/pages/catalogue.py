"""The capabilities, their routes, and what `reach check` says of them."""

import asyncio
import os
from collections import defaultdict

from fastapi import APIRouter, Query, Response

from agent_reach.checkup import Checkup, checkup
from agent_reach.console import graph
from agent_reach.console.browser import Stop
from agent_reach.console.paging import paged
from agent_reach.console.rendering import page
from agent_reach.console.viewer import NOT_FOUND, Anyone, Operator, Viewer
from agent_reach.model.capability import RESERVED_NAMES, Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.policy.audit import role_table
from agent_reach.registry.lint import ADVICE, Finding, lint
from agent_reach.runtime import Runtime
from agent_reach.selection.tokens import count_tokens

router = APIRouter(prefix="/catalogue")


class Checkups:
    """The latest one, because it compares every capability with every other."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lock = asyncio.Lock()
        self._kept: tuple[Catalogue, Checkup] | None = None

    async def current(self) -> Checkup:
        async with self._lock:
            catalogue = self._runtime.catalogue()
            if self._kept is None or self._kept[0] is not catalogue:
                self._kept = (catalogue, await checkup(self._runtime))
            return self._kept[1]


@router.get("")
async def capabilities(
    viewer: Anyone, q: str = "", owner: str = "", number: int = Query(1, alias="page")
) -> Response:
    listed, words = viewer.capabilities(), q.casefold().split()
    matching = [
        each for _, each in sorted(listed.items()) if owner in ("", each.owner) and _mentions(each, words)
    ]
    return await page(
        viewer,
        "catalogue",
        found=paged(matching, number),
        query={"q": q, "owner": owner},
        owners=sorted({each.owner for each in listed.values() if each.owner}),
    )


@router.get("/capability")
async def capability(viewer: Anyone, name: str) -> Response:
    listed, runtime = viewer.capabilities(), viewer.runtime
    if name not in listed:
        raise Stop(404, NOT_FOUND)
    found, shown = listed[name], RESERVED_NAMES.union(listed)
    report = await asyncio.to_thread(_alone, runtime, found) if viewer.principal.operator else Checkup()
    return await page(
        viewer,
        "capability",
        capability=found,
        graph=graph.of_capability(found, shown),
        health=viewer.health(),
        findings=report.lint,
        roles=[role for role, permitted in report.roles.items() if name in permitted],
        # Only an operator may learn a backend's address.
        definition=viewer.principal.operator and runtime.registry.secrets.scrub_json(found.manifest()),
        place=viewer.principal.operator and _place(runtime, name),
    )


@router.get("/routes")
async def routes(viewer: Anyone, number: int = Query(1, alias="page")) -> Response:
    return await page(viewer, "routes", found=paged(_graphs(viewer), number), health=viewer.health())


@router.get("/checks")
async def checks(viewer: Operator) -> Response:
    report = await viewer.runtime.part(Checkups).current()
    by_kind: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in report.lint:
        by_kind[finding.kind].append(finding)
    return await page(viewer, "checks", report=report, lint=by_kind, advice=ADVICE)


def _alone(runtime: Runtime, capability: Capability) -> Checkup:
    """What can be said of one capability without waiting for a checkup of them all."""
    catalogue = Catalogue({capability.name: capability}, places=runtime.catalogue().places)
    return Checkup(lint=list(lint(catalogue, (), count_tokens)), roles=role_table(runtime.config, catalogue))


def _place(runtime: Runtime, name: str) -> str:
    return str(runtime.catalogue().places.get(name, "")).removeprefix(f"{runtime.config.root}{os.sep}")


def _mentions(capability: Capability, words: list[str]) -> bool:
    text = f"{capability.name} {capability.description}".casefold()
    return all(word in text for word in words)


def _graphs(viewer: Viewer) -> list[graph.Graph]:
    listed = viewer.capabilities()
    shown = RESERVED_NAMES.union(listed)
    routes = viewer.runtime.catalogue().routes.values()
    return [
        *(graph.of_route(route, shown) for route in routes if not shown.isdisjoint(route.primary_paths)),
        *(
            graph.of_capability(each, shown)
            for each in listed.values()
            if not shown.isdisjoint(each.fallback)
        ),
    ]
