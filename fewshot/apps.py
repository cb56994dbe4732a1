from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from catalog.apps import follow_changes


class FewshotConfig(AppConfig):
    name = "fewshot"
    verbose_name = _("Examples")

    def ready(self) -> None:
        from fewshot.examples import approvals as review
        from fewshot.examples import lineage
        from fewshot.examples import services as examples
        from fewshot.models import Example, ExampleSettings

        examples.register_rules()
        review.register_kinds()
        lineage.register_kind()
        follow_changes(Example, ExampleSettings)
