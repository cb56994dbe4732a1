"""Places the holds that a sync calls for. Call these in its transaction, under the source's lock."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from django.db.models import Q
from django.utils import timezone

from catalog.engines.base import Schema
from catalog.fields import Level
from catalog.models import Column, Hold, Source, Table
from catalog.snapshot import describe_hold
from catalog.sync import BATCH, Name
from governance.access.policies import GrantTerms, mentions, relies_on
from governance.actors import Actor
from governance.holds.inheritance import is_personal, level_of, pass_on
from governance.holds.successors import Layout, column_origins, copied_columns, table_origins
from governance.holds.views import Links, Place
from governance.models import Grant

Reason = Hold.Reason
Layouts = Mapping[int, Layout]


def layouts(source: Source) -> Layouts:
    columns = defaultdict(list)
    for column in Column.objects.filter(table__source=source):
        columns[column.table_id].append(column)
    return {table.pk: Layout(table, columns[table.pk]) for table in source.tables.all()}


def place_holds(actor: Actor, source: Source, before: Layouts, schema: Schema, views: Mapping[Name, Links]) -> None:
    after, grants = layouts(source), list(source.grants.all())
    stored = list(Hold.objects.filter(table__source=source))
    limited = {(grant.table_id, name) for grant in grants for name in (*grant.hide, *grant.mask)}
    new = [
        *_of_successors(source, before, after, grants, limited),
        *_lasting(before, stored, list(_links(after, schema, views)), grants, limited),
    ]
    for pk, old in before.items():
        if added := set(after[pk].columns) - set(old.columns):
            Column.objects.filter(pk__in=[column.pk for column in added]).update(added_at=timezone.now())
    pass_on(actor, source, Hold.objects.bulk_create(new, BATCH))


def _hold(table: Table, column: Column | None, of: Table, origin: Column | None, reason: str) -> Hold:
    return Hold(table=table, column=column, origin_table=of, origin_column=origin, reason=reason)


def _of_successors(
    source: Source, before: Layouts, after: Layouts, grants: Sequence[Grant], limited: set[tuple[int | None, str]]
) -> Iterator[Hold]:
    known = {column.pk for old in before.values() for column in old.columns}
    binding = defaultdict(list)
    for hold in Hold.objects.filter(table__source=source, binds_grants=True):
        binding[hold.column_id].append(hold)
    terms, seen = [GrantTerms.of(grant) for grant in grants], set()
    candidates: dict[object, Hold] = {}
    for hold in _candidates(source, before, after):
        candidates.setdefault(hold.ends, hold)
    for hold in candidates.values():
        origin, column = hold.origin, hold.origin_column
        reused = hold.column_id in known if hold.column else hold.table_id in before
        # A column from another table needs to close nothing: the hold on its table does.
        if reused and hold.reason != Reason.COPY:
            misleads = hold.table_id == hold.origin_table_id if hold.column else not _same_readers(hold, grants)
            hold.closes_grants = misleads and any(relies_on(grant, describe_hold(hold)) for grant in terms)
        hold.binds_grants = bool(column and (column.table_id, column.name) in limited and hold.table_id in before)
        protects = level_of(origin) > level_of(hold.held) or is_personal(origin)
        # A thousand tables of one design would each be the origin of the next.
        design = (hold.held, level_of(origin), is_personal(origin))
        if hold.closes_grants or hold.binds_grants or (protects and (hold.reason != Reason.COPY or design not in seen)):
            seen.add(design)
            yield hold
        for older in binding[hold.origin_column_id]:  # grants still know it by the name before the last
            if older.origin_column_id != hold.column_id:
                again = _hold(hold.table, hold.column, older.origin_table, older.origin_column, Reason.SUCCESSOR)
                again.binds_grants = True
                yield again


def _same_readers(hold: Hold, grants: Sequence[Grant]) -> bool:
    """Whether everyone who is granted the table had the whole of its origin."""
    whole = {(g.user_id, g.group_id) for g in grants if g.table_id in (None, hold.origin_table_id) and not g.restricts}
    return all((grant.user_id, grant.group_id) in whole for grant in grants if grant.table_id == hold.table_id)


def _candidates(source: Source, before: Layouts, after: Layouts) -> Iterator[Hold]:
    kept = Q(reason=Reason.SUCCESSOR, ruled=True) & (Q(level_before__isnull=False) | Q(flagged=True))
    traced = Hold.objects.filter(kept | Q(reason=Reason.RENAMED), table__source=source)
    traced_tables = set(traced.filter(column=None).values_list("origin_table", flat=True))
    traced_columns = set(traced.values_list("origin_column", flat=True))
    for new, old, reason in table_origins(before, after, traced_tables):
        yield _hold(new.table, None, old.table, None, reason)
        for column, origin, why in column_origins(new, old, traced_columns):
            yield _hold(new.table, column, old.table, origin, reason if reason == Reason.COPY else why)
    for pk, old in before.items():
        if after[pk].table.present and _structure(after[pk]) != _structure(old):
            for column, origin, why in column_origins(after[pk], old, traced_columns):
                if column != origin:
                    yield _hold(after[pk].table, column, old.table, origin, why)
    for column, origin in copied_columns(before, after):
        yield _hold(after[column.table_id].table, column, before[origin.table_id].table, origin, Reason.COPY)


def _structure(layout: Layout) -> list[tuple[str, str]]:
    return [(column.name, column.identity) for column in layout.shown]


def _links(after: Layouts, schema: Schema, views: Mapping[Name, Links]) -> Iterator[Hold]:
    tables = {(each.table.schema, each.table.name): each for each in after.values()}
    columns = {(name, column.name): column for name, each in tables.items() for column in each.shown}

    def link(held: Place, origin: Place, reason: Reason) -> Hold:
        hold = _hold(tables[held[0]].table, columns.get(held), tables[origin[0]].table, columns.get(origin), reason)
        hold.level = Level.INTERNAL  # where everything starts, so there is nothing to pass on below it
        return hold

    def alike(held: Name, origin: Name, reason: Reason) -> Iterator[Hold]:
        if held in tables and origin in tables:
            shared = [column.name for column in tables[held].shown if (origin, column.name) in columns]
            yield from (link((held, name), (origin, name), reason) for name in ("", *shared))

    for table in schema.tables:
        name = (table.schema, table.name)
        for parent in table.parents:
            yield from alike(name, parent, Reason.CHILD)
            yield from alike(parent, name, Reason.PARENT)
        for partition in table.partitions:  # known to the catalog if it was a table of its own before
            yield from alike(name, partition, Reason.PARENT)
        for computed, sql in table.generated.items():
            read = [column.name for column in table.columns if column.name != computed and mentions(sql, column.name)]
            yield from (
                link((name, computed), (name, each), Reason.COMPUTED) for each in read if (name, computed) in columns
            )
        for output, origin in sorted(views.get(name, ())):
            if origin[0] in tables:
                yield link((name, output), origin, Reason.VIEW)


def _lasting(
    before: Layouts,
    stored: Sequence[Hold],
    links: Sequence[Hold],
    grants: Sequence[Grant],
    limited: set[tuple[int | None, str]],
) -> Iterator[Hold]:
    """Yield the new ones, and delete those that have ended with nothing held."""
    old = {(hold.reason, hold.ends): hold for hold in stored if hold.reason in Hold.LASTING}
    now = {(hold.reason, hold.ends): hold for hold in links}
    idle = [
        h.pk
        for key, h in old.items()
        if key not in now and h.level_before is None and not (h.flagged or h.binds_grants)
    ]
    for at in range(0, len(idle), BATCH):
        Hold.objects.filter(pk__in=idle[at : at + BATCH]).delete()
    filtered = {grant.table_id for grant in grants if grant.rows}
    followed = {hold.table_id for hold in old.values()}
    known = {column.pk for each in before.values() for column in each.columns if column.present}
    for key, hold in now.items():
        if key not in old:
            # Whoever granted the table could not know of what it has only now begun to show.
            late = hold.table_id in followed or (hold.table_id in before and hold.column_id not in known)
            origin = hold.origin_column
            hold.binds_grants = bool(late and hold.column and origin and (origin.table_id, origin.name) in limited)
            # No row filter can follow its rows here. A link that is older than holds themselves is not news.
            if not origin and hold.table_id in before and (stored or before[hold.table_id].table.identity):
                hold.closes_grants = hold.origin_table_id in filtered and not _same_readers(hold, grants)
            yield hold
