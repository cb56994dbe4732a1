"""Measures how often answers are right."""

from django.db.models.signals import post_save

from agent import trial
from agent.evaluation import runs
from agent.evaluation.trying import Outcome, Setup, try_case
from agent.models import ModelUse
from fewshot import cases
from fewshot.cases import visible_cases
from governance.workbench import jobs

__all__ = ["Outcome", "Setup", "register", "try_case", "visible_cases"]


def register() -> None:
    cases.register_rules()
    jobs.register(runs.KIND, runs.work_on)
    post_save.connect(trial.note_use, ModelUse)
