"""Which columns count as personal: what sampling flags, and what stewards rule."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from catalog.engines import engine_for
from catalog.engines.base import Schema
from catalog.errors import NotFound
from catalog.models import Column, Revision, Source, Table
from catalog.sql.types import Kind
from catalog.sync import BATCH, read_schema
from governance import audit, curation
from governance.actors import Actor, require_role, require_steward_of
from governance.holds.inheritance import pass_on
from governance.models import Role
from governance.pii.column_names import kind_by_name
from governance.sources.sampling import FAILED, Place, Verdict, sample

Personal, Sampling = Column.Personal, Column.Sampling
Verdicts = Mapping[Place, Verdict]


@dataclass(frozen=True)
class ScanReport:
    sampled: int  # columns
    flagged: tuple[str, ...]  # as table.column: those that were found to be personal for the first time
    failed: tuple[str, ...]  # those that could not be read

    @property
    def summary(self) -> str:
        message = _("Columns sampled: %(sampled)d. Newly flagged: %(flagged)d. Could not be read: %(failed)d.")
        return message % {"sampled": self.sampled, "flagged": len(self.flagged), "failed": len(self.failed)}


def sample_new_columns(url: str, schema: Schema, source: Source | None) -> Verdicts:
    """Sample those that are new, retyped or back, and those that were empty or unreadable. Hold no transaction."""
    known = _present(source) if source and source.url == url else Column.objects.none()
    settled = set(
        known.filter(sampling__in=[Sampling.DONE, Sampling.SKIPPED]).values_list(
            "table__schema", "table__name", "name", "type"
        )
    )
    return sample(engine_for(url), schema.tables, lambda place, type_: (*place, type_) not in settled)


def rescan(actor: Actor, source: Source, table: Table | None = None) -> ScanReport:
    """Sample every synced column of the source, or of one table, again. Call it outside any transaction."""
    require_steward_of(actor, source)
    columns = _present(source).filter(table=table) if table else _present(source)
    places = set(columns.values_list("table__schema", "table__name", "name"))
    with audit.recording_failure(actor, audit.Event.SOURCE_SAMPLED, source):
        verdicts = sample(engine_for(source.url), read_schema(source.url).tables, lambda place, _type: place in places)
    with transaction.atomic():
        Source.lock(source.pk)  # as syncs and rulings do
        report = store_verdicts(source, verdicts)
        pass_on(actor, source)
        audit.record(actor, audit.Event.SOURCE_SAMPLED, source, source_id=source.pk, ok=True, **vars(report))
    return report


def store_verdicts(source: Source, verdicts: Verdicts) -> ScanReport:
    """Call it under the source's lock, and in a sync's own transaction: no column is then readable but unsampled."""
    if Source.objects.filter(pk=source.pk).values_list("url", flat=True).first() != source.url:
        verdicts = {}  # they are of the URL that it had before
    changes = defaultdict(list)
    sampled, flagged, failed = 0, [], []
    tables = {table.pk: table for table in source.tables.all()}
    for column in _present(source).only("table", "name", "kind", "comment", "personal", "personal_kinds", "sampling"):
        table = tables[column.table_id]
        # One that is due and has no verdict was changed by another sync meanwhile.
        unsampled = FAILED if column.sampling == Sampling.DUE else None
        fresh = verdicts.get((table.schema, table.name, column.name), unsampled)
        verdict = fresh or Verdict(Sampling(column.sampling))
        comments = {"table_comment": table.comment, "comment": column.comment}
        named = kind_by_name(table.name, column.name, Kind(column.kind), **comments)
        if not (fresh or named):
            continue
        # Kinds only add up: a sample that misses a rare value does not show that it has gone.
        kinds = sorted(verdict.kinds.union(column.personal_kinds, [named] if named else []))
        personal = column.personal
        if personal in (Personal.NO, Personal.FLAGGED):
            personal = Personal.FLAGGED if kinds or verdict == FAILED else Personal.NO
            if kinds and not column.personal_kinds:
                flagged.append(f"{table.short_name}.{column.name}")
        if fresh == FAILED:
            failed.append(f"{table.short_name}.{column.name}")
        sampled += fresh is not None and fresh.outcome != Sampling.SKIPPED
        if (personal, kinds, verdict.outcome) != (column.personal, column.personal_kinds, column.sampling):
            changes[personal, tuple(kinds), verdict.outcome].append(column.pk)
    for (personal, found, outcome), ids in changes.items():
        for at in range(0, len(ids), BATCH):
            alike = Column.objects.filter(pk__in=ids[at : at + BATCH])
            alike.update(personal=personal, personal_kinds=list(found), sampling=outcome)
    if changes:
        Revision.bump()
    return ScanReport(sampled, tuple(flagged), tuple(failed))


def _present(source: Source) -> QuerySet[Column]:
    return Column.objects.filter(table__source=source, present=True)


def listed_columns(actor: Actor) -> QuerySet[Column]:
    """The columns that the actor may rule on, whatever their state."""
    require_role(actor, Role.STEWARD)
    return curation.visible(actor, Column).filter(present=True).select_related("table__source")


@transaction.atomic
def rule_on(actor: Actor, column_ids: Collection[int], *, personal: bool, mask: str | None = None) -> list[Column]:
    """Rule on all of them or on none. Without a `mask`, each keeps its own."""
    chosen = listed_columns(actor).filter(pk__in=column_ids).order_by("table__source_id", "pk")
    # All before the first audit record, whose lock must be the last one taken, and before the columns are read.
    Source.lock(*set(chosen.values_list("table__source", flat=True)))
    columns = list(chosen)
    if len(columns) < len(set(column_ids)):
        raise NotFound(_("It no longer exists, or it is not yours to change."))
    for column in columns:
        column.personal = Personal.CONFIRMED if personal else Personal.CLEARED
        column.personal_mask = mask or column.personal_mask
        curation.save(actor, column)
    return columns


def flagged_columns(actor: Actor, source: Source) -> QuerySet[Column]:
    return listed_columns(actor).filter(table__source=source, personal=Personal.FLAGGED)


@transaction.atomic
def rule_on_flags(actor: Actor, source: Source, masks: Mapping[int, str | None]) -> list[Column]:
    """Rule by id, with None for "not personal". Return those that someone has ruled otherwise on, which stay so."""
    require_steward_of(actor, source)
    Source.lock(source.pk)
    columns = list(listed_columns(actor).filter(table__source=source, pk__in=masks))
    for mask in (*Column.Mask.values, None):
        alike = [each.pk for each in columns if each.personal == Personal.FLAGGED and masks[each.pk] == mask]
        rule_on(actor, alike, personal=mask is not None, mask=mask)
    ruled = {Personal.CONFIRMED, Personal.CLEARED}
    current = {c: c.personal_mask if c.personal == Personal.CONFIRMED else None for c in columns if c.personal in ruled}
    return [column for column, mask in current.items() if mask != masks[column.pk]]
