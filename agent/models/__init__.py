from agent.models.chat import Event, Reply, Result, Thread, ToolCall, Turn
from agent.models.endpoints import ChatModel

__all__ = ["ChatModel", "Event", "Reply", "Result", "Thread", "ToolCall", "Turn"]
