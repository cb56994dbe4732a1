from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class GovernanceConfig(AppConfig):
    name = "governance"
    verbose_name = _("Governance")

    def ready(self) -> None:
        from catalog.search import embedding
        from governance import (
            access_requests,
            curation,
            gateway,
            glossary,
            grants,
            identities,
            metrics,
            query_time,
            retention,
            sources,
        )
        from governance.curation import catalog, documents, people, scope, terms
        from governance.models import RetentionRule
        from governance.pii.detector import redact

        embedding.screens.append(redact)
        for rules in (sources, catalog, scope, terms, documents, grants, people, identities):
            rules.register_rules()
        for kinds in (access_requests, glossary, metrics):
            kinds.register_kinds()
        gateway.query_finished.connect(query_time.add_query)
        curation.register(RetentionRule, curation.Rule())
        retention.register(retention.targets.TRAIL)
