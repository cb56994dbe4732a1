from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class GovernanceConfig(AppConfig):
    name = "governance"
    verbose_name = _("Governance")

    def ready(self) -> None:
        from governance import grants, sources
        from governance.curation import catalog, people

        for rules in (sources, catalog, grants, people):
            rules.register_rules()
