"""The HTTP API and the MCP server, over the same calls as the library."""
