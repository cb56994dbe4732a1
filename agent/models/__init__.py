from agent.models import evaluation, repairs, traces  # noqa: F401
from agent.models.chat import Action, Event, Reply, Result, Thread, ToolCall, Turn
from agent.models.dbt import DbtDefinition
from agent.models.drafting import DraftRun
from agent.models.endpoints import ChatModel, ModelPrice, ModelUse
from agent.models.mcp import McpCall, McpClient

__all__ = [
    "Action",
    "ChatModel",
    "DbtDefinition",
    "DraftRun",
    "Event",
    "McpCall",
    "McpClient",
    "ModelPrice",
    "ModelUse",
    "Reply",
    "Result",
    "Thread",
    "ToolCall",
    "Turn",
]
