"""Makes, changes and lists alerts. `checks` runs them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet, prefetch_related_objects
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import Conflict, Invalid, NotFound, Refused
from catalog.semantic.calendar import Grain
from catalog.semantic.query import MetricQuery
from catalog.semantic.requests import MetricRequest, read_query, store_query
from governance import audit
from governance.access import Access, access_of
from governance.actors import Actor
from governance.metrics.queries import check_runnable, vocabulary_of
from governance.workbench import jobs, pipelines
from governance.workbench.boards import services as boards
from governance.workbench.delivery import checks, recipients, runs
from governance.workbench.delivery.conditions import BY_PERCENT, BY_VALUE
from governance.workbench.models.delivery import NAME_CHARS, Alert, AlertState, Condition
from governance.workbench.models.jobs import Job

USUAL_SCHEDULE = "daily 08:00"
THRESHOLD_DIGITS = 30  # on each side of the point


def visible(actor: Actor) -> QuerySet[Alert]:
    """Their own, and those addressed to them that their present access was last found to allow."""
    user, access = actor.user.pk, access_of(actor)
    states = AlertState.objects.filter(user=user).exclude(fingerprint={})
    allowed = [state.alert_id for state in states if access.matches(state.fingerprint)]
    addressed = Alert.objects.filter(Q(users=user) | Q(groups__user=user), pk__in=allowed).values("pk")
    return Alert.objects.filter(Q(owner=user) | Q(pk__in=addressed)).select_related("owner", "source")


def get(actor: Actor, pk: int) -> Alert:
    if found := visible(actor).filter(pk=pk).first():
        return found
    raise NotFound(_("There is no such alert."))


def get_own(actor: Actor, pk: int) -> Alert:
    if (found := get(actor, pk)).owner_id != actor.user.pk:
        raise Refused(_("Only its owner can change it. You can unsubscribe."), code="not_owner")
    return found


@dataclass(frozen=True)
class View(runs.View[Alert]):
    query: MetricQuery | None  # as this user can ask it, if they can
    state: AlertState | None  # this user's own
    # For its owner: whom it is addressed to, and those of them who lack access.
    users: list[str]
    groups: list[str]
    unserved: list[str]

    @property
    def rule(self) -> str:
        return checks.rule_text(self.origin, self.query) if self.query else ""

    @property
    def request(self) -> dict[str, Any] | None:
        return checks.request_of(self.query) if self.query else None

    @property
    def status(self) -> str:
        if not self.query or (self.state and self.state.problem not in ("", checks.NO_DATA)):
            return "failing"
        if not self.state or self.state.problem:
            return "no_data" if self.state else "unchecked"
        return "firing" if self.state.firing else "quiet"

    @property
    def period(self) -> str:
        """The one that was last judged."""
        return checks.period_text(self.query, self.state.period) if self.query and self.state else ""


def describe(actor: Actor, some: Iterable[Alert]) -> list[View]:
    access, alerts = access_of(actor), list(some)
    prefetch_related_objects(alerts, "users", "groups")
    states = AlertState.objects.filter(alert__in=alerts)
    own = {each.alert_id: each for each in states.filter(user=actor.user.pk) if access.matches(each.fingerprint)}
    # Only a lack of access: other problems, such as having no rows, would say something of a recipient's data.
    barred = list(
        states.filter(alert__owner=actor.user.pk, problem=checks.HIDDEN).values_list("alert", "user__username")
    )
    return [
        View(
            **vars(view),
            query=checks.query_of(access, view.origin),
            state=own.get(view.origin.pk),
            users=sorted(each.username for each in view.origin.users.all() if view.mine),
            groups=sorted(each.name for each in view.origin.groups.all() if view.mine),
            unserved=sorted(name for pk, name in barred if pk == view.origin.pk),
        )
        for view in runs.describe(actor, {each: each.name for each in alerts})
    ]


def show(actor: Actor, pk: int) -> View:
    return describe(actor, [get(actor, pk)])[0]


@transaction.atomic
def save(
    actor: Actor,
    pk: int | None = None,
    *,
    query: MetricRequest,
    condition: str,
    threshold: Decimal | None = None,
    grain: str = "",
    name: str = "",
    schedule: str = USUAL_SCHEDULE,
    users: Sequence[str] = (),
    groups: Sequence[str] = (),
    by: Actor | None = None,
) -> Alert:
    """Make an alert, or replace all of one. If what it watches is new, it starts afresh and is checked at once.

    `by` is who is on record for it, if they act for the owner, as a workspace file does.
    """
    alert = get_own(actor, pk) if pk is not None else Alert(owner=actor.user)
    before, schedule = _facts(alert) if pk else {}, pipelines.tidy(schedule)
    watched = _watched(access_of(actor), query, grain, condition)
    alert.source_id, alert.query = watched.source.id, store_query(replace(watched, grain=None))
    alert.grain, alert.condition, alert.threshold = watched.grain or "", condition, _threshold(condition, threshold)
    alert.name = " ".join(name.split()) or checks.rule_text(alert, watched)[:NAME_CHARS]
    if len(alert.name) > NAME_CHARS or "\0" in alert.name:
        raise Invalid(_("Give the alert a name of at most %(limit)d characters.") % {"limit": NAME_CHARS})
    afresh = _definition(alert) != before.get("arguments")
    if pk and afresh and (check := pipelines.get_pipeline(actor, alert.pipeline_id).last_run):
        jobs.stop(actor, check)
    try:
        with transaction.atomic():
            alert.save()
    except IntegrityError:
        twin = Alert.objects.get(owner=actor.user, name=alert.name)
        sent = (_definition(alert), {"users": sorted(users), "groups": sorted(groups)}, schedule)
        if not pk and (_definition(twin), boards.audience(twin), runs.schedule_of(twin)) == sent:
            return twin  # the same request came twice
        message = _("You already have an alert named “%(name)s”. Choose another name.")
        raise Conflict(message % {"name": alert.name}, code="name_taken") from None
    runs.require_room(alert)
    boards.set_audience(alert, users=users, groups=groups)
    after = _facts(alert)
    (alert.states.all() if afresh else alert.states.exclude(user__in=recipients.addressed(alert))).delete()
    runs.schedule(actor, alert, schedule, by)
    if after != before:
        event = audit.Event.OBJECT_CHANGED if pk else audit.Event.OBJECT_CREATED
        audit.record(by or actor, event, alert, before=before, after=after)
        if schedule:
            jobs.start(actor, Alert.KIND, key=str(alert.pk))
    return alert


@transaction.atomic
def delete(actor: Actor, pk: int) -> None:
    alert = get_own(actor, pk)
    before = _facts(alert)
    Alert.objects.filter(pk=pk).delete()
    audit.record(actor, audit.Event.OBJECT_DELETED, alert, before=before)


def run_now(actor: Actor, pk: int) -> Job:
    return pipelines.run_now(actor, get_own(actor, pk).pipeline_id)


def _watched(access: Access, request: MetricRequest, grain: str, condition: str) -> MetricQuery:
    today = timezone.localdate()
    asked = read_query(request, vocabulary_of(access, request.source), today)
    if grain not in ("", *Grain):
        raise Invalid(_("Use one of: %(choices)s.") % {"choices": ", ".join(Grain)}, code="invalid_grain")
    if asked != MetricQuery(asked.source, asked.metrics[:1], filters=asked.filters):
        message = _("An alert watches one figure. Give its query one metric, filters on rows if you like, and no more.")
        raise Invalid(message, code="not_one_figure")
    if not grain and condition not in BY_VALUE:
        raise Invalid(_("This condition compares periods. Choose a day, a week or a longer one."), code="invalid_grain")
    watched = replace(asked, grain=Grain(grain) if grain else None)
    check_runnable(access, watched, today)
    return watched


def _threshold(condition: str, threshold: Decimal | None) -> str:
    if condition not in Condition.values:
        raise Invalid(
            _("Use one of: %(choices)s.") % {"choices": ", ".join(Condition.values)}, code="invalid_condition"
        )
    if condition == Condition.UNUSUAL:
        if threshold is not None:
            raise Invalid(
                _("The usual range comes from earlier periods, and takes no threshold."), code="invalid_threshold"
            )
        return ""
    if threshold is None or not threshold.is_finite():
        raise Invalid(_("Give a number as the threshold."), code="invalid_threshold")
    if threshold.adjusted() >= THRESHOLD_DIGITS or int(threshold.as_tuple().exponent) < -THRESHOLD_DIGITS:
        raise Invalid(_("The threshold has too many digits."), code="invalid_threshold")
    if condition in BY_PERCENT and threshold <= 0:
        raise Invalid(_("Give a percentage above 0, such as 10."), code="invalid_threshold")
    text = f"{threshold:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _definition(alert: Alert) -> dict[str, Any]:
    return alert.query | {"grain": alert.grain, "condition": alert.condition, "threshold": alert.threshold}


def _facts(alert: Alert) -> dict[str, Any]:
    """The audit trail withholds `name` and `arguments` from those who may not see the data."""
    return {"name": alert.name, "source": alert.source.name, "arguments": _definition(alert), **boards.audience(alert)}


def register() -> None:
    def names(actor: Actor) -> Iterable[tuple[int, str]]:
        return Alert.objects.filter(owner=actor.user.pk).values_list("pk", "name")

    runs.register(Alert, gettext_lazy("Alert"), names, checks.serve)
