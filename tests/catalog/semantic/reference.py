"""What a metric query means, in plain Python over rows. It shares no code with the compiler."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from fractions import Fraction
from itertools import product
from math import ceil
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

DAY = timedelta(days=1)
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "fiscal_quarter": 3, "fiscal_year": 12}
TESTS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Length(NamedTuple):
    months: int = 0
    days: int = 0

    def __str__(self):
        return f"'{self.months} months'" if self.months else f"'{self.days} days'"

    def before(self, day):
        return day - relativedelta(months=self.months, days=self.days)

    def before_end(self, day):
        """A month's last day goes to a month's last day."""
        return self.before(day + DAY) - DAY if (day + DAY).day == 1 else self.before(day)


class Days(NamedTuple):
    start: date = date.min
    end: date = date.max  # left out

    def holds(self, day):
        return self == Days() or (day is not None and self.start <= day < self.end)

    def each(self):
        return [self.start + DAY * n for n in range((self.end - self.start).days)]

    def cut(self, other):
        return Days(max(self.start, other.start), min(self.end, other.end))

    def back(self, length):
        """The days that come to lie in these, that much later."""

        def edge(day):
            moved = length.before(day)
            return moved + DAY if length.months and moved.day != day.day else moved

        return Days(edge(self.start), edge(self.end))


@dataclass(frozen=True)
class Calendar:
    fiscal_year_start: int
    week_start: int

    def begins(self, day, grain):
        if grain in ("day", "week"):
            return grain == "day" or day.isoweekday() == self.week_start
        first_month = self.fiscal_year_start if grain.startswith("fiscal") else 1
        return day.day == 1 and (day.month - first_month) % MONTHS_IN[grain] == 0

    def around(self, day, grain):
        while not self.begins(day, grain):
            day = day.replace(day=1) if grain in MONTHS_IN and day.day > 1 else day - DAY
        return Days(day, length_of(grain, -1).before(day))

    def buckets(self, days, grain):
        day = days.start
        while day < days.end:
            yield (bucket := self.around(day, grain))
            day = bucket.end


def length_of(grain, times=1):
    return (
        Length(MONTHS_IN[grain] * times) if grain in MONTHS_IN else Length(days=(7 if grain == "week" else 1) * times)
    )


class Member(NamedTuple):
    key: object = None
    label: object = None


@dataclass(frozen=True)
class Dimension:
    name: str
    path: tuple[str, ...]  # from a fact's row to the row that holds it; "tags" leads to several
    value: Callable
    keyed: bool = False
    folded: bool = False

    def members(self, row, depth=0):
        rows = [row]
        for step in self.path[depth:]:
            found = [each and each[step] for each in rows]
            rows = (found[0] or [None]) if step == "tags" else found
        return list(dict.fromkeys(map(self._member, rows)))

    def _member(self, row):
        value = row and self.value(row)
        if self.folded and value:
            return Member(value.strip().lower(), row["usual_city"])
        return Member(row and row["id"] if self.keyed else value, value)


@dataclass(frozen=True)
class Filter:
    dimension: Dimension
    op: str
    values: tuple = ()
    negated: bool = False

    def texts(self):
        tests = [f"{self.op}{value}" for value in self.values] or [f" {self.op}"]
        return ["not " * self.negated + self.dimension.name + test for test in tests]

    def matches(self, member):
        if not self.values or member.label is None:
            return self.op == ("is null" if member.label is None else "is not null")

        def plain(value):
            return value.strip().lower() if isinstance(value, str) and self.op in ("=", "!=") else value

        return any(TESTS[self.op](plain(member.label), plain(value)) for value in self.values)

    def keeps(self, row, depth=0):
        return any(map(self.matches, self.dimension.members(row, depth))) != self.negated


@dataclass(frozen=True)
class Term(Filter):
    """A glossary term: its dimension is its condition."""

    def texts(self):
        return ["not " * self.negated + self.dimension.name]


@dataclass(frozen=True)
class View:
    """The rows that one column of one period is computed from."""

    tables: dict
    calendar: Calendar
    grain: str | None
    dimensions: tuple
    filters: tuple
    period: Days
    days: Days | None  # the part of the period in this bucket; None for the rows that have no date
    zeros: bool  # whether a sum of nothing is 0
    today: date
    as_of: date | None = None  # how far a running period has come
    conditions: tuple = ()
    offsets: tuple = ()

    def rows(self, table, condition):
        dated = (r for r in self.tables[table] if (self.days.holds(r["day"]) if self.days else r["day"] is None))
        ungrouped = [each.keeps for each in self.filters if each.dimension not in self.dimensions]
        return [row for row in dated if all(test(row) for test in ungrouped) and self.groups(row) and condition(row)]

    def groups(self, row):
        def chosen(dimension):
            own = [each for each in self.filters if each.dimension == dimension]
            return [m for m in dimension.members(row) if all(each.matches(m) != each.negated for each in own)]

        return list(product(*map(chosen, self.dimensions)))

    def grouped(self, rows):
        found = defaultdict(list)
        for row in rows:
            for group in self.groups(row):
                found[group].append(row)
        return found

    def so_far(self):
        """A period that is running is set against the same part of an earlier one."""
        return self.days.cut(Days(end=self.as_of + DAY)) if self.as_of else self.days


class Figures(NamedTuple):
    found: dict  # by group
    otherwise: object = None

    def of(self, group):
        return self.otherwise if self.found.get(group) is None else self.found[group]


@dataclass(frozen=True)
class Aggregate:
    sql: str
    compute: Callable
    kind: str = ""  # count, distinct or sum


@dataclass(frozen=True)
class Condition:
    sql: str = ""
    holds: Callable = lambda row: True


@dataclass(frozen=True)
class Simple:
    name: str
    table: str
    aggregate: Aggregate
    condition: Condition = Condition()
    balance: str = ""
    per_customer: bool = False
    empty_value: int | None = None

    inputs = ()

    def __str__(self):
        return self.name

    def keeps(self, view):
        return lambda row: all(each.holds(row) for each in (self.condition, *view.conditions))

    def nothing(self, view):
        kind = self.aggregate.kind
        is_zero = not self.balance and (kind in ("count", "distinct") or (kind == "sum" and view.zeros))
        return 0 if self.empty_value is None and is_zero else self.empty_value

    def figures(self, view):
        for length in view.offsets:
            day = length.before(view.days.start)
            view = replace(view, days=Days(day, day + DAY) if view.grain == "day" else view.days.back(length))
        keeps = self.keeps(view)
        if self.table == "plays":  # an entity that has any rows has a figure, whether or not they pass
            groups = view.grouped(view.rows(self.table, bool)).items()
            found = {group: self.aggregate.compute(list(filter(keeps, rows))) for group, rows in groups}
            return Figures(found, self.nothing(view))
        rows = view.rows(self.table, keeps)
        if self.balance:
            pick = max if self.balance == "last" else min

            def rivals(row):
                return (r["day"] for r in rows if not self.per_customer or r["customer_id"] == row["customer_id"])

            rows = [row for row in rows if row["day"] == pick(rivals(row))]
        return Figures(
            {group: self.aggregate.compute(own) for group, own in view.grouped(rows).items()}, self.nothing(view)
        )


@dataclass(frozen=True)
class Named:
    name: str
    formula: object

    inputs = property(lambda self: (self.formula,))

    def __str__(self):
        return f'"{self.name}"'

    def figures(self, view):
        return self.formula.figures(view)


@dataclass(frozen=True)
class Arithmetic:
    left: object
    sign: str
    right: object

    inputs = property(lambda self: (self.left, self.right))
    name = property(lambda self: f"{self.left.name} / {self.right.name}")

    def __str__(self):
        return f"({self.left} {self.sign} {self.right})"

    def figures(self, view):
        left, right = self.left.figures(view), self.right.figures(view)
        found = {group: self._of(left.of(group), right.of(group)) for group in left.found | right.found}
        return Exact(found, self._of(left.otherwise, right.otherwise))

    def _of(self, a, b):
        if a is None or b is None or (self.sign == "/" and not b):
            return None
        return {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": Fraction}[self.sign](a, b)


class Exact(Figures):
    def of(self, group):
        return self.found.get(group, self.otherwise)


@dataclass(frozen=True)
class Function:
    metric: object

    inputs = property(lambda self: (self.metric,))


@dataclass(frozen=True)
class Filtered(Function):
    condition: Condition

    def __str__(self):
        return f"filtered({self.metric}, {self.condition.sql})"

    def figures(self, view):
        return self.metric.figures(replace(view, conditions=(*view.conditions, self.condition)))


@dataclass(frozen=True)
class Ago(Function):
    length: Length

    def __str__(self):
        return f"ago({self.metric}, {self.length})"

    def figures(self, view):
        if (days := view.so_far()).start >= days.end:
            return Exact({}, self.metric.figures(view).otherwise)
        return self.metric.figures(replace(view, days=days, offsets=(*view.offsets, self.length)))


@dataclass(frozen=True)
class AtStartOf(Function):
    unit: str

    def __str__(self):
        return f"at_start_of({self.metric}, '{self.unit}')"

    def figures(self, view):
        """The unit's first day or, in a result by shorter periods that fill it, the first of those."""
        if (days := view.so_far()).start >= days.end:
            return Figures({}, self.metric.nothing(view))
        first = view.calendar.around(days.start, self.unit).start
        nested = view.grain == self.unit or 0 < MONTHS_IN.get(view.grain, 0) <= MONTHS_IN.get(self.unit, 0)
        end = length_of(view.grain, -1).before(first) if nested else first + DAY
        return self.metric.figures(replace(view, days=Days(first, end)))


