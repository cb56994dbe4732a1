"""An uploaded sheet in the semantic layer: the metrics that its figures become, and the queries that it can answer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date

from django.utils.translation import gettext as _

from catalog.engines import spelling_of
from catalog.engines.base import quote_name
from catalog.errors import Invalid
from catalog.info import ColumnInfo, DimensionInfo, Format, MetricInfo, SourceInfo, TableInfo, derived
from catalog.semantic import names
from catalog.semantic.aggregates import aggregate_of
from catalog.semantic.calendar import ALL_TIME, Grain, Period, start_of
from catalog.semantic.definitions import why_not_summed
from catalog.semantic.query import Filter, MetricQuery, Op
from catalog.semantic.scan import column_of
from catalog.sql.types import NUMERIC, Kind

_FIRST_ID = 10**12  # above that of any curated metric or dimension
_TARGETS = (
    ("target", "목표"),
    ("budget", "예산"),
    ("plan", "계획"),
    ("forecast", "전망"),
    ("goal", "목표"),
    ("quota", "목표"),
)
TARGET = re.compile("|".join(rf"\b{english}s?\b|{korean}[액치]?" for english, korean in _TARGETS))
_NO_SUM = re.compile(r"\b(percent|pct|rate|ratio|avg|average|price)\b|평균|[율률]|단가")
_NO_FIGURE = re.compile(r"(^|_)(id|key|no)$|^(column_[0-9]+|month|quarter|week|월|분기|순번)$")


def with_sheet(source: SourceInfo, table: TableInfo, known: SourceInfo, listed: Iterable[DimensionInfo]) -> SourceInfo:
    """Add the sheet to the source. `known` is what its reader knows of that, and `listed` whose values they may see.

    A column that is named as a dimension stands in for it. Any other name has a word such as "target" in it, or else
    the sheet's own name, so that no upload changes what a question about curated metrics means.
    """
    assert table.sheet
    dated = date_column(table)
    metrics, own, stand_ins = [], [], dict[int, DimensionInfo]()
    for place, column in enumerate(table.columns):
        if column.personal_mask or column.kind is Kind.DATE or column.name not in table.sheet.cells:
            continue
        pk, meant = _FIRST_ID + table.id * 1000 + place, _dimensions_named(known, column.name)
        for each in meant:
            stand_ins.setdefault(each.id, _stand_in(each, column, table, known, named=each in listed))
        if not meant and column.kind in NUMERIC and not _NO_FIGURE.search(column.name):
            metrics.append(_metric(pk, column, table, known, dated.name if dated else ""))
        elif not meant:
            own.append(DimensionInfo(pk, _words(f"{table.name} {column.name}"), table.id, column.name))
    linked = (
        replace(each, stand_ins={**each.stand_ins, table.id: stand_ins[each.id]}) if each.id in stand_ins else each
        for each in source.dimensions
    )
    tables = {**source.tables, table.id: table}
    every = (*source.metrics, *metrics)
    # Where two sheets have a "target", each goes by its longer name.
    shared = (each for each in every if each.uploaded and len(names.bearers(every, each.name)) > 1)
    renamed = {each: replace(each, name=each.synonyms[-1], synonyms=(each.name, *each.synonyms)) for each in shared}
    every = tuple(renamed.get(each, each) for each in every)
    return replace(source, tables=tables, metrics=every, dimensions=(*linked, *own))


def date_column(table: TableInfo) -> ColumnInfo | None:
    """Of a year and a month, the month."""
    shown = (column for column in table.columns if table.sheet and column.name in table.sheet.cells)
    dated = (column for column in shown if column.grain and not column.personal_mask)
    return min(dated, key=lambda column: column.grain == Grain.YEAR, default=None)


def _words(name: str) -> str:
    return name.replace("_", " ")


def _qualified(table: TableInfo, column: str) -> str:
    """MySQL may take a quoted name that stands alone for a string."""
    return f"{quote_name(table.name)}.{quote_name(column)}"


def _dimensions_named(source: SourceInfo, column: str) -> list[DimensionInfo]:
    found = names.bearers(source.dimensions, _words(column)) or names.bearers(source.dimensions, column)
    return [each for each in found if not each.grain]


def _stand_in(
    dimension: DimensionInfo, column: ColumnInfo, table: TableInfo, source: SourceInfo, *, named: bool
) -> DimensionInfo:
    """The column as the dimension's values: as text if they are, and with a value's name replaced by the value."""
    assert table.sheet
    spelling, sql = spelling_of(source), _qualified(table, column.name)
    stored = {names.key_of(name): value for value, its in dimension.values.items() for name in its} if named else {}
    cells = sorted({cell for cell in table.sheet.cells[column.name] if cell} - dimension.values.keys())
    meant = {cell: stored[key] for cell in cells if (key := names.key_of(cell)) in stored}
    expression = ""
    if column.kind is Kind.TEXT and meant:
        cases = " ".join(f"WHEN {spelling.string(cell)} THEN {spelling.string(value)}" for cell, value in meant.items())
        expression = f"CASE {sql} {cases} ELSE {sql} END"
    elif column.kind is not Kind.TEXT and column_of(dimension, source).kind not in NUMERIC:
        expression = spelling.text(sql, column.kind)
    return DimensionInfo(
        dimension.id, dimension.name, table.id, column.name, expression=expression, exact=dimension.exact
    )


def _metric(pk: int, column: ColumnInfo, table: TableInfo, source: SourceInfo, dated_by: str) -> MetricInfo:
    assert table.sheet
    heading, title = _words(column.name), _words(table.name)
    # Beside a column that is called "target", the others of a sheet of targets are something else.
    headed = any(TARGET.search(_words(each.name)) for each in table.columns if each.kind in NUMERIC)
    word = TARGET.search(heading if headed else title)
    pair = next((pair for pair in _TARGETS if word and word[0].startswith(pair)), ())
    generic = list(dict.fromkeys([*pair, *(_TARGETS[0] if "목표" in pair else ())]))
    # What "revenue target" is the target of. Its title may say, as in "revenue targets 2024".
    rests = (re.sub(r"\b[0-9]+년?\b", "", TARGET.sub(" ", text)).strip() for text in (heading, title))
    of = next((each for rest in rests for each in names.metrics_named(source, rest) if rest and word), None)
    subjects = (of.name, *of.synonyms) if of else ()
    pairs = ((subject, each) for subject in subjects for each in generic if subject.isascii() == each.isascii())
    synonyms = [*(f"{a} {b}" for both in pairs for a, b in (both, both[::-1])), *generic]
    taken: tuple[MetricInfo | DimensionInfo, ...] = (*source.all_metrics, *source.dimensions)
    free = [name for name in ([heading] if TARGET.search(heading) else []) + synonyms if not names.bearers(taken, name)]
    name = heading if heading in free else f"{title} {heading}"
    written = table.sheet.formats.get(column.name, Format())
    adds_up = not (written.style == "percent" or _NO_SUM.search(heading) or (of and why_not_summed(of, source)))
    return MetricInfo(
        pk,
        name,
        table.id,
        f"{'SUM' if adds_up else 'MAX'}({_qualified(table, column.name)})",
        date_column=dated_by,
        synonyms=tuple(dict.fromkeys([*free, f"{title} {heading}"])),
        format=of.format if of and written == Format() else written,
        uploaded=True,
        target_of=of.id if of else None,
    )


# Queries.


def _parts(query: MetricQuery) -> list[MetricInfo]:
    named = (*query.metrics, *(each.metric for each in query.thresholds))
    return list(dict.fromkeys(part for metric in named for part in metric.ratio or [metric]))


def sheet_metrics(query: MetricQuery) -> list[MetricInfo]:
    return [each for each in _parts(query) if each.uploaded]


def row_by_row(query: MetricQuery, metric: MetricInfo) -> MetricQuery | None:
    """The actual and the sheet's figure for each of the sheet's periods and members, unless the query shows those."""
    source = query.source
    actuals = [each for each in _parts(query) if not each.uploaded and metric.target_of in (None, each.id)]
    table = source.tables[metric.table_id]
    linked = [each for each in source.dimensions if table.id in each.stand_ins]
    grain = Grain(table.column_named[metric.date_column].grain) if metric.date_column else None
    if not (actuals and linked) or (
        query.grain is grain and _columns(query.dimensions, table) == _columns(linked, table)
    ):
        return None
    return MetricQuery(source, (actuals[0], metric), tuple(linked), grain, query.filters, period=query.period)


def _columns(dimensions: Iterable[DimensionInfo], sheet: TableInfo) -> set[str]:
    return {each.stand_ins[sheet.id].column for each in dimensions if sheet.id in each.stand_ins}


def periods_of(metric: MetricInfo, source: SourceInfo) -> list[Period]:
    """Those for which the sheet has a figure, in order."""
    table = source.tables[metric.table_id]
    if not (table.sheet and metric.date_column):
        return []
    span = Grain(table.column_named[metric.date_column].grain).span
    (column,) = aggregate_of(metric, source).columns
    rows = zip(table.sheet.cells[metric.date_column], table.sheet.cells[column], strict=True)
    days = sorted({date.fromisoformat(day) for day, figure in rows if day and figure})
    return [Period(day, span.after(day)) for day in days]


def format_in(query: MetricQuery, metric: MetricInfo) -> Format:
    """A plain "target" is shown as the one metric that it stands beside, so that a chart gives them one axis."""
    actuals = [each for each in query.metrics if not (each.uploaded or each.ratio)]
    is_plain = metric.uploaded and metric.format == Format() and any(map(TARGET.fullmatch, metric.synonyms))
    return (
        actuals[0].format if is_plain and len(actuals) == 1 and actuals[0].format.style != "percent" else metric.format
    )


def span_of_sheets(query: MetricQuery) -> Period | None:
    """From the first period for which its sheets have a figure to the last, if they stand beside a metric."""
    periods = [each for metric in sheet_metrics(query) for each in periods_of(metric, query.source)]
    days = [day for each in periods for day in (each.start, each.end) if day]
    return Period(min(days), max(days)) if days and not all(each.uploaded for each in query.metrics) else None


def matched_by_label(query: MetricQuery) -> MetricQuery:
    """A sheet has no keys, and people type "North" for "north". So its members meet the source's by their names."""
    sheets = {each.table_id for each in sheet_metrics(query)}
    changed = {each: _by_label(each, query.source) for each in query.dimensions if sheets & each.stand_ins.keys()}
    if not changed:
        return query
    per = (
        tuple(changed.get(each, each) if isinstance(each, DimensionInfo) else each for each in query.rank.per)
        if query.rank
        else ()
    )
    dimensions = tuple(changed.get(each, each) for each in query.dimensions)
    return replace(query, dimensions=dimensions, rank=query.rank and replace(query.rank, per=per))


