"""The cost, retention and compliance pages."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminDecimalFieldWidget, UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from agent.llm import cost
from catalog.models.schema import MART_STORE
from governance import compliance, retention
from governance.actors import Actor
from governance.charts.drawing import vega_json
from governance.charts.fields import Column
from governance.charts.spec import Chart, ChartType
from governance.models import Role
from governance.workbench import pipelines
from governance.workbench.maintenance import PIPELINE
from portal.admin.base import PAGE_SIZE, DayInput, PeriodForm, admin_page, cleaned, show
from portal.http.context import requested_page
from portal.transfer.reports import compliance_file, cost_file

# Cost and prices

GROUPS: dict[cost.Dimension, Any] = {"model": _("Model"), "user": _("User"), "day": _("Day")}
_PRICE: dict[str, Any] = {
    "min_value": 0,
    "max_digits": 12,
    "decimal_places": 6,
    "widget": UnfoldAdminDecimalFieldWidget,
}


class CostForm(PeriodForm):
    by = forms.ChoiceField(
        label=_("Group by"), choices=list(GROUPS.items()), required=False, widget=UnfoldAdminSelectWidget
    )


class PriceForm(forms.Form):
    model = forms.ChoiceField(label=_("Model"), widget=UnfoldAdminSelectWidget)
    input_price = forms.DecimalField(label=_("Input price"), **_PRICE)
    output_price = forms.DecimalField(label=_("Output price"), **_PRICE)
    cached_price = forms.DecimalField(label=_("Cached input (optional)"), required=False, **_PRICE)
    since = forms.DateField(label=_("From (optional)"), required=False, widget=DayInput)

    def __init__(self, models: list[str], data: Any = None) -> None:
        super().__init__(data, prefix="price")
        self.fields["model"].choices = [(name, name) for name in models]  # type: ignore[attr-defined]


class RemovalForm(forms.Form):
    delete = forms.IntegerField()


@admin_page(Role.ADMIN)
def cost_page(request: HttpRequest, reader: Actor) -> HttpResponse:
    if request.method == "POST":
        return _change_price(request, reader)
    form = CostForm(request.GET)
    period, given = form.read()
    summary = cost.summarise(reader, period)
    by: cost.Dimension = given["by"] or "model"
    if "export" in request.GET:
        return cost_file(summary, cost.DIMENSIONS)
    models = cost.known_models(reader)
    listed = requested_page(request, summary.by(by), PAGE_SIZE)
    return show(
        request,
        "cost",
        title=_("Cost"),
        form=form,
        summary=summary,
        charts=charts(summary),
        by=by,
        group=GROUPS[by],
        listed=listed,
        prices=cost.list_prices(reader),
        price_form=PriceForm(models) if models else None,
    )


def _change_price(request: HttpRequest, admin: Actor) -> HttpResponse:
    if "delete" in request.POST:
        cost.delete_price(admin, cleaned(RemovalForm(request.POST))["delete"])
        messages.success(request, _("The price was deleted."))
    else:
        price = cost.set_price(admin, **cleaned(PriceForm(cost.known_models(admin), request.POST)))
        messages.success(request, _("The price of %(model)s holds from %(since)s.") % vars(price))
    return redirect(request.get_full_path())


def charts(summary: cost.Summary) -> list[dict[str, Any]]:
    """The period's totals, each with its days as a chart."""
    total, days = summary.total, {line.day: line for line in summary.by("day")}

    def chart(title: Any, measure: Callable[[cost.Line], float], digits: str) -> dict[str, Any]:
        rows = [(day.isoformat(), measure(days.get(day, cost.Line()))) for day in summary.period.days]
        kind = "integer" if digits == "g" else "float"
        columns = [Column(name="", type="date", role="time"), Column(name=str(title), type=kind, role="metric")]
        vega = vega_json(columns, rows, Chart(type=ChartType.BAR)) if any(value for _day, value in rows) else ""
        return {"title": title, "total": measure(total), "digits": digits, "vega": vega}

    return [
        chart(_("Cost"), lambda line: float(line.priced), "") | {"line": total},
        chart(_("Tokens"), lambda line: line.tokens, "g"),
        chart(_("Query time in seconds"), lambda line: line.query_seconds, "2g"),
    ]


# Compliance

TITLES = {"access": _("Who can see it"), "reads": _("Who read it"), "unreviewed": _("Unreviewed")}


class ReportForm(PeriodForm):
    section = forms.ChoiceField(label=_("List"), choices=list(TITLES.items()), required=False, widget=forms.HiddenInput)
    source = forms.ChoiceField(label=_("Source"), required=False, widget=UnfoldAdminSelectWidget)
    search = forms.CharField(
        label=_("User, table or column"), required=False, max_length=200, widget=UnfoldAdminTextInputWidget
    )

    def __init__(self, reader: Actor, data: Any) -> None:
        super().__init__(data)
        names = reader.stewarded_sources().exclude(name=MART_STORE).values_list("name", "name")
        self.fields["source"].choices = [("", _("Any")), *names]  # type: ignore[attr-defined]


@admin_page(Role.STEWARD)
def compliance_page(request: HttpRequest, reader: Actor) -> HttpResponse:
    form = ReportForm(reader, request.GET)
    period, given = form.read()
    section: compliance.Section = given.pop("section") or "access"
    if export := request.GET.get("export"):
        return compliance_file(compliance.export_report(reader, period, **given), section if export == "csv" else None)
    report = compliance.view_report(reader, period, **given)
    listed = requested_page(request, report.rows(section), PAGE_SIZE)
    context: dict[str, Any] = {"form": form, "report": report, "section": section, "sections": TITLES, "listed": listed}
    return show(request, "compliance", title=_("Compliance"), **context)


# Retention. A rule is set only from its preview.


class RuleForm(forms.Form):
    kind = forms.CharField(label=_("Kind"))
    days = forms.IntegerField(label=_("Days"), required=False)


@admin_page(Role.ADMIN)
def retention_page(request: HttpRequest, admin: Actor) -> HttpResponse:
    if "run" in request.POST:
        pipelines.run_now(admin, PIPELINE)
        return redirect("pipeline", PIPELINE)
    if request.method == "POST":
        policy = retention.set_rule(admin, **cleaned(RuleForm(request.POST)))
        said = _("%(title)s: the rule is set.") if policy.days else _("%(title)s: kept for ever.")
        messages.success(request, said % {"title": policy.target.title})
        return redirect("retention")
    policies = retention.list_policies(admin)
    return show(
        request,
        "retention",
        title=_("Retention"),
        policies=policies,
        any_rule=any(policy.days for policy in policies),
        preview=retention.preview(admin, **cleaned(RuleForm(request.GET))) if request.GET.get("days") else None,
        pipeline=pipelines.get_pipeline(admin, PIPELINE),
        max_days=retention.MAX_DAYS,
    )


urlpatterns = [
    path("admin/cost/", cost_page, name="cost"),
    path("admin/retention/", retention_page, name="retention"),
    path("admin/compliance/", compliance_page, name="compliance"),
]
