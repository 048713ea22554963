"""MCP servers as sources of capabilities."""
