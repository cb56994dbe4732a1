from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class GovernanceConfig(AppConfig):
    name = "governance"
    verbose_name = _("Governance")

    def ready(self) -> None:
        from catalog.search import embedding
        from governance import curation, retention
        from governance.approvals import access_requests, glossary, metric_proposals
        from governance.curation import grants, people, rules
        from governance.identity import sso
        from governance.metrics import checks
        from governance.models import RetentionRule
        from governance.pii.detector import redact
        from governance.sources import services as sources

        embedding.screens.append(redact)
        for part in (sources, rules, grants, people, sso, checks):
            part.register_rules()
        for kinds in (access_requests, glossary, metric_proposals):
            kinds.register_kinds()
        curation.register(RetentionRule, curation.Rule())
        retention.register(retention.TRAIL)
