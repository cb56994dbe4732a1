"""Applies a workspace file. A new section is a field of `Workspace`, a function, and a line in `_apply`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.db import transaction

from catalog.errors import StewardError
from catalog.models import Source
from governance.actors import Actor, require_role
from governance.models import AuditRecord, Grant, Role, User
from portal.transfer.workspace import (
    catalog,
    documents,
    examples,
    glossary,
    grants,
    operations,
    people,
    quality,
    scope,
    services,
    sources,
)
from portal.transfer.workspace.reading import read_workspace
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import Workspace


@dataclass(frozen=True)
class Plan:
    workspace: Workspace
    readings: list[sources.Reading]


@dataclass(frozen=True)
class Outcome:
    sources: list[Source]
    users: list[User]
    unlisted_grants: list[Grant]
    records: list[AuditRecord]  # what was done, in order
    notes: list[str]


def plan_file(actor: Actor, path: Path) -> Plan:
    """Do all that waits on a file or a source, so that no transaction has to. Raise `Invalid` with the place."""
    require_role(actor, Role.ADMIN)
    workspace = read_workspace(path)
    read = partial(sources.read_source, folder=path.parent.resolve())
    return Plan(workspace, Run(actor).each("sources", workspace.sources, read))


def apply_plan(actor: Actor, plan: Plan) -> Outcome:
    """Apply all of it, or raise `Invalid` with the place and change nothing."""
    try:
        with transaction.atomic():
            return _apply(actor, plan)
    except StewardError:
        sources.record_sampling(actor, plan.readings)
        raise


def rehearse_plan(actor: Actor, plan: Plan) -> Outcome:
    """Apply it and take it all back, with its audit records."""
    try:
        with transaction.atomic():
            outcome = _apply(actor, plan)
            transaction.set_rollback(True)
        return outcome
    finally:
        sources.record_sampling(actor, plan.readings)


def _apply(actor: Actor, plan: Plan) -> Outcome:
    workspace, run = plan.workspace, Run(actor)
    earlier = AuditRecord.objects.order_by("number").values_list("number", flat=True).last() or 0

    synced = run.each("sources", plan.readings, sources.apply_source)
    users = people.apply_users(run, workspace.users)
    run.each("sources", workspace.sources, people.apply_stewards)
    run.each("tables", workspace.tables, catalog.apply_table)
    catalog.apply_joins(run, workspace.joins)
    run.each("metrics", workspace.metrics, catalog.apply_metric)
    run.each("dimensions", workspace.dimensions, catalog.apply_dimension)
    scope.apply_scope(run, workspace)
    run.each("glossary", workspace.glossary, glossary.apply_term)
    run.each("documents", workspace.documents, documents.apply_document)
    examples.apply_examples(run, workspace)
    run.each("services", workspace.services, services.apply_service)
    unlisted = grants.apply_grants(run, workspace.grants)
    run.each("quality_rules", workspace.quality_rules, quality.apply_rule)
    run.each("prices", workspace.prices, operations.apply_price)
    run.each("retention", workspace.retention, operations.apply_retention)
    run.each("schedules", workspace.schedules, operations.apply_schedule)  # last: a first rule sets a schedule too

    records = AuditRecord.objects.filter(number__gt=earlier, request_id=actor.request_id)
    return Outcome(synced, users, unlisted, list(records.order_by("number")), run.notes)
