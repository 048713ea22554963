"""`reach route`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.reach import Reach
    from agent_reach.routing.decision import Decision


def route(
    request: Annotated[str, typer.Argument(help="What the user said.")],
    execute: Annotated[bool, typer.Option("--execute/--dry-run", help="Run a read, or only decide.")] = True,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm a write, and run it.")] = False,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    scene: common.SceneOption = None,
    session_id: common.SessionOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Choose a capability by reach score, with no model, and run it if it is a read.

    Example: reach route "where is my parcel" --session c1
    """

    async def work(reach: "Reach") -> "tuple[Decision, str]":
        session = common.local_session(reach, user, tenant, role, scene=scene, id=session_id)
        decision = await session.route(common.typed(request), execute)
        if yes and execute and decision.action == "confirm":
            decision = replace(decision, question=None, result=await session.confirm(decision))
        return decision, session.id

    decision, conversation = common.run(config, work)
    if as_json:
        common.print_json(replace(decision, onward={}))
        return
    rows: list[list[object]] = [
        [
            each.capability,
            *(f"{n:.2f}" for n in (each.match, each.context, each.health, each.score)),
            ", ".join(each.missing),
        ]
        for each in decision.candidates
    ]
    common.print_table(["Capability", "Match", "Context", "Health", "Score", "Missing"], rows)
    typer.secho(f"\n{decision.action}: {decision.reason} (threshold {decision.threshold:g})", bold=True)
    for name, value in decision.arguments.items():
        typer.secho(common.printable(f"{name} = {value}, from the {decision.sources[name]}"), dim=True)
    if decision.question:
        typer.echo(common.printable(decision.question))
        how = (
            "Add --yes to run it."
            if decision.action == "confirm"
            else f"Answer with --session {conversation}"
        )
        typer.secho(how, dim=True)
    if decision.result:
        common.print_result(decision.result, False)
