"""What the pages, the admin site, REST, the websocket and MCP share."""
