"""Certified answers: a question made only of curated vocabulary is compiled to SQL, with no model."""

from agent.nlq.answers import Certified, certify
from agent.nlq.suggestions import follow_ups, nearest, suggestions

__all__ = ["Certified", "certify", "follow_ups", "nearest", "suggestions"]