@derived(maxsize=1024)
def _by_label(dimension: DimensionInfo, source: SourceInfo) -> DimensionInfo:
    as_text = any(column_of(each, source).kind not in NUMERIC for each in (dimension, *dimension.stand_ins.values()))

    def labelled(each: DimensionInfo) -> DimensionInfo:
        if as_text and (kind := column_of(each, source).kind) is not Kind.TEXT:
            value = each.expression or _qualified(source.tables[each.table_id], each.column)
            each = replace(each, expression=spelling_of(source).text(value, kind))
        return replace(each, key_column="", spelling_varies=as_text, stand_ins={})

    return replace(labelled(dimension), stand_ins={pk: labelled(each) for pk, each in dimension.stand_ins.items()})


def check_sheets(query: MetricQuery, periods: Sequence[Period]) -> None:
    """Raise `Invalid` if a row of a sheet would have to be split, or added to another where that means nothing."""
    source = query.source
    for metric in sheet_metrics(query):
        table, own = source.tables[metric.table_id], periods_of(metric, source)
        bounds = [day for period in periods for day in (period.start, period.end) if day]
        if any(_is_cut(each, query, bounds) for each in own):
            grain = Grain(table.column_named[metric.date_column].grain)
            raise Invalid(_too_coarse(grain) % {"sheet": table.name}, code="invalid_period")
        others = [each for each in _parts(query) if not each.uploaded]
        beside_no_sum = others and not metric.target_of and all(why_not_summed(each, source) for each in others)
        if (beside_no_sum or not metric.aggregate.startswith("SUM")) and _merges_rows(query, metric):
            message = _(
                "The rows of %(metric)s cannot be added up, as it is or stands beside a rate, an average or the like."
                " Ask for it by each period and group that the sheet %(sheet)s has."
            )
            raise Invalid(message % {"metric": metric.name, "sheet": table.name}, code="not_additive")


