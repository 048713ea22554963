"""`reach find`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_reach.cli import common

if TYPE_CHECKING:
    from agent_reach.reach import Reach


def find(
    request: Annotated[str, typer.Argument(help="What a user might say.")],
    limit: Annotated[int | None, typer.Option(min=1, help="Show this many, with no cut-off.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The budget for the tools.")] = None,
    export: Annotated[
        str | None, typer.Option(help="Print them for openai, openai-responses, anthropic, gemini or mcp.")
    ] = None,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    scene: common.SceneOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
    as_json: common.JsonOption = False,
) -> None:
    """Show the tools that a request would be offered, and why.

    Example: reach find "show the recent commits"
    """

    async def work(reach: "Reach") -> Any:
        session = common.local_session(reach, user, tenant, role, scene=scene)
        session.turn(common.typed(request))
        runtime = reach.runtime
        if not runtime.roles.grant(session.caller).permitted(runtime.catalogue()):
            typer.echo(
                f"The role {session.caller.role} may use none of the {len(reach.capabilities)} capabilities. "
                "Allow some under `roles`, or choose another with --role.",
                err=True,
            )
        return await runtime.offers.select(
            runtime.catalogue(),
            session.scope,
            common.typed(request),
            limit=limit,
            max_tokens=max_tokens,
            explain=True,
        )

    tools, ranking = common.look(config, work)
    matches = [match for match in ranking.matches if match.name in tools.names]
    if tools.warning:
        typer.echo(tools.warning, err=True)
    if export:
        common.print_json(tools.export(export))
    elif as_json:
        common.print_json({"names": tools.names, "tokens": tools.tokens, "matches": matches})
    else:
        for rank, match in enumerate(matches, 1):
            typer.secho(common.printable(f"{rank}. {match.name}"), bold=True, nl=False)
            typer.echo(f"  match {match.probability:.2f}")
            for reason in match.reasons:
                typer.secho(common.printable(f"     {reason}"), dim=True)
        typer.echo(f"{len(tools)} tools, {tools.tokens} tokens")
