"""Checks a model's sentences: no figure without a query, or the user's own words, behind it."""

from agent.verification.definitions import Departure, departure
from agent.verification.queries import read_query, repeated_rows_caveat
from agent.verification.tracing import Facts, quotes

__all__ = ["Departure", "Facts", "departure", "quotes", "read_query", "repeated_rows_caveat"]
