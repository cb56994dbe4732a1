"""What a query builder needs: the parts that fit a query, a dimension's values, and the query behind one row."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import cache

from django.utils.translation import gettext as _

from catalog.engines import dialect_of
from catalog.errors import Invalid
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.semantic import names
from catalog.semantic.calendar import ALL_TIME, FIRST_DAY, LAST_DAY, Period, end_of
from catalog.semantic.definitions import dimensions_of, fact_tables, is_dated, measures_of
from catalog.semantic.dependencies import dimension_reads
from catalog.semantic.joins import routes_to
from catalog.semantic.query import Compare, Filter, MetricQuery, Op, RecordQuery
from catalog.semantic.scan import Scan, column_of
from catalog.semantic.select import Statement
from catalog.text.normalize import fold
from governance.access import Access
from governance.actors import Actor
from governance.gateway import run_query

VALUES_LISTED = 100


def is_clear(access: Access, source: SourceInfo, dimension: DimensionInfo) -> bool:
    """Whether no column that it reads is masked for this user."""
    tables = access.policy(source.name).tables
    reads = (read for each in dimension.stand_ins.values() or [dimension] for read in dimension_reads(each, source))
    return not any(name in tables[pk].masked for pk, name in reads)


def fitting_dimensions(access: Access, query: MetricQuery | RecordQuery) -> list[DimensionInfo]:
    """Those that all of its metrics can be grouped and filtered by, or that describe what it lists."""
    source = query.source
    if isinstance(query, RecordQuery):
        home = query.dimensions[0].table_id
        routes = {each: routes_to(source, home, each)[0] for each in names.dimensions_at(source, home)}
        return [d for d in routes if not any(join.backward for join in routes[d]) and is_clear(access, source, d)]
    tables = fact_tables(query.metrics, source)
    # By its bare name, each table may have a dimension of its own.
    found = (
        _meant(source, tables, names.reference(each, source)) or _meant(source, tables, each.name)
        for each in dimensions_of(source, query.metrics[0])
    )
    kinds = {each.metric.kind for metric in query.metrics for each in measures_of(metric, source)}
    entities = [names.entity_dimension(kind) for kind in kinds if kind and len(kinds) == 1]
    return [*entities, *(each for each in dict.fromkeys(found) if each and is_clear(access, source, each))]


def _meant(source: SourceInfo, table_ids: Collection[int], name: str) -> DimensionInfo | None:
    try:
        return names.find_dimension(source, table_ids, name)
    except Invalid:
        return None


def fitting_metrics(query: MetricQuery) -> list[MetricInfo]:
    """Those that keep its groups, filters and dates, so that choosing one drops no part of the question."""
    source = query.source
    needed = {names.reference(each, source) for each in query.reached if each.table_id}
    dated = query.dated or any(each in names.DATE_PARTS for each in query.reached)
    kinds = {each.kind for each in query.reached if each.kind}

    @cache
    def reaches(table_id: int) -> bool:
        return all(_meant(source, [table_id], name) for name in needed)

    def fits(metric: MetricInfo) -> bool:
        tables = fact_tables([metric], source)
        if kinds and kinds != {each.metric.kind for each in measures_of(metric, source)}:
            return False
        return bool(tables) and all(map(reaches, tables)) and (not dated or is_dated(metric, source))

    return list(filter(fits, source.offered_metrics))


def values_of(actor: Actor, source: SourceInfo, dimension: DimensionInfo, contains: str) -> tuple[list[str], bool]:
    """Return its first values among the actor's own rows, and whether there are more."""
    statement, own = Statement(source), replace(dimension, via=(), stand_ins={})
    spelling, scan = statement.spelling, Scan(statement, own.table_id)
    (member,) = scan.members((own,), ())
    scan.where.append(f"{member.label} IS NOT NULL")
    if contains:
        text = spelling.text(member.label, column_of(own, source).kind)
        # Not LIKE, in which % and _ would be wildcards.
        tests = [f"{dialect_of(source).position_function}(lower({text}), lower({spelling.string(contains)})) > 0"]
        if named := [value for value, its in own.values.items() if any(fold(contains) in fold(name) for name in its)]:
            tests.append(f"{text} IN ({', '.join(map(spelling.string, named))})")
        scan.where.append(f"({' OR '.join(tests)})")
    select = scan.select({"value": member.label}, [member.label])
    select.order_by, select.limit = [spelling.order(member.label)], spelling.limit(VALUES_LISTED + 1)
    found = run_query(actor, source.name, statement.sql(select))
    values = [str(value).lower() if isinstance(value, bool) else str(value) for (value,) in found.rows]
    return values[:VALUES_LISTED], found.truncated or len(values) > VALUES_LISTED


def narrowed(query: MetricQuery, cells: Sequence[str | None]) -> MetricQuery:
    """Return the query for one row's figures. `cells` are the row's first: its period, then its dimensions."""
    if len(cells) != query.groupings:
        raise Invalid(_("Give one cell for each group of the query."))
    period, compare = query.period, query.compare
    if query.grain:
        first, *cells = cells
        start, asked = _day(first), period or ALL_TIME
        end = end_of(start, query.grain, query.source.calendar)
        period = Period(max(start, asked.start or start), end).until(asked.end)
        # The other comparisons depend on the length of the period, which has changed.
        compare = compare if compare is Compare.PREVIOUS_YEAR else None
    filters = [each for each in query.filters if not (isinstance(each, Filter) and each.dimension in query.dimensions)]
    for dimension, cell in zip(query.dimensions, cells, strict=True):
        if cell is None:
            filters.append(Filter(dimension, (), Op.NULL))
        else:
            filters.append(Filter(dimension, (cell,)))
    return MetricQuery(query.source, query.metrics, filters=tuple(filters), period=period, compare=compare)


def require_one_member(actor: Actor, query: MetricQuery, cells: Sequence[str | None]) -> None:
    """A filter is on a label, so it would add up the rows of all the members that bear it."""
    source = query.source
    for dimension, cell in zip(query.dimensions, cells[bool(query.grain) :], strict=True):
        for meant in (dimension.stand_ins.values() or [dimension]) if dimension.key_column else ():
            statement, own = Statement(source), replace(meant, via=(), stand_ins={})
            scan = Scan(statement, own.table_id)
            scan.where.append(scan.condition(Filter(own, (), Op.NULL) if cell is None else Filter(own, (cell,))))
            select = scan.select({"members": f"COUNT(DISTINCT {scan.column(own.key_column, ())})"})
            if int(str(run_query(actor, source.name, statement.sql(select)).rows[0][0])) > 1:
                message = _("More than one %(dimension)s has this row's name, so you cannot drill into it.")
                raise Invalid(message % {"dimension": dimension.name}, code="shared_label")


def _day(cell: str | None) -> date:
    try:
        if FIRST_DAY <= (day := date.fromisoformat((cell or "")[:10])) <= LAST_DAY:
            return day
    except ValueError:
        pass
    raise Invalid(_("This row has no date to drill into."), code="invalid_period")