def _is_cut(period: Period, query: MetricQuery, bounds: Sequence[date]) -> bool:
    first, last, grain, calendar = period.start, period.last, query.grain, query.source.calendar
    assert first
    assert last
    if (names.WEEKDAY in query.reached and first < last) or (
        names.MONTH_OF_YEAR in query.reached and first.month != last.month
    ):
        return True
    return any(first < day <= last for day in [*bounds, *([start_of(last, grain, calendar)] if grain else [])])


def _too_coarse(grain: Grain) -> str:
    return {
        Grain.WEEK: _("The sheet %(sheet)s has figures for whole weeks, which cannot be split. Ask for whole weeks."),
        Grain.MONTH: _(
            "The sheet %(sheet)s has figures for whole months, which cannot be split. Ask by month, quarter or year."
        ),
        Grain.QUARTER: _(
            "The sheet %(sheet)s has figures for whole quarters, which cannot be split. Ask by quarter or year."
        ),
        Grain.YEAR: _("The sheet %(sheet)s has figures for whole years, which cannot be split. Ask for whole years."),
    }[grain]


def _merges_rows(query: MetricQuery, metric: MetricInfo) -> bool:
    """Whether two of the sheet's rows in the period may fall into one row of the result."""
    table, period = query.source.tables[metric.table_id], query.period or ALL_TIME
    assert table.sheet
    single = (
        f.dimension
        for f in query.filters
        if isinstance(f, Filter) and (f.op, len(f.values), f.negated) == (Op.EQ, 1, False)
    )
    meant = (each.stand_ins.get(table.id, each) for each in (*query.dimensions, *single))
    columns = [table.sheet.cells[each.column] for each in meant if each.table_id == table.id]
    days = table.sheet.cells.get(metric.date_column) or [None] * len(next(iter(table.sheet.cells.values())))
    keys = []
    for text, *labels in zip(days, *columns, strict=True):
        day = date.fromisoformat(text) if text else None
        if not day or (period.start or day) <= day < (period.end or date.max):
            bucket = day and query.grain and start_of(day, query.grain, query.source.calendar)
            keys.append((bucket, *(names.key_of(label or "") for label in labels)))
    return len(set(keys)) < len(keys)