@dataclass(frozen=True)
class Running(Function):
    length: Length | None = None
    since: str = ""
    value: str = "end"

    def __str__(self):
        if self.length:
            return f"rolling({self.metric}, {self.length}, '{self.value}')"
        if self.since:
            return f"since_start_of({self.metric}, '{self.since}', '{self.value}')"
        return f"cumulative({self.metric}, '{self.value}')"

    def figures(self, view):
        days = view.days.cut(Days(end=view.today + DAY)).each()
        at_end = self.value == "end" or not view.grain
        daily = defaultdict(list)
        for day in days[-1:] if at_end else days:
            for length in view.offsets:
                day = length.before_end(day) if at_end and view.grain != "day" else length.before(day)
            start = view.calendar.around(day, self.since).start if self.since else date.min
            if self.length:
                start = (self.length.before_end if self.value == "end" else self.length.before)(day) + DAY
            for group, figure in self.metric.figures(
                replace(view, days=Days(start, day + DAY), offsets=())
            ).found.items():
                daily[group].append(figure)
        pick = {"first": operator.itemgetter(0), "average": mean}.get(self.value, operator.itemgetter(-1))
        return Figures({group: pick(figures) for group, figures in daily.items()}, self.metric.nothing(view))


@dataclass(frozen=True)
class Conversions:
    base: Simple
    converted: Simple
    length: Length | None

    inputs = property(lambda self: (self.base, self.converted))

    def __str__(self):
        return f"conversions({self.base}, {self.converted}, customer{f', {self.length}' if self.length else ''})"

    def figures(self, view):
        events = replace(view, days=view.period).rows(self.base.table, self.base.keeps(view))
        credited = {group: [] for group in self.base.figures(view).found}
        for row in filter(self.converted.condition.holds, view.tables[self.converted.table]):
            if row["day"] and row["customer"]:
                days = Days(self.length.before(row["day"]) + DAY if self.length else date.min, row["day"] + DAY)
                causes = [each for each in events if each["customer"] is row["customer"] and days.holds(each["day"])]
                if causes and view.days and view.days.holds((cause := max(causes, key=lambda r: r["day"]))["day"]):
                    for group in view.groups(cause):
                        credited[group].append(row)
        found = {group: self.converted.aggregate.compute(rows) for group, rows in credited.items()}
        return Figures(found, self.converted.nothing(view))


