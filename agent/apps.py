from importlib import import_module
from pkgutil import iter_modules

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from agent import tools


class AgentConfig(AppConfig):
    name = "agent"
    verbose_name = _("Assistant")

    def ready(self) -> None:
        from agent import evaluation
        from agent.evaluation import proposal_review
        from agent.feedback import filing
        from agent.journal.writer import turn_finishing
        from agent.llm import endpoints
        from agent.models import ModelPrice
        from agent.onboarding import drafting
        from agent.turns import notices, retention
        from governance import approvals
        from governance.curation import Rule, register

        endpoints.register_rules()
        register(ModelPrice, Rule())
        retention.register_targets()
        turn_finishing.connect(filing.file_turn)
        approvals.decided.connect(notices.post_outcome)
        for part in (drafting, evaluation, proposal_review):
            part.register()
        for module in iter_modules(tools.__path__):
            import_module(f"agent.tools.{module.name}")
