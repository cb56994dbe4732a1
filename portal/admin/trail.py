"""The audit trail, to read, search and export."""

import json
from datetime import UTC, datetime, time
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.forms import DateField
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.formats import date_format
from django.utils.functional import cached_property
from django.utils.html import format_html
from django.utils.text import Truncator, smart_split, unescape_string_literal
from django.utils.timezone import localtime, make_aware
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.contrib.filters.admin import DropdownFilter, RangeDateFilter, TextFilter

from catalog.errors import Invalid
from governance.actors import EntryPoint
from governance.audit import Event
from governance.compliance import audit_trail
from governance.compliance.audit_trail import Showing, withheld_notice
from governance.models import AuditRecord, Role
from portal.admin.base import ReadOnlyAdmin, actor, badge
from portal.admin.curated import SourceFilter
from portal.admin.history import Entry, event_label
from portal.http.downloads import csv_stream

TROUBLE = {
    *(Event.QUERY_REFUSED, Event.QUERY_FAILED, Event.REQUEST_REFUSED),
    *(Event.LOGIN_FAILED, Event.LOGIN_THROTTLED, Event.ENTRY_REFUSED),
}


class EventFilter(DropdownFilter):
    title: Any = _("event")
    parameter_name = "event"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return Event.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[AuditRecord]) -> QuerySet[AuditRecord]:
        return queryset.filter(**self.used_parameters) if self.value() else queryset


class DoorFilter(EventFilter):
    title = _("entry point")
    parameter_name = "door"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(each.value, each.value) for each in EntryPoint]


class ActorFilter(TextFilter):
    title = _("actor")
    parameter_name = "actor"

    def queryset(self, request: HttpRequest, queryset: QuerySet[AuditRecord]) -> QuerySet[AuditRecord]:
        return queryset.filter(actor=self.value()) if self.value() else queryset


class DayFilter(RangeDateFilter):
    """Unfold's own would end at the first moment of the last day."""

    def queryset(self, request: HttpRequest, queryset: QuerySet[AuditRecord]) -> QuerySet[AuditRecord]:
        # As moments, which the index can serve.
        ends = {"at_from": ("at__gte", time.min), "at_to": ("at__lte", time.max)}
        try:
            for end, day in self.used_parameters.items():
                lookup, clock = ends[end]
                moment = make_aware(datetime.combine(DateField().clean(day), clock)).astimezone(UTC)
                queryset = queryset.filter(**{lookup: moment})
        except (ValidationError, OverflowError) as error:
            raise IncorrectLookupParameters(error) from error
        return queryset


class NearPages(Paginator[AuditRecord]):
    """Counts no further than some way past the page that is shown: counting a long trail takes longer than all else."""

    template_name = "admin/steward/near_pages.html"
    AHEAD = 200  # pages

    def __init__(self, records: QuerySet[AuditRecord], per_page: int, *, shown: int) -> None:
        super().__init__(records, per_page)
        self._ahead = records.order_by().values("pk")
        self.most = (shown + self.AHEAD) * per_page

    @cached_property
    def count(self) -> int:
        return self._ahead[: self.most].count()


@admin.register(AuditRecord)
class AuditRecordAdmin(ReadOnlyAdmin):
    reading_role = Role.STEWARD
    intro = _("Every query, refusal and change, in order. Records cannot be edited or deleted.")
    source_lookup = "source_id"
    list_before_template = "admin/steward/trail.html"
    change_form_after_template = "admin/steward/audit_details.html"
    fields = ["time", "what", "actor", "door", "object_name", "object_type", "request_id", "digest"]
    list_display = ["time", "what", "actor", "door", "subject", "summary"]
    list_filter = [EventFilter, ActorFilter, DoorFilter, ("at", DayFilter), SourceFilter]
    list_filter_submit = True
    search_fields = ["details"]  # only so that there is a search box
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    has_history = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditRecord]:
        return audit_trail.visible_records(actor(request))

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[AuditRecord], search_term: str) -> Any:
        words = (
            unescape_string_literal(word) if word[0] in "\"'" and word[0] == word[-1] else word
            for word in smart_split(search_term)
        )
        return Showing(actor(request)).search(queryset, words), False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        page.result_list = list(map(Showing(actor(request)).record, page.result_list))
        return page

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        record = super().get_object(request, object_id, from_field)
        return record and Showing(actor(request)).record(record)

    def get_paginator(self, request: HttpRequest, queryset: QuerySet[AuditRecord], per_page: int, *args: Any) -> Any:
        page = request.GET.get(PAGE_VAR, "")
        return NearPages(queryset, per_page, shown=int(page[:12]) if page.isdecimal() else 0)

    def get_urls(self) -> list[URLPattern]:
        return [self.route("export/", self.export, "export"), *super().get_urls()]

    def export(self, request: HttpRequest) -> Any:
        """All that the list's search and filters leave, whatever its page."""
        try:
            records = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise Invalid(gettext("A filter is not valid. Set the filters again.")) from None
        batches = audit_trail.export(actor(request), records, request.GET.dict())
        return csv_stream(f"audit-{localtime():%Y-%m-%d}.csv", audit_trail.COLUMNS, batches)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], **options: Any) -> Any:
        entry = Entry.of(options["obj"])
        notice = entry.record.withheld and withheld_notice()
        context |= {"changes": entry.changes, "facts": entry.facts, "notice": notice}
        return super().render_change_form(request, context, **options)

    @admin.display(description=_("time"), ordering="number")
    def time(self, record: AuditRecord) -> str:
        return format_html(
            '<time class="whitespace-nowrap">{}</time>', date_format(localtime(record.at), "Y-m-d H:i:s")
        )

    @admin.display(description=_("event"), ordering="event")
    def what(self, record: AuditRecord) -> str:
        failed = record.event in TROUBLE or json.loads(record.details).get("ok") is False
        return badge(event_label(record), "danger" if failed else "")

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
