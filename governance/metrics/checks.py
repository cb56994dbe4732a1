"""Checks metrics, dimensions and joins against the data in their source: when one is saved, and at each sync.

What the compiler can allow for is stored: how a column holds dates, and whether a dimension's spelling varies. Any
other fault refuses the save or, at a sync, is sent with `checked`. A check that gets no answer decides nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import connection, transaction
from django.db.models import Model
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from catalog import snapshot
from catalog.cancellation import Cancellation
from catalog.errors import Cancelled, Invalid, QueryFailed, StewardError, TimedOut
from catalog.info import JoinInfo, MetricInfo, SourceInfo
from catalog.models import Column as ColumnRow
from catalog.models import Dimension, Entity, EntityTable, Join, Metric, Revision, Source
from catalog.semantic.aggregates import without_percentiles
from catalog.semantic.compiler import compile_query
from catalog.semantic.definitions import Column, inputs_of, measures_of, on_tables
from catalog.semantic.dependencies import dimension_reads, metric_reads
from catalog.semantic.inspection import Inspector, extremes_of, operands_of
from catalog.semantic.planner import Extent
from catalog.semantic.query import MetricQuery
from catalog.semantic.references import sql_in
from catalog.semantic.scan import Scan, column_of
from catalog.semantic.select import Statement
from catalog.semantic.stored_dates import NO_LAYOUT, UnreadableDates
from catalog.sql.types import DATED, Kind
from governance import audit, curation, guard
from governance.actors import Actor
from governance.curation import Rule, batches
from governance.metrics import retries
from governance.models import AuditRecord

SECONDS_IN_A_SYNC = 30  # that the checks may wait on a source; what is left then is finished in the background

Definition = Metric | Dimension | Join
# The fields that bear on a check. Changing any other needs none.
CHECKED_FIELDS: Mapping[type[Model], Sequence[str]] = {
    Metric: (
        *("table_id", "kind_id", "role", "aggregate", "filter", "formula"),
        *("date_column_id", "role_date_column", "date_format", "balance", "balance_per"),
    ),
    Dimension: ("table_id", "column_id", "expression", "key_column_id", "grain", "exact"),
    Join: ("table_id", "columns", "target_id", "target_columns"),
    Entity: ("supported",),
    EntityTable: ("entity_id", "role", "table_id"),
}

# Sent in the transaction that stores what a check found, with `actor`, `source` and `findings`.
checked = Signal()


class Fault(NamedTuple):
    """Its message names tables and columns, and never a stored value."""

    place: Column  # with no name if it is about a table
    field: str  # of the definition
    template: StrOrPromise
    names: Mapping[str, object]

    def __str__(self) -> str:
        return self.template % self.names


@dataclass
class Findings:
    verdicts: dict[Definition, Fault | None] = field(default_factory=dict)  # of those whose checks all got an answer
    layouts: dict[Column, tuple[str, ...]] = field(default_factory=dict)
    varies: dict[int, bool] = field(default_factory=dict)  # by dimension
    repeats: dict[int, bool] = field(default_factory=dict)  # by join
    finished: bool = True
    worth_retrying: bool = False  # unlike a query that took too long
    queries: int = 0

    @property
    def faults(self) -> dict[Definition, Fault]:
        return {definition: fault for definition, fault in self.verdicts.items() if fault}


def with_suspended(source: SourceInfo) -> SourceInfo:
    """Add the suspended metrics, so that they and the formulas on them can be understood.

    Only supported entities are kept: metrics need not fit the tables of the others.
    """
    rows = Metric.objects.filter(source=source.id, state=Metric.State.SUSPENDED).select_related("date_column")
    metrics = [snapshot.describe_metric(row, source) for row in rows]
    return replace(
        source,
        metrics=(*source.metrics, *(each for each in metrics if not each.kind)),
        role_metrics=(*source.role_metrics, *(each for each in metrics if each.kind)),
        entities=tuple(entity for entity in source.entities if entity.supported),
    )


class _Check:
    """One reading of a source. It writes nothing."""

    def __init__(self, row: Source, seconds: float, cancellation: Cancellation | None = None) -> None:
        self.definitions = _definitions(row)
        self.source = with_suspended(snapshot.describe(row))
        self.inspector, self.findings = Inspector(self.source, seconds, cancellation), Findings()
        self.metrics = {each.id: each for each in self.source.all_metrics}
        self.repeats = {join: join.repeats for join in self.definitions if isinstance(join, Join)}
        self.orders: dict[Column, set[str]] = defaultdict(set)
        for each in self.definitions:
            if isinstance(each, Metric):
                self.note_date_order(each)

    def note_date_order(self, row: Metric) -> None:
        """One metric's date format serves all that use its date column."""
        for bound in on_tables(self.metrics[row.pk], self.source) if row.date_order and row.pk in self.metrics else ():
            self.orders[Column(*bound.date)].add(row.date_order)

    def affected_by(self, saved: Sequence[Model]) -> list[Definition]:
        """Those that were saved, the metrics of a changed entity, and the formulas on any of these."""
        entities = (each.entity if isinstance(each, EntityTable) else each for each in saved)
        kinds, changed = {each.kind_id for each in entities if isinstance(each, Entity)}, set(saved)
        direct = {d for d in self.definitions if d in changed or (isinstance(d, Metric) and d.kind_id in kinds)}
        inputs = {self.metrics.get(each.pk) for each in direct if isinstance(each, Metric)}
        for each in self.definitions:
            if isinstance(each, Metric) and each.formula and each.pk in self.metrics:
                with suppress(Invalid):
                    if not inputs.isdisjoint(inputs_of(self.metrics[each.pk], self.source)):
                        direct.add(each)
        return [each for each in self.definitions if each in direct]

    def run(self, definitions: Sequence[Definition]) -> Findings:
        try:
            self._examine(definitions)
        except Cancelled:
            raise
        except TimedOut:
            self.findings.finished = False
        except StewardError:  # the source is down or busy
            self.findings.finished, self.findings.worth_retrying = False, True
        self.findings.queries = self.inspector.queries
        return self.findings

    def _examine(self, definitions: Sequence[Definition]) -> None:
        statements: list[tuple[tuple[Definition, int], str]] = []
        for each in definitions:
            with suppress(StewardError):  # saving refuses such a definition, and a sync lists it as broken
                statements += [((each, table_id), sql) for table_id, sql in self._statements(each)]
        complaints = {
            each: Fault(
                Column(table_id, ""), _sql_field(each), _("The database refuses it: %(reason)s"), {"reason": complaint}
            )
            for (each, table_id), complaint in self.inspector.refusals(statements).items()
        }
        checks: Mapping[type[Model], Callable[[Any], Fault | None]] = {
            Join: self._join,
            Dimension: self._dimension,
            Metric: self._metric,
        }
        for each in definitions:
            try:
                self.findings.verdicts[each] = checks[type(each)](each) or complaints.get(each)
            except (Invalid, QueryFailed):  # what it names has left the source, which is a schema change
                if each in complaints:
                    self.findings.verdicts[each] = complaints[each]
            except TimedOut:
                self.findings.finished = False

    def _statements(self, definition: Definition) -> Iterator[tuple[int, str]]:
        """A query that uses it, with a table that it is about. It holds no SQL that the guard would refuse."""
        if isinstance(definition, Metric) and (metric := self.metrics.get(definition.pk)):
            today, table_id = timezone.localdate(), self._reads(metric)[0].table_id
            parts = (metric, *inputs_of(metric, self.source))
            aggregates = (without_percentiles(each.aggregate, self.source) for each in parts if each.aggregate)
            for fragment in (*aggregates, *sql_in(metric, self.source)):
                guard.check_fragment(fragment, self.source)
            for each in on_tables(metric, self.source):
                sql = compile_query(MetricQuery(self.source, (each,)), today, Extent(today, today)).sql
                yield each.table_id or table_id, sql
        elif isinstance(definition, Dimension) and definition.expression:
            guard.check_fragment(definition.expression, self.source)
            dimension = replace(snapshot.describe_dimension(definition), grain="")
            self._require_present(dimension_reads(dimension, self.source))
            scan = Scan(Statement(self.source), dimension.table_id)
            yield dimension.table_id, str(scan.select({"value": scan.value(dimension)}))
        elif isinstance(definition, Join) and definition.curated:
            join = self._described(definition)
            scan = Scan(Statement(self.source), join.table_id)
            yield join.table_id, str(scan.select({"key": scan.column(join.target_columns[0], (join,))}))

    def _join(self, row: Join) -> Fault | None:
        self.repeats[row] = self.findings.repeats[row.pk] = self.inspector.repeats(self._described(row))
        return self._repeating(row, "target_columns") if self.repeats[row] else None

    def _dimension(self, row: Dimension) -> Fault | None:
        reads = dimension_reads(replace(snapshot.describe_dimension(row), key_column=""), self.source)
        self._require_present(reads)
        if not (row.grain or row.exact):
            self.findings.varies[row.pk] = self._is_text(row) and any(map(self.inspector.spelling_varies, reads))
        if not row.column:  # the dates of an expression are checked in each query, under the asker's grants
            return None
        place = Column(row.table_id, row.column.name)
        if row.grain or row.column.kind in DATED or (self._is_text(row) and self.inspector.looks_dated(place)):
            fault = self._dates(place, "column")
            return fault if row.grain else None  # without one, its values are shown as they are stored
        return None

    def _metric(self, row: Metric) -> Fault | None:
        if not (metric := self.metrics.get(row.pk)):
            return None
        reads = set(self._reads(metric))
        for join in (join for join, repeats in self.repeats.items() if repeats):
            if _key_columns(snapshot.describe_join(join)) <= reads:
                return self._repeating(join, NON_FIELD_ERRORS)
        measures = measures_of(metric, self.source)
        parts = dict.fromkeys(part for each in measures for part in (each.metric, each.aggregated))
        for each in (bound for part in parts for bound in on_tables(part, self.source)):
            for operand in operands_of(each, self.source):
                if self.inspector.holds_text(operand):
                    message = _(
                        "%(column)s holds values that are not numbers, so the figure would be wrong. Correct them in"
                        " the source, or clean them in the aggregate, as in NULLIF(REPLACE(amount, ',', ''), 'n/a')."
                    )
                    return Fault(operand.column, _sql_field(row), message, {"column": self._name(operand.column)})
            if column := next(filter(self.inspector.missorts, extremes_of(each, self.source)), None):
                message = _(
                    "%(column)s holds numbers as text, in which 9 comes after 10, so the figure would be wrong."
                    " Convert them in the aggregate, as in MAX(CAST(amount AS DECIMAL(18, 2)))."
                )
                return Fault(column, _sql_field(row), message, {"column": self._name(column)})
            date_field = "formula" if row.formula else "role_date_column" if row.kind_id else "date_column"
            if each.date_column and (fault := self._dates(Column(*each.date), date_field)):
                return fault
        return None

    def _dates(self, column: Column, field: str) -> Fault | None:
        names = {"column": self._name(column)}
        try:
            readings = {self.inspector.date_layouts(column, order) for order in self.orders.get(column) or [""]}
        except UnreadableDates as error:
            self.findings.layouts[column] = NO_LAYOUT
            return Fault(column, field, error.template, names)
        if len(readings) > 1:
            self.findings.layouts[column] = NO_LAYOUT
            return Fault(column, field, _("The metrics on %(column)s have different date formats."), names)
        (self.findings.layouts[column],) = readings
        return None

    def _repeating(self, join: Join, field: str) -> Fault:
        message = _(
            "Several rows of %(table)s have the same %(key)s, so a join to it would count rows twice."
            " Correct the data or the join, and sync the source."
        )
        names = {"table": self.source.tables[join.target_id].name, "key": ", ".join(join.target_columns)}
        return Fault(Column(join.target_id, join.target_columns[0]), field, message, names)

    def _reads(self, metric: MetricInfo) -> list[Column]:
        if not (reads := metric_reads(metric, self.source)):
            raise Invalid(str(_("No supported entity of this kind has a table in this role.")))
        self._require_present(reads)
        return sorted(reads)

    def _described(self, row: Join) -> JoinInfo:
        join = snapshot.describe_join(row)
        self._require_present(_key_columns(join))
        return join

    def _require_present(self, columns: Set[Column]) -> None:
        for table_id, name in columns:
            if table_id not in self.source.tables or (name and name not in self.source.tables[table_id].column_named):
                raise Invalid(str(_("This column is no longer in the source.")))

    def _is_text(self, row: Dimension) -> bool:
        return column_of(snapshot.describe_dimension(row), self.source).kind is Kind.TEXT

    def _name(self, column: Column) -> str:
        return f"{self.source.tables[column.table_id].name}.{column.name}"


