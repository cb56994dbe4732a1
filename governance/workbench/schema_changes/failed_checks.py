"""Lists the definitions that fail a check as schema changes, suspends the metrics, and lifts what holds again."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.utils import timezone

from catalog.models import Column, Metric, Revision, Source
from governance import audit
from governance.actors import Actor
from governance.gateway.bulkhead import Postponed, place_on
from governance.metrics.checks import Definition, Fault, Findings, check_definitions
from governance.workbench import jobs
from governance.workbench.lineage import KINDS
from governance.workbench.models.changes import Breakage, SchemaChange
from governance.workbench.models.translated import in_any_language

JOB = "definition_check"
SECONDS_IN_A_JOB = 3600
RETRIED_FOR = timedelta(days=7)  # while the source is down; after that, its next sync checks it
State = Breakage.State


def record_findings(actor: Actor, source: Source, findings: Findings, **signal: Any) -> None:
    kinds = {kind.model: kind.name for kind in KINDS.values()}
    listed: dict[tuple[str, int], list[Breakage]] = defaultdict(list)
    unresolved = Breakage.objects.filter(change__table__source=source, state__in=(State.OPEN, State.REVIEWED))
    for breakage in unresolved.select_related("change"):
        listed[breakage.kind, breakage.object_id].append(breakage)
    changes: dict[str, SchemaChange] = {}  # one for each reason, however many definitions it breaks
    for definition, fault in findings.verdicts.items():
        kind = kinds[type(definition)]
        earlier = [each for each in listed[kind, definition.pk] if each.change.kind == SchemaChange.Kind.CHECK_FAILED]
        is_metric = isinstance(definition, Metric)
        if isinstance(definition, Metric) and definition.state != Metric.State.IN_USE and not earlier:
            continue  # it is out of use for another reason, and is checked when it is restored
        if fault and any(each.change.reason == str(fault) for each in earlier):
            continue
        ended = {"state": State.RESTORED, "reviewed_by": actor.user.username, "reviewed_at": timezone.now()}
        if earlier and fault:  # the new reason takes the old one's place
            Breakage.objects.filter(pk__in=[each.pk for each in earlier]).delete()
        elif earlier:
            Breakage.objects.filter(pk__in=[each.pk for each in earlier]).update(**ended)
        if fault:
            change = changes[str(fault)] = changes.get(str(fault)) or _change(fault)
            Breakage.objects.create(change=change, kind=kind, object_id=definition.pk, reads=[fault.place])
            if is_metric:
                _set_state(definition, Metric.State.SUSPENDED, str(fault))
                audit.record(actor, audit.Event.USE_SUSPENDED, definition, source_id=source.pk, changes=[change.pk])
        elif earlier:
            if is_metric and all(each in earlier or each.state != State.OPEN for each in listed[kind, definition.pk]):
                _set_state(definition, Metric.State.IN_USE, "")
            details = {"changes": [each.change_id for each in earlier], "state": State.RESTORED}
            audit.record(actor, audit.Event.CHANGE_REVIEWED, definition, source_id=source.pk, **details)
    if not findings.finished:
        jobs.start(actor.as_operator(), JOB, key=str(source.pk))


def _change(fault: Fault) -> SchemaChange:
    return SchemaChange.objects.create(
        kind=SchemaChange.Kind.CHECK_FAILED,
        table_id=fault.place.table_id,
        column=Column.objects.filter(table=fault.place.table_id, name=fault.place.name).first(),
        reason=in_any_language(fault.__str__),
    )


def _set_state(metric: Definition, state: Metric.State, problem: str) -> None:
    Metric.objects.filter(pk=metric.pk).update(state=state, problem=problem)
    Revision.bump()


def finish_checks(work: jobs.Work) -> None:
    """Check a source that was down or too slow when a definition was saved, or that an older version last synced."""
    if source := Source.objects.filter(pk=work.job.key).first():
        with place_on(source, work.cancellation):
            findings = check_definitions(work.actor, source, SECONDS_IN_A_JOB, work.cancellation)
        if findings.worth_retrying and timezone.now() < work.job.created_at + RETRIED_FOR:
            raise Postponed
