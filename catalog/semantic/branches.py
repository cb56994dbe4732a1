"""Writes one branch of a plan: a SELECT that gives a row for each period and group, with a column for each measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce

from django.utils.translation import gettext as _

from catalog.engines.base import quote_name
from catalog.errors import Invalid
from catalog.info import EntityInfo
from catalog.semantic import names
from catalog.semantic.aggregates import Aggregate, aggregate_of, filtered
from catalog.semantic.calendar import ALL_TIME, DAY, Grain, Period, Span, end_of, start_of, start_sql
from catalog.semantic.definitions import Conversion, Measure, MetricBy, Window, conditions_of
from catalog.semantic.planner import Branch, Plan, Slot
from catalog.semantic.scan import Scan, has_own_key, too_coarse
from catalog.semantic.select import Cte, Select, Statement
from catalog.sql.types import Kind

MAX_CALENDAR_ROWS = 40_000
PERIOD = "_period"


def key_name(place: int) -> str:
    return f"_group_{place + 1}"


def label_name(place: int) -> str:
    return f"_label_{place + 1}"


def calendar(statement: Statement, first: date, end: date, step: Span) -> Select:
    """The days from `first`, a step apart, that come before `end`: made in the query, so the source needs no table."""
    if step.months:
        count = -(-((end.year - first.year) * 12 + end.month - first.month + (end.day > first.day)) // step.months)
    else:
        count = -(-(end - first).days // step.days)
    if count > MAX_CALENDAR_ROWS:
        message = _("This query needs a calendar of %(count)d rows, and the limit is %(most)d. Give closer dates.")
        raise Invalid(message % {"count": count, "most": MAX_CALENDAR_ROWS}, code="query_too_large")
    numbers, dates = statement.numbers(count), statement.dates
    add = dates.add_months if step.months else dates.add_days
    return Select(
        {"day": add.format(dates.literal.format(first), f"{step.months or step.days} * {numbers['n']}")}, numbers.name
    )


@dataclass
class BranchWriter:
    statement: Statement
    plan: Plan
    branch: Branch
    slot_names: Mapping[Slot, str]
    figures: Callable[[MetricBy], Cte]
    entity_label: Callable[[EntityInfo], str]

    def __post_init__(self) -> None:
        self.source, self.dates, self.grain = self.statement.source, self.statement.dates, self.plan.query.grain
        self.lead, timing = self.branch.lead, self.plan.timing
        self.period = timing.earlier if self.branch.earlier and timing.earlier else timing.period
        if self.lead.shifts and timing.as_of and not self.plan.query.compare:  # or a month to date meets a whole one
            self.period = self.period.until(timing.as_of + DAY)
        self.scan = Scan(self.statement, self.lead.metric.table_id, self.figures)
        self.scan.metric = self.lead.metric
        self.keys: dict[str, str] = {}
        self.constants: dict[str, str] = {}

    def write(self) -> Select:
        self._check_grain()
        values = self._values()
        select = self._by_calendar(values) if self._needs_calendar() else self._by_own_date(values)
        select.columns |= self.constants
        if self.branch.entity and not select.group_by:  # an entity with no rows in the period has no figure, not 0
            select.having.append("COUNT(*) > 0")
        return select

    def _check_grain(self) -> None:
        if not (self.grain or self.period != ALL_TIME) or (finest := self.scan.date().finest) is Grain.DAY:
            return
        period = self.plan.query.period or ALL_TIME
        cut = any(day and day != start_of(day, finest, self.source.calendar) for day in (period.start, period.end))
        spans = [self.grain and self.grain.span, *(each for each in self.lead.shifts if isinstance(each, Span))]
        if cut or any(span and span.months < finest.span.months for span in spans):
            raise too_coarse(self.scan.date())

    def _aggregate(self, measure: Measure) -> Aggregate:
        aggregate = aggregate_of(measure.aggregated, self.source)
        self.statement.reads[measure.aggregated.table_id] |= aggregate.columns
        return aggregate

    def _values(self) -> dict[str, str]:
        """Apply the conditions that all measures share to the rows, and build the others into their aggregates."""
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
            values[self.slot_names[slot]] = filtered(sql, own[-1], self.source, self.scan.table) if own[-1] else sql
        self.scan.where += shared
        if all(own) and not self.branch.entity:
            self.scan.where.append(f"({' OR '.join(dict.fromkeys(own))})")
        return values

    def _picks_rows(self) -> bool:
        """Whether rows are chosen or numbered before they are aggregated."""
        return bool(self.lead.conversion or self.lead.metric.balance or self._aggregate(self.lead).percentile)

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

    def _bucket(self, day: str) -> str:
        """The period of the result that a day counts for."""
        assert self.grain
        lag = self.plan.timing.lag if self.branch.earlier else Span()
        return start_sql(self._later(day, lag), self.grain, self.source.calendar, self.dates)

    def _later(self, day: str, span: Span) -> str:
        if span == Span():
            return day
        unit = "month" if span.months and self.grain and self.grain.span.months else "day"
        return span.sql(self.dates.start_of[unit].format(day), self.dates)

    def _skip_leap_day(self, day: str) -> list[str]:
        """29 February has no day in the next year, and must not be added to the 28th."""
        lag = self.plan.timing.lag
        if not (self.branch.earlier and lag.months and self.grain is Grain.DAY):
            return []
        return [f"{(-lag).sql(lag.sql(day, self.dates), self.dates)} = {day}"]

    # Most measures count each row for one day, which follows from its own date.

    def _needs_calendar(self) -> bool:
        shifts = self.lead.shifts
        if not self.grain or not (shifts or self.lead.window):
            return False
        spans = [each for each in shifts if isinstance(each, Span)]
        in_months = all(each.months for each in spans) and self.grain.span.months
        return bool(self.lead.window) or len(spans) < len(shifts) or not (in_months or all(each.days for each in spans))

    def _by_own_date(self, values: dict[str, str]) -> Select:
        spans = [each for each in self.lead.shifts if isinstance(each, Span)]
        if self.lead.window or len(spans) < len(self.lead.shifts):  # one figure, as of one day
            day = self.period.last if self.lead.window else self.period.start
            if not day and (self.lead.shifts or self.lead.window != Window(value=self.lead.window.value)):  # type: ignore[union-attr]
                day = self.plan.timing.today
            read = self._days_read(day, day) if day else ALL_TIME
        else:
            read = reduce(lambda period, span: period.moved(-span), spans, self.period)
            if spans:
                self.scan.day = reduce(lambda day, span: span.sql(day, self.dates), spans, self.scan.date().day)
        if read != ALL_TIME:
            self.scan.where += self.scan.date().within(read)
        if self.grain:
            self.keys[PERIOD] = self._bucket(reduce(self._later, spans, self.scan.date().local))
            self.scan.where += self._skip_leap_day(self.scan.day or self.scan.date().day)
        self._group()
        return self._summed(values, read)

    # The others meet a calendar, in which each day has the range of days that count for it.

    @property
    def _first_period(self) -> Span | None:
        """By month, the start of a year is its first month, as by day it is its first day."""
        units = [each for each in self.lead.shifts if isinstance(each, Grain)]
        if not (self.grain and units) or self.lead.window or self.grain is Grain.DAY:
            return None
        nests = all(each is self.grain or 0 < self.grain.span.months <= each.span.months for each in units)
        return self.grain.span if nests else None

    def _anchor(self, day: date) -> date:
        for shift in self.lead.shifts:
            day = (-shift).after(day) if isinstance(shift, Span) else start_of(day, shift, self.source.calendar)
        return day

    def _days_read(self, first: date, last: date) -> Period:
        start, window = self._anchor(first), self.lead.window
        end = self._anchor(last) + DAY
        if not window:
            return Period(start, self._first_period.after(end - DAY) if self._first_period else end)
        if window.span:
            return Period((-window.span).after(start) + DAY, end)
        return Period(window.since and start_of(start, window.since, self.source.calendar), end)

    def _days_asked(self) -> tuple[date, date]:
        """Close the period where the data has no more to give."""
        assert self.grain
        timing, window, settings = self.plan.timing, self.lead.window, self.source.calendar
        first, last = timing.extent.first or timing.today, timing.extent.last or timing.today
        start = self.period.start or start_of(first, self.grain, settings)
        if self.period.last and not (timing.as_of and not self.plan.query.period):
            return start, min(self.period.last, max(timing.today, last, start)) if timing.as_of else self.period.last
        reach = last
        if not window or ((self.grain is Grain.DAY or window.value != "end") and (window.span or window.since)):
            steps = [*self.lead.shifts, *filter(None, window[:2] if window else ())]
            for step in reversed(steps):
                reach = (
                    end_of(reach, step, settings) - DAY
                    if isinstance(step, Grain)
                    else step.after(reach + DAY) + DAY * 3
                )
        reach = min(end_of(reach, self.grain, settings) - DAY, max(timing.today, last), self.period.last or date.max)
        return start, reach

    def _calendar(self, first: date, last: date) -> Cte:
        assert self.grain
        days = self.statement.add("days", calendar(self.statement, first, last + DAY, Span(days=1)))
        day, window, settings = days["day"], self.lead.window, self.source.calendar
        anchor = day
        for shift in self.lead.shifts:
            anchor = (
                (-shift).sql(anchor, self.dates)
                if isinstance(shift, Span)
                else start_sql(anchor, shift, settings, self.dates)
            )
        columns, where = {"day": day, "last": anchor}, self._skip_leap_day(day)
        if window and window.span:
            columns["first"] = Span(days=1).sql((-window.span).sql(anchor, self.dates), self.dates)
        elif window and window.since:
            columns["first"] = start_sql(anchor, window.since, settings, self.dates)
        elif span := self._first_period:
            columns |= {"first": anchor, "last": Span(days=-1).sql(span.sql(anchor, self.dates), self.dates)}
        if self.grain is not Grain.DAY and window and window.value == "end":
            following = Span(days=1).sql(day, self.dates)
            is_end = f"{start_sql(following, self.grain, settings, self.dates)} = {following}"
            where.append(f"({is_end} OR {day} = {self.dates.literal.format(last)})")
        elif self.grain is not Grain.DAY and not window and any(isinstance(each, Grain) for each in self.lead.shifts):
            where.append(f"{start_sql(day, self.grain, settings, self.dates)} = {day}")
        return self.statement.add("calendar", Select(columns, days.name, where))

    def _meets(self, days: Cte, day: str) -> str:
        window = self.lead.window
        if self._first_period or (window and (window.span or window.since)):
            return f"{day} BETWEEN {days['first']} AND {days['last']}"
        return f"{day} {'<=' if window else '='} {days['last']}"

    def _by_calendar(self, values: dict[str, str]) -> Select:
        first, last = self._days_asked()
        days, read, window = self._calendar(first, last), self._days_read(first, last), self.lead.window
        self.scan.where += self.scan.date().within(read)
        periods = {PERIOD: self._bucket(days["day"])}
        if daily := bool(window and window.value != "end" and self.grain is not Grain.DAY):
            periods["_day"] = days["day"]
        by_date_part = any(each in names.DATE_PARTS for each in self.plan.query.reached)
        if (
            by_date_part
            or self._picks_rows()
            or not all(self._aggregate(m).rolls_up for m in self.branch.measures.values())
        ):
            self.scan.join(days, self._meets(days, self.scan.date().day), inner=True)
            self.scan.day = days["day"]
            self.keys |= periods
            self._group()
            select = self._summed(values, read)
        else:  # sum each day once, so that it is days and not rows that meet the calendar
            self._group()
            own = self.keys | {"_own_day": self.scan.date().day}
            sums = self.statement.add("daily", self.scan.select(own | values, list(own.values())))
            keys = periods | sums.columns(self.keys)
            source = f"{sums.name}\nJOIN {days.name}\n  ON {self._meets(days, sums['_own_day'])}"
            select = Select(keys | {name: f"SUM({sums[name]})" for name in values}, source, [], list(keys.values()))
        return self._one_per_period(select, list(values), window.value) if window and daily else select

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
        if self._aggregate(self.lead).percentile and not self.statement.spelling.has_percentiles:
            return self._percentiles()
        return self.scan.select(self.keys | values, list(self.keys.values()))

    def _columns_read(self, scan: Scan) -> dict[str, str]:
        read = {name for measure in self.branch.measures.values() for name in self._aggregate(measure).columns}
        return {name: scan.column(name) for name in sorted(read)}

    def _over(self, rows: Cte, table: str, values: dict[str, str], chosen: str = "") -> Select:
        """Aggregate the rows of a CTE under their table's name, by which the aggregates know them."""
        named = Cte(quote_name(table))
        keys = named.columns(self.keys)
        where = [f"{named[chosen]} = 1"] if chosen else []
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

    def _percentiles(self) -> Select:
        """Number each group's values in order, and take the one at the wanted place or the mean of its neighbours."""
        wanted = {self.slot_names[slot]: self._aggregate(m).percentile for slot, m in self.branch.measures.items()}
        value = next(each.value for each in wanted.values() if each)
        rows = self.statement.add("measured", self.scan.select(self.keys | {"_value": value}))
        within = partition([rows[name] for name in self.keys])
        columns = rows.columns([*self.keys, "_value"]) | {
            "_place": f"ROW_NUMBER() OVER ({within}ORDER BY {self.statement.spelling.order(rows['_value'])})",
            "_count": f"COUNT({rows['_value']}) OVER ({within.strip()})",
        }
        ordered, values = self.statement.add("ordered", Select(columns, rows.name)), {}
        value, place, count = (Cte('"ordered_values"')[name] for name in ("_value", "_place", "_count"))
        for name, percentile in wanted.items():
            assert percentile
            away = f"ABS({place} - 1 - {percentile.fraction} * ({count} - 1))"
            values[name] = f"SUM(CASE WHEN {away} < 1 THEN {value} * (1 - {away}) END)"
            if percentile.discrete:
                values[name] = f"MIN(CASE WHEN {place} >= {percentile.fraction} * {count} - 1e-9 THEN {value} END)"
        return self._over(ordered, "ordered_values", values)

    def _conversions(self, conversion: Conversion, values: dict[str, str], read: Period) -> Select:
        later = Scan(self.statement, conversion.converted.metric.table_id, self.figures)
        later.metric = conversion.converted.metric
        later.where += map(later.fragment, conditions_of(conversion.converted, self.source))
        end = read.end and conversion.span and conversion.span.after(read.end) + DAY * 3
        later.where += later.date().within(Period(read.start, end))
        mine, theirs = self.scan.date(), later.date()
        timed = (mine.column.kind, mine.layouts) == (theirs.column.kind, theirs.layouts) and (
            mine.column.kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ) or mine.column is theirs.column
        )
        links = [f"_link_{place + 1}" for place in range(len(conversion.keys))]

        def events(scan: Scan, side: int) -> dict[str, str]:
            keys = {link: scan.key(pair[side]) for link, pair in zip(links, conversion.keys, strict=True)}
            return keys | {"_date": scan.date().day, "_moment": scan.date().moment if timed else scan.date().day}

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
        place = {"_place": f"ROW_NUMBER() OVER (PARTITION BY {done['_event']} ORDER BY {order})"}
        source = f"{done.name}\nJOIN {base.name}\n  ON {' AND '.join(on)}"
        credited = self.statement.add(
            "credited", Select(base.columns(self.keys) | done.columns(read_columns) | place, source)
        )
        return self._over(credited, later.table.name, values, "_place")


def partition(keys: Sequence[str]) -> str:
    return f"PARTITION BY {', '.join(keys)} " if keys else ""
