from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from catalog.apps import follow_changes


class FewshotConfig(AppConfig):
    name = "fewshot"
    verbose_name = _("Examples")

    def ready(self) -> None:
        from fewshot import dependents, examples, review
        from fewshot.models import Example, ExampleSettings

        examples.register_rules()
        review.register_kinds()
        dependents.register_kind()
        follow_changes(Example, ExampleSettings)
