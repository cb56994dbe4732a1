"""A model drafts descriptions and synonyms for a source, into the approval queue. docs/glossary.md describes how."""

from agent.drafting.gaps import KIND
from agent.drafting.review import register_kind
from agent.drafting.runs import latest_run, resume_stalled, start_drafting

__all__ = ["KIND", "latest_run", "register_kind", "resume_stalled", "start_drafting"]
