"""The MCP door. Only `protocol` imports the SDK, which is loaded when the first client is let in."""

from portal.mcp.entry import PATH, mcp

__all__ = ["PATH", "mcp"]
