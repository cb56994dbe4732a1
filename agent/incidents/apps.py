from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class IncidentsConfig(AppConfig):
    name = "agent.incidents"
    verbose_name = _("Incidents")

    def ready(self) -> None:
        from agent.incidents import analysis, delivery, intake

        for part in (intake, analysis, delivery):
            part.register()