def _key_columns(join: JoinInfo) -> set[Column]:
    own = {Column(join.table_id, name) for name in join.columns}
    return own | {Column(join.target_id, name) for name in join.target_columns}


def _sql_field(definition: Definition) -> str:
    if isinstance(definition, Metric):
        return "formula" if definition.formula else NON_FIELD_ERRORS if definition.filter else "aggregate"
    return "expression" if isinstance(definition, Dimension) else "target_columns"


def _definitions(source: Source) -> list[Definition]:
    """Joins come first, because a metric that needs one fails with it."""
    return [
        *Join.objects.filter(table__source=source),
        *Dimension.objects.filter(table__source=source)
        .select_related("column", "key_column")
        .prefetch_related("values"),
        *Metric.objects.filter(source=source).exclude(state=Metric.State.RETIRED),
    ]


def _checked_values(obj: Model) -> list[object]:
    return [getattr(obj, name) for name in CHECKED_FIELDS[type(obj)]]


def check_definitions(
    actor: Actor, source: Source, seconds: float = SECONDS_IN_A_SYNC, cancellation: Cancellation | None = None
) -> Findings:
    """Check all its definitions. Where you can, call it outside any transaction."""
    check = _Check(source, seconds, cancellation)
    if connection.in_atomic_block:
        findings = _run_in_save(actor, source, check, check.definitions)
    else:
        findings = check.run(check.definitions)
    with transaction.atomic():
        Source.lock(source.pk)
        was, now = (
            {each: (_checked_values(each), getattr(each, "state", "")) for each in rows}
            for rows in (check.definitions, _definitions(source))
        )
        if was != now:  # someone has saved meanwhile, so these findings may undo newer ones
            findings = Findings(finished=False, worth_retrying=True, queries=findings.queries)
        if findings.finished:  # a column that is no longer used for dates is not checked again
            unread = ColumnRow.objects.filter(table__source=source, date_layouts=list(NO_LAYOUT))
            findings.layouts = {Column(*each): () for each in unread.values_list("table", "name")} | findings.layouts
        _store(actor, source, findings)
    return findings