def parts_of(metric):
    return [metric, *(part for each in metric.inputs for part in parts_of(each))]


def mean(values):
    known = [each for each in values if each is not None]
    return Fraction(sum(known), len(known)) if known else None


def total(values):
    known = [each for each in values if each is not None]
    return sum(known) if known else None


def percentile(values, fraction):
    if not (known := sorted(each for each in values if each is not None)):
        return None
    below, rest = divmod(fraction * (len(known) - 1), 1)
    return known[below] + (rest and rest * (known[below + 1] - known[below]))


def discrete_percentile(values, fraction):
    return sorted(values)[ceil(fraction * len(values)) - 1] if values else None


def most_common(spellings):
    counts = Counter(spellings)
    return min(counts, key=lambda each: (-counts[each], each))


@dataclass
class Query:
    metrics: list
    dimensions: tuple = ()
    grain: str | None = None
    filters: tuple = ()
    period: Days = field(default_factory=Days)
    thresholds: list = field(default_factory=list)  # of (metric, op, number, negated)
    compare: str | Days | None = None
    calculate: list = field(default_factory=list)
    descending: bool | None = None
    limit: int | None = None
    per: tuple = ()  # dimensions, or the grain
    fill: bool = False

    @property
    def parts(self):
        return [part for each in (*self.metrics, *(each[0] for each in self.thresholds)) for part in parts_of(each)]


