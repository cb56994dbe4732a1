from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class GovernanceConfig(AppConfig):
    name = "governance"
    verbose_name = _("Governance")

    def ready(self) -> None:
        from governance import access_requests, glossary, grants, sources
        from governance.curation import catalog, people, terms

        for rules in (sources, catalog, terms, grants, people):
            rules.register_rules()
        for kinds in (access_requests, glossary):
            kinds.register_kinds()
