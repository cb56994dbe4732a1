from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from catalog.apps import follow_changes


class FewshotConfig(AppConfig):
    name = "fewshot"
    verbose_name = _("Examples")

    def ready(self) -> None:
        from fewshot.examples import approvals, lineage, services
        from fewshot.models import Example, ExampleSettings

        services.register_rules()
        approvals.register_kinds()
        lineage.register_kind()
        follow_changes(Example, ExampleSettings)
