"""Certified answers: a question in which every word is understood is compiled to SQL, with no model."""

from agent.nlq.declines import Declined, explain
from agent.nlq.questions import Certified, certify
from agent.nlq.suggestions import about, follow_ups, suggestions

__all__ = ["Certified", "Declined", "about", "certify", "explain", "follow_ups", "suggestions"]
