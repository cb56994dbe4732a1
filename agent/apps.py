from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AgentConfig(AppConfig):
    name = "agent"
    verbose_name = _("Assistant")

    def ready(self) -> None:
        from agent import curation, drafting, notices
        from governance import approvals

        curation.register_rules()
        drafting.register_kind()
        approvals.decided.connect(notices.post_outcome)
