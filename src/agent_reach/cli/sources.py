"""`reach sources`: the state of each source, and the review of MCP tools that have changed."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_reach.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, print_json, printable, run, typed

if TYPE_CHECKING:
    from agent_reach.reach import Reach
    from agent_reach.sources.mcp.pins import HeldChange
    from agent_reach.sources.mcp.source import McpSource

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def sources(
    context: typer.Context, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False
) -> None:
    """Show each source's state, and the MCP tools that are held for review."""
    context.obj = config
    if context.invoked_subcommand:
        return
    reports = run(config, _reports)
    if as_json:
        print_json(reports)
        return
    for report in reports:
        kind = " ".join(filter(None, (report["kind"], report["protocol"])))
        typer.echo(printable(f"{report['name']} ({kind}): {report['state']}, {report['offered']} offered"))
        for problem in report["problems"]:
            typer.echo(printable(f"  {problem}"))
        _print_changes(report["held"], "Held")
    if not reports:
        typer.echo("There are no sources. Add one with `reach import`.")


@app.command()
def accept(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A source, for all its held tools, or one of those tools.")],
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Accept held definitions. Running processes take them up within a second."""
    config = context.obj if config == DEFAULT_CONFIG else config
    accepted = run(config, lambda reach: _accept(reach, typed(name)))
    if as_json:
        print_json(accepted)
    elif accepted:
        _print_changes(accepted, "Accepted")
    else:
        typer.echo(printable(f"Nothing is held for {typed(name)}."))


async def _settled_servers(reach: "Reach") -> dict[str, "McpSource"]:
    from agent_reach.sources.mcp.source import McpSource

    servers = {name: source for name, source in reach.sources.items() if isinstance(source, McpSource)}
    for server in servers.values():
        await server.settled()
    return servers


async def _reports(reach: "Reach") -> list[dict[str, Any]]:
    servers, reports = await _settled_servers(reach), []
    for name in reach.sources:
        server = servers.get(name)
        offered = sum(capability.source == name for capability in reach.capabilities.values())
        reports.append(
            {
                "name": name,
                "kind": "mcp" if server else "openapi",
                "protocol": server and server.protocol,
                "state": server.state if server else "imported" if offered else "empty",
                "offered": offered,
                "problems": [str(problem) for problem in reach.runtime.source_problems.get(name, ())],
                "held": _described(server.held() if server else []),
            }
        )
    return reports


async def _accept(reach: "Reach", name: str) -> list[dict[str, str]]:
    from agent_reach.model.errors import ReachError

    servers, accepted = await _settled_servers(reach), []
    for server in servers.values():
        accepted += await server.accept(held for held in server.held() if name in (held.source, held.name))
    if not accepted and name not in servers and name not in reach.capabilities:
        raise ReachError(f"`{name}` is neither an MCP source nor a held tool. `reach sources` lists them.")
    return _described(accepted)


def _described(changes: "list[HeldChange]") -> list[dict[str, str]]:
    return [{"name": change.name, "kind": change.kind, "diff": change.diff} for change in changes]


def _print_changes(changes: list[dict[str, str]], verb: str) -> None:
    for change in changes:
        typer.echo(printable(f"\n{verb}: {change['name']} ({change['kind']})\n{change['diff']}\n"))
