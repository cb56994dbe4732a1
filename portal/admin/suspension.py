"""Shows, in admin, which schema changes took a thing out of use."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

from governance.workbench import lineage, schema_changes
from portal.admin.base import badge
from portal.admin.curated import CuratedAdmin


class SuspendableAdmin(CuratedAdmin):
    """Gives each object that it shows its `causes`."""

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        self._add_causes(page.result_list)
        return page

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        obj = super().get_object(request, object_id, from_field)
        self._add_causes([obj] if obj else [])
        return obj

    def _add_causes(self, listed: Sequence[Any]) -> None:
        kind = next(kind.name for kind in lineage.KINDS.values() if kind.model is self.model)
        causes = schema_changes.causes_of(kind, (obj.pk for obj in listed))
        for obj in listed:
            obj.causes = causes.get(obj.pk, [])


def suspended(obj: Any) -> str:
    label, why = badge(_("Suspended"), "danger"), " ".join(map(str, obj.causes))
    return format_html('<div><a href="{}">{}</a><br>{}</div>', reverse("schema_changes"), label, why)
