from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

# Each has a `register()` for its jobs, pipelines, curation rules and approval kinds.
MODULES = ("maintenance", "exports", "marts", "quality", "lineage", "schema_changes", "boards", "delivery")


class WorkbenchConfig(AppConfig):
    name = "governance.workbench"
    verbose_name = _("Workbench")

    def ready(self) -> None:
        for name in MODULES:
            import_module(f"{self.name}.{name}").register()
