from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AgentConfig(AppConfig):
    name = "agent"
    verbose_name = _("Assistant")

    def ready(self) -> None:
        from agent import curation, notices
        from governance import approvals

        curation.register_rules()
        approvals.decided.connect(notices.post_outcome)
