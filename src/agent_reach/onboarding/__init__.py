"""Writes and extends `reach.yaml` from API descriptions and the settings of desktop MCP clients."""
