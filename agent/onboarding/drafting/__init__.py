"""A model drafts descriptions and synonyms for a source, into the approval queue. docs/glossary.md describes how."""

from agent.onboarding.drafting.runs import JOB, latest_run, register_kind, start_drafting, work_on
from agent.onboarding.drafting.writing import KIND
from governance.workbench import jobs

__all__ = ["KIND", "latest_run", "register", "start_drafting"]


def register() -> None:
    register_kind()
    jobs.register(JOB, work_on)
