"""What subscriptions and alerts share: each is a pipeline that does something as each of its recipients."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from django.db.models import Count
from django.db.models.signals import pre_delete
from django.utils import translation
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from catalog.errors import Invalid, NotFound, Refused, StewardError, TimedOut, TooMany, Unavailable
from catalog.semantic.calendar import Period
from catalog.semantic.compiler import own_name
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.gateway import reusing_results
from governance.workbench import jobs, pipelines
from governance.workbench.boards.running import Labels
from governance.workbench.delivery import inbox, outbox, recipients
from governance.workbench.delivery.channels.letters import Section
from governance.workbench.models.delivery import Alert, Notification, Subscription
from governance.workbench.models.jobs import Job, Schedule
from governance.workbench.models.translated import in_any_language

Origin = TypeVar("Origin", Subscription, Alert)
MOST_POSTPONEMENTS = 5  # about half an hour in all
MOST_OWNED = 100  # of each kind, for each user
LABELS: dict[str, Labels] = {}  # what a language calls metrics and dimensions; `agent` fills it in at start-up


def is_passing(error: StewardError | None) -> bool:
    return isinstance(error, Unavailable | TimedOut | TooMany) or bool(error and error.code == "access_changed")


class Outage(Exception):
    """This recipient met an error that should pass. The run is repeated shortly, for those whom it has not served."""


@dataclass(frozen=True)
class Run(Generic[Origin]):
    work: jobs.Work
    origin: Origin
    key: str  # the same when the run is repeated, after a crash or an outage
    patient: bool  # it may still be put off

    def notify(self, reader: Actor, sections: Sequence[Section], **fields: Any) -> bool:
        """Call it within `work.committing`. It does nothing for a reader who has dropped out since the run began."""
        if not recipients.subscribed(self.origin).filter(pk=reader.user.pk).exists():
            return False
        kind = Notification.Kind(self.origin.KIND)
        fields[self.origin.KIND] = self.origin
        if notification := inbox.notify(reader.user, kind, self.key, sections=sections, **fields):
            outbox.record(reader, audit.Event.NOTIFICATION_SENT, notification, "inbox")
        return True


def labels() -> Labels:
    return LABELS.get(translation.get_language(), lambda source: own_name)


def days_text(period: Period) -> str:
    first, last = (date_format(day) if day else "" for day in (period.start, period.last))
    return first if first == last else f"{first} – {last}".strip()


def register(
    model: type[Origin],
    title: StrOrPromise,
    names: Callable[[Actor], Iterable[tuple[int, str]]],
    serve: Callable[[Run[Origin], Actor], bool],
) -> None:
    """`names` lists a user's own, with their ids. `serve` runs for each recipient, and says if it notified them."""

    def subjects(actor: Actor) -> list[pipelines.Subject]:
        return [pipelines.Subject(str(pk), name, may_run=True, private=True) for pk, name in names(actor)]

    pipelines.register(pipelines.Kind(model.KIND, title, subjects), lambda work: _run(work, model, serve))
    pre_delete.connect(_forget, model)


def _forget(instance: Subscription | Alert, **signal: Any) -> None:
    pipelines.forget(instance.KIND, str(instance.pk))


def _run(work: jobs.Work, model: type[Origin], serve: Callable[[Run[Origin], Actor], bool]) -> str:
    stored = model.objects.filter(pk=work.job.key)
    if not (origin := stored.first()):
        raise NotFound(_("It has been deleted."))
    if not _is_retry(origin, work.job):
        origin.postponed, origin.postponed_run = 0, ""
    first_job = origin.postponed_run or str(work.job.pk)
    patient = origin.postponed < MOST_POSTPONEMENTS and bool(schedule_of(origin))  # its schedule is what repeats it
    run = Run(work, origin, f"{model.KIND}:{first_job}", patient)
    users, notified, put_off = list(recipients.subscribed(origin)), 0, False
    with reusing_results():
        for done, user in enumerate(users):
            work.progress(done, len(users))
            try:
                with translation.override(recipients.language_of(user)):
                    notified += serve(run, replace(work.actor, user=user, entry_point=EntryPoint.SCHEDULE))
            except Outage:
                put_off = True
            except Refused as error:
                if error.code != "inactive_user":  # which they have become since the run began
                    raise
    work.progress(len(users), len(users))
    if put_off:
        stored.update(postponed=origin.postponed + 1, postponed_run=first_job)
        soon = outbox.next_try(origin.postponed + 1)
        Schedule.objects.filter(kind=model.KIND, key=work.job.key, next_at__gt=soon).update(next_at=soon)
        raise StewardError(_("A source did not answer. Steward tries again in a few minutes."), code="postponed")
    stored.update(postponed=0, postponed_run="")
    # An alert's owner is not told for how many it fired: that would say something of their rows.
    message = gettext_lazy("Recipients: %(count)d.")
    return in_any_language(lambda: message % {"count": notified if model is Subscription else len(users)})


def _is_retry(origin: Subscription | Alert, job: Job) -> bool:
    """A retry that was cancelled or paused ends when the next run is due, which those already served must get too."""
    first = Job.objects.filter(pk=origin.postponed_run).first() if origin.postponed_run else None
    when = schedule_of(origin)
    return bool(first and when and job.created_at < pipelines.next_after(when, first.created_at))


def require_room(made: Subscription | Alert) -> None:
    """Call it in the transaction that makes one."""
    if type(made).objects.filter(owner=made.owner_id).count() > MOST_OWNED:
        message = _("You can have at most %(limit)d of these. Delete some that you no longer need.")
        raise Invalid(message % {"limit": MOST_OWNED}, code="too_many")


def schedule(actor: Actor, origin: Subscription | Alert, when: str, by: Actor | None) -> None:
    """An empty `when` pauses it."""
    if pipelines.tidy(when) != schedule_of(origin):
        pipelines.set_schedule(actor, origin.pipeline_id, when, by=by)


def schedule_of(origin: Subscription | Alert) -> str:
    return Schedule.objects.filter(kind=origin.KIND, key=origin.pk).values_list("when", flat=True).first() or ""


@dataclass(frozen=True)
class View(Generic[Origin]):
    """A subscription or an alert, as its owner or a recipient sees it."""

    origin: Origin
    name: str
    mine: bool
    subscribed: bool
    pipeline: pipelines.Pipeline  # show its last run only to the owner
    undelivered: int  # for the owner: messages that are waiting after a failure, have failed or are unconfirmed


def describe(actor: Actor, named: Mapping[Origin, str]) -> list[View[Origin]]:
    """All are of one kind."""
    if not named:
        return []
    model = type(next(iter(named)))
    left = set(model.objects.filter(pk__in=[each.pk for each in named], unsubscribed=actor.user.pk))
    origin = f"notification__{model.KIND}"
    troubled = outbox.troubled().filter(**{f"{origin}__in": named, f"{origin}__owner": actor.user.pk})
    counts = dict(troubled.order_by().values_list(origin).annotate(Count("pk")))
    subjects = [pipelines.Subject(str(each.pk), name, each.owner_id == actor.user.pk) for each, name in named.items()]
    return [
        View(each, pipeline.subject.name, pipeline.subject.may_run, each not in left, pipeline, counts.get(each.pk, 0))
        for each, pipeline in zip(named, pipelines.of_subjects(model.KIND, subjects), strict=True)
    ]