def require_holds(actor: Actor, metric: Metric) -> None:
    """Check a metric that is out of use, and raise `Invalid` unless it holds. Call it outside any transaction."""
    check = _Check(metric.source, SECONDS_IN_A_SYNC)
    check.metrics.setdefault(metric.pk, snapshot.describe_metric(metric, check.source))
    check.note_date_order(metric)
    findings = check.run([metric])
    if findings.faults or not findings.finished:
        _record(actor, metric.source, findings)
        message = _("It could not be checked against the source. Try again later.")
        raise Invalid(str(findings.faults.get(metric) or message))
    with transaction.atomic():
        Source.lock(metric.source_id)
        _store(actor, metric.source, replace(findings, verdicts={}))


def _run_in_save(actor: Actor, source: Source, check: _Check, definitions: Sequence[Definition]) -> Findings:
    if (attempts := retries.current.get()) is None:
        check.inspector.allow(retries.SECONDS_IN_A_SAVE)
        return check.run(definitions)
    check.inspector.answers = attempts.answers[source.url]
    check.inspector.allow(attempts.patience)
    findings = check.run(definitions)
    if findings.finished or findings.worth_retrying or attempts.seconds_left <= 0:
        return findings

    def finish(seconds: float) -> None:
        check.inspector.allow(seconds)
        check.findings = Findings()
        _record(actor, source, check.run(definitions))

    raise retries.SlowSource(finish)


