from typing import Any

from agent.tool_registry import TOOLS, Tool
from portal.management.base import StewardCommand

INTRODUCTION = """\
# Tools

A model calls these while it answers, and you can run them yourself from the "/" menu in chat. Each runs as you, under
your grants and role. `steward tools` prints this page from the registry.

- **Tier 1** runs at once.
- **Tier 2** shows a card with the exact arguments, and runs only if you confirm. The card is yours alone and survives
  a restart. It ends after 30 minutes, or when you send another message. Your role is checked again when you confirm,
  and the tool runs once however often you do.
- **Tier 3** never runs. You get a plan, and a link to the page where a person does it.

Optional arguments end in `?`. A role includes those below it.

| Tool | Tier | Role | Does |
| --- | --- | --- | --- |"""


class Command(StewardCommand):
    help = "Print the reference of all tools, in Markdown."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(INTRODUCTION)
        for tool in sorted(TOOLS.values(), key=lambda tool: (tool.tier, tool.name)):
            self.stdout.write(f"| `{_signature(tool)}` | {tool.tier.value} | {tool.role.value} | {tool.description} |")


def _signature(tool: Tool) -> str:
    required = tool.schema.get("required", [])
    return f"{tool.name}({', '.join(name if name in required else f'{name}?' for name in tool.schema['properties'])})"
