"""A list of records: the products that are discontinued, or the customers who never ordered."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from django.utils.translation import gettext as _
from pydantic import Field, ValidationError

from catalog.errors import Invalid
from catalog.info import DimensionInfo, SourceInfo, TableInfo, derived
from catalog.semantic import names
from catalog.semantic.compiler import Compiled, Label, Output, count_of, figures_for, own_name, unique_name
from catalog.semantic.definitions import conditions_of, measures_of
from catalog.semantic.formulas import Measure
from catalog.semantic.joins import routes_to
from catalog.semantic.planner import too_large
from catalog.semantic.query import MAX_DIMENSIONS, MAX_FILTERS, Filter, MetricQuery, RecordQuery, RowFilter
from catalog.semantic.requests import Dates, Name, Names, Reader, Vocabulary, read_period, write_query
from catalog.semantic.scan import Scan, folds
from catalog.semantic.select import Cte, Statement

MAX_COLUMNS = 12  # of a table whose own rows are listed


class RecordRequest(Dates):
    source: str | None = None
    list: Names = Field(
        min_length=1, description="A dimension, or a table for its own rows; then any dimensions to show beside it."
    )
    filters: Names = Field([], description="As for a metric.")
    having: Name | None = Field(None, description="A metric: keep those that have rows of it, within the dates.")
    without: Name | None = Field(None, description="A metric: keep those that have none.")


def read_records(request: RecordRequest, vocabulary: Vocabulary, today: date) -> RecordQuery:
    if len(request.list) > MAX_DIMENSIONS or len(request.filters) > MAX_FILTERS:
        raise too_large()
    if request.having and request.without:
        raise Invalid(_("Give either having or without, not both."))
    source, listed = _subject(request.list[0], vocabulary)
    own = Reader(source, (), vocabulary, listed[0].table_id)
    dimensions = (*listed, *map(own.dimension, request.list[1:]))
    period, name = read_period(request, source, today), request.having or request.without
    if not name:
        if period:
            raise Invalid(_("Dates need a metric, in having or without."), code="invalid_period")
        return RecordQuery(source, dimensions, own.filters(request.filters)[0])
    metric = names.find_metric(source, name)
    about_them = [text for text in request.filters if _describes(own, text)]
    rows, thresholds = Reader(source, (metric,), vocabulary).filters(
        [t for t in request.filters if t not in about_them]
    )
    if thresholds:
        raise Invalid(_("To keep those whose figure passes a limit, ask for the metric by that dimension."))
    activity = MetricQuery(source, (metric,), filters=rows, period=period)
    return RecordQuery(source, dimensions, own.filters(about_them)[0], activity, absent=bool(request.without))


def write_records(query: RecordQuery, *, by_id: bool = False) -> dict[str, Any]:
    """As `write_query`."""
    source, subject = query.source, query.dimensions[0]
    activity = query.activity or MetricQuery(source, ())
    filters = (*query.filters, *activity.filters)
    written = write_query(replace(activity, dimensions=query.dimensions, filters=filters), by_id=by_id)
    if metrics := written.pop("metric", None):
        written["without" if query.absent else "having"] = metrics[0]
    listed = written.pop("group_by")
    return written | {"list": listed if subject.id else [source.short_name(source.tables[subject.table_id])]}


def store_records(query: RecordQuery) -> dict[str, Any]:
    """As `store_query`."""
    return write_records(query, by_id=True) | {"counted": query.counted}


def restore_records(stored: Mapping[str, Any], vocabulary: Vocabulary, today: date) -> RecordQuery | None:
    """As `restore_query`."""
    request = {key: value for key, value in stored.items() if key != "counted"}
    sources = [each for each in vocabulary.sources if each.name == stored["source"]]
    try:
        query = read_records(RecordRequest.model_validate(request), replace(vocabulary, sources=sources), today)
    except (Invalid, ValidationError):
        return None
    return replace(query, counted=stored["counted"])


def _subject(name: str, vocabulary: Vocabulary) -> tuple[SourceInfo, tuple[DimensionInfo, ...]]:
    owners = {each: source for source in vocabulary.sources for each in names.dimensions_named(source, name)}
    found = names.best(list(owners), name)
    if len(found) > 1:  # one of dbt's entities is on each table that refers to it, and is listed from its own
        found = [
            d for d in found if any(j.target_id == d.table_id and d.column in j.target_columns for j in owners[d].joins)
        ] or found
    if len(found) == 1:
        return owners[found[0]], (found[0],)
    tables = [(source, table) for source in vocabulary.sources if (table := source.find_table(name))]
    if len(tables) == 1 and not found:
        return tables[0][0], rows_of(tables[0][1])
    among = {each: owners[each] for each in found} or {d: s for s in vocabulary.sources for d in s.dimensions}
    choices = names.nearest(name, (names.reference(each, source) for each, source in among.items()))
    message = _("%(name)s does not name exactly one dimension or table. Choose from these: %(choices)s.")
    raise Invalid(message % {"name": name[:100], "choices": choices}, code="unknown_dimension")


@derived(maxsize=256)
def rows_of(table: TableInfo) -> tuple[DimensionInfo, ...]:
    """A table's first columns as dimensions, its key leading. Personal ones are left out."""
    columns = sorted(
        (c for c in table.columns if c.primary_key or not c.personal_mask), key=lambda c: not c.primary_key
    )
    return tuple(DimensionInfo(0, each.name, table.id, each.name) for each in (columns or table.columns)[:MAX_COLUMNS])


