"""What the user's page says about a question. It steers the prompt, the tools and the suggestions."""

from agent.page_context.pages import PageContext, read_context

__all__ = ["PageContext", "read_context"]
