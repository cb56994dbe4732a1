"""Runs a metric query or a list of records through the gateway, and says what its reader must know of the figures."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any, NamedTuple

from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines import ResultColumn
from catalog.errors import Invalid, Refused
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.semantic import names
from catalog.semantic.calendar import ALL_TIME, DAY, FIRST_DAY, LAST_DAY, Grain, end_of, start_of
from catalog.semantic.compiler import Compiled, Label, Output, compile_plan, compile_query, own_name
from catalog.semantic.definitions import why_not_summed
from catalog.semantic.dependencies import dimension_reads
from catalog.semantic.joins import repeating_key
from catalog.semantic.planner import Extent, Plan, Timing, measures_in, plan_query
from catalog.semantic.probes import extent_probe, repeats_probe, unreadable_probe
from catalog.semantic.query import Filter, MetricQuery, Op, RecordQuery
from catalog.semantic.records import compile_records
from catalog.semantic.requests import Reader, Vocabulary, write_query
from catalog.semantic.scan import column_of
from catalog.semantic.sheets import row_by_row, sheet_caveats, sheet_metrics
from catalog.sql.types import Kind
from governance.access import Access
from governance.actors import Actor
from governance.gateway import QueryResult, rate_limit, run_query
from governance.gateway.placeholders import Placeholders
from governance.guard.policy import Policy

VALUES_LOOKED_UP = 10  # in one query


@dataclass(frozen=True)
class MetricColumn(ResultColumn):
    role: str  # as `Output.role`
    format: dict[str, Any] | None = None  # of a figure, the fields of `Format`
    period: str = ""  # what its values stand for: a grain, weekday or month_of_year
    unfinished: str | None = None  # the period that is not over yet, or in which the data ends
    additive: bool | None = None  # whether a figure's rows add up to a whole, so that a chart may stack them


class Reach(NamedTuple):
    """How far a query's data goes."""

    extent: Extent
    ends: list[tuple[str, date]]  # the last day of each date column, unless one is personal


def may_see_values(access: Access, source: SourceInfo, dimension: DimensionInfo) -> bool:
    """Value names describe rows, which a row filter or a mask may keep from this user."""
    table = access.policies[source.name].tables[dimension.table_id]
    return table.shows_in_full(each.name for each in dimension_reads(dimension, source))


def vocabulary_of(access: Access, source: str | None = None) -> Vocabulary:
    sources = [access.sources[access.policy(source).source.name]] if source else list(access.sources.values())
    return Vocabulary(sources, tuple(access.terms), lambda source, dimension: may_see_values(access, source, dimension))


def check_runnable(access: Access, query: MetricQuery | RecordQuery, today: date, label: Label = own_name) -> Compiled:
    """Raise what running it would raise before any word to the source. The SQL takes the data to end today."""
    compiled = (
        compile_records(query, today, label)
        if isinstance(query, RecordQuery)
        else compile_query(query, today, Extent(today, today), label)
    )
    _require_clear(access.policy(query.source.name), compiled)
    return compiled


