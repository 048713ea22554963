"""`reach call`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.model.result import Result
    from agent_reach.reach import Reach


def call(
    name: Annotated[str, typer.Argument(help="The capability.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(help="A JSON object, name=value pairs, or - to read JSON from stdin."),
    ] = None,
    repeat: Annotated[bool, typer.Option("--repeat", help="Send a write even if it was just sent.")] = False,
    wait: Annotated[
        bool, typer.Option(help="Wait for a job to end. One that runs in this process ends with it.")
    ] = True,
    deadline_ms: Annotated[int | None, typer.Option(min=1, help="Give up after this long.")] = None,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    scene: common.SceneOption = None,
    session_id: common.SessionOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Call a capability, with every check that a model's call would meet.

    Example: reach call shop.get_order order_no=O-1024

    Exits 1 when the call fails, and 3 when its outcome is unknown.
    """
    sent = _arguments([common.typed(each) for each in arguments or ()])

    async def work(reach: "Reach") -> "Result":
        session = common.local_session(reach, user, tenant, role, scene=scene, id=session_id)
        result = await session.call(common.typed(name), sent, deadline_ms=deadline_ms, repeat=repeat)
        if wait and result.status == "running":
            typer.echo(f"Waiting for job {result.id}.", err=True)
        while wait and result.status == "running":
            await reach.runtime.clock.sleep(0.25)
            result = await session.result(result.id)
        return result

    common.print_result(common.run(config, work), as_json)


def _arguments(words: list[str]) -> object:
    """Values stay text here. The schema then says which are numbers, booleans or JSON."""
    if words == ["-"]:
        return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    if len(words) == 1 and ("=" not in words[0] or words[0].lstrip().startswith("{")):
        return words[0]
    pairs = [word.partition("=") for word in words]
    names = [name for name, equals, _ in pairs if equals]
    if len(set(names)) < len(pairs):
        raise typer.BadParameter("give one JSON object in quotes, or name=value pairs with each name once")
    return {name: value for name, _, value in pairs}
