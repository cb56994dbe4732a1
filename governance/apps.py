from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class GovernanceConfig(AppConfig):
    name = "governance"
    verbose_name = _("Governance")

    def ready(self) -> None:
        from catalog.search import embedding
        from governance import access_requests, glossary, grants, sources
        from governance.curation import catalog, documents, people, scope, terms
        from governance.pii.detector import redact

        embedding.screens.append(redact)
        for rules in (sources, catalog, scope, terms, documents, grants, people):
            rules.register_rules()
        for kinds in (access_requests, glossary):
            kinds.register_kinds()
