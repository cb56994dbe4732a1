"""Query memory: how failed queries were repaired, for the next model that fails in the same way."""

from agent.memory.repairs import Failure, Repeated, recall, remember, repeated_repairs

__all__ = ["Failure", "Repeated", "recall", "remember", "repeated_repairs"]
