"""The MCP server. Only `protocol` imports the SDK, which is loaded when the first client connects."""
