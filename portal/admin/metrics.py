"""Metrics, dimensions and value names."""

import json
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldBooleanWidget

from catalog.models import Dimension, Metric, Term, ValueName
from governance.approvals.metric_proposals import propose_metric
from governance.curation import resources
from governance.models import ApprovalRequest
from governance.workbench.schema_changes import metrics
from portal.admin.base import Operation, actor, admin_url, badge
from portal.admin.curated import CuratedAdmin, CuratedForm, CuratedInline, SourceFilter
from portal.admin.sheets import SheetAdmin
from portal.admin.suspension import SuspendableAdmin, suspended
from portal.http.fields import code_area
from portal.transfer.sheets import layouts

# Sends a metric for review from its form.


class ReviewChoice(CuratedForm):
    review = forms.BooleanField(
        label=_("Send for review instead of saving"),
        required=False,
        widget=UnfoldBooleanWidget,
        help_text=_("Nothing changes until it is approved. The reviewer can try it on evaluation cases first."),
    )


class ReviewableMetricAdmin(CuratedAdmin):
    """For a form that is a `ReviewChoice`."""

    def save_model(self, request: HttpRequest, obj: Any, form: CuratedForm, change: bool) -> None:
        if form.cleaned_data["review"]:
            obj.proposal = propose_metric(actor(request), obj)
        else:
            super().save_model(request, obj, form, change)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        return _to_proposal(request, obj) or super().response_add(request, obj, *args, **kwargs)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        return _to_proposal(request, obj) or super().response_change(request, obj)


def _to_proposal(request: HttpRequest, metric: Any) -> HttpResponse | None:
    if not hasattr(metric, "proposal"):
        return None
    messages.success(request, gettext("It is waiting for review. Nothing changes until it is approved."))
    return redirect(admin_url(ApprovalRequest, "change", metric.proposal.pk))


SYNONYMS_HELP = _("Other words for it, in any language. Separate them with commas or lines.")


class MetricForm(CuratedForm):
    class Meta:
        widgets = {"aggregate": code_area("SUM(amount)"), "filter": code_area("")}
        help_texts = {"name": _("As people say it in a question, such as revenue."), "synonyms": SYNONYMS_HELP}


class DimensionForm(CuratedForm):
    class Meta:
        help_texts = {"name": _("As people say it in a question, such as country."), "synonyms": SYNONYMS_HELP}


class WordAdmin(CuratedAdmin):
    other_names = "synonyms"
    list_filter: Any = [SourceFilter]
    search_fields = ["name", "synonyms", "description"]

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        found, may_repeat = super().get_search_results(request, queryset, search_term)
        # In SQLite, JSON holds Hangul as escapes.
        escaped = {f"{self.other_names}__icontains": json.dumps(search_term)[1:-1]}
        return found | queryset.filter(**escaped), may_repeat

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        """`?synonym=` adds one to the form, for a steward who comes from a trace."""
        form = context["adminform"].form
        if (word := request.GET.get("synonym")) and not form.is_bound and "synonyms" in form.fields:
            form.initial["synonyms"] = list(dict.fromkeys([*(form.initial.get("synonyms") or []), word]))
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("synonyms"))
    def also_called(self, word: Metric | Dimension | Term) -> str:
        return ", ".join(word.synonyms)


class FigureAdmin(SuspendableAdmin, WordAdmin):
    form = MetricForm
    list_filter: Any = [SourceFilter, "state"]
    readonly_fields = ["standing"]
    operations = [
        Operation("restore", _("Restore"), "restore", applies=lambda metric: metric.state != Metric.State.IN_USE),
        Operation("retire", _("Retire"), "archive", applies=lambda metric: metric.state == Metric.State.SUSPENDED),
    ]

    def get_fields(self, request: HttpRequest, obj: Metric | None = None) -> Any:
        fields = super().get_fields(request, obj)
        return ["standing", *fields] if obj and obj.state != Metric.State.IN_USE else fields

    def get_list_display(self, request: HttpRequest) -> Any:
        return [*super().get_list_display(request), "standing"]

    def save_model(self, request: HttpRequest, obj: Any, form: CuratedForm, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if obj.state == Metric.State.SUSPENDED:
            messages.warning(request, gettext("It stays out of use until you restore it."))

    def restore(self, request: HttpRequest, metric: Metric) -> None:
        metrics.restore(actor(request), metric.pk)
        messages.success(request, gettext("It is back in use."))

    def retire(self, request: HttpRequest, metric: Metric) -> None:
        metrics.retire(actor(request), metric.pk, gettext("A schema change broke it."))
        messages.success(request, gettext("It is retired, and stays out of use."))

    @admin.display(description=_("state"), ordering="state")
    def standing(self, metric: Metric) -> str:
        if metric.state == Metric.State.SUSPENDED:
            return suspended(metric)
        return badge(metric.get_state_display(), "success" if metric.state == Metric.State.IN_USE else "")

    @admin.display(description=_("definition"))
    def definition(self, metric: Metric) -> str:
        return format_html("<code>{}</code>", " WHERE ".join(filter(None, [metric.aggregate, metric.filter])))


class ReviewableMetricForm(MetricForm, ReviewChoice):
    pass


@admin.register(Metric)
class MetricAdmin(SheetAdmin, ReviewableMetricAdmin, FigureAdmin):
    sheet = layouts.METRICS
    form = ReviewableMetricForm
    intro = _(
        "A metric is a figure with one agreed definition. "
        "Questions made of metrics and dimensions get certified answers, with no model involved."
    )
    resource = resources.METRIC
    narrowed_by = {"date_column": "table"}
    fields = ["review"]
    autocomplete_fields = ["table", "date_column"]
    list_display = ["name", "also_called", "table", "definition"]


class ValueNameInline(CuratedInline):
    model = ValueName
    fields = ["value", "names"]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name == "names":
            field.widget.attrs["placeholder"] = _("What people call this value, separated by commas")
        return field


@admin.register(Dimension)
class DimensionAdmin(SheetAdmin, WordAdmin):
    sheet = layouts.DIMENSIONS
    intro = _(
        "A dimension is something to group or filter a metric by. "
        "Name its values too, and a question can ask for one of them."
    )
    form = DimensionForm
    inlines = [ValueNameInline]
    resource = resources.DIMENSION
    narrowed_by = {"key_column": "column"}
    autocomplete_fields = ["column", "key_column"]
    list_display = ["name", "also_called", "column", "named_values"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Dimension]:
        return super().get_queryset(request).annotate(value_count=Count("values")).order_by("name", "pk")

    @admin.display(description=_("value names"), ordering="value_count")
    def named_values(self, dimension: Any) -> int:
        return dimension.value_count
