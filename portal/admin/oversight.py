"""What models and queries cost, and the prices behind it."""

import json
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminDecimalFieldWidget, UnfoldAdminSelectWidget

from agent import cost
from governance.actors import Actor
from governance.models import Role
from portal.admin.reporting import PAGE_SIZE, DayInput, PeriodForm, admin_page, cleaned, show
from portal.reports import cost_file

GROUPS: dict[cost.Dimension, Any] = {"model": _("Model"), "user": _("User"), "day": _("Day")}
_PRICE: dict[str, Any] = {
    "min_value": 0,
    "max_digits": 12,
    "decimal_places": 6,
    "widget": UnfoldAdminDecimalFieldWidget,
}
_CHART = {
    "animation": False,
    "maintainAspectRatio": False,
    "plugins": {"legend": {"display": False}},
    "scales": {
        "x": {"grid": {"display": False}, "ticks": {"maxTicksLimit": 5, "maxRotation": 0, "color": "#8b93a1"}},
        "y": {"beginAtZero": True, "grid": {}, "ticks": {"maxTicksLimit": 5, "color": "#8b93a1"}},
    },
}


class CostForm(PeriodForm):
    by = forms.ChoiceField(
        label=_("Group by"), choices=list(GROUPS.items()), required=False, widget=UnfoldAdminSelectWidget
    )


class PriceForm(forms.Form):
    model = forms.ChoiceField(label=_("Model"), widget=UnfoldAdminSelectWidget)
    input_price = forms.DecimalField(label=_("Input price"), **_PRICE)
    output_price = forms.DecimalField(label=_("Output price"), **_PRICE)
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
    models, listed = cost.known_models(reader), Paginator(summary.by(by), PAGE_SIZE).get_page(request.GET.get("page"))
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
        bars = {"label": str(title), "backgroundColor": "var(--color-primary-500)", "maxBarThickness": 24}
        values = [measure(days.get(day, cost.Line())) for day in summary.period.days]
        data = {"labels": [f"{day:%m-%d}" for day in summary.period.days], "datasets": [bars | {"data": values}]}
        shown = {"data": json.dumps(data), "options": json.dumps(_CHART)} if any(values) else {}
        return {"title": title, "total": measure(total), "digits": digits, **shown}

    return [
        chart(_("Cost"), lambda line: float(line.priced), "") | {"line": total},
        chart(_("Tokens"), lambda line: line.tokens, "g"),
        chart(_("Query time in seconds"), lambda line: line.query_seconds, "2g"),
    ]
