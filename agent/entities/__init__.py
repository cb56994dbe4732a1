"""The scope plan: which entities a question is about, and one task for each."""

from agent.entities.plan import Kind, ScopePlan, Task, plan_scope

__all__ = ["Kind", "ScopePlan", "Task", "plan_scope"]
