from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from agent.tools import MODULES


class AgentConfig(AppConfig):
    name = "agent"
    verbose_name = _("Assistant")

    def ready(self) -> None:
        from agent import curation, drafting, evaluation, evidence, notices, retention
        from agent.models import ModelPrice
        from governance import approvals
        from governance.curation import Rule, register

        curation.register_rules()
        register(ModelPrice, Rule())
        retention.register_targets()
        approvals.decided.connect(notices.post_outcome)
        for part in (drafting, evaluation, evidence):
            part.register()
        for name in MODULES:
            import_module(f"agent.tools.{name}")
