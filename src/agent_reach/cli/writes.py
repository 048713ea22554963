"""`reach writes`. Whoever can run it holds the state itself, so it asks for no role."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.model.result import Result
    from agent_reach.reach import Reach

app = typer.Typer(
    help="List and settle writes whose outcome is unknown.\n\nExample: reach writes settle ID --happened",
    no_args_is_help=True,
)


@app.command("list")
def list_(config: common.ConfigOption = common.DEFAULT_CONFIG, as_json: common.JsonOption = False) -> None:
    """List the writes that may or may not have happened."""

    async def work(reach: "Reach") -> list[dict[str, Any]]:
        runtime = reach.runtime
        await runtime.ledger.tick()
        return [
            {name: getattr(write, name) for name in ("id", "tenant", "user", "capability")}
            | {"arguments": runtime.roles.strictest.value(write.arguments), "at": common.moment(write.at)}
            for write in await runtime.settlement.store.unknown()
        ]

    unknown = common.look(config, work)
    if as_json:
        common.print_json(unknown)
    elif unknown:
        common.print_records(unknown, tuple(unknown[0]))
    else:
        typer.echo("No write has an unknown outcome.")


@app.command()
def settle(
    id: Annotated[str, typer.Argument(help="The write's id.")],
    happened: Annotated[
        bool,
        typer.Option("--happened/--not-happened", help="What you found in the backend.", show_default=False),
    ],
    user: common.UserOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Say what became of one. After --not-happened it can be sent again.

    Exits 1 when there is no such write, it is still being sent, or it is known to have ended otherwise.
    """

    async def work(reach: "Reach") -> "Result":
        scope = common.local_session(reach, user, None, None).scope
        await reach.runtime.ledger.tick()
        return await reach.runtime.inbox.settle(scope, id, happened=happened, operator=True)

    result = common.look(config, work)
    if result.error == "auth_denied":
        typer.echo("No write has that id. `reach writes list` shows those to settle.", err=True)
        raise typer.Exit(1)
    if not (result.ok if happened else result.status == "failed"):
        typer.echo(f"Nothing was changed: its status is already {result.status}.", err=True)
        raise typer.Exit(1)
    common.print_result(result, as_json, expected=result.error)
