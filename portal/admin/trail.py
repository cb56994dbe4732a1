"""The audit trail, to read and search."""

import json
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import CharField, Q, QuerySet
from django.db.models.functions import Cast
from django.http import HttpRequest
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.timezone import localtime
from django.utils.translation import gettext_lazy as _

from catalog.models import Term
from governance import curation
from governance.actors import Door
from governance.audit import Event
from governance.models import AuditRecord, Role
from portal.admin.base import ReadOnlyAdmin, actor, badge
from portal.admin.curated import SourceFilter

TROUBLE = {Event.QUERY_REFUSED, Event.QUERY_FAILED, Event.REQUEST_REFUSED, Event.LOGIN_FAILED}


class EventFilter(admin.SimpleListFilter):
    title: Any = _("event")
    parameter_name = "event"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return Event.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[AuditRecord]) -> QuerySet[AuditRecord]:
        return queryset.filter(**self.used_parameters)


class DoorFilter(EventFilter):
    title = _("door")
    parameter_name = "door"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(door.value, door.value) for door in Door]


def _text(value: object) -> str:
    if value in (None, [], {}):
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@admin.register(AuditRecord)
class AuditRecordAdmin(ReadOnlyAdmin):
    intro = _("Every query, refusal and change, in order. Records cannot be edited or deleted.")
    source_lookup = "source_id"
    change_form_after_template = "admin/steward/audit_details.html"
    fields = ["time", "what", "actor", "door", "object_name", "object_type", "request_id", "digest"]
    list_display = ["time", "what", "actor", "door", "subject", "summary"]
    list_filter = [SourceFilter, "at", DoorFilter, EventFilter]
    search_fields = ["actor", "object_name", "details", "=request_id"]

    def has_view_permission(self, request: HttpRequest, obj: AuditRecord | None = None) -> bool:
        return actor(request).has_role(Role.STEWARD)

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditRecord]:
        reader, records = actor(request), super().get_queryset(request)
        if reader.has_role(Role.ADMIN):
            return records
        terms = curation.visible(reader, Term).values(text=Cast("pk", CharField()))
        of_hidden_terms = Q(object_type=Term._meta.label_lower) & ~Q(object_id__in=terms)
        return records.filter(source_id__in=reader.stewarded_sources()).exclude(of_hidden_terms)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], **options: Any) -> Any:
        details = json.loads(options["obj"].details)
        before, after = details.pop("before", {}), details.pop("after", {})
        context["show_history"] = False
        context["changes"] = [
            (name, _text(before.get(name, "")), _text(after.get(name, ""))) for name in before | after
        ]
        context["facts"] = [(name, _text(value)) for name, value in details.items()]
        return super().render_change_form(request, context, **options)

    @admin.display(description=_("time"), ordering="number")
    def time(self, record: AuditRecord) -> str:
        return format_html(
            '<time class="whitespace-nowrap">{}</time>', date_format(localtime(record.at), "Y-m-d H:i:s")
        )

    @admin.display(description=_("event"), ordering="event")
    def what(self, record: AuditRecord) -> str:
        failed = record.event in TROUBLE or json.loads(record.details).get("ok") is False
        return badge(dict(Event.choices).get(record.event, record.event), "danger" if failed else "")

    @admin.display(description=_("object"))
    def subject(self, record: AuditRecord) -> str:
        kinds = {model._meta.label_lower: model._meta.verbose_name for model in apps.get_models()}
        kind = kinds.get(record.object_type, record.object_type)
        return format_html('<span><span class="text-subtle">{}</span> {}</span>', kind, record.object_name)

    @admin.display(description=_("details"))
    def summary(self, record: AuditRecord) -> str:
        details = json.loads(record.details)
        changed = ", ".join(details["after"]) if record.event == Event.OBJECT_CHANGED else ""
        return Truncator(changed or details.get("reason") or details.get("sql") or "").chars(90)
