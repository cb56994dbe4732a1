"""Metrics, dimensions and value names, and the form that sends a metric for review."""

import json
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Count, Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST
from unfold.widgets import UnfoldBooleanWidget

from catalog.models import Calendar, Dimension, Metric, Term, ValueName
from catalog.semantic.display import cell_text
from governance.approvals.metric_proposals import propose_metric
from governance.curation import resources
from governance.metrics.previews import Preview, preview
from governance.models import ApprovalRequest
from governance.workbench.schema_changes import metrics
from portal.admin.base import Operation, actor, admin_url, badge
from portal.admin.curated import CuratedAdmin, CuratedForm, CuratedInline, SingletonAdmin, SourceFilter
from portal.admin.sheets import SheetAdmin
from portal.admin.suspension import SuspendableAdmin, suspended
from portal.http.fields import code_area
from portal.transfer.sheets import layouts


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
PREVIEW_ROWS = 12
FORMULA_EXAMPLES = {
    '"net revenue" / orders': _("A ratio, or any arithmetic. Put double quotes around a name with spaces or signs."),
    "filtered(revenue, region = 'Asia')": _("Only the rows that meet a condition on columns or dimensions."),
    "revenue - ago(revenue, '1 year')": _("The figure some days, weeks, months, quarters or years earlier."),
    "at_start_of(revenue, 'month')": _("The figure of the first day of the month, or of another period."),
    "cumulative(revenue)": _("Everything up to each date."),
    "rolling(users, '7 days')": _("The 7 days up to each date."),
    "since_start_of(revenue, 'year')": _("Year to date. It also takes week, month, quarter and fiscal_year."),
    "conversions(visits, orders, user, '7 days')": _("Orders that followed a visit by the same user within 7 days."),
    "conversion_rate(visits, orders, user, '7 days')": _("The same, as a share of the visits."),
}


class MetricForm(ReviewChoice):
    class Meta:
        widgets = {
            "aggregate": code_area("SUM(amount)"),
            "filter": code_area(""),
            "formula": code_area("revenue / orders"),
        }
        help_texts = {"name": _("As people say it in a question, such as revenue."), "synonyms": SYNONYMS_HELP}


class DimensionForm(CuratedForm):
    class Meta:
        widgets = {"expression": code_area("")}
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


class DefinitionAdmin(SheetAdmin, WordAdmin):
    """Its form can be previewed."""

    change_form_after_template = "admin/steward/definition_form.html"
    preview_button = {"type": "button"}  # or Enter in a field would press it instead of Save

    def get_urls(self) -> list[URLPattern]:
        return [self.route("preview/", require_POST(self.preview_view), "preview"), *super().get_urls()]

    def preview_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        stored = self._object(request, pk) if (pk := request.GET.get("id")) else None
        sent = request.POST.copy()
        sent["name"] = sent.get("name") or gettext("Preview")  # people often name it last
        form, previews = self.get_form(request, stored, change=bool(stored))(sent, instance=stored), []
        try:
            previews = preview(actor(request), form.instance) if form.is_valid() else []
        except ValidationError as error:
            form.add_error(None, error)
        faults = [
            (name in form.fields and form[name].label, text) for name in form.errors for text in form.errors[name]
        ]
        shown = [(each, _rows(each)) for each in previews]
        return render(request, "admin/steward/definition_preview.html", {"faults": faults, "previews": shown})


def _rows(preview: Preview) -> list[list[str]]:
    """The latest months, or else the first rows."""
    if not (result := preview.result):
        return []
    columns, rows = result.shown()["columns"], result.rows
    if columns[0]["role"] == "time":  # a formula that looks back has empty months after the data ends
        rows = [row for row in rows if row[-1] is not None][-PREVIEW_ROWS:]
    return [
        [
            "" if cell is None else cell_text(cell, column) or str(cell)
            for cell, column in zip(row, columns, strict=True)
        ]
        for row in rows[:PREVIEW_ROWS]
    ]


def _section(title: Any, fields: list[str], obj: Model | None, *, folded: bool = False, about: Any = "") -> Any:
    """A folded section starts open if the object uses it."""
    used = obj and any(getattr(obj, name) != obj._meta.get_field(name).get_default() for name in fields)  # type: ignore[union-attr]
    return title, {"fields": fields, "description": about, "classes": ["collapse"] if folded and not used else []}


def _formula_help() -> str:
    examples = format_html_join("", "<dt><code>{}</code></dt><dd>{}</dd>", FORMULA_EXAMPLES.items())
    summary = gettext("Examples of formulas")
    return format_html(
        '<details><summary class="steward-link">{}</summary><dl class="steward-examples">{}</dl></details>',
        summary,
        examples,
    )


