"""A pipeline is one kind of job on one thing, such as the sync of a source: its schedule, and its runs.

Schedules are in the workspace's time zone.
"""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, time

from celery import shared_task
from cronsim import CronSim, CronSimError
from django.db import transaction
from django.db.models import F, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils import timezone, translation
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from catalog.errors import Conflict, Invalid, NotFound, Refused, StewardError
from catalog.fields import Level
from governance import audit
from governance.actors import Actor, EntryPoint, inactive_account
from governance.gateway import rate_limit
from governance.models import User
from governance.workbench import jobs
from governance.workbench.jobs import new_job
from governance.workbench.models.jobs import Job, Schedule
from governance.workbench.models.translated import in_any_language

MAX_CHARS = 100
_WORDS = {"매시간": "hourly", "매일": "daily", "평일": "weekdays", "매주": "weekly", "매월": "monthly"}
USUAL_HOUR = 3
LAST_DAY_OF_EVERY_MONTH = 28
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_PLAIN = re.compile(
    rf"""(?P<every> daily | weekdays | weekly | monthly )
    (?: (?<=weekly) [ ] (?P<weekday> {"|".join(_WEEKDAYS)} ) | (?<=monthly) [ ] (?P<day> 2[0-8] | 1[0-9] | [1-9] ) )?
    (?: [ ] (?:at[ ])? (?P<hour> [01]?[0-9] | 2[0-3] ) : (?P<minute> [0-5][0-9] ) )?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Plain:
    """A schedule that is written in words, such as `weekly friday 09:00`."""

    every: str
    at: time
    day: int = 1  # of the week, from Monday, or of the month

    @classmethod
    def read(cls, when: str) -> "Plain | None":
        if not (found := _PLAIN.fullmatch(when)):
            return None
        day = _WEEKDAYS.index(found["weekday"]) + 1 if found["weekday"] else int(found["day"] or 1)
        return cls(found["every"], time(int(found["hour"] or USUAL_HOUR), int(found["minute"] or 0)), day)

    @property
    def cron(self) -> str:
        days = {"daily": "* * *", "weekdays": "* * 1-5", "weekly": f"* * {self.day % 7}", "monthly": f"{self.day} * *"}
        return f"{self.at.minute} {self.at.hour} {days[self.every]}"

    def __str__(self) -> str:
        day = [] if self.day == 1 else [_WEEKDAYS[self.day - 1] if self.every == "weekly" else str(self.day)]
        return " ".join([self.every, *day, f"{self.at:%H:%M}"])


def tidy(typed: str) -> str:
    """Return the form that is stored: `hourly`, `daily 03:00` and the like, a cron line, or "" for none."""
    when = " ".join(_WORDS.get(word, word) for word in typed.casefold().split())
    if plain := Plain.read(when):
        return str(plain)
    if when:
        next_after(when, timezone.now())
    return when


def next_after(when: str, moment: datetime) -> datetime:
    line = "0 * * * *" if when == "hourly" else when
    if plain := Plain.read(when):
        line = plain.cron
    try:
        if len(line) > MAX_CHARS or len(line.split()) != 5:  # a sixth field would be seconds
            raise CronSimError
        return next(CronSim(line, moment.astimezone(timezone.get_default_timezone()))).astimezone(UTC)
    except (CronSimError, StopIteration):
        message = _(
            "That is no schedule. Write hourly, daily, weekly or monthly, with a time if you like (daily 06:30),"
            " or a cron line of five fields (0 6 * * 1-5)."
        )
        raise Invalid(message, code="invalid_schedule") from None


def describe(when: str) -> str:
    if plain := Plain.read(when):
        sentences = {
            "daily": _("Every day at %(time)s"),
            "weekdays": _("Monday to Friday at %(time)s"),
            "weekly": _("Every %(weekday)s at %(time)s"),
            "monthly": _("On day %(day)d of each month at %(time)s"),
        }
        parts = {"time": f"{plain.at:%H:%M}", "day": plain.day, "weekday": WEEKDAYS.get(plain.day - 1)}
        return sentences[plain.every] % parts
    return {"": _("Only on request"), "hourly": _("Every hour")}.get(when, when)


logger = logging.getLogger(__name__)
RUNS_KEPT = 200  # of each pipeline


@dataclass(frozen=True)
class Subject:
    key: str
    name: str
    may_run: bool  # and schedule, and stop
    source_id: int | None = None  # its stewards read the audit records
    level: int = Level.PUBLIC  # the security level of its name
    private: bool = False  # its name is its owner's own words, and stays out of the audit trail


@dataclass(frozen=True)
class Kind:
    name: str  # its jobs' kind too; their `key` is the subject's
    title: StrOrPromise
    subjects: Callable[[Actor], Iterable[Subject]]  # those that the actor may see, in a fixed number of queries


@dataclass(frozen=True)
class Pipeline:
    kind: Kind
    subject: Subject
    schedule: Schedule | None
    last_run: Job | None

    @property
    def id(self) -> str:
        return f"{self.kind.name}:{self.subject.key}"

    @property
    def when(self) -> str:
        return self.schedule.when if self.schedule else ""

    @property
    def when_in_words(self) -> str:
        return describe(self.when)

    @property
    def running(self) -> bool:
        return bool(self.last_run and self.last_run.unfinished)

    @property
    def failing(self) -> bool:
        return bool(self.last_run and self.last_run.status == Job.Status.FAILED)

    def runs(self) -> QuerySet[Job]:
        return Job.objects.filter(kind=self.kind.name, key=self.subject.key).select_related("user")

    def __str__(self) -> str:
        return f"{self.kind.title}: {self.subject.name}"


_kinds: dict[str, Kind] = {}


def register(kind: Kind, function: Callable[[jobs.Work], str | None]) -> None:
    _kinds[kind.name] = kind
    jobs.register(kind.name, function)


def list_pipelines(actor: Actor, kind: str | None = None) -> list[Pipeline]:
    kinds = [each for each in _kinds.values() if kind in (None, each.name)]
    return _laid_out([(each, subject) for each in kinds for subject in each.subjects(actor)])


def get_pipeline(actor: Actor, pipeline_id: str) -> Pipeline:
    name, _colon, key = pipeline_id.partition(":")
    subjects = _kinds[name].subjects(actor) if name in _kinds else ()
    if found := [(_kinds[name], subject) for subject in subjects if subject.key == key]:
        return _laid_out(found)[0]
    raise NotFound(_("No such pipeline is available to you."))


def of_subjects(kind: str, subjects: Iterable[Subject]) -> list[Pipeline]:
    """The caller checks who may see them."""
    return _laid_out([(_kinds[kind], subject) for subject in subjects])


def _laid_out(pairs: list[tuple[Kind, Subject]]) -> list[Pipeline]:
    these = Q(kind__in={kind.name for kind, _subject in pairs}, key__in={subject.key for _kind, subject in pairs})
    schedules = {(each.kind, each.key): each for each in Schedule.objects.filter(these).select_related("user")}
    place = Window(RowNumber(), partition_by=[F("kind"), F("key")], order_by="-created_at")
    last = {(job.kind, job.key): job for job in Job.objects.filter(these).annotate(place=place).filter(place=1)}
    return [
        Pipeline(kind, subject, schedules.get((kind.name, subject.key)), last.get((kind.name, subject.key)))
        for kind, subject in pairs
    ]


def _runnable(actor: Actor, pipeline_id: str) -> Pipeline:
    pipeline = get_pipeline(actor, pipeline_id)
    if not pipeline.subject.may_run:
        raise Refused(_("You may follow this pipeline, but not run or change it."))
    return pipeline


def _record(actor: Actor, event: audit.Event, pipeline: Pipeline, **details: object) -> None:
    names = {"pipeline": pipeline.id} | ({} if pipeline.subject.private else {"name": pipeline.subject.name})
    audit.record(actor, event, None, source_id=pipeline.subject.source_id, **names, **details)


def run_now(actor: Actor, pipeline_id: str) -> Job:
    """Return the run that is under way, or else a new one."""
    rate_limit.count_call(actor)
    with transaction.atomic():
        pipeline = _runnable(actor, pipeline_id)
        job = jobs.start(actor, pipeline.kind.name, key=pipeline.subject.key)
        if job != pipeline.last_run:
            Job.objects.filter(pk__in=pipeline.runs().values("pk")[RUNS_KEPT:]).delete()
            _record(actor, audit.Event.PIPELINE_STARTED, pipeline, job=job.pk)
    return job


def stop_run(actor: Actor, pipeline_id: str) -> Job:
    job = _runnable(actor, pipeline_id).last_run
    if job is None or not jobs.stop(actor, job):
        raise Conflict(_("This pipeline is not running."))
    return job


@transaction.atomic
def set_schedule(actor: Actor, pipeline_id: str, when: str, *, by: Actor | None = None) -> Pipeline:
    """From now on it runs as `actor`. An empty `when` ends the schedule. `by` is on record in their place."""
    pipeline, when = _runnable(actor, pipeline_id), tidy(when)
    kind, key = pipeline.kind.name, pipeline.subject.key
    schedule = None
    if when:
        fields = {
            "when": when,
            "user": actor.user if actor.user.pk else None,
            "language": translation.get_language(),
            "next_at": next_after(when, timezone.now()),
        }
        schedule = Schedule.objects.update_or_create(kind=kind, key=key, defaults=fields)[0]
    else:
        Schedule.objects.filter(kind=kind, key=key).delete()
    if when or pipeline.when:
        _record(by or actor, audit.Event.PIPELINE_SCHEDULED, pipeline, before=pipeline.when, after=when)
    return Pipeline(pipeline.kind, pipeline.subject, schedule, pipeline.last_run)


def forget(kind: str, key: str) -> None:
    """Call it when the subject is deleted. A run that is under way finds that it has been stopped."""
    Schedule.objects.filter(kind=kind, key=key).delete()
    Job.objects.filter(kind=kind, key=key).delete()


@shared_task(name="workbench.start_due")
def start_due() -> None:
    """Beat calls this. Any number of beats may run, and times that were missed give one run."""
    now = timezone.now()
    for schedule in list(Schedule.objects.filter(next_at__lte=now).select_related("user")):
        try:
            with translation.override(schedule.language), transaction.atomic():
                unchanged = Schedule.objects.filter(pk=schedule.pk, next_at=schedule.next_at)
                if unchanged.update(next_at=next_after(schedule.when, now)):
                    _start(schedule)
        except Exception:  # the others are still due
            logger.exception("Could not start the pipeline %s", schedule)


def _start(schedule: Schedule) -> None:
    actor = Actor(schedule.user or Actor.operator().user, EntryPoint.SCHEDULE, metered=False)
    try:
        if not actor.user.is_active:
            raise inactive_account()
        run_now(actor, f"{schedule.kind}:{schedule.key}")
    except StewardError as error:
        message = gettext_lazy(
            "%(user)s, who set this schedule, may no longer run the pipeline. Set the schedule again."
        )
        job = _orphaned(actor, schedule, in_any_language(lambda: message % {"user": actor.user.username}))
        audit.record(actor, audit.Event.JOB_FAILED, job, code=error.code)


@receiver(pre_delete, sender=User)
def _tell_of_ended_schedules(instance: User, **signal: object) -> None:
    """A schedule goes with the person who set it, and a sync must not stop unnoticed."""
    message = gettext_lazy("%(user)s, who set this pipeline's schedule, has been deleted. Set the schedule again.")
    summary = in_any_language(lambda: message % {"user": instance.username})
    for schedule in Schedule.objects.filter(user=instance):
        _orphaned(Actor.operator(EntryPoint.SCHEDULE), schedule, summary)


def _orphaned(actor: Actor, schedule: Schedule, summary: str) -> Job:
    place = {"kind": schedule.kind, "key": schedule.key, "error_code": "schedule_orphaned"}
    Job.objects.filter(**place).delete()
    ending = {"status": Job.Status.FAILED, "finished_at": timezone.now(), "summary": summary}
    return Job.objects.create(**place, **ending, **new_job(actor))
