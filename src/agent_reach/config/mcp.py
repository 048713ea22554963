"""An MCP server, as an entry of `sources` names it."""

from agent_reach.model.frozen import Frozen, Many


class McpServer(Frozen):
    command: Many[str] = ()
    url: str | None = None