def sheet_caveats(query: MetricQuery) -> Iterator[str]:
    """Where a sheet's figure may not cover what the figure beside it does."""
    source, asked = query.source, query.period or ALL_TIME
    for metric in sheet_metrics(query):
        table, own = source.tables[metric.table_id], periods_of(metric, source)
        starts, ends = {each.start for each in own}, {each.end for each in own}
        # The days on which its figures begin or stop.
        edges = (day for day in starts ^ ends if day and (asked.start or date.min) < day < (asked.end or date.max))
        compared = query.dated or not all(each.uploaded for each in query.metrics)
        if compared and any(not query.grain or day != start_of(day, query.grain, source.calendar) for day in edges):
            message = _("%(metric)s covers only part of the time: the sheet's figures run from %(first)s to %(last)s.")
            if len(starts ^ ends) > 2:
                message = _(
                    "%(metric)s covers only part of the time: the sheet has gaps between %(first)s and %(last)s."
                )
            yield message % {"metric": metric.name, "first": own[0].start, "last": own[-1].last}
        apart = [each for each in source.dimensions if each.table_id == table.id and each not in query.reached]
        linked = tuple(each for each in source.dimensions if table.id in each.stand_ins)
        grain = Grain(table.column_named[metric.date_column].grain) if metric.date_column else None
        if apart and _merges_rows(replace(query, dimensions=linked, grain=grain), metric):
            message = _("%(metric)s adds up the sheet's rows for every value of: %(columns)s.")
            yield message % {"metric": metric.name, "columns": ", ".join(each.column for each in apart)}
