"""Writes one branch of a plan: a SELECT that gives a row for each period and group, with a column for each measure."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

from catalog.engines.base import quote_name
from catalog.info import EntityInfo
from catalog.semantic import names
from catalog.semantic.aggregates import Aggregate, Percentile, aggregate_of, filtered
from catalog.semantic.calendar import ALL_TIME, DAY, Grain, Period, end_of, start_of, start_sql
from catalog.semantic.definitions import MetricBy, conditions_of
from catalog.semantic.formulas import Conversion, Measure
from catalog.semantic.planner import Branch, Plan, Slot
from catalog.semantic.scan import Scan, has_own_key, too_coarse
from catalog.semantic.select import Cte, Select, Statement
from catalog.semantic.stored_dates import DateColumn
from catalog.semantic.timeline import Timeline
from catalog.sql.types import Kind

PERIOD = "_period"


def key_name(place: int) -> str:
    return f"_group_{place + 1}"


def label_name(place: int) -> str:
    return f"_label_{place + 1}"


@dataclass
class BranchWriter:
    statement: Statement
    plan: Plan
    branch: Branch
    slot_names: Mapping[Slot, str]
    figures: Callable[[MetricBy], Cte]
    entity_label: Callable[[EntityInfo], str]

    def __post_init__(self) -> None:
        self.source, self.dates, self.lead = self.statement.source, self.statement.dates, self.branch.lead
        self.timeline = Timeline(self.statement, self.plan, self.branch)
        self.scan = Scan(self.statement, self.lead.metric.table_id, self.figures)
        self.scan.metric = self.lead.metric
        self.keys: dict[str, str] = {}
        self.constants: dict[str, str] = {}

    def write(self) -> Select:
        self._check_grain()
        values = self._values()
        select = self._by_calendar(values) if self.timeline.needs_calendar else self._by_own_date(values)
        select.columns |= self.constants
        if self.branch.entity and not select.group_by:  # an entity with no rows in the period has no figure, not 0
            select.having.append("COUNT(*) > 0")
        return select

    def _check_grain(self) -> None:
        grain, period = self.timeline.grain, self.plan.query.period or ALL_TIME
        if not (grain or self.timeline.period != ALL_TIME) or (finest := self.scan.date().finest) is Grain.DAY:
            return
        cut = any(day and day != start_of(day, finest, self.source.calendar) for day in (period.start, period.end))
        spans = [grain and grain.span, *self.timeline.spans]
        if cut or any(span and span.months < finest.span.months for span in spans):
            raise too_coarse(self.scan.date())

    def _aggregate(self, measure: Measure) -> Aggregate:
        aggregate = aggregate_of(measure.aggregated, self.source)
        self.statement.reads[measure.aggregated.table_id] |= aggregate.columns
        return aggregate

    def _values(self, days: Mapping[Slot, str] | None = None) -> dict[str, str]:
        """Apply the conditions that all measures share to the rows, and build the others into their aggregates.

        `days` has a further condition for each, which is always built in.
        """
        conditions = {
            slot: [self.scan.fragment(each) for each in conditions_of(measure, self.source)]
            for slot, measure in self.branch.measures.items()
        }
        first, *others = conditions.values()
        shared = [each for each in first if all(each in other for other in others)]
        if self.branch.entity and not (self._picks_rows() or self.lead.window):
            shared = []  # so that an entity that has other rows gets its 0
        values, own = {}, []
        for slot, measure in self.branch.measures.items():
            own.append(" AND ".join(each for each in conditions[slot] if each not in shared))
            sql = self._aggregate(measure).sql
            test = " AND ".join(filter(None, [own[-1], days[slot] if days else ""]))
            values[self.slot_names[slot]] = filtered(sql, test, self.source, self.scan.table) if test else sql
        self.scan.where += shared
        if all(own) and not self.branch.entity:
            self.scan.where.append(f"({' OR '.join(dict.fromkeys(own))})")
        return values

    def _picks_rows(self) -> bool:
        """Whether rows are chosen or numbered before they are aggregated."""
        return bool(self.lead.conversion or self.lead.metric.balance or self._aggregate(self.lead).percentiles)

    def _group(self) -> None:
        query, entity = self.plan.query, self.branch.entity
        stored = [each for each in self.branch.dimensions if not each.kind]
        members = dict(zip(stored, self.scan.members(stored, self.branch.filters), strict=True))
        for place, dimension in enumerate(query.dimensions):
            if member := members.get(dimension):
                self.keys[key_name(place)] = member.key
                if has_own_key(dimension):
                    self.keys[label_name(place)] = member.label
            elif entity and dimension in self.branch.dimensions:
                self.constants[key_name(place)] = self.statement.spelling.string(self.entity_label(entity))

    # Read a table once for a period and for the earlier ones that it is set against.

    def shared_rows(self) -> Hashable:
        """Branches with the same value differ only in their days, and can be written together. None cannot."""
        timeline, grain = self.timeline, self.timeline.grain
        if self.branch.entity or timeline.window or timeline.starts or self._picks_rows():
            return None
        if any(each in names.DATE_PARTS for each in self.plan.query.reached):
            return None
        # Each period's figure must become that of exactly one later period.
        for span in (*timeline.spans, timeline.lag) if grain else ():
            assert grain
            pairs = (span.months, grain.span.months), (span.days, grain.span.days)
            if any(length % unit if unit else length for length, unit in pairs):
                return None
        conditions = frozenset((each.metric.filter, each.conditions) for each in self.branch.measures.values())
        return self.scan.table.id, self.lead.metric.date, self.branch.whole, conditions

    def write_together(self, writers: Sequence["BranchWriter"]) -> list[Select]:
        """Aggregate by the rows' own periods once, and give each branch its part, moved to its periods."""
        for writer in writers:
            writer._check_grain()
        measures = {slot: each for writer in writers for slot, each in writer.branch.measures.items()}
        whole, grain = replace(self, branch=replace(self.branch, measures=measures)), self.timeline.grain
        stored, reads = whole.scan.date(), [writer.timeline.own_days() for writer in writers]
        # Whole periods can be picked from the result. Other days must be picked from the rows.
        tests = ["" if self._is_whole_periods(read) else " AND ".join(stored.within(read)) for read in reads]
        values = whole._values({s: test for w, test in zip(writers, tests, strict=True) for s in w.branch.measures})
        whole.scan.where += _within_any(stored, reads)
        if grain:
            whole.keys[PERIOD] = start_sql(stored.local, grain, self.source.calendar, self.dates)
        whole._group()
        self.scan.overlapping += whole.scan.overlapping
        # A branch has only the groups that have rows on its days. A comparison of totals shows every group anyway.
        marked = tests if whole.keys and (grain or not self.plan.query.compare) else []
        found = {f"_has_{n}": f"MAX(CASE WHEN {test} THEN 1 END)" for n, test in enumerate(marked) if test}
        # A period is picked by one of its dates: DuckDB would push a test of the period itself down to every row.
        if grain and any(read != ALL_TIME and not test for read, test in zip(reads, tests, strict=True)):
            found["_date"] = f"MIN({stored.sql})"
        column_for = {sql: name for name, sql in reversed(values.items())}
        columns = whole.keys | {name: sql for sql, name in column_for.items()} | found
        sums, selects = self.statement.add("sums", whole.scan.select(columns, list(whole.keys.values()))), []
        for n, (writer, read) in enumerate(zip(writers, reads, strict=True)):
            select = Select(sums.columns(whole.keys), sums.name)
            for name in (self.slot_names[slot] for slot in writer.branch.measures):
                select.columns[name] = sums[column_for[values[name]]]
            if grain:
                select.columns[PERIOD] = writer.timeline.bucket(sums[PERIOD], *reversed(writer.timeline.spans))
            if f"_has_{n}" in found:
                select.where.append(f"{sums[f'_has_{n}']} = 1")
            elif grain:
                select.where += replace(stored, sql=sums["_date"]).within(read)
            selects.append(select)
        return selects

    def _is_whole_periods(self, period: Period) -> bool:
        grain, days = self.timeline.grain, filter(None, (period.start, period.end))
        return grain is not None and all(day == start_of(day, grain, self.source.calendar) for day in days)

    # Place the rows in time.

    def _by_own_date(self, values: dict[str, str]) -> Select:
        timeline, read = self.timeline, self.timeline.own_days()
        if timeline.spans:
            self.scan.day = timeline.counted_for(self.scan.date().day)
        if read != ALL_TIME:
            self.scan.where += self.scan.date().within(read)
        if timeline.grain:
            self.keys[PERIOD] = timeline.bucket(self.scan.date().local, *reversed(timeline.spans))
            self.scan.where += timeline.skip_leap_day(self.scan.day or self.scan.date().day)
        self._group()
        return self._summed(values, read)

    def _by_calendar(self, values: dict[str, str]) -> Select:
        timeline, (first, last) = self.timeline, self.timeline.days_asked()
        days, read = timeline.days(first, last), timeline.days_read(first, last)
        self.scan.where += self.scan.date().within(read)
        periods = {PERIOD: timeline.bucket(days["day"])} | ({"_day": days["day"]} if timeline.picks_among_days else {})
        if self._sums_by_day():
            self._group()
            own = self.keys | {"_own_day": self.scan.date().day}
            sums = self.statement.add("daily", self.scan.select(own | values, list(own.values())))
            keys = periods | sums.columns(self.keys)
            source = f"{sums.name}\nJOIN {days.name}\n  ON {timeline.counts_for(days, sums['_own_day'])}"
            select = Select(keys | {name: f"SUM({sums[name]})" for name in values}, source, [], list(keys.values()))
        else:
            self.scan.join(days, timeline.counts_for(days, self.scan.date().day), inner=True)
            self.scan.day = days["day"]
            self.keys |= periods
            self._group()
            select = self._summed(values, read)
        if self.lead.window and timeline.picks_among_days:
            return self._one_per_period(select, list(values), self.lead.window.value)
        return select

    def _sums_by_day(self) -> bool:
        """Whether each day can be summed once, so that it is days and not rows that are joined to the calendar."""
        if self._picks_rows() or any(each in names.DATE_PARTS for each in self.plan.query.reached):
            return False
        return all(self._aggregate(each).rolls_up for each in self.branch.measures.values())

    def _one_per_period(self, select: Select, values: Sequence[str], choice: str) -> Select:
        days = self.statement.add("running", select)
        keys = [name for name in select.columns if name not in (*values, "_day")]
        if choice == "average":
            averages = {name: f"AVG({days[name]} * {self.statement.spelling.real})" for name in values}
            return Select(days.columns(keys) | averages, days.name, [], [days[name] for name in keys])
        order = days["_day"] + " DESC" * (choice == "last")
        place = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(days[name] for name in keys)} ORDER BY {order})"
        ranked = self.statement.add("ranked", Select(days.columns([*keys, *values]) | {"_place": place}, days.name))
        return Select(ranked.columns([*keys, *values]), ranked.name, [f"{ranked['_place']} = 1"])

    # From rows to figures.

    def _summed(self, values: dict[str, str], read: Period) -> Select:
        if self.lead.conversion:
            return self._conversions(self.lead.conversion, values, read)
        if self.lead.metric.balance:
            return self._balance(values)
        if self._missing_percentiles():
            rows = self.statement.add("measured", self.scan.select(self.keys | self._columns_read(self.scan)))
            return self._over(rows, self.scan.table.name, values)
        return self.scan.select(self.keys | values, list(self.keys.values()))

    def _columns_read(self, scan: Scan) -> dict[str, str]:
        read = {name for measure in self.branch.measures.values() for name in self._aggregate(measure).columns}
        return {name: scan.column(name) for name in sorted(read)}

    def _over(self, rows: Cte, table: str, values: dict[str, str], chosen: str = "") -> Select:
        """Aggregate the rows of a CTE under their table's name, by which the aggregates know them."""
        named = Cte(quote_name(table))
        keys = named.columns(self.keys)
        where = [f"{named[chosen]} = 1"] if chosen else []
        if self._missing_percentiles():
            rows, values = self._numbered(Select(keys, f"{rows.name} {named.name}", where), named, values)
            where = []
        return Select(keys | values, f"{rows.name} {named.name}", where, list(keys.values()))

    def _balance(self, values: dict[str, str]) -> Select:
        """Keep the rows of each period's first or last date: the same date for every group."""
        metric, stored = self.lead.metric, self.scan.date()
        parts = [key_name(n) for n, each in enumerate(self.plan.query.dimensions) if each in names.DATE_PARTS]
        within = [sql for name, sql in self.keys.items() if name in (PERIOD, *parts)]
        within += map(self.scan.column, metric.balance_per)
        order = self.statement.spelling.order(
            stored.moment if metric.balance_per else stored.day, "DESC" * (metric.balance == "last")
        )
        place = f"RANK() OVER ({partition(within)}ORDER BY {order})"
        rows = self.statement.add(
            "dated", self.scan.select(self.keys | self._columns_read(self.scan) | {"_place": place})
        )
        return self._over(rows, self.scan.table.name, values, "_place")

    def _missing_percentiles(self) -> list[Percentile]:
        """Those that the engine has no function for."""
        measures = () if self.statement.spelling.has_percentiles else self.branch.measures.values()
        return list(dict.fromkeys(each for measure in measures for each in self._aggregate(measure).percentiles))

    def _numbered(self, groups: Select, named: Cte, values: dict[str, str]) -> tuple[Cte, dict[str, str]]:
        """Number each group's values in order. A percentile is the one at its place, or the mean of its neighbours."""
        wanted, within = self._missing_percentiles(), partition(list(groups.columns.values()))
        read = {name for measure in self.branch.measures.values() for name in self._aggregate(measure).columns}
        columns, ordered = groups.columns | named.columns(sorted(read)), list(dict.fromkeys(p.value for p in wanted))
        for each in wanted:
            value, place, count = (f"_{name}_{ordered.index(each.value) + 1}" for name in ("value", "place", "count"))
            columns |= {
                value: each.value,
                place: f"ROW_NUMBER() OVER ({within}ORDER BY {self.statement.spelling.order(f'({each.value})')})",
                count: f"COUNT({each.value}) OVER ({within.strip()})",
            }
            value, place, count = named[value], named[place], named[count]
            away = f"ABS({place} - 1 - {each.fraction} * ({count} - 1))"
            figure = f"SUM(CASE WHEN {away} < 1 THEN {value} * (1 - {away}) END)"
            if each.discrete:
                figure = f"MIN(CASE WHEN {place} >= {each.fraction} * {count} - 1e-9 THEN {value} END)"
            values = {name: sql.replace(each.sql, figure) for name, sql in values.items()}
        return self.statement.add("ordered", replace(groups, columns=columns)), values

    def _conversions(self, conversion: Conversion, values: dict[str, str], read: Period) -> Select:
        later = Scan(self.statement, conversion.converted.metric.table_id, self.figures)
        later.metric = conversion.converted.metric
        later.where += map(later.fragment, conditions_of(conversion.converted, self.source))
        end = conversion.span.after_end(read.last) + DAY if read.last and conversion.span else None
        start, grain, calendar = read.start, conversion.grain, self.source.calendar
        if grain:
            start, end = start and start_of(start, grain, calendar), end and end_of(end - DAY, grain, calendar)
        later.where += later.date().within(Period(start, end))
        mine, theirs = self.scan.date(), later.date()
        timed = (mine.column.kind, mine.layouts) == (theirs.column.kind, theirs.layouts) and (
            mine.column.kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ) or mine.column is theirs.column
        )
        links = [f"_link_{place + 1}" for place in range(len(conversion.keys))]

        def events(scan: Scan, side: int) -> dict[str, str]:
            keys = {link: scan.key(pair[side]) for link, pair in zip(links, conversion.keys, strict=True)}
            day = start_sql(scan.date().local, grain, calendar, self.dates) if grain else scan.date().day
            return keys | {"_date": day, "_moment": scan.date().moment if timed and not grain else day}

        base = self.statement.add("base_events", self.scan.select(self.keys | events(self.scan, 0)))
        read_columns, columns = self._columns_read(later), events(later, 1)
        columns["_event"] = f"ROW_NUMBER() OVER (ORDER BY {columns[links[0]]})"
        done = self.statement.add("later_events", later.select(read_columns | columns))
        on = [f"{base[link]} = {done[link]}" for link in links] + [f"{base['_moment']} <= {done['_moment']}"]
        if conversion.span:
            on.append(f"{base['_date']} > {(-conversion.span).sql(done['_date'], self.dates)}")
        order = ", ".join(
            [f"{base['_moment']} DESC", *(self.statement.spelling.order(base[name]) for name in self.keys)]
        )
        # Behind a bridge, an event counts once for each member.
        dimensions = enumerate(self.plan.query.dimensions)
        members = [base[key_name(n)] for n, each in dimensions if self.scan.meant(each) in self.scan.overlapping]
        place = {"_place": f"ROW_NUMBER() OVER ({partition([done['_event'], *members])}ORDER BY {order})"}
        source = f"{done.name}\nJOIN {base.name}\n  ON {' AND '.join(on)}"
        credited = self.statement.add(
            "credited", Select(base.columns(self.keys) | done.columns(read_columns) | place, source)
        )
        return self._over(credited, later.table.name, values, "_place")


def _within_any(stored: DateColumn, periods: Sequence[Period]) -> list[str]:
    """One range around them all, which every engine can prune by. If there are gaps, it leaves those out too."""
    ordered = sorted(periods, key=lambda each: each.start or date.min)
    last = max(periods, key=lambda each: each.end or date.max)
    where = list(stored.within(Period(ordered[0].start, last.end)))
    if all(each.start or each.end for each in periods) and any(
        a.end and b.start and a.end < b.start for a, b in pairwise(ordered)
    ):
        where.append(f"({' OR '.join(' AND '.join(stored.within(each)) for each in ordered)})")
    return where


def partition(keys: Sequence[str]) -> str:
    return f"PARTITION BY {', '.join(keys)} " if keys else ""
