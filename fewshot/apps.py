from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class FewshotConfig(AppConfig):
    name = "fewshot"
    verbose_name = _("Examples")