@dataclass(frozen=True)
class MetricRunner:
    actor: Actor
    access: Access
    cancellation: Cancellation | None = None
    placeholders: Placeholders | None = None
    label: Label = own_name

    def figures(
        self,
        query: MetricQuery,
        today: date | None = None,
        compiled: Compiled | None = None,
        reach: Reach | None = None,
    ) -> QueryResult:
        """A dated query first asks how far the data goes. Only the query itself counts towards the rate limit.

        `compiled` is what `check_runnable` returned, if the caller has called it with the same arguments. `reach`
        saves asking again for a second query on the same metrics.
        """
        today, policy = today or timezone.localdate(), self.access.policy(query.source.name)
        compiled = compiled or check_runnable(self.access, query, today, self.label)
        assert compiled.plan
        rate_limit.require_room(self.actor)
        self._require_known_values(query, today)
        self._require_readable(query.source, query.reached)
        self._require_unique_keys(query.source, compiled)
        plan = compiled.plan
        extent, ends = reach or self.reach(plan)
        if extent != plan.timing.extent and (query.dated or extent.last):
            plan = plan.with_extent(extent)
            compiled = compile_plan(plan, self.label) if plan.depends_on_extent else compiled
        found = self._run(query.source, compiled, self.actor)
        notes = [*_about_time(query, plan.timing, ends), *_about_rows(query, compiled, policy), *sheet_caveats(query)]
        notes += self._about_missing_members(query, today)
        unfinished = _unfinished(query, plan.timing)
        described = _described(found, compiled, query.source, unfinished)
        return replace(described, caveats=[*found.caveats, *notes], query=None if query.counted else write_query(query))

    def records(self, query: RecordQuery, today: date | None = None, compiled: Compiled | None = None) -> QueryResult:
        today = today or timezone.localdate()
        compiled = compiled or check_runnable(self.access, query, today, self.label)
        rate_limit.require_room(self.actor)
        filtered = (each.dimension for each in query.filters if isinstance(each, Filter))
        self._require_readable(query.source, (*query.dimensions, *filtered))
        self._require_unique_keys(query.source, compiled)
        if query.activity:
            self.reach(plan_query(query.activity, today, Extent()))
        return _described(self._run(query.source, compiled, self.actor), compiled, query.source)

    def _run(self, source: SourceInfo, compiled: Compiled, actor: Actor | None = None) -> QueryResult:
        actor = actor or replace(self.actor, metered=False)
        return run_query(
            actor, source.name, compiled.sql, cancellation=self.cancellation, placeholders=self.placeholders
        )

    def _about_missing_members(self, query: MetricQuery, today: date) -> Iterator[str]:
        """A sheet that leaves out a region gives a total for less than the total beside it is for."""
        for metric in sheet_metrics(query):
            if not (detail := row_by_row(query, metric)):
                continue
            usable: dict[str, DimensionInfo] = {}
            for each in detail.dimensions:
                with suppress(Invalid, Refused):  # the actual may not reach it, or it may be masked
                    check_runnable(self.access, replace(detail, dimensions=(each,)), today)
                    usable.setdefault(each.stand_ins[metric.table_id].column, each)
            detail, rows = replace(detail, dimensions=tuple(usable.values())), []
            with suppress(Invalid):
                rows = self._run(query.source, check_runnable(self.access, detail, today)).rows if usable else []
            # A period that the sheet lacks altogether has a caveat of its own.
            periods = {row[0] for row in rows if row[-1] is not None}
            covered = (row for row in rows if not detail.grain or row[0] in periods)
            if any(figure is None and actual and float(str(actual)) for *_keys, actual, figure in covered):
                message = _(
                    "%(metric)s has no figure for some values of %(dimension)s that %(actual)s includes, so the two"
                    " do not cover the same things. Ask by %(dimension)s to see which."
                )
                dimensions = ", ".join(map(self.label, detail.dimensions))
                yield message % {
                    "metric": metric.name,
                    "dimension": dimensions,
                    "actual": self.label(detail.metrics[0]),
                }

    def _require_known_values(self, query: MetricQuery, today: date) -> None:
        """Where a steward has named values, a misspelt one is an error rather than an empty result."""
        filters = (each for each in query.filters if isinstance(each, Filter) and each.op in (Op.EQ, Op.NE))
        unnamed = [
            (f.dimension, v) for f in filters for v in f.values if f.dimension.values and v not in f.dimension.values
        ]
        for dimension, value in unnamed[:VALUES_LOOKED_UP]:
            own = replace(dimension, via=(), stand_ins={})
            listing = compile_records(RecordQuery(query.source, (own,), (Filter(own, (value,)),)), today)
            if not self._run(query.source, listing).rows:
                reader = Reader(query.source, query.metrics, vocabulary_of(self.access))
                raise reader.unknown_value(dimension, value, list(dimension.values))

    def _require_readable(self, source: SourceInfo, dimensions: Iterable[DimensionInfo]) -> None:
        """No save checks an expression's values: the verdict would tell a steward about rows outside their grants."""
        for dimension in dict.fromkeys(dimensions):
            if (probe := unreadable_probe(dimension, source)) and self._run(source, probe).rows:
                message = _(
                    "%(dimension)s gives values that cannot be read as dates. A steward can have its expression give"
                    " a date or YYYY-MM-DD, or define it on a column."
                )
                raise Invalid(message % {"dimension": dimension.name}, code="unreadable_dates")

    def _require_unique_keys(self, source: SourceInfo, compiled: Compiled) -> None:
        """A key that the source does not enforce may have come to repeat since the last sync."""
        if (probe := repeats_probe(compiled.joins, source)) and (rows := self._run(source, probe).rows):
            raise repeating_key(compiled.joins[int(str(rows[0][0]))], source)

    def reach(self, plan: Plan) -> Reach:
        if not (probe := extent_probe(plan)):
            return Reach(Extent(), [])
        source = plan.query.source
        found, firsts, lasts, ends = self._run(source, probe.compiled), [], [], []
        for place, first, last, unreadable in found.rows:
            stored = probe.columns[int(str(place))]
            column = stored.column.name
            if unreadable and int(str(unreadable)):
                message = _(
                    "%(column)s holds values that cannot be read as dates, so figures by date would leave rows out."
                    " A steward can sync the source, which checks the column again."
                )
                raise Invalid(message % {"column": column}, code="unreadable_dates")
            firsts += [_day(first)] if first else []
            lasts += [_day(last)] if last else []
            # In a column of months, the last one stands for all its days.
            ends += [(column, end_of(_day(last), stored.finest, source.calendar) - DAY)] if last else []
        extent = Extent(min(firsts, default=None), max(lasts, default=None))
        return Reach(extent, [] if found.personal else sorted(set(ends)))


