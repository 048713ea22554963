"""`reach import`."""

from agent_reach.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption
from agent_reach.cli.init import (
    AllowOption,
    BaseUrlOption,
    McpOption,
    NameOption,
    OpenApiOption,
    WritesOption,
    run_onboarding,
)


def import_(
    openapi: OpenApiOption = None,
    mcp: McpOption = None,
    name: NameOption = None,
    base_url: BaseUrlOption = None,
    allow_writes: WritesOption = False,
    allow: AllowOption = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Add sources to reach.yaml, keeping your edits."""
    options = {"openapi": openapi, "mcp": mcp, "base_url": base_url, "allow_writes": allow_writes}
    run_onboarding(config, name, allow, as_json, new=False, **options)