@dataclass
class _Saved:
    """The definitions of one source that a transaction has written. Calling it checks them together."""

    actor: Actor
    source: Source
    keep_faulty: bool = False  # and treat them as a sync would
    objects: dict[Model, Model] = field(default_factory=dict)  # finds the caller's own instance

    def __call__(self) -> Iterator[batches.Fault]:
        check = _Check(self.source, retries.SECONDS_IN_A_SAVE)
        findings = _run_in_save(self.actor, self.source, check, check.affected_by(list(self.objects)))
        refused = {each: fault for each, fault in findings.faults.items() if each in self.objects}
        if self.keep_faulty or not refused:
            _store(self.actor, self.source, findings)
            return
        _record(self.actor, self.source, findings)
        for each, fault in refused.items():
            yield self.objects[each], ValidationError({fault.field: str(fault)})


def _after_save(earlier: Rule, actor: Actor, obj: Any, stored: Model | None) -> None:
    if earlier.after_save:
        earlier.after_save(actor, obj, stored)
    if stored and _checked_values(stored) == _checked_values(obj):
        return
    if (waiting := batches.waiting()) is None:
        for _obj, error in _Saved(actor, obj.source, objects={obj: obj})():
            raise error
        return
    # Put it last, after the checks that need no query.
    key = (_Saved, obj.source.pk)
    saved = waiting[key] = waiting.pop(key, _Saved(actor, obj.source, waiting.keep_faulty))
    assert isinstance(saved, _Saved)
    saved.objects[obj] = obj


