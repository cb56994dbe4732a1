"""Runs in Vanna's own environment. For each question on standard input, prints the rows of the queries that it ran.

Vanna has its default prompt and settings, and the database's CREATE TABLE statements after that prompt.
"""

import asyncio
import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from typing import Any

from vanna import Agent, ToolRegistry
from vanna.core.system_prompt import DefaultSystemPromptBuilder
from vanna.core.user import RequestContext, User, UserResolver
from vanna.integrations.local import LocalFileSystem
from vanna.integrations.local.agent_memory import DemoAgentMemory
from vanna.integrations.openai import OpenAILlmService
from vanna.integrations.sqlite import SqliteRunner
from vanna.tools import RunSqlTool

SECONDS = 300  # for a question


class Anyone(UserResolver):
    async def resolve_user(self, request_context: RequestContext) -> User:
        return User(id="analyst", group_memberships=["user"])


class WithSchema(DefaultSystemPromptBuilder):
    def __init__(self, database: str) -> None:
        super().__init__()
        with closing(sqlite3.connect(database)) as connection:
            statements = connection.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
            self.schema = "\n".join(" ".join(sql.split()) for (sql,) in statements)

    async def build_system_prompt(self, user: User, tools: list[Any]) -> str:
        return f"{await super().build_system_prompt(user, tools)}\n\nThe database is SQLite:\n{self.schema}"


class Recording(SqliteRunner):
    def __init__(self, database: str) -> None:
        super().__init__(database)
        self.results: list[dict[str, Any]] = []

    async def run_sql(self, args: Any, context: Any) -> Any:
        frame = await super().run_sql(args, context)
        self.results.append({"sql": args.sql, "rows": json.loads(frame.to_json(orient="values"))})
        return frame


async def results_of(question: str, database: str, model: OpenAILlmService) -> list[dict[str, Any]]:
    runner, tools = Recording(database), ToolRegistry()
    with tempfile.TemporaryDirectory() as files, suppress(TimeoutError):
        tools.register_local_tool(RunSqlTool(runner, LocalFileSystem(files)), access_groups=["user"])
        agent = Agent(model, tools, Anyone(), DemoAgentMemory(), system_prompt_builder=WithSchema(database))
        async with asyncio.timeout(SECONDS):
            async for _component in agent.send_message(RequestContext(), question):
                await asyncio.sleep(0)  # its client blocks, so the limit would never be looked at
    return runner.results


if __name__ == "__main__":
    name, url = sys.argv[1:]
    service = OpenAILlmService(model=name, base_url=url, api_key=os.environ.get("OPENAI_API_KEY", "unused"))
    for line in sys.stdin:
        asked = json.loads(line)
        print(json.dumps(asyncio.run(results_of(asked["question"], asked["database"], service))), flush=True)
