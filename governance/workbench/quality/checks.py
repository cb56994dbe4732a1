"""Saving a quality rule, and the pipeline that checks each rule through the gateway, as the rule's owner."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta

from django.core.exceptions import ValidationError
from django.db.models import BigIntegerField, F, Q, Window
from django.db.models.functions import Cast, RowNumber
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Cancelled, NotFound, StewardError, TimedOut, Unavailable
from catalog.models import Source
from governance import audit, gateway
from governance.access import Access, access_of, granted_access
from governance.actors import Actor, EntryPoint
from governance.workbench import pipelines
from governance.workbench.jobs import Work
from governance.workbench.models.jobs import Job, Schedule
from governance.workbench.models.quality import Obstacle, QualityCheck, QualityRule, Status
from governance.workbench.models.translated import in_any_language
from governance.workbench.quality.permissions import FOLLOWED, denial_reason
from governance.workbench.quality.statements import statement

PIPELINE = "quality"
CHECKS_KEPT = 60  # of each rule


def pipeline_id(source_id: int) -> str:
    return f"{PIPELINE}:{source_id}"


def checked_sources(actor: Actor) -> list[pipelines.Subject]:
    """Those with rules, and those whose last rule has gone and left its schedule behind."""
    scheduled = Schedule.objects.filter(kind=PIPELINE).values(source_id=Cast("key", BigIntegerField()))
    ruled = QualityRule.objects.values("column__table__source")
    sources = actor.stewarded_sources().filter(Q(pk__in=ruled) | Q(pk__in=scheduled))
    return [pipelines.Subject(str(source.pk), source.name, True, source.pk) for source in sources]


def run_checks(actor: Actor, source: str) -> Job:
    """Return the run that is under way, or else a new one."""
    for subject in checked_sources(actor):
        if subject.name == source:
            return pipelines.run_now(actor, f"{PIPELINE}:{subject.key}")
    raise NotFound(
        _("You are not the steward of a source named %(source)s that has quality rules.") % {"source": source}
    )


def foreseen_obstacle(rule: QualityRule, owners: Mapping[int, Access] | None = None) -> Obstacle | None:
    """What would keep it from being checked now, as far as that can be told without the source.

    For many rules, pass the `granted_access` of all their owners.
    """
    try:
        statement(rule)
    except ValidationError:
        return Obstacle.UNFIT
    owner = rule.owner_id or 0
    access = (granted_access([owner]) if owners is None else owners).get(owner)
    return denial_reason(access, rule) if access else Obstacle.NO_OWNER


def check_source(work: Work) -> None:
    source_id = int(work.job.key)
    rules = list(QualityRule.objects.filter(column__table__source=source_id).select_related("owner", *FOLLOWED))
    checks: list[QualityCheck] = []
    down = False
    for done, rule in enumerate(rules):
        work.progress(done, len(rules))
        checks.append(_unchecked(rule, Obstacle.UNAVAILABLE) if down else _check(rule, work))
        down = checks[-1].obstacle == Obstacle.UNAVAILABLE
    work.progress(len(rules), len(rules))
    with work.committing():
        statuses = Counter(check.status for check in _store(source_id, checks))
        # Not how many failed: a steward reads this whatever their grants.
        counts = {"rules": statuses.total(), "unchecked": statuses[Status.UNCHECKED]}
        if not down:
            work.finish(in_any_language(lambda: _("Rules: %(rules)d. Could not be checked: %(unchecked)d.") % counts))
        audit.record(work.actor, audit.Event.QUALITY_CHECKED, work.job, source_id=source_id, **counts)
    if down:
        raise Unavailable(str(Obstacle.UNAVAILABLE.label))


def _unchecked(rule: QualityRule, obstacle: Obstacle) -> QualityCheck:
    return QualityCheck(rule=rule, status=Status.UNCHECKED, obstacle=obstacle)


def _check(rule: QualityRule, work: Work) -> QualityCheck:
    if obstacle := foreseen_obstacle(rule):
        return _unchecked(rule, obstacle)
    assert rule.owner is not None
    owner = Actor(rule.owner, EntryPoint.SCHEDULE, work.actor.request_id, metered=False)
    try:
        result = gateway.run_query(owner, rule.source.name, statement(rule), cancellation=work.cancellation)
        # A grant may have changed just before the query, which would then have counted only a part.
        access = access_of(owner)
        if denial_reason(access, rule) or not access.matches(result.fingerprint):
            return _unchecked(rule, Obstacle.NO_ACCESS)
    except Cancelled:
        raise
    except Unavailable:
        return _unchecked(rule, Obstacle.UNAVAILABLE)
    except StewardError as error:
        return _unchecked(rule, Obstacle.TIMEOUT if isinstance(error, TimedOut) else Obstacle.QUERY_FAILED)
    ((rows, found),) = result.rows
    if rule.max_age_hours:
        return _freshness(rule, timedelta(hours=rule.max_age_hours), found)
    status = Status.FAILED if found else Status.PASSED
    return QualityCheck(rule=rule, status=status, rows=int(str(rows)), failing_rows=int(str(found)))


def _freshness(rule: QualityRule, max_age: timedelta, found: object) -> QualityCheck:
    if found is None:
        return QualityCheck(rule=rule, status=Status.FAILED)
    newest = str(found)
    try:
        # A day without a time lasts until its end.
        whole_day = len(newest) <= len("2024-01-31")
        moment = datetime.combine(date.fromisoformat(newest), time.max) if whole_day else datetime.fromisoformat(newest)
    except ValueError:
        return _unchecked(rule, Obstacle.NO_DATE)
    age = timezone.now() - moment.replace(tzinfo=moment.tzinfo or timezone.get_default_timezone())
    return QualityCheck(rule=rule, status=Status.FAILED if age > max_age else Status.PASSED, newest=newest[:64])


def _store(source_id: int, checks: list[QualityCheck]) -> list[QualityCheck]:
    """Keep those whose rules have been neither changed nor deleted meanwhile."""
    Source.lock(source_id)  # as saving a rule does
    rules = QualityRule.objects.filter(column__table__source=source_id)
    definitions = {rule.pk: rule.definition for rule in rules}
    checks = [check for check in checks if definitions.get(check.rule.pk) == check.rule.definition]
    now = timezone.now()
    for check in checks:
        check.at = now
    stored = QualityCheck.objects.filter(rule__in=rules)
    stored.filter(current=True).update(current=False)
    QualityCheck.objects.bulk_create(checks)
    ranked = stored.annotate(place=Window(RowNumber(), partition_by=F("rule"), order_by="-pk"))
    old = QualityCheck.objects.filter(pk__in=ranked.filter(place__gt=CHECKS_KEPT).values("pk"))
    old.exclude(pk__in=stored.verdicts().filter(status=Status.FAILED)).delete()  # however long an outage lasts
    return checks


FIRST_SCHEDULE = "daily"


def validate(actor: Actor, rule: QualityRule, stored: QualityRule | None) -> None:
    """Whoever changes a rule owns it, so that nobody can put a question of their own under another's grants.

    Saving it unchanged takes it over only from an owner who cannot check it. The operator, who has no account, names
    the owner.
    """
    statement(rule)
    if actor.user.pk:
        stays = stored and stored.definition == rule.definition and not foreseen_obstacle(stored)
        rule.owner = stored.owner if stored and stays else actor.user


def after_save(actor: Actor, rule: QualityRule, stored: QualityRule | None) -> None:
    if stored and stored.definition != rule.definition:
        rule.checks.all().delete()  # they were of another rule
    was_there = stored and stored.source == rule.source
    others = QualityRule.objects.filter(column__table__source=rule.source).exclude(pk=rule.pk)
    if not was_there and not others.exists():
        pipeline = pipelines.get_pipeline(actor, pipeline_id(rule.source.pk))
        if not pipeline.when:
            pipelines.set_schedule(actor, pipeline.id, FIRST_SCHEDULE)
