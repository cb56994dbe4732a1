"""Tool calls from MCP clients. Each is a turn like one from the "/" menu, but whoever reads its output is a model."""
