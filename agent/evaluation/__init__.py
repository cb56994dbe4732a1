"""Measures how often answers are right."""

from django.db.models.signals import post_save

from agent.evaluation import runs
from agent.evaluation.case_runner import Outcome, Setup, try_case
from agent.llm import evaluation_context
from agent.models import ModelUse
from fewshot.evaluation import cases
from fewshot.evaluation.cases import visible_cases
from governance.workbench import jobs

__all__ = ["Outcome", "Setup", "register", "try_case", "visible_cases"]


def register() -> None:
    cases.register_rules()
    jobs.register(runs.KIND, runs.work_on)
    post_save.connect(evaluation_context.note_use, ModelUse)
