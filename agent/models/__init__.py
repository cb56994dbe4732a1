from agent.models.chat import Action, Event, Reply, Result, Thread, ToolCall, Turn
from agent.models.drafting import DraftRun
from agent.models.endpoints import ChatModel, ModelUse

__all__ = ["Action", "ChatModel", "DraftRun", "Event", "ModelUse", "Reply", "Result", "Thread", "ToolCall", "Turn"]
