"""A model drafts descriptions and synonyms for a source, into the approval queue. docs/glossary.md describes how."""

from agent.drafting.gaps import KIND
from agent.drafting.review import register_kind
from agent.drafting.runs import JOB, latest_run, start_drafting, work_on
from governance.workbench import jobs

__all__ = ["KIND", "latest_run", "register", "start_drafting"]


def register() -> None:
    register_kind()
    jobs.register(JOB, work_on)