def _store(actor: Actor, source: Source, findings: Findings) -> None:
    changed = 0
    for (table_id, name), layouts in findings.layouts.items():
        column = ColumnRow.objects.filter(table=table_id, name=name)
        changed += column.exclude(date_layouts=list(layouts)).update(date_layouts=list(layouts))
    for value in (True, False):
        dimensions = [pk for pk, varies in findings.varies.items() if varies is value]
        changed += Dimension.objects.filter(pk__in=dimensions, spelling_varies=not value).update(spelling_varies=value)
        repeating = [pk for pk, repeats in findings.repeats.items() if repeats is value]
        changed += Join.objects.filter(pk__in=repeating, repeats=not value).update(repeats=value)
    if changed:
        Revision.bump()
    checked.send(Source, actor=actor, source=source, findings=findings)
    _record(actor, source, findings)


def _record(actor: Actor, source: Source, findings: Findings) -> None:
    if not findings.queries:
        return
    details = {"queries": findings.queries, "faults": len(findings.faults), "finished": findings.finished}

    def record() -> AuditRecord:
        return audit.record(actor, audit.Event.DEFINITIONS_CHECKED, source, source_id=source.pk, **details)

    def restore() -> None:
        if not AuditRecord.objects.filter(number=entry.number, digest=entry.digest).exists():
            record()

    entry = record()
    retries.on_audited_exit(restore)


def register_rules() -> None:
    for model in CHECKED_FIELDS:
        rule = curation.rule_for(model)
        curation.register(model, replace(rule, after_save=partial(_after_save, rule)))