def _day(cell: object) -> date:
    """PostgreSQL's `infinity`, and years such as 9999 that stand for it, become the calendar's ends."""
    try:
        return min(max(date.fromisoformat(str(cell)[:10]), FIRST_DAY), LAST_DAY)
    except ValueError:
        return LAST_DAY if str(cell) > "1" else FIRST_DAY


def _require_clear(policy: Policy, compiled: Compiled) -> None:
    for table_id, columns in compiled.reads.items():
        if masked := columns & policy.tables[table_id].masked:
            message = _("%(column)s is masked for you, so figures that depend on it would be wrong.")
            raise Refused(message % {"column": min(masked)}, code="masked_column")


def _described(
    found: QueryResult, compiled: Compiled, source: SourceInfo, unfinished: date | None = None
) -> QueryResult:
    columns: list[ResultColumn] = []
    for place, (column, output) in enumerate(zip(found.columns, compiled.columns, strict=True)):
        kind, period = column.type, _period(output)
        if isinstance(output.of, DimensionInfo) and column_of(output.of, source).kind is Kind.BOOLEAN:
            kind = Kind.BOOLEAN
            for row in found.rows:  # some engines give 1 and 0
                row[place] = bool(row[place]) if row[place] in (0, 1) else row[place]
        is_open = output.role == "time" and any(row[place] == str(unfinished) for row in found.rows)
        shown = asdict(output.format) if output.format else None
        kind = Kind.DATE if period in list(Grain) else kind
        open_period, additive = str(unfinished) if is_open else None, _is_additive(output, compiled, source)
        columns.append(MetricColumn(output.name, kind, output.role, shown, period, open_period, additive))
    return replace(found, columns=columns)


def _is_additive(output: Output, compiled: Compiled, source: SourceInfo) -> bool | None:
    if not isinstance(output.of, MetricInfo):
        return None
    summed = output.role in ("metric", "earlier", "change")
    return summed and not compiled.overlapping and not why_not_summed(output.of, source)


def _period(output: Output) -> str:
    if isinstance(output.of, DimensionInfo):
        return output.of.name if output.of in (names.WEEKDAY, names.MONTH_OF_YEAR) else output.of.grain
    return output.of.value if isinstance(output.of, Grain) else ""


def _unfinished(query: MetricQuery, timing: Timing) -> date | None:
    """Today's period or, where the data has stopped, the one that it stops inside."""
    grain, calendar, last = query.grain, query.source.calendar, timing.extent.last
    if grain and last and last < start_of(timing.today, grain, calendar):
        return start_of(last, grain, calendar) if last + DAY < end_of(last, grain, calendar) else None
    return start_of(timing.today, grain, calendar) if grain else None


def _about_time(query: MetricQuery, timing: Timing, ends: list[tuple[str, date]]) -> Iterator[str]:
    period, grain, calendar = query.period, query.grain, query.source.calendar
    if not query.dated:
        return
    wanted = period.last if period else None
    for column, last in ends:
        expected = wanted or (end_of(last, grain, calendar) - DAY if grain else last)
        if last < min(expected, timing.today - DAY):
            message = _("The data ends on %(day)s (%(column)s), before the period does.")
            yield message % {"day": last, "column": column}
    # "Weekly sales in the last 3 months" would otherwise seem to begin with a bad week.
    if grain and period and period.start and period.start != start_of(period.start, grain, calendar):
        message = _("The earliest figure counts only from %(day)s, so it covers fewer days than a whole one.")
        yield message % {"day": period.start}
    if not _is_running(query, timing):
        return
    if query.compare or any(each.shifts for each in measures_in(query)):
        message = _("The period is not over. It is compared as far as %(day)s with the same part of the earlier one.")
        yield message % {"day": timing.as_of}
    elif grain is not Grain.DAY:
        yield _("The period is not over, so its figures are incomplete.")


def _is_running(query: MetricQuery, timing: Timing) -> bool:
    """Whether the result has a period that has rows already, and days still to come."""
    period, latest = query.period or ALL_TIME, timing.extent.last
    if not (timing.as_of and latest):
        return False
    if query.grain:
        return latest >= start_of(timing.today, query.grain, query.source.calendar)
    return bool(period.start and period.last and period.start <= latest and timing.today < period.last)


def _about_rows(query: MetricQuery, compiled: Compiled, policy: Policy) -> Iterator[str]:
    for dimension in compiled.overlapping:
        message = _("A row can belong to several of %(dimension)s. The groups overlap, and do not add up to the total.")
        yield message % {"dimension": dimension.name}
    metrics = (metric for each in measures_in(query) for metric in (each.metric, each.aggregated) if not metric.kind)
    tables = [policy.tables[pk] for pk in dict.fromkeys(metric.table_id for metric in metrics)]
    if len({frozenset(rule.rows for rule in each.rules) if each.filtered else None for each in tables}) > 1:
        message = _("You see %(tables)s under different row filters, so their figures may not cover the same things.")
        yield message % {"tables": ", ".join(each.table.name for each in tables)}
