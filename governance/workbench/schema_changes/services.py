"""Records what a sync changed and broke, and suspends broken metrics and examples, in the sync's transaction."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import Conflict, Invalid, NotFound
from catalog.fields import Level
from catalog.info import ColumnInfo, SourceInfo
from catalog.models import Column, Revision, Source
from catalog.sql.types import NUMERIC, Kind
from governance import audit
from governance.access.policies import GrantTerms, build_policy
from governance.actors import Actor
from governance.models import Grant
from governance.workbench.lineage import KINDS, Place, Trace
from governance.workbench.models.changes import Breakage, SchemaChange
from governance.workbench.schema_changes.selectors import Viewer

BATCH = 500
What = SchemaChange.Kind
DROPS = (What.TABLE_DROPPED, What.COLUMN_DROPPED)
Changes = Mapping[Place, SchemaChange]


def record_changes(source: Source, before: SourceInfo, by: Actor | None, **signal: Any) -> None:
    after = snapshot.describe(source)
    changes = dict(_differences(before, after))
    if not changes:
        return
    breakages = list(_breakages(changes, before, after))
    _store(source, changes)
    _note_grants(source, changes, before)
    Breakage.objects.bulk_create(breakages, BATCH)
    _suspend(by or Actor.operator(), source, breakages)


def _differences(before: SourceInfo, after: SourceInfo) -> Iterator[tuple[Place, SchemaChange]]:
    for pk in {**before.tables, **after.tables}:
        if pk not in before.tables or pk not in after.tables:
            yield (pk, ""), SchemaChange(kind=What.TABLE_ADDED if pk in after.tables else What.TABLE_DROPPED)
            continue
        were, are = before.tables[pk].column_named, after.tables[pk].column_named
        for name in {**were, **are}:
            if name not in are:
                yield (pk, name), SchemaChange(kind=What.COLUMN_DROPPED, old_type=were[name].type)
            elif name not in were:
                yield (pk, name), SchemaChange(kind=What.COLUMN_ADDED, new_type=are[name].type)
            elif (old := were[name].type).casefold() != (new := are[name].type).casefold():
                yield (pk, name), SchemaChange(kind=What.COLUMN_RETYPED, old_type=old, new_type=new)


def _breakages(changes: Changes, before: SourceInfo, after: SourceInfo) -> Iterator[Breakage]:
    def of_kind(*kinds: str) -> set[Place]:
        return {place for place, change in changes.items() if change.kind in kinds}

    dropped, added = of_kind(*DROPS), of_kind(What.COLUMN_ADDED)
    retyped = {
        (pk, name)
        for pk, name in of_kind(What.COLUMN_RETYPED)
        if _family(before.tables[pk].column_named[name]) != _family(after.tables[pk].column_named[name])
    }
    for kind in KINDS.values():
        now = dict(kind.traces(after)) if added else {}
        for pk, trace in kind.traces(before):
            needed = trace.needs | {(table, "") for table in trace.tables}
            causes = (dropped & needed) | (retyped & trace.typed) | _rivals(added, trace, now.get(pk, trace))
            for place in sorted(causes):
                yield Breakage(change=changes[place], kind=kind.name, object_id=pk, reads=sorted(needed))


def _family(column: ColumnInfo) -> object:
    """SQL that was right for one type of a family is right for the others."""
    if column.kind is Kind.OTHER:
        return column.type.partition("(")[0].casefold()
    return NUMERIC if column.kind in NUMERIC else column.kind


def _rivals(added: set[Place], before: Trace, after: Trace) -> set[Place]:
    """New columns that answer to a name by which the SQL meant another table's, or a dimension."""
    meant = {name.casefold() for _table, name in before.needs} | before.names
    return {place for place in added & (after.needs - before.needs) if place[1].casefold() in meant}


def _store(source: Source, changes: Changes) -> None:
    listed = Column.objects.filter(table__source=source).values_list("table_id", "name", "pk")
    columns, now = {(table, name): pk for table, name, pk in listed}, timezone.now()
    for place, change in changes.items():
        change.table_id, change.column_id, change.at = place[0], columns.get(place), now
    SchemaChange.objects.bulk_create(changes.values(), BATCH)


def _note_grants(source: Source, changes: Changes, before: SourceInfo) -> None:
    drops = {place: change for place, change in changes.items() if change.kind in DROPS}
    links, through = [], SchemaChange.grants.through
    for grant in Grant.objects.filter(source=source) if drops else ():
        tables = build_policy(before, [GrantTerms.of(grant)], {}, Level.RESTRICTED).tables
        links += [
            through(schemachange_id=change.pk, grant_id=grant.pk)
            for (pk, name), change in drops.items()
            if pk in tables and name not in grant.hide
        ]
    through.objects.bulk_create(links, BATCH)


def _suspend(actor: Actor, source: Source, breakages: list[Breakage]) -> None:
    broken: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for breakage in breakages:
        if KINDS[breakage.kind].suspension:
            broken[breakage.kind][breakage.object_id].append(breakage.change.pk)
    for name, things in broken.items():
        if suspension := KINDS[name].suspension:
            suspension.suspend(list(things))
    Revision.bump()
    for name, things in broken.items():
        for thing in KINDS[name].model._default_manager.filter(pk__in=list(things)):
            source_id = KINDS[name].audited_source(source.pk)
            audit.record(actor, audit.Event.USE_SUSPENDED, thing, source_id=source_id, changes=things[thing.pk])


# Ends the review of a thing that schema changes broke.

State = Breakage.State


class Decision(models.TextChoices):
    RESTORE = "restore"
    RETIRE = "retire"
    DISMISS = "dismiss"  # for what was never taken out of use


def review(actor: Actor, kind: str, pk: int, decision: str) -> None:
    """Restoring may run a query, so call it outside any transaction."""
    thing = next(iter(Viewer(actor).broken(kind=kind, object_id=pk)), None) if kind in KINDS else None
    if thing is None:
        raise NotFound(_("There is no such broken thing, or it is not yours to review."), code="unknown_breakage")
    if thing.state != State.OPEN:
        raise Conflict(_("It has been reviewed already."), code="wrong_state")
    suspension = KINDS[kind].suspension
    if suspension and decision == Decision.RESTORE:
        suspension.restore(actor, pk)
    elif suspension and decision == Decision.RETIRE:
        suspension.retire(actor, pk, _("A schema change broke it."))
    elif suspension:
        raise Invalid(_("It is out of use. Restore it or retire it."), code="wrong_decision")
    elif decision == Decision.DISMISS:
        settle(actor, kind, pk, State.REVIEWED)
    else:
        raise Invalid(
            _("It was not taken out of use. Fix or delete it, and mark it as reviewed."), code="wrong_decision"
        )


@transaction.atomic
def settle(actor: Actor, kind: str, pk: int, state: Breakage.State) -> None:
    """Close what is open about it. Whatever puts a suspended thing back into use, or retires it, calls this."""
    waiting = Breakage.objects.filter(kind=kind, object_id=pk, state=State.OPEN)
    causes = dict(waiting.select_for_update(of=["self"]).values_list("change", "change__table__source"))
    if causes:
        waiting.update(state=state, reviewed_by=actor.user.username, reviewed_at=timezone.now())
        thing = KINDS[kind].model._default_manager.filter(pk=pk).first()
        source_id = KINDS[kind].audited_source(min(causes.values()))
        audit.record(actor, audit.Event.CHANGE_REVIEWED, thing, source_id=source_id, changes=list(causes), state=state)