@dataclass
class Line:
    members: dict  # by dimension, or by the grain
    cells: list
    passes: bool


def answer(query, tables, calendar, today):
    """Return the result's rows, in order."""
    lines = _lines(query, tables, calendar, today)
    in_time = query.grain or all(each.name in DATE_PARTS for each in query.dimensions)

    def order(line):
        ranked = query.descending is not None or not in_time
        figure = line.cells[0] if ranked and query.descending is False else line.cells[0] and -line.cells[0]
        return _nulls_last([figure] * ranked + [member.key for member in line.members.values()])

    lines.sort(key=order)
    if "running_total" in query.calculate:
        so_far = defaultdict(list)
        for line in (
            sorted(lines, key=lambda each: _nulls_last([each.members[query.grain].key])) if query.grain else lines
        ):
            before = so_far[tuple(line.members[each] for each in (query.dimensions if query.grain else query.per))]
            before.append(line.cells[: len(query.metrics)])
            line.cells += map(total, zip(*before, strict=True))
    kept, places = [], Counter()
    for line in (each for each in lines if each.passes):
        places[within := tuple(line.members[each] for each in query.per)] += 1
        kept += [line] * (places[within] <= (query.limit or len(lines)))
    kept.sort(key=lambda line: _nulls_last([v for each in query.per for v in reversed(line.members[each])]))
    return [[*(member.label for member in line.members.values()), *line.cells] for line in kept]


def _nulls_last(values):
    return [(value is None, value) for value in values]


def _lines(query, tables, calendar, today):
    period, grain = query.period, query.grain
    read = {part.table for part in query.parts if isinstance(part, Simple)}
    dates = [row["day"] for name in read for row in tables[name] if row["day"]]
    as_of = None
    if period.start <= today < period.end:  # today's rows may not have been loaded yet
        began = calendar.around(today, grain).start if grain else period.start
        as_of = max(dates) if max(dates) >= began else today
    if query.compare and as_of:
        period, as_of = period.cut(Days(end=as_of + DAY)), None
    zeros = bool(query.fill or (query.compare and not grain))
    whole = View(tables, calendar, grain, query.dimensions, query.filters, period, period, zeros, today, as_of)
    views = {None: whole}
    if grain:
        first = min(dates) if period.start == date.min else period.start
        known = Days(first, max(dates) + DAY if period.end == date.max else period.end)
        views = {each.start: replace(whole, days=each.cut(period)) for each in calendar.buckets(known, grain)}
        views |= {None: replace(whole, days=None)} if period == Days() else {}
    lines = []
    for start, view in views.items():
        now = [each.figures(view) for each in query.metrics]
        before = [each.figures(_earlier(query, view)) for each in query.metrics if query.compare]
        tested = [each[0].figures(view) for each in query.thresholds]
        groups = {group for figures in (*now, *before, *tested) for group in figures.found}
        if query.fill and (not grain or (start and start <= today)):
            groups |= _every_group(query, tables, _days_filled(query, view, dates))
        for group in groups if grain or query.dimensions else [()]:
            members = ({grain: Member(start, start)} if grain else {}) | dict(zip(query.dimensions, group, strict=True))
            cells = [each.of(group) for each in now]
            for figure, earlier in zip(list(cells), (each.of(group) for each in before), strict=False):
                change = None if None in (figure, earlier) else figure - earlier
                cells += [earlier, change, _percent(change, earlier and abs(earlier))]
            if "share" in query.calculate:
                kept = tuple(each for each in query.dimensions if each in query.per)
                of = replace(view if query.dimensions else whole, dimensions=kept)
                within = tuple(members[each] for each in kept)
                cells += [_percent(cells[n], each.figures(of).of(within)) for n, each in enumerate(query.metrics)]
            passes = all(
                (figures.of(group) is not None and TESTS[op](figures.of(group), number)) != negated
                for figures, (_metric, op, number, negated) in zip(tested, query.thresholds, strict=True)
            )
            lines.append(Line(members, cells, passes))
    return lines