@admin.register(Metric)
class MetricAdmin(ReviewableMetricAdmin, SuspendableAdmin, DefinitionAdmin):
    sheet = layouts.METRICS
    form = MetricForm
    intro = _(
        "A metric is a figure with one agreed definition. "
        "Questions made of metrics and dimensions get certified answers, with no model involved."
    )
    resource = resources.METRIC
    narrowed_by = {"date_column": "table"}
    autocomplete_fields = ["table", "date_column"]
    names_follow = ("table__source", "kind")
    list_display = ["name", "also_called", "computed_on", "definition", "status_badge"]
    list_filter: Any = [SourceFilter, "state"]
    readonly_fields = ["status_badge"]
    operations = [
        Operation("restore", _("Restore"), "restore", applies=lambda metric: metric.state != Metric.State.IN_USE),
        Operation("retire", _("Retire"), "archive", applies=lambda metric: metric.state == Metric.State.SUSPENDED),
    ]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        """There are three ways to define one. Those that a stored metric does not use are folded."""
        status = ["status_badge"] if obj and obj.state != Metric.State.IN_USE else []
        on_table = ["table", "aggregate", "filter", "date_column", "date_format"]
        on_role = _("Computes the aggregate and the filter above on each entity's own table, in place of one table.")
        return [
            (None, {"fields": [*status, "name", "synonyms", "description"]}),
            _section(_("An aggregate on a table"), on_table, obj, folded=bool(obj)),
            _section(
                _("Or a formula over other metrics"),
                ["formula", "source"],
                None,
                folded=bool(obj and not obj.formula),
                about=_formula_help(),
            ),
            _section(
                _("For each entity of a kind"), ["kind", "role", "role_date_column"], obj, folded=True, about=on_role
            ),
            _section(_("A balance"), ["balance", "balance_per"], obj, folded=True),
            (_("How it is shown"), {"fields": [("format_style", "currency"), ("decimals", "unit"), "compact"]}),
            _section(_("More options"), ["empty_value", "every_period", "input_only"], obj, folded=True),
            (None, {"fields": ["review"]}),
        ]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        sources = list(actor(request).stewarded_sources().values_list("pk", flat=True)[:2])
        return {"source": sources[0] if len(sources) == 1 else None, **super().get_changeform_initial_data(request)}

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
    def status_badge(self, metric: Metric) -> str:
        if metric.state == Metric.State.SUSPENDED:
            return suspended(metric)
        return badge(metric.get_state_display(), "success" if metric.state == Metric.State.IN_USE else "")

    @admin.display(description=_("definition"))
    def definition(self, metric: Metric) -> str:
        text = metric.formula or " WHERE ".join(filter(None, [metric.aggregate, metric.filter]))
        return format_html("<code>{}</code>", text)

    @admin.display(description=_("computed on"), ordering="table")
    def computed_on(self, metric: Metric) -> str:
        return (
            f"{metric.source}: {metric.kind.name} · {metric.role}"
            if metric.kind
            else str(metric.table or metric.source)
        )


class ValueNameInline(CuratedInline):
    model = ValueName
    fields = ["value", "names"]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if db_field.name == "names":
            field.widget.attrs["placeholder"] = _("What people call this value, separated by commas")
        return field


@admin.register(Dimension)
class DimensionAdmin(DefinitionAdmin):
    sheet = layouts.DIMENSIONS
    intro = _(
        "A dimension is something to group or filter a metric by. "
        "Name its values too, and a question can ask for one of them."
    )
    form = DimensionForm
    inlines = [ValueNameInline]
    resource = resources.DIMENSION
    narrowed_by = {"key_column": "column"}
    autocomplete_fields = ["table", "column", "key_column"]
    names_follow = ("column__table__source",)
    list_display = ["name", "also_called", "shows", "named_values"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        has_expression = bool(obj and obj.expression)
        return [
            (None, {"fields": ["name", "synonyms", "description", "column", "key_column"]}),
            _section(
                _("Or an expression, in place of the column"), ["table", "expression"], None, folded=not has_expression
            ),
            _section(_("More options"), ["via", "grain", "exact"], obj, folded=True),
        ]

    @admin.display(description=_("column"), ordering="column")
    def shows(self, dimension: Dimension) -> str:
        if dimension.column:
            return str(dimension.column)
        return format_html("{}: <code>{}</code>", dimension.table, dimension.expression)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Dimension]:
        return super().get_queryset(request).annotate(value_count=Count("values")).order_by("name", "pk")

    @admin.display(description=_("value names"), ordering="value_count")
    def named_values(self, dimension: Any) -> int:
        return dimension.value_count


@admin.register(Calendar)
class CalendarAdmin(SingletonAdmin):
    fields = ["fiscal_year_start", "week_start"]
