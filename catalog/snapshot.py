"""Each process's copy of the catalog, read again whenever the revision has changed."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Q

from catalog import info
from catalog.engines import ENGINES
from catalog.fields import Level
from catalog.info import (
    NO_TABLE,
    ColumnInfo,
    DimensionInfo,
    DocumentInfo,
    EntityKindInfo,
    Format,
    HoldInfo,
    JoinInfo,
    MetricInfo,
    PathInfo,
    SourceInfo,
    TableInfo,
    TermInfo,
)
from catalog.models import (
    AnalyticPath,
    Calendar,
    Column,
    Dimension,
    Document,
    Hold,
    Join,
    Metric,
    Revision,
    Source,
    Term,
)
from catalog.semantic.entities import describe_entities, describe_kinds
from catalog.semantic.terms import describe_term
from catalog.sql.types import Kind, OwnType


@dataclass(frozen=True, eq=False)
class Snapshot:
    revision: UUID | None
    sources: Mapping[str, SourceInfo]
    terms: tuple[TermInfo, ...] = ()  # the approved ones
    documents: tuple[DocumentInfo, ...] = ()

    def with_source(self, source: SourceInfo) -> "Snapshot":
        return replace(self, sources={**self.sources, source.name: source})


_COLUMN_FIELDS = (
    *("table_id", "name", "type", "kind", "nullable", "primary_key"),
    *("description", "comment", "level", "personal", "personal_mask", "date_layouts"),
)
_loading = threading.Lock()
_latest = Snapshot(None, {})


def current(revision: UUID | None = None) -> Snapshot:
    """Return the whole catalog. Pass the revision if you have just read it."""
    global _latest
    revision = revision or Revision.current()
    with _loading:
        if _latest.revision != revision:
            info.forget()
            sources = {source.pk: describe(source) for source in Source.objects.all()}
            named = {source.name: source for source in sources.values()}
            _latest = Snapshot(revision, named, tuple(_terms(sources)), tuple(_documents()))
        return _latest


def _terms(sources: Mapping[int, SourceInfo]) -> Iterator[TermInfo]:
    for term in Term.objects.filter(state=Term.State.APPROVED):
        if term.source_id is None or term.source_id in sources:  # a source may have been added since they were read
            with suppress(ValidationError):  # what it names has left the source, so nobody can be said to see that
                yield describe_term(term, sources[term.source_id] if term.source_id else None)


def _documents() -> Iterator[DocumentInfo]:
    for each in Document.objects.select_related("source"):
        source = each.source.name if each.source else ""
        yield DocumentInfo(each.pk, each.slug, each.title, each.description, each.text, source, each.level)


def describe(source: Source, states: Sequence[str] = (Metric.State.IN_USE,)) -> SourceInfo:
    """Read one source from the database. What has left it is omitted, as are metrics that are out of use."""
    tables, kinds = _tables(source), describe_kinds(source)
    stored = Metric.objects.filter(Q(kind=None) | Q(kind__in=kinds), source=source, state__in=states)
    metrics = [_metric(metric, kinds.get(metric.kind_id or 0)) for metric in stored.select_related("date_column")]
    holds = Hold.objects.filter(Q(binds_grants=True) | Q(closes_grants=True), table__source=source)
    bare, joins = _bare(source, tables), {row: describe_join(row) for row in Join.objects.filter(table__source=source)}
    return replace(
        bare,
        description=source.description,
        instructions=source.instructions.values_list("text", flat=True).first() or "",
        url=source.url,
        select_ai_profile=source.select_ai_profile,
        holds=tuple(map(describe_hold, holds.select_related("table", "column", "origin_column"))),
        joins=tuple(joins.values()),
        complete_joins=frozenset(join for row, join in joins.items() if _is_complete(row, bare)),
        metrics=tuple(metric for metric in metrics if not metric.kind),
        dimensions=tuple(
            describe_dimension(dimension)
            for dimension in Dimension.objects.filter(table__source=source)
            .select_related("column", "key_column")
            .prefetch_related("values")
        ),
        entities=describe_entities(kinds),
        role_metrics=tuple(metric for metric in metrics if metric.kind),
        calendar=describe_calendar(),
        paths=tuple(
            PathInfo(path.pk, path.name, path.table_id, tuple(path.aliases), path.description, path.is_default)
            for path in AnalyticPath.objects.filter(table__source=source)
        ),
    )


def describe_named(source: Source, text: str) -> SourceInfo:
    """Read only the tables whose names are in the text, and nothing curated on them."""
    folded = text.casefold()
    named = [pk for pk, name in source.tables.values_list("pk", "name") if name.casefold() in folded]
    return _bare(source, _tables(source, pk__in=named))


def _bare(source: Source, tables: Mapping[int, TableInfo]) -> SourceInfo:
    """All that checking SQL over these tables needs."""
    return SourceInfo(
        source.pk,
        source.name,
        source.engine,
        source.default_schema,
        tables,
        functions=tuple(source.functions),
        types=tuple(OwnType(**each) for each in source.types),
    )


def _tables(source: Source, **only: object) -> dict[int, TableInfo]:
    tables = source.tables.filter(present=True, **only)
    personal = (Column.Personal.FLAGGED, Column.Personal.CONFIRMED)
    columns = defaultdict(list)
    for column in Column.objects.filter(table__in=tables, present=True).values_list(*_COLUMN_FIELDS, named=True):
        columns[column.table_id].append(
            ColumnInfo(
                name=column.name,
                type=column.type,
                kind=Kind(column.kind),
                nullable=column.nullable,
                primary_key=column.primary_key,
                description=column.description or column.comment,
                level=column.level or Level.PUBLIC,
                personal_mask=column.personal_mask if column.personal in personal else "",
                date_layouts=tuple(column.date_layouts),
            )
        )
    return {
        table.pk: TableInfo(
            id=table.pk,
            schema=table.schema,
            name=table.name,
            columns=tuple(columns[table.pk]),
            is_view=table.is_view,
            description=table.description or table.comment,
            level=table.level,
            hide_from_assistant=table.hide_from_assistant,
        )
        for table in tables
    }


def describe_calendar() -> info.Calendar:
    calendar = Calendar.current()
    return info.Calendar(calendar.fiscal_year_start, calendar.week_start)


def describe_metric(metric: Metric, source: SourceInfo | None = None) -> MetricInfo:
    """A metric on an entity kind needs `source`, because its entities know their kind by identity."""
    if not metric.kind_id:
        return _metric(metric, None)
    assert source is not None
    kinds = (each.kind for each in source.entities if each.kind and each.kind.id == metric.kind_id)
    return _metric(metric, next(kinds, EntityKindInfo(metric.kind_id, "")))


def _metric(metric: Metric, kind: EntityKindInfo | None) -> MetricInfo:
    return MetricInfo(
        id=metric.pk,
        name=metric.name,
        table_id=metric.table_id or NO_TABLE,
        aggregate=metric.aggregate,
        filter=metric.filter,
        date_column=metric.date_column.name if metric.date_column else metric.role_date_column,
        date_table_id=metric.date_column.table_id if metric.date_column else None,
        synonyms=tuple(metric.synonyms),
        description=metric.description,
        formula=metric.formula,
        balance=metric.balance,
        balance_per=tuple(metric.balance_per),
        empty_value=metric.empty_value,
        every_period=metric.every_period,
        format=Format(str(metric.format_style), metric.currency, metric.decimals, metric.unit, metric.compact),
        input_only=metric.input_only,
        role=metric.role,
        kind=kind,
    )


def describe_dimension(dimension: Dimension) -> DimensionInfo:
    return DimensionInfo(
        id=dimension.pk,
        name=dimension.name,
        table_id=dimension.table_id,
        column=dimension.column.name if dimension.column else "",
        key_column=dimension.key_column.name if dimension.key_column else "",
        synonyms=tuple(dimension.synonyms),
        description=dimension.description,
        values={value.value: tuple(value.names) for value in dimension.values.all()} if dimension.pk else {},
        expression=dimension.expression,
        via=tuple(dimension.via),
        exact=dimension.exact,
        spelling_varies=dimension.spelling_varies,
        grain=dimension.grain,
    )


def describe_around(metric: Metric) -> SourceInfo:
    """Read only what checking the aggregate needs: its table and, if its date is elsewhere, all that it joins to."""
    source, reached = metric.source, {metric.table_id or NO_TABLE}
    joins: list[Join] = []
    edge = set(reached) if metric.date_column and metric.date_column.table_id != metric.table_id else set()
    while edge:
        joins += (found := list(Join.objects.filter(table__in=edge, target__present=True)))
        edge = {join.target_id for join in found} - reached
        reached |= edge
    tables = _tables(source, pk__in=reached)
    return replace(_bare(source, tables), joins=tuple(map(describe_join, joins)))


def describe_hold(hold: Hold) -> HoldInfo:
    return HoldInfo(
        table_id=hold.table_id,
        table=hold.table.name,
        column=hold.column.name if hold.column else "",
        origin_table_id=hold.origin_table_id,
        origin_column=hold.origin_column.name if hold.origin_column else "",
        binds_grants=hold.binds_grants,
        closes_grants=hold.closes_grants,
    )


def _is_complete(join: Join, source: SourceInfo) -> bool:
    """Whether it is a foreign key that the source enforces, on columns that are never NULL."""
    if join.curated or not ENGINES[source.engine].enforces_foreign_keys or join.table_id not in source.tables:
        return False
    return {column.name for column in source.tables[join.table_id].columns if not column.nullable} >= set(join.columns)


def describe_join(join: Join) -> JoinInfo:
    return JoinInfo(
        join.table_id, tuple(join.columns), join.target_id, tuple(join.target_columns), join.name, join.repeats
    )
