"""The official SDK's client, for tests that are not asynchronous."""

from contextlib import asynccontextmanager

import httpx2
from asgiref.sync import async_to_sync
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connected(url, token, *, transport=None, **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, transport=transport, timeout=90, trust_env=False, verify=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client


@async_to_sync
async def call_tool(url, token, tool, arguments, **options):
    async with connected(url, token, **options) as client:
        result = await client.call_tool(tool, arguments)
    return result.content[0].text
