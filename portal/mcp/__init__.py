"""The MCP server. Only `protocol` imports the SDK, which is loaded when the first client connects."""

from portal.mcp.entry import PATH, mcp

__all__ = ["PATH", "mcp"]
