from typing import Any

from django.apps import AppConfig
from django.db.models import Model
from django.db.models.signals import post_delete, post_save
from django.utils.translation import gettext_lazy as _


class CatalogConfig(AppConfig):
    name = "catalog"
    verbose_name = _("Catalog")

    def ready(self) -> None:
        for model in self.get_models():
            if model.__name__ not in ("Revision", "Vector"):
                follow_changes(model)


def follow_changes(*models: type[Model]) -> None:
    """Make each change to these a new revision of the catalog."""
    for model in models:
        post_save.connect(_changed, model)
        post_delete.connect(_changed, model)


def _changed(**signal: Any) -> None:
    from catalog.models import Revision

    origin = signal.get("origin")
    if not isinstance(origin, Model) or origin is signal["instance"]:  # once for a deletion, however far it cascades
        Revision.bump()