def _describes(own: Reader, text: str) -> bool:
    try:
        (read,), _thresholds = own.filters([text])
    except Invalid:
        return False
    return is_about(read, own.source, own.table_id)


def is_about(given: RowFilter, source: SourceInfo, table_id: int) -> bool:
    """Whether the filter describes the rows of this table, and not what happened to them."""
    homes = (
        [given.dimension] if isinstance(given, Filter) else [DimensionInfo(0, "", pk, "") for pk in given.term.reads]
    )
    return all(each.table_id and len(routes_to(source, table_id, each)) == 1 for each in homes)


def compile_records(query: RecordQuery, today: date, label: Label = own_name) -> Compiled:
    statement, subject = Statement(query.source), replace(query.dimensions[0], via=())
    scan = Scan(statement, subject.table_id)
    members = scan.members((subject, *query.dimensions[1:]), query.filters)
    if query.activity:
        found = _active(query.activity, query.dimensions[0], statement, today)
        scan.join(found, f"{found['member']} = {_identity(scan, subject)}")
        scan.where.append(f"{found['member']} IS {'NULL' if query.absent else 'NOT NULL'}")
    outputs: list[Output] = []
    for dimension in query.dimensions:
        outputs.append(Output(unique_name(label(dimension), outputs), "dimension", dimension))
    select = scan.select({output.name: member.label for output, member in zip(outputs, members, strict=True)})
    if subject.id:  # a table's own rows are listed as they are
        select.where.append(f"{members[0].key} IS NOT NULL")
        select.group_by = [sql for member in members for sql in member]
    if query.counted:
        return count_of(select, subject, statement)
    select.order_by = [statement.spelling.order(sql) for sql in reversed(members[0])]
    return Compiled(statement.sql(select), outputs, statement.reads, joins=list(statement.joins))


def _identity(scan: Scan, dimension: DimensionInfo) -> str:
    return scan.statement.spelling.fold(scan.key(dimension)) if folds(dimension) else scan.key(dimension)


def _active(activity: MetricQuery, subject: DimensionInfo, statement: Statement, today: date) -> Cte:
    """The members that have any row of the metric."""
    metric = activity.metrics[0]
    measure, *others = measures_of(metric, activity.source)
    if others or measure != Measure(measure.metric, measure.conditions) or measure.metric.kind:
        message = _("%(metric)s does not sum up the rows of one table, so nothing can be said to have or lack it.")
        raise Invalid(message % {"metric": metric.name})
    table = activity.source.tables[subject.table_id]
    if not subject.id and [c.name for c in table.columns if c.primary_key] != [subject.column]:
        raise Invalid(_("%(table)s has no key of one column. List one of its dimensions.") % {"table": table.name})
    scan = Scan(statement, measure.metric.table_id, figures_for(statement, today))
    scan.metric = measure.metric
    scan.where += [scan.fragment(each) for each in conditions_of(measure, activity.source)]
    scan.where += list(scan.date().within(activity.period)) if activity.period else []
    (member,) = scan.members([subject], activity.filters)
    return statement.add("active", scan.select({"member": member.key}, distinct=True))