def _percent(part, whole):
    return Fraction(part * 100, whole) if part is not None and whole else None


def _earlier(query, view):
    period, other = query.period, query.compare
    if other == "previous_year":
        lag = Length(days=364) if query.grain == "week" else Length(12)
    elif other == "previous_period":
        lag = length_of(query.grain) if query.grain else _between(period.start, period.end)
    elif not query.grain and view.period == period:
        return replace(view, period=other, days=other)
    else:
        in_days = query.grain in ("day", "week")
        lag = Length(days=(period.start - other.start).days) if in_days else _between(other.start, period.start)
        return replace(view, period=view.period.back(lag).cut(other), days=view.days.back(lag).cut(other))
    return replace(view, period=view.period.back(lag), days=view.days.back(lag))


def _between(start, end):
    gap = relativedelta(end, start)
    return Length(gap.years * 12 + gap.months) if start.day == end.day == 1 else Length(days=(end - start).days)


def _days_filled(query, view, dates):
    """The days of this part of the period that have come, and that the filters leave."""
    end = max(dates) + DAY if view.period.end == date.max else view.today + DAY
    start = min(dates) if query.grain and view.period.start == date.min else min(view.days.end, end) - DAY * 999
    days = [{"day": day} for day in view.days.cut(Days(start, end)).each()]
    return [row for row in days if all(each.keeps(row) for each in query.filters if each.dimension.name in DATE_PARTS)]


def _every_group(query, tables, days):
    """Each member that the asker may see and that the filters leave. What describes one row stays together."""
    if query.grain and not days:
        return set()
    paths = {each.path for each in query.dimensions if each.path}
    families = defaultdict(list)
    for each in query.dimensions:
        above = [p for p in paths if each.path[: len(p)] == p and "tags" not in each.path[len(p) :]]
        families[LISTED.get(each.name) or min(above, key=len, default=())].append(each)
    choices = []
    for root, family in families.items():
        if root in ("days", "games"):
            rows, depth = days if root == "days" else [{"game": "Blue"}, {"game": "Red"}], 0
        else:
            facts = next(part.table for part in query.parts if isinstance(part, Simple))
            rows, depth = tables[TABLE_AT[root[-1]] if root else facts], len(root)
        about = [
            each
            for each in query.filters
            if each.dimension in family
            or (depth and each.dimension.path[:depth] == root and "tags" not in each.dimension.path[depth:])
        ]
        found = {
            tuple(d.members(row, depth)[0] for d in family) for row in rows if all(f.keeps(row, depth) for f in about)
        }
        choices.append([dict(zip(family, each, strict=True)) for each in found if any(m != Member() for m in each)])
    merged = ({d: m for part in parts for d, m in part.items()} for parts in product(*choices))
    return {tuple(each[dimension] for dimension in query.dimensions) for each in merged}


TABLE_AT = {"customer": "customers", "nation": "nations", "tags": "tags"}
DATE_PARTS = ("weekday", "month_of_year")
LISTED = dict.fromkeys(DATE_PARTS, "days") | {"game": "games"}
