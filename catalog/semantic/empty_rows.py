"""Makes the rows for periods and members that have no facts: for `fill`, and for a metric with `every_period`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from catalog.info import DimensionInfo, EntityInfo
from catalog.semantic.branches import PERIOD
from catalog.semantic.calendar import DAY, ONE_DAY, Grain, Span, start_of, start_sql
from catalog.semantic.definitions import Fragment, conditions_of
from catalog.semantic.formulas import Measure
from catalog.semantic.joins import Route, end_of
from catalog.semantic.names import DATE_PARTS
from catalog.semantic.planner import Plan
from catalog.semantic.query import Filter
from catalog.semantic.scan import Scan
from catalog.semantic.select import Cte, Select, Statement
from catalog.semantic.timeline import calendar

Keys = tuple[Cte, list[str]]  # and the columns that it gives


def _is_about_days(condition: Fragment) -> bool:
    named = [part for part in condition if not isinstance(part, str)]
    return bool(named) and all(part in DATE_PARTS for part in named)


@dataclass
class EmptyRows:
    statement: Statement
    plan: Plan
    groups: Mapping[DimensionInfo | Grain, tuple[str, str]]  # the names of each one's key and label
    entity_label: Callable[[EntityInfo], str]

    def __post_init__(self) -> None:
        self.query, self.source = self.plan.query, self.statement.source

    def added_to(self, branches: list[Select]) -> list[Select]:
        """`branches` has one for each of the plan's."""
        query = self.query
        if query.fill and query.groupings:
            parts = [*self._times(), *self._members(), *self._entities()]
            columns = {name: cte[name] for cte, given in parts for name in given}
            return [*branches, Select(columns, "\nCROSS JOIN ".join(cte.name for cte, _given in parts))]
        chooses_members = any(each.dimension in query.dimensions for each in query.filters if isinstance(each, Filter))
        if not query.grain or chooses_members:
            return branches
        selects = []
        for branch, select in zip(self.plan.branches, branches, strict=True):
            wanted = [each for each in branch.measures.values() if each.metric.every_period]
            shown = not (branch.whole or branch.earlier)
            selects += self._with_every_period(select, query.grain, wanted) if wanted and shown else [select]
        return selects

    def _with_every_period(self, select: Select, grain: Grain, measures: Sequence[Measure]) -> list[Select]:
        """A period that has no group at all gets one row, with no member, unless a filter leaves out all its days."""
        own = [list(filter(_is_about_days, conditions_of(each, self.source))) for each in measures]
        if all(own) or self._day_filters():
            periods = self._from_days([], own if all(own) else [])[0]
        else:
            periods = self._periods(grain)
        missing = []
        if self.query.dimensions:
            found = self.statement.add("found", select)
            select = Select(found.columns(select.columns), found.name)
            missing = [f"NOT EXISTS (SELECT 1 FROM {found.name} WHERE {found[PERIOD]} = {periods[PERIOD]})"]
        return [select, Select(periods.columns([PERIOD]), periods.name, missing)]

    def _days(self) -> tuple[date, date]:
        """The first day and the end. Days still to come are left out: they are not empty, only unknown."""
        timing = self.plan.timing
        first = timing.period.start or timing.extent.first
        end = timing.period.end or (timing.extent.last and timing.extent.last + DAY)
        if not (first and end):
            return timing.today, timing.today
        return first, min(end, timing.today + DAY) if timing.as_of else end

    def _periods(self, grain: Grain) -> Cte:
        first, end = self._days()
        first = start_of(first, grain, self.source.calendar) if first < end else end
        days = calendar(self.statement, first, end, grain.span)
        return self.statement.add("periods", replace(days, columns={PERIOD: days.columns["day"]}))

    def _times(self) -> Iterator[Keys]:
        """Weekdays and months of the year come from the period's own days, so that a first quarter has no April."""
        query, grain = self.query, self.query.grain
        parts = [each for each in query.dimensions if each in DATE_PARTS]
        if grain and not (parts or self._day_filters()):
            yield self._periods(grain), [PERIOD]
        elif grain or parts:
            yield self._from_days(parts)

    def _day_filters(self) -> list[Filter]:
        return [each for each in self.query.filters if isinstance(each, Filter) and each.dimension in DATE_PARTS]

    def _from_days(self, parts: Sequence[DimensionInfo], any_of: Sequence[Sequence[Fragment]] = ()) -> Keys:
        """The periods and date parts of the days that pass the query's filters, and one of these sets of conditions."""
        days = self.statement.add("days", calendar(self.statement, *self._days_for_date_parts(), ONE_DAY))
        scan = Scan(self.statement, self.plan.branches[0].lead.metric.table_id)
        scan.day = days["day"]
        columns = {self.groups[each][0]: scan.value(each) for each in parts}
        if grain := self.query.grain:
            columns[PERIOD] = start_sql(scan.day, grain, self.source.calendar, self.statement.dates)
        where = list(map(scan.condition, self._day_filters()))
        if any_of:
            where.append(f"({' OR '.join(' AND '.join(map(scan.fragment, each)) for each in any_of)})")
        return self.statement.add("periods", Select(columns, days.name, where, distinct=True)), list(columns)

    def _days_for_date_parts(self) -> tuple[date, date]:
        """With no grain, one year's days have them all."""
        first, end = self._days()
        if self.query.grain:
            return first, end
        year_before = Span(months=-12).after(end)
        return max(self.plan.timing.period.start or year_before, year_before), end

    def _members(self) -> Iterator[Keys]:
        """Dimensions on one route come from one reading of its first table, so that a city stays in its country."""
        lead = self.plan.branches[0].lead.metric
        facts = Scan(Statement(self.source), lead.table_id)
        routes = {each: facts.route(each) for each in self.query.dimensions if each.table_id}
        roots = [route for route in routes.values() if route]
        families: defaultdict[Route, list[DimensionInfo]] = defaultdict(list)
        for dimension, route in routes.items():
            above = (r for r in roots if route[: len(r)] == r and not any(join.backward for join in route[len(r) :]))
            families[min(above, key=len, default=())].append(dimension)
        for root, family in families.items():
            scan = Scan(self.statement, end_of(root, lead.table_id))
            columns: dict[str, str] = {}
            for dimension in family:
                member = scan.member(facts.meant(dimension), routes[dimension][len(root) :])
                columns |= zip(self.groups[dimension], member, strict=True)
            for each in self.query.filters:  # of the facts' own columns, only a filter on the dimension narrows it
                if root or (isinstance(each, Filter) and each.dimension in family):
                    scan.where += facts.onward_test(each, root, scan)
            known = " OR ".join(f"{columns[self.groups[each][0]]} IS NOT NULL" for each in family)
            scan.where.append(f"({known})" if family[1:] else known)
            yield self.statement.add("members", scan.select(columns, distinct=True)), list(columns)

    def _entities(self) -> Iterator[Keys]:
        entities = dict.fromkeys(each.entity for each in self.plan.branches if each.entity and not each.whole)
        labels = [self.statement.spelling.string(self.entity_label(each)) for each in entities]
        for name in (self.groups[each][0] for each in self.query.dimensions if each.kind):
            rows = (Select({name: label}, self.statement.no_table) for label in labels)
            yield self.statement.add("members", *rows), [name]
