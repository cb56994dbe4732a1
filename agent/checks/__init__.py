"""Checks a model's sentences: no figure without a query, or the user's own words, behind it."""

from agent.checks.tracing import Facts

__all__ = ["Facts"]
