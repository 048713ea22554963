"""`reach serve`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from agent_reach.cli import common


def serve(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default, 8750.")] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. By default, 127.0.0.1.")] = None,
    workers: Annotated[int, typer.Option(min=1, help="Processes. More than one needs `redis`.")] = 1,
    stdio: Annotated[bool, typer.Option("--stdio", help="Speak MCP on standard input and output.")] = False,
    snippet: Annotated[
        bool, typer.Option("--snippet", help="Print what a desktop MCP client needs, and stop.")
    ] = False,
    user: common.UserOption = None,
    tenant: common.TenantOption = None,
    role: common.RoleOption = None,
    config: common.ConfigOption = common.DEFAULT_CONFIG,
) -> None:
    """Serve the HTTP API, MCP and the console.

    Example: reach serve --port 8750
    """
    identity = {"--user": user, "--tenant": tenant, "--role": role}
    if any(identity.values()) and not (stdio or snippet):
        raise typer.BadParameter(
            "--user, --tenant and --role go with --stdio. Over HTTP the key says who calls."
        )
    reach = common.load(config)
    settings = reach.config.gateway
    host, port = host or settings.host, settings.port if port is None else port
    if snippet:
        _print_snippet(config, identity, settings.public_url or f"http://127.0.0.1:{port}")
    elif stdio:
        from agent_reach.gateway.mcp.stdio import serve_stdio

        serve_stdio(reach, common.local_session(reach, user, tenant, role).caller)
    else:
        try:
            from agent_reach.gateway import serving
        except ModuleNotFoundError as error:
            from agent_reach.model.errors import ReachError

            advice = 'Run: pip install "agent-reach-gateway[gateway]"'
            raise ReachError(f"Serving over HTTP needs {error.name}. {advice}") from None
        serving.serve(reach, config, host, port, workers, _announce)


def _announce(url: str) -> None:
    paths = "MCP at /mcp, the API at /docs, the console at /console"
    typer.echo(f"Serving {url} ({paths}). Make a key with `reach keys create`.", err=True)


def _print_snippet(config: Path, identity: dict[str, str | None], url: str) -> None:
    """A desktop client has neither this folder nor this PATH, so every path is whole."""
    from agent_reach.model.json import dumps

    given = [word for option, value in identity.items() if value for word in (option, value)]
    arguments = ["-m", "agent_reach", "serve", "--stdio", "--config", str(config.resolve()), *given]
    common.print_json({"mcpServers": {"reach": {"command": sys.executable, "args": arguments}}})
    remote = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": "Bearer KEY"}}
    typer.echo(
        "Add that to the client's configuration, with an `env` for any variable that reach.yaml names.\n"
        f"To use a running gateway, make its entry: {dumps(remote)}",
        err=True,
    )
