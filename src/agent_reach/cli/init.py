"""`reach init`, and what `reach import` shares with it."""

from pathlib import Path
from typing import Annotated, Any

import typer

from agent_reach.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, print_json, typed

OpenApiOption = Annotated[
    str | None, typer.Option(metavar="FILE_OR_URL", help="A Swagger 2 or OpenAPI 3 description.")
]
McpOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A desktop client's `mcpServers` JSON.")]
NameOption = Annotated[str | None, typer.Option(help="The source's name. By default, from the API's title.")]
BaseUrlOption = Annotated[str | None, typer.Option(help="Where calls go, instead of the described server.")]
WritesOption = Annotated[bool, typer.Option("--allow-writes", help="Grant writes as well as reads.")]
AllowOption = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN", help="Also grant these, such as 'shop.create_*'.")
]


def init(
    openapi: OpenApiOption = None,
    mcp: McpOption = None,
    name: NameOption = None,
    base_url: BaseUrlOption = None,
    allow_writes: WritesOption = False,
    allow: AllowOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Write a reach.yaml that allows reads only."""
    options = {"openapi": openapi, "mcp": mcp, "base_url": base_url, "allow_writes": allow_writes}
    run_onboarding(config, name, allow, as_json, new=True, **options)


def run_onboarding(
    config: Path, name: str | None, allow: list[str] | None, as_json: bool, **options: Any
) -> None:
    import asyncio

    from agent_reach.onboarding.onboard import onboard
    from agent_reach.onboarding.summary import summary

    patterns = [typed(pattern) for pattern in allow or ()]
    report = asyncio.run(onboard(config, name=name and typed(name), allow=patterns, **options))
    if as_json:
        print_json(report)
    else:
        typer.echo(summary(report))
