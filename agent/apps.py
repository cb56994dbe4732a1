from importlib import import_module
from pkgutil import iter_modules

from django.apps import AppConfig
from django.db.models.signals import post_save
from django.utils.translation import gettext_lazy as _

from agent import tools


class AgentConfig(AppConfig):
    name = "agent"
    verbose_name = _("Assistant")

    def ready(self) -> None:
        from agent.evaluation import proposal_review, runs
        from agent.feedback import filing
        from agent.journal.writer import turn_finishing
        from agent.llm import endpoints, evaluation_context
        from agent.models import ModelPrice, ModelUse
        from agent.nlq.language import LANGUAGES
        from agent.onboarding import drafting
        from agent.turns import notices, threads
        from fewshot.evaluation import cases
        from governance import approvals
        from governance.curation import Rule, register
        from governance.workbench import jobs
        from governance.workbench.delivery.runs import LABELS

        endpoints.register_rules()
        register(ModelPrice, Rule())
        threads.register_targets()
        turn_finishing.connect(filing.file_turn)
        approvals.decided.connect(notices.post_outcome)
        post_save.connect(evaluation_context.note_use, ModelUse)
        cases.register_rules()
        jobs.register(runs.KIND, runs.work_on)
        LABELS.update({code: language.labels for code, language in LANGUAGES.items()})
        drafting.register()
        proposal_review.register()
        for module in iter_modules(tools.__path__):
            import_module(f"agent.tools.{module.name}")
