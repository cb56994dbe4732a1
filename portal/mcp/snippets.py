"""What a user pastes into an MCP client to connect it."""

import json
import shlex

from django.http import HttpRequest

from portal.http.context import absolute_url
from portal.mcp.entry import PATH


def snippets(request: HttpRequest, secret: str | None = None) -> dict[str, str]:
    url, authorization = absolute_url(request, PATH), f"Bearer {secret or 'YOUR_TOKEN'}"
    server = {"type": "http", "url": url, "headers": {"Authorization": authorization}}
    command = ["claude", "mcp", "add", "--transport", "http", "steward", url]
    return {
        "json": json.dumps({"mcpServers": {"steward": server}}, indent=2),
        "command": shlex.join([*command, "--header", f"Authorization: {authorization}"]),
    }
