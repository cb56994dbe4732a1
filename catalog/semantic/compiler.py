"""A metric query as SQL that a person can read. The gateway guards it like any other.

Each branch is aggregated alone. The branches are combined on their keys, and then come formulas, shares and running
totals, thresholds and ranks, in that order.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from django.utils.translation import gettext as _

from catalog.info import DimensionInfo, EntityInfo, Format, JoinInfo, MetricInfo
from catalog.semantic import names
from catalog.semantic.aggregates import aggregate_of
from catalog.semantic.branches import PERIOD, BranchWriter, key_name, label_name, partition
from catalog.semantic.calendar import Grain
from catalog.semantic.definitions import MetricBy, formula_of, on_tables
from catalog.semantic.empty_rows import EmptyRows
from catalog.semantic.formulas import Measure
from catalog.semantic.planner import Extent, Plan, Slot, needs_whole, plan_query, whole_groups
from catalog.semantic.query import Calculation, MetricQuery, Op
from catalog.semantic.scan import folds, has_own_key, negation
from catalog.semantic.select import Cte, Select, Statement
from catalog.semantic.sheets import check_sheets, format_in, matched_by_label, sheet_metrics

WHOLE = "_whole"
PERCENT = Format(decimals=1, unit="%")

# Gives the name that a reader knows a thing by.
Label = Callable[[MetricInfo | DimensionInfo | EntityInfo | Grain], str]


def own_name(thing: MetricInfo | DimensionInfo | EntityInfo | Grain) -> str:
    return thing.value if isinstance(thing, Grain) else thing.name


@dataclass(frozen=True)
class Output:
    """A column of the result."""

    name: str
    # time, dimension or metric; or what is added for a metric: earlier, change, change_percent, share, running_total,
    # total or earlier_total; or count, for the number of rows
    role: str
    of: MetricInfo | DimensionInfo | Grain
    format: Format | None = None


@dataclass(frozen=True)
class Compiled:
    sql: str
    columns: list[Output]
    reads: Mapping[int, set[str]]  # the columns that it reads, by table id
    plan: Plan | None = None  # of a metric query
    overlapping: Sequence[DimensionInfo] = ()  # a row can be in several of their groups
    joins: Sequence[JoinInfo] = ()  # it is right only if their target keys do not repeat


def compile_query(query: MetricQuery, today: date, extent: Extent, label: Label = own_name) -> Compiled:
    """Raise `Invalid` if the query has no single meaning. `extent` is what `probes.extent_probe` found."""
    plan = plan_query(matched_by_label(query), today, extent)
    check_sheets(plan.query, [plan.timing.period, *filter(None, [plan.timing.earlier])])
    return compile_plan(plan, label)


def compile_plan(plan: Plan, label: Label = own_name) -> Compiled:
    compiler = _Compiler(Statement(plan.query.source), plan, label)
    select = compiler.select()
    overlapping = list(dict.fromkeys(compiler.overlapping))
    outputs = list(compiler.outputs.values())
    if plan.query.counted:
        return replace(count_of(select, outputs[0].of, compiler.statement), plan=plan)
    statement = compiler.statement
    return Compiled(statement.sql(select), outputs, statement.reads, plan, overlapping, list(statement.joins))


def count_of(select: Select, of: MetricInfo | DimensionInfo | Grain, statement: Statement) -> Compiled:
    """Return the number of its rows."""
    rows, count = statement.add("listed", replace(select, order_by=[])), Output(_("Count"), "count", of, Format())
    sql = statement.sql(Select({count.name: "COUNT(*)"}, rows.name))
    return Compiled(sql, [count], statement.reads, joins=list(statement.joins))


def unique_name(name: str, others: Iterable[Output]) -> str:
    taken, unique, number = {each.name.casefold() for each in others}, name, 1
    while unique.casefold() in taken:
        unique = f"{name} ({(number := number + 1)})"
    return unique


def figures_for(statement: Statement, today: date) -> Callable[[MetricBy], Cte]:
    """Return what a `Scan` needs for a metric inside a condition."""

    def figures(wanted: MetricBy) -> Cte:
        query = MetricQuery(statement.source, (wanted.metric,), (_unfolded(wanted.there),))
        compiler = _Compiler(statement, plan_query(query, today, Extent()), own_name)
        select = compiler.combined()
        select.columns = {
            "member": select.columns[key_name(0)],
            "figure": compiler.figure(wanted.metric, select.columns),
        }
        return statement.add("member_figures", select)

    return figures


def _unfolded(dimension: DimensionInfo) -> DimensionInfo:
    stand_ins = {pk: _unfolded(each) for pk, each in dimension.stand_ins.items()}
    return replace(dimension, spelling_varies=False, stand_ins=stand_ins)


@dataclass
class _Compiler:
    statement: Statement
    plan: Plan
    label: Label
    overlapping: list[DimensionInfo] = field(default_factory=list)
    outputs: dict[str, Output] = field(default_factory=dict)  # by the column's name inside the statement

    def __post_init__(self) -> None:
        self.query, self.source, self.spelling = self.plan.query, self.statement.source, self.statement.spelling
        self.figures = figures_for(self.statement, self.plan.timing.today)
        self.slot_names = {slot: _slot_name(slot, place) for place, slot in enumerate(self.plan.slots, 1)}
        # The column that tells each grouping's members apart, and the one that shows them.
        self.groups: dict[DimensionInfo | Grain, tuple[str, str]] = {}
        if self.query.grain:
            self.groups[self.query.grain] = PERIOD, PERIOD
        for place, dimension in enumerate(self.query.dimensions):
            self.groups[dimension] = key_name(place), (label_name if has_own_key(dimension) else key_name)(place)
        if self.query.scope:  # each target's result names it first
            self.groups = dict(reversed(self.groups.items()))
        self.keys = list(dict.fromkeys(name for pair in self.groups.values() for name in pair))

    def select(self) -> Select:
        select = self._with_figures(self.combined())
        for step in (self._calculated, self._filtered, self._ranked_within):
            select = step(select)
        return self._shown(select)

    # Combine the branches.

    def combined(self) -> Select:
        """One row for each period and group, with a column for each slot."""
        selects = EmptyRows(self.statement, self.plan, self.groups, self.label).added_to(self._branches())
        if len(selects) == 1:
            return selects[0]
        blanks = dict.fromkeys(self.keys, "NULL") | ({WHOLE: "0"} if needs_whole(self.query) else {})
        keys = list(blanks)
        for slot, name in self.slot_names.items():
            numeric = all(aggregate_of(each, self.source).numeric for each in self._aggregated(slot.measure))
            blanks[name] = self.spelling.no_number if numeric else "NULL"
        # PostgreSQL takes a NULL in both of the first two for text.
        selects.sort(key=lambda select: -sum(blanks[name] == "NULL" for name in select.columns))
        parts = self.statement.add("parts", *(replace(each, columns=blanks | each.columns) for each in selects))
        spellings = [self.groups[each][1] for each in self.query.dimensions if folds(each)]  # two tables may differ
        columns = parts.columns(keys) | {name: f"MIN({parts[name]})" for name in spellings}
        for key, shown in self.groups.values():
            if shown in spellings and len(self.groups) > 1:  # a member is spelt alike in all its rows
                columns[shown] = f"MIN({columns[shown]}) OVER (PARTITION BY {parts[key]})"
        for slot, name in self.slot_names.items():
            columns[name] = f"{'SUM' if self._spans_entities(slot) else 'MAX'}({parts[name]})"
        return Select(columns, parts.name, [], [parts[name] for name in keys if name not in spellings])

    def _spans_entities(self, slot: Slot) -> bool:
        """Whether several entities' figures go into one row. Otherwise each row has its figure from one branch."""
        ungrouped = (each for each in self.plan.branches if not any(d.kind for d in each.dimensions))
        return len({each.entity for each in ungrouped if slot in each.measures}) > 1

    def _aggregated(self, measure: Measure) -> list[MetricInfo]:
        return on_tables(measure.aggregated, self.source)

    def _branches(self) -> list[Select]:
        together: defaultdict[Hashable, dict[int, BranchWriter]] = defaultdict(dict)
        for place, branch in enumerate(self.plan.branches):
            writer = BranchWriter(self.statement, self.plan, branch, self.slot_names, self.figures, self.label)
            together[writer.shared_rows() or place][place] = writer
        selects: dict[int, Select] = {}
        for group in together.values():
            first, *others = group.values()
            written = first.write_together([first, *others]) if others else [first.write()]
            for place, select in zip(group, written, strict=True):
                select.columns |= {WHOLE: "1"} if first.branch.whole else {}
                selects[place] = select
            self.overlapping += first.scan.overlapping
        return [selects[place] for place in sorted(selects)]

    # Compute the metrics, and what is added to them.

    def figure(self, metric: MetricInfo, columns: Mapping[str, str], *, earlier: bool = False) -> str:
        # A sum of nothing is unknown, unless the query says that the member or period is there and has nothing.
        zeros = self.query.fill or (self.query.compare and not self.query.grain)
        sql = ""
        for part in formula_of(metric, self.source):
            if isinstance(part, str):
                sql += part
                continue
            value, empty = columns[self.slot_names[Slot(part, earlier)]], part.aggregated.empty_value
            aggregates = [aggregate_of(each, self.source) for each in self._aggregated(part)]
            is_zero = all(each.counts or (zeros and each.numeric and not each.why_not_additive) for each in aggregates)
            # A month without a target does not have one of 0, and one that only a target reaches has no sales yet.
            is_zero &= not sheet_metrics(self.query)
            if empty is None and is_zero and not part.metric.balance and not value.upper().startswith("COUNT("):
                empty = 0
            sql += (
                f"COALESCE({value}, {empty})" if empty is not None else value if _is_one_call(value) else f"({value})"
            )
        return sql

    def _with_figures(self, select: Select) -> Select:
        query, slots = self.query, select.columns
        columns = {name: slots[name] for name in (*self.keys, WHOLE) if name in slots}
        for grouping, (_key, shown) in self.groups.items():
            self._output(shown, self.label(grouping), "time" if isinstance(grouping, Grain) else "dimension", grouping)
        for place, metric in enumerate(query.metrics, 1):
            columns[f"metric_{place}"] = self.figure(metric, slots)
            self._output(f"metric_{place}", self.label(metric), "metric", metric, format_in(query, metric))
        for place, metric in enumerate(query.metrics * bool(query.compare), 1):
            now, before = columns[f"metric_{place}"], self.figure(metric, slots, earlier=True)
            change = f"({now}) - ({before})"
            percent = f"({change}) * 100 * {self.spelling.real} / NULLIF(ABS({before}), 0)"
            columns |= {f"earlier_{place}": before, f"change_{place}": change, f"change_percent_{place}": percent}
            self._added("earlier", place, _("%(metric)s, earlier"), metric.format)
            self._added("change", place, _("%(metric)s, change"), metric.format)
            self._added("change_percent", place, _("%(metric)s, change (%%)"), PERCENT)
        for place, threshold in enumerate(query.thresholds, 1):
            columns[f"tested_{place}"] = self.figure(threshold.metric, slots)
        return replace(select, columns=columns)

    def _output(
        self, column: str, name: str, role: str, of: MetricInfo | DimensionInfo | Grain, shown: Format | None = None
    ) -> None:
        self.outputs[column] = Output(unique_name(name, self.outputs.values()), role, of, shown)

    def _added(self, role: str, place: int, wording: str, shown: Format) -> None:
        metric = self.query.metrics[place - 1]
        self._output(f"{role}_{place}", wording % {"metric": self.label(metric)}, role, metric, shown)

    def _from(self, name: str, select: Select) -> Select:
        cte = self.statement.add(name, select)
        return Select(cte.columns(select.columns), cte.name)

    def _calculated(self, select: Select) -> Select:
        query = self.query
        if not query.calculations:
            return select
        select = self._from("figures", select)
        columns, apart = select.columns, needs_whole(query)
        within = partition([columns[self.groups[each][0]] for each in whole_groups(query)]).strip()

        def whole(figure: str) -> str:
            total = f"MAX(CASE WHEN {columns[WHOLE]} = 1 THEN {figure} END)" if apart else f"SUM({figure})"
            return f"{total} OVER ({within})"

        for calculation in query.calculations:
            for place, metric in enumerate(query.metrics, 1):
                figure = columns[f"metric_{place}"]
                if calculation is Calculation.SHARE:
                    columns[f"share_{place}"] = f"{figure} * 100 * {self.spelling.real} / NULLIF({whole(figure)}, 0)"
                    self._added("share", place, _("%(metric)s, share (%%)"), PERCENT)
                elif calculation is Calculation.RUNNING_TOTAL:
                    columns[f"running_total_{place}"] = f"SUM({figure}) OVER ({self._running(columns)})"
                    self._added("running_total", place, _("%(metric)s, running total"), metric.format)
                else:
                    columns[f"total_{place}"] = whole(figure)
                    self._added("total", place, _("%(metric)s, total"), metric.format)
                    if query.compare:
                        columns[f"earlier_total_{place}"] = whole(columns[f"earlier_{place}"])
                        self._added("earlier_total", place, _("%(metric)s, earlier total"), metric.format)
        return select

    def _running(self, columns: Mapping[str, str]) -> str:
        """Over time within each group or, with no grain, down the rows as they are shown."""
        query = self.query
        groups = query.dimensions if query.grain else query.rank.per if query.rank else ()
        within = [columns[name] for name in (*(self.groups[each][0] for each in groups), WHOLE) if name in columns]
        order = [self.spelling.order(columns[PERIOD])] if query.grain else self._order(columns)
        return f"{partition(within)}ORDER BY {', '.join(order)} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"

    def _filtered(self, select: Select) -> Select:
        if not (self.query.thresholds or WHOLE in select.columns):
            return select
        select = self._from("calculated" if self.query.calculations else "figures", select)
        select.where += [f"{select.columns[WHOLE]} = 0"] if WHOLE in select.columns else []
        for place, each in enumerate(self.query.thresholds, 1):
            test = f"{select.columns[f'tested_{place}']} {'<>' if each.op is Op.NE else each.op} {each.value:f}"
            select.where.append(negation(test) if each.negated else test)
        return select

    # Rank and show.

    def _order(self, columns: Mapping[str, str]) -> list[str]:
        """NULL figures rank last in both directions, and ties go by key."""
        query, rank = self.query, self.query.rank
        order = [self.spelling.order(columns[key]) for key, _shown in self.groups.values()]
        in_time = query.grain or all(each in names.DATE_PARTS or each.grain for each in query.dimensions)
        if rank or not in_time:
            figure = f"ABS({columns['change_1']})" if rank and rank.by_change else columns["metric_1"]
            order.insert(0, self.spelling.order(figure, "DESC" if not rank or rank.descending else "ASC"))
        return order

    def _ranked_within(self, select: Select) -> Select:
        rank = self.query.rank
        if not (rank and rank.per and rank.limit):
            return select
        select = self._from("candidates", select)
        within = partition([select.columns[self.groups[each][0]] for each in rank.per])
        select.columns["_rank"] = f"ROW_NUMBER() OVER ({within}ORDER BY {', '.join(self._order(select.columns))})"
        select = self._from("ranked", select)
        select.where.append(f"{select.columns['_rank']} <= {rank.limit}")
        return select

    def _shown(self, select: Select) -> Select:
        rank, columns = self.query.rank, select.columns
        first = [name for each in (rank.per if rank else ()) for name in reversed(self.groups[each])]
        order = [*(self.spelling.order(columns[name]) for name in first), *self._order(columns)]
        shown = {}
        for name, output in self.outputs.items():
            is_day = output.role == "time" or (isinstance(output.of, DimensionInfo) and output.of.grain)
            shown[output.name] = self.statement.dates.shown.format(columns[name]) if is_day else columns[name]
        # A constant in ORDER BY would be taken for a column's number, or refused.
        constants = tuple(self.spelling.order(sql) for sql in columns.values() if sql.startswith("'"))
        limit = self.spelling.limit(rank.limit) if rank and rank.limit and not rank.per else ""
        return replace(select, columns=shown, order_by=[each for each in order if each not in constants], limit=limit)


def _slot_name(slot: Slot, place: int) -> str:
    words = re.findall(r"[A-Za-z0-9]+", slot.measure.metric.name)
    return "_".join(["earlier"] * slot.earlier + (words or ["figure"]))[:24].lower() + f"_{place}"


def _is_one_call(sql: str) -> bool:
    """Whether it needs no parentheses. When in doubt, it gets them."""
    return bool(re.fullmatch(r'\w+\((?:[^()]|\([^()]*\))*\)|"[^"]+"\."[^"]+"', sql)) and "'" not in sql
