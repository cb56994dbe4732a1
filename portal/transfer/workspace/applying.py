"""Applies a workspace file: all of it, or nothing."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.db import transaction

from catalog.errors import StewardError
from catalog.models import Source
from governance import curation
from governance.actors import Actor, require_role
from governance.curation.resources import SECTIONS
from governance.metrics import retries
from governance.models import AuditRecord, Grant, Role, User
from governance.workbench.quality.resources import QUALITY_RULE
from portal.transfer.workspace import access, boards, curated, delivery, operations
from portal.transfer.workspace.parser import read_workspace
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import Workspace


@dataclass(frozen=True)
class Plan:
    workspace: Workspace
    surveyed: list[access.SurveyedSource]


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
    read = partial(access.read_source, folder=path.parent.resolve())
    return Plan(workspace, Run(actor).each("sources", workspace.sources, read))


def apply_plan(actor: Actor, plan: Plan) -> Outcome:
    """Apply all of it, or raise `Invalid` with the place and change nothing."""
    try:
        with retries.audited():
            return retries.without_long_locks(transaction.atomic(_apply), actor, plan)
    except StewardError:
        access.record_sampling(actor, plan.surveyed)
        raise


def dry_run_plan(actor: Actor, plan: Plan) -> Outcome:
    """Apply it and take it all back, with its audit records."""

    @transaction.atomic
    def dry_run() -> Outcome:
        outcome = _apply(actor, plan)
        transaction.set_rollback(True)
        return outcome

    try:
        with retries.audited():
            return retries.without_long_locks(dry_run)
    finally:
        access.record_sampling(actor, plan.surveyed)


def _apply(actor: Actor, plan: Plan) -> Outcome:
    workspace, run = plan.workspace, Run(actor)
    earlier = AuditRecord.objects.order_by("number").values_list("number", flat=True).last() or 0

    synced = run.each("sources", plan.surveyed, access.apply_source)
    users = access.apply_users(run, workspace.users)
    run.each("sources", workspace.sources, access.apply_stewards)
    run.each("tables", workspace.tables, curated.apply_table)
    curated.apply_calendar(run, workspace.calendar)
    with curation.batch(run.refuse):
        for section in (curated.Joins(), *map(curated.Section, SECTIONS)):
            section.apply(run, getattr(workspace, section.resource.section))
    curated.Examples().apply(run, workspace.examples)
    curated.apply_threshold(run, workspace.example_threshold)
    run.each("services", workspace.services, operations.apply_service)
    unlisted = access.apply_grants(run, workspace.grants)
    curated.Section(QUALITY_RULE).apply(run, workspace.quality_rules)
    run.each("boards", workspace.boards, boards.apply_board)
    run.each("prices", workspace.prices, operations.apply_price)
    run.each("retention", workspace.retention, operations.apply_retention)
    run.each("subscriptions", workspace.subscriptions, delivery.apply_subscription)
    run.each("alerts", workspace.alerts, delivery.apply_alert)
    run.each("schedules", workspace.schedules, operations.apply_schedule)  # last: a first rule sets a schedule too

    records = AuditRecord.objects.filter(number__gt=earlier, request_id=actor.request_id)
    return Outcome(synced, users, unlisted, list(records.order_by("number")), run.notes)
