"""The inbox, the lists of a user's alerts and subscriptions, their forms, and the page that unsubscribes."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import time
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from catalog.errors import Invalid, NotFound
from catalog.semantic.calendar import Grain
from catalog.semantic.definitions import is_dated
from catalog.semantic.query import MetricQuery
from catalog.semantic.requests import MetricRequest, read_query, write_query
from governance.access import Access, access_of
from governance.actors import Actor
from governance.metrics.queries import vocabulary_of
from governance.runtime.links import Link
from governance.workbench import marts, pipelines
from governance.workbench.boards import services as boards
from governance.workbench.boards import tiles
from governance.workbench.delivery import alerts, checks, inbox, outbox, recipients, runs, subscriptions
from governance.workbench.delivery.conditions import BY_VALUE
from governance.workbench.models.delivery import NAME_CHARS, Alert, Channel, Condition
from portal.api.serializers import parsed
from portal.http import stale_forms
from portal.http.context import requested_page
from portal.http.fields import NamesField
from portal.pages.outcomes import page, reporting, reporting_on

PAGE_SIZE = 25


# The inbox.


@page
def listing(request: HttpRequest, actor: Actor) -> HttpResponse:
    shown, wanted = requested_page(request, inbox.own(actor), PAGE_SIZE), recipients.preferences_of(actor.user)
    channels = [
        {"name": name, "label": label, "on": getattr(wanted, name), "reaches": channel.reaches(actor.user)}
        for name, label in Channel.choices
        if (channel := recipients.CHANNELS[name]).is_set_up()
    ]
    context = {
        "page": shown,
        "inbox": inbox.messages(actor, shown),
        "notices": marts.notices_for(actor)[:PAGE_SIZE],
        "channels": channels,
    }
    return render(request, "pages/notifications.html", context)


@page
def notification(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    message = inbox.message(actor, pk)
    inbox.mark_read(actor, [pk])
    sections = [(each, json.dumps(asdict(each)) if each.result else "") for each in message.sections]
    return render(request, "pages/notification.html", {"item": message, "sections": sections})


@require_POST
@page
def press(request: HttpRequest, actor: Actor, button: str, pk: int = 0) -> HttpResponse:
    with reporting(request):
        match button:
            case "read":
                inbox.mark_read(actor)
            case "channels":
                offered = (name for name in request.POST.getlist("offered") if name in Channel.values)
                recipients.set_channels(actor, **{name: name in request.POST for name in offered})
                messages.success(request, _("Your choice is saved."))
            case "delete":
                inbox.delete(actor, pk)
            case "dismiss":
                marts.dismiss_notice(actor, pk)
            case "again":
                outbox.send_again(actor, pk)
                messages.success(request, _("It is being sent again."))
    return redirect("notifications")


@csrf_exempt  # the link is the proof, and a mail program posts to it with no cookie (RFC 8058)
@never_cache
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    """Opening the link changes nothing, because mail scanners open every link."""
    try:
        kind = recipients.unsubscribing(token)[1]
    except NotFound as error:
        return render(request, "pages/unsubscribe.html", {"error": error.message}, status=404)
    if done := request.method == "POST":
        recipients.unsubscribe(token)
    return render(request, "pages/unsubscribe.html", {"kind": kind, "done": done})


# Schedules.


class ScheduleForm(forms.Form):
    """Gives `schedule`. A cron line that was set elsewhere is offered as it is."""

    every = forms.ChoiceField(label=gettext_lazy("How often"), required=False)
    weekday = forms.TypedChoiceField(
        label=gettext_lazy("Day of the week"),
        coerce=int,
        choices=[(number + 1, name) for number, name in WEEKDAYS.items()],
    )
    day = forms.TypedChoiceField(
        label=gettext_lazy("Day of the month"),
        coerce=int,
        choices=[(day, day) for day in range(1, pipelines.LAST_DAY_OF_EVERY_MONTH + 1)],
    )
    at = forms.TimeField(label=gettext_lazy("Time"), widget=forms.TimeInput({"type": "time"}, "%H:%M"))

    def __init__(self, data: Any, schedule: str, **initial: Any) -> None:
        plain = pipelines.Plain.read(schedule) or pipelines.Plain(schedule, time(9))
        days = {"weekday": 1, "day": 1} | {"weekday" if plain.every == "weekly" else "day": plain.day}
        super().__init__(data, initial=initial | days | {"every": plain.every, "at": plain.at})
        choices = {
            "hourly": _("Every hour"),
            "daily": _("Every day"),
            "weekdays": _("Monday to Friday"),
            "weekly": _("Every week"),
            "monthly": _("Every month"),
            "": _("Paused"),
        }
        self.fields["every"].choices = {plain.every: plain.every} | choices if plain.every not in choices else choices  # type: ignore[attr-defined]
        self.fields["at"].help_text = timezone.get_default_timezone_name()

    @property
    def schedule(self) -> str:
        given = self.cleaned_data
        if not pipelines.Plain.read(every := given["every"]):
            return every
        day = {"weekly": given["weekday"], "monthly": given["day"]}.get(every, 1)
        return str(pipelines.Plain(every, given["at"], day))


# Subscriptions.


class SubscriptionForm(ScheduleForm):
    to_readers = forms.TypedChoiceField(
        label=gettext_lazy("Send it to"),
        coerce=lambda chosen: chosen == "True",
        choices=[(False, gettext_lazy("Only me")), (True, gettext_lazy("Me and everyone that it is shared with"))],
    )


@page
def subscription_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    shown = requested_page(request, subscriptions.visible(actor), PAGE_SIZE)
    return _listed(request, "subscriptions", shown, subscriptions.describe(actor, shown))


def _listed(request: HttpRequest, name: str, shown: Any, views: Iterable[runs.View[Any]]) -> HttpResponse:
    live = any(each.pipeline.running for each in views)
    return render(request, f"pages/{name}.html", {"page": shown, "views": views, "live": live})


@page
def subscribe(request: HttpRequest, actor: Actor, board_id: int) -> HttpResponse:
    board = boards.get(actor, board_id)
    views = subscriptions.describe(actor, subscriptions.visible(actor).filter(board=board))
    own = next((each for each in views if each.mine), None)

    def make(sent: Any) -> SubscriptionForm:
        schedule = own.pipeline.when if own else subscriptions.USUAL_SCHEDULE
        form = SubscriptionForm(sent, schedule, to_readers=bool(own and own.origin.to_readers))
        if board.owner_id != actor.user.pk:
            del form.fields["to_readers"]
        return form

    form = stale_forms.bind(request.POST, make)
    if form.is_valid():
        with reporting_on(form, request):
            to_readers = form.cleaned_data.get("to_readers", False)
            saved = subscriptions.subscribe(actor, board_id, schedule=form.schedule, to_readers=to_readers)
            if not to_readers:  # they may have unsubscribed from it earlier
                recipients.set_subscribed(actor, saved, True)
            messages.success(request, _("The subscription is saved."))
            return redirect("subscriptions")
    others = [each for each in views if not each.mine and each.subscribed and each.pipeline.when]
    context = {"form": form, "name": tiles.name_of(actor, board), "back": Link.BOARD.to(board.pk), "others": others}
    return render(request, "pages/subscription_form.html", context)


# Alerts.


class NumberField(forms.DecimalField):
    """Takes a number as people write it: 1,500,000 or 10%."""

    widget = forms.TextInput({"inputmode": "decimal", "autocomplete": "off"})

    def to_python(self, value: Any) -> Any:
        whole, point, fraction = (value or "").strip().removesuffix("%").partition(".")
        if all(len(group) == 3 for group in whole.split(",")[1:]):  # 1,5 is not 15
            whole = whole.replace(",", "")
        return super().to_python(whole + point + fraction)


class AlertForm(ScheduleForm):
    figure = forms.ChoiceField(label=gettext_lazy("Metric"))
    grain = forms.ChoiceField(label=gettext_lazy("Measured by"), required=False)
    condition = forms.ChoiceField(label=gettext_lazy("Alert me when it"), choices=Condition)
    threshold = NumberField(label=gettext_lazy("Threshold"), required=False)
    name = forms.CharField(
        label=gettext_lazy("Name"),
        required=False,
        max_length=NAME_CHARS,
        help_text=gettext_lazy("Leave it empty to name it after its condition."),
    )
    users = NamesField(
        label=gettext_lazy("Also alert these users"),
        required=False,
        help_text=gettext_lazy("Names, with commas between them."),
    )
    groups = NamesField(
        label=gettext_lazy("And these groups"),
        required=False,
        help_text=gettext_lazy("Each person is alerted about the rows that they may see."),
    )
    field_order = ["figure", "grain", "condition", "threshold"]

    def __init__(self, data: Any, figures: list[MetricQuery], schedule: str, **initial: Any) -> None:
        self.figures = {json.dumps(write_query(each), ensure_ascii=False): each for each in figures}
        super().__init__(data, schedule, figure=next(iter(self.figures), ""), **initial)
        several = len({each.source.name for each in figures}) > 1
        self.fields["figure"].choices = [  # type: ignore[attr-defined]
            (key, f"{each.source.name}: " * several + checks.subject_text(each)) for key, each in self.figures.items()
        ]
        self.fields["grain"].choices = {  # type: ignore[attr-defined]
            Grain.DAY.value: _("Day"),
            Grain.WEEK.value: _("Week"),
            Grain.MONTH.value: _("Month"),
            Grain.QUARTER.value: _("Quarter"),
            Grain.YEAR.value: _("Year"),
            Grain.FISCAL_QUARTER.value: _("Fiscal quarter"),
            Grain.FISCAL_YEAR.value: _("Fiscal year"),
            "": _("Its total as it stands"),
        }
        self.fields["every"].label = _("Check it")

    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        figure, condition = self.figures[given["figure"]], given["condition"]
        threshold = None if condition == Condition.UNUSUAL else given["threshold"]
        if threshold is not None and _in_percent(figure, condition):
            threshold = Decimal(f"{threshold:f}e-2") if abs(threshold.adjusted()) < 100 else threshold
        elif condition in BY_VALUE and "%" in self.data.get("threshold", ""):
            raise Invalid(_("This metric is not a percentage. Give a value, or choose a change by a percentage."))
        query = MetricRequest.model_validate_json(given["figure"])
        plain = {key: given[key] for key in ("grain", "condition", "name", "users", "groups")}
        return plain | {"query": query, "threshold": threshold, "schedule": self.schedule}


def _in_percent(figure: MetricQuery, condition: str) -> bool:
    """People read such a metric as 5%, and so type 5 for 0.05."""
    return condition in BY_VALUE and figure.metrics[0].format.style == "percent"


@page
def alert_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    shown = requested_page(request, alerts.visible(actor), PAGE_SIZE)
    return _listed(request, "alerts", shown, alerts.describe(actor, shown))


@page
def new_alert(request: HttpRequest, actor: Actor) -> HttpResponse:
    """`?query=` is the metric query of an answer or a tile, as JSON."""
    access, asked = access_of(actor), None
    if "query" in request.GET:
        with reporting(request):
            asked = _asked(access, request.GET["query"])
    if asked:
        figures = [MetricQuery(asked.source, (each,), filters=asked.filters) for each in asked.metrics]
    else:
        figures = [
            MetricQuery(source, (each,)) for source in access.sources.values() for each in source.offered_metrics
        ]
    initial = {"grain": (asked and asked.grain and asked.grain.value) or "week", "condition": "falls", "threshold": 10}
    if asked and not is_dated(asked.metrics[0], asked.source):
        initial = {"grain": "", "condition": "below"}
    form = AlertForm(request.POST or None, figures, alerts.USUAL_SCHEDULE, **initial)
    return _saving(request, actor, form, None, totalled=bool(asked and (asked.dimensions or asked.thresholds)))


def _asked(access: Access, text: str) -> MetricQuery:
    try:
        request = parsed(MetricRequest, json.loads(text))
    except (ValueError, RecursionError):
        raise Invalid(_("The link is damaged. Choose a metric here.")) from None
    return read_query(request, vocabulary_of(access, request.source), timezone.localdate())


@page
def edit_alert(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    alert = alerts.get_own(actor, pk)
    view = alerts.show(actor, pk)
    if not view.query:
        messages.warning(request, _("You can no longer ask for this alert's metric, so you can only delete it."))
        return redirect("alerts")
    figure = MetricQuery(view.query.source, view.query.metrics, filters=view.query.filters)
    threshold = alert.threshold
    if _in_percent(figure, alert.condition):
        threshold = f"{Decimal(f'{threshold}e2'):f}"
    # A name that Steward gave it follows its condition.
    initial: dict[str, Any] = {"name": "" if alert.name == view.rule else alert.name, "threshold": threshold}
    initial |= {"grain": alert.grain, "condition": alert.condition, **boards.audience(alert)}
    form = stale_forms.bind(request.POST, lambda sent: AlertForm(sent, [figure], view.pipeline.when, **initial))
    return _saving(request, actor, form, alert)


def _saving(request: HttpRequest, actor: Actor, form: AlertForm, alert: Alert | None, **context: Any) -> HttpResponse:
    if form.is_valid():
        with reporting_on(form, request):
            alerts.save(actor, alert.pk if alert else None, **form.arguments())
            messages.success(request, _("The alert is saved."))
            return redirect("alerts")
    return render(request, "pages/alert_form.html", {"form": form, "alert": alert, **context})


@require_POST
@page
def press_on(request: HttpRequest, actor: Actor, kind: str, pk: int, button: str) -> HttpResponse:
    service: Any = alerts if kind == "alerts" else subscriptions
    with reporting(request):
        match button:
            case "run":
                service.run_now(actor, pk)
            case "subscribe" | "unsubscribe":
                recipients.set_subscribed(actor, service.get(actor, pk), button == "subscribe")
            case "delete":
                service.delete(actor, pk)
                messages.success(request, _("It was deleted."))
    return redirect(kind)


urlpatterns = [
    path("notifications", listing, name="notifications"),
    path("notifications/<int:pk>", notification, name="notification"),
    path("notifications/alerts", alert_list, name="alerts"),
    path("notifications/alerts/new", new_alert, name="new_alert"),
    path("notifications/alerts/<int:pk>", edit_alert, name="edit_alert"),
    path("notifications/alerts/<int:pk>/<slug:button>", press_on, {"kind": "alerts"}, name="press_alert"),
    path("notifications/subscriptions", subscription_list, name="subscriptions"),
    path("notifications/subscriptions/boards/<int:board_id>", subscribe, name="subscribe"),
    path(
        "notifications/subscriptions/<int:pk>/<slug:button>",
        press_on,
        {"kind": "subscriptions"},
        name="press_subscription",
    ),
    path("notifications/inbox/<slug:button>", press, name="press_inbox"),
    path("notifications/<int:pk>/<slug:button>", press, name="press_inbox"),
    path("unsubscribe/<token>", unsubscribe, name="unsubscribe"),
]
