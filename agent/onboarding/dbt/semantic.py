"""Translates dbt's semantic models and metrics into joins, dimensions and metrics. Jinja is parsed, never rendered."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import permutations
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from agent.onboarding.dbt.semantic_schema import (
    Aggregation,
    Element,
    Input,
    Metric,
    Relation,
    SemanticModel,
)
from catalog.engines import dialect_of
from catalog.errors import Invalid, StewardError
from catalog.info import DimensionInfo, JoinInfo, MetricInfo, SourceInfo, TableInfo
from catalog.semantic.calendar import Grain, Span
from catalog.semantic.definitions import MAX_DEPTH

_CALL = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_NAME_OR_STRING = re.compile(r"""'(?:[^']|'')*'|["`]([^"`]+)["`]|([^\W\d]\w*+)(?!\s*\()""")
_DAY_OF = re.compile(
    r"cast\((.+) as (?:date|timestamp)\)|date_trunc\('day', *(.+)\)|date\((.+)\)|(.+)::(?:date|timestamp)", re.I
)
_AGGREGATES = {
    "sum": "SUM({})",
    "min": "MIN({})",
    "max": "MAX({})",
    "average": "AVG({})",
    "count": "COUNT({})",
    "count_distinct": "COUNT(DISTINCT {})",
    "sum_boolean": "SUM(CASE WHEN {} THEN 1 ELSE 0 END)",
    "median": "MEDIAN({})",
}


Named = TypeVar("Named", SemanticModel, Metric)


@dataclass
class Translation:
    """Nothing here has an id or has been checked. A metric comes after those that it is built on."""

    joins: list[JoinInfo] = field(default_factory=list)
    dimensions: list[DimensionInfo] = field(default_factory=list)
    metrics: list[MetricInfo] = field(default_factory=list)
    inputs: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by metric
    skipped: list[tuple[str, str]] = field(default_factory=list)  # what, and why


def translate(
    models: list[SemanticModel], metrics: list[Metric], source: SourceInfo, table_of: Callable[[Relation], TableInfo]
) -> Translation:
    """`table_of` raises a `StewardError` for a table that the source lacks."""
    return _Translator(models, metrics, source, table_of).run()


class _Translator:
    def __init__(
        self,
        models: list[SemanticModel],
        metrics: list[Metric],
        source: SourceInfo,
        table_of: Callable[[Relation], TableInfo],
    ) -> None:
        self.made = Translation()
        # MySQL may take a name in double quotes for a string, so a definition cannot have one there.
        self.mark = "`" if "`" in dialect_of(source).quoted_name else '"'
        self.models, self.metrics = self._by_name(models), self._by_name(metrics)
        models = list(self.models.values())
        self.measures = {
            m.name: m.model_copy(update={"semantic_model": each.name}) for each in models for m in each.measures
        }
        self.tables: dict[str, TableInfo] = {}
        self.done: dict[str, bool] = {}  # by metric: whether it was translated
        self.open: list[str] = []  # the metrics being translated, each an input of the one before
        self.used: set[str] = set()  # measures
        self.coarse: dict[str, Grain] = {}  # of the metrics whose dates are weeks, months or longer
        for model in models:
            with self._or_skip(model.name):
                self.tables[model.name] = table_of(model.node_relation)

    def run(self) -> Translation:
        found = [self.models[name] for name in self.tables]
        for model, target in permutations(found, 2):
            self._joins(model, target)
        for model in found:
            for element in (*model.entities, *model.dimensions):
                with self._or_skip(f"{model.name}.{element.name}"):
                    self._dimension(model, element)
        for name in self.metrics:
            self._metric(name)
        self.used |= {each.type_params.measure.name for each in self.metrics.values() if each.type_params.measure}
        for name, measure in self.measures.items():
            if name not in self.used and name not in self.metrics:
                reason = _("It is a measure that no metric is built on.")
                self.made.skipped.append((f"{measure.semantic_model}.{name}", reason))
        return self.made

    def _quote(self, name: str) -> str:
        if "__" in name and re.fullmatch(r"[a-z]\w*", name):  # no keyword has two underscores
            return name
        return self.mark + name.replace(self.mark, self.mark * 2) + self.mark

    def _by_name(self, entries: list[Named]) -> dict[str, Named]:
        found: dict[str, Named] = {}
        for entry in entries:
            if found.setdefault(entry.name, entry) != entry:
                reason = _("The manifest defines it twice, in different ways. The first is used.")
                self.made.skipped.append((entry.name, reason))
        return found

    @contextmanager
    def _or_skip(self, subject: str) -> Iterator[None]:
        try:
            yield
        except StewardError as error:
            self.made.skipped.append((subject, error.message))

    def _column(self, model: SemanticModel, element: Element) -> str:
        """Return "" if it is an expression."""
        sql = (element.expr or element.name).strip()
        if element.type == "time" and (inner := _DAY_OF.fullmatch(sql)):
            sql = next(filter(None, inner.groups())).strip()
        column = self.tables[model.name].find_column(sql.strip('"`'))
        return column.name if column else ""

    def _required_column(self, model: SemanticModel, elements: list[Element], name: str) -> str:
        element = next((each for each in elements if each.name == name), None)
        if column := element and self._column(model, element):
            return column
        raise Invalid(_("%(name)s is not a plain column of %(model)s.") % {"name": name, "model": model.name})

    def _joins(self, model: SemanticModel, target: SemanticModel) -> None:
        keys = {each.name: each.type for each in target.entities if each.type != "foreign"}
        partitions = {each.name for each in model.dimensions if each.is_partition}
        partitions &= {each.name for each in target.dimensions if each.is_partition}
        for entity in (each for each in model.entities if each.name in keys):
            with self._or_skip(f"{model.name} → {target.name} ({entity.name})"):
                if keys[entity.name] == "natural" or any(
                    d.type_params.get("validity_params") for d in target.dimensions
                ):
                    raise Invalid(_("Its rows are valid for a time each, and a join here has one row for each key."))
                own, theirs = (
                    (
                        self._required_column(side, side.entities, entity.name),
                        *(self._required_column(side, side.dimensions, name) for name in sorted(partitions)),
                    )
                    for side in (model, target)
                )
                ends = self.tables[model.name].id, own, self.tables[target.name].id, theirs
                if ends[:2] != ends[2:]:  # two semantic models may be on one table
                    self.made.joins.append(JoinInfo(*ends, name=entity.name))

    def _dimension(self, model: SemanticModel, element: Element) -> None:
        column, table = self._column(model, element), self.tables[model.name]
        owners = [model.primary, *(each.name for each in model.entities if each.type == "unique")]
        qualified = [f"{owner}__{element.name}" for owner in owners if owner and owner != element.name]
        is_entity = element in model.entities
        name, *synonyms = dict.fromkeys([element.name, *qualified] if is_entity else [*qualified, element.name])
        joined = any(join.name == model.primary and join.target_id == table.id for join in self.made.joins)
        unit = str(element.type_params.get("time_granularity", "")).lower()
        self.made.dimensions.append(
            DimensionInfo(
                0,
                name,
                table.id,
                column,
                synonyms=tuple(dict.fromkeys(filter(None, [*synonyms, element.label]))),
                description=element.description,
                expression="" if column else element.expr or element.name,
                via=(model.primary,) if joined and not is_entity else (),
                exact=is_entity,
                grain=unit if unit in list(Grain) else "",
            )
        )

    def _metric(self, name: str) -> None:
        if name in self.metrics and name not in self.done:
            self.done[name], metric = False, self.metrics[name]
            self.open.append(name)
            with self._or_skip(name):
                synonyms = (metric.label,) if metric.label and metric.label != name else ()
                named = MetricInfo(
                    0, name, synonyms=synonyms, description=metric.description, input_only=metric.type_params.is_private
                )
                defined = (
                    self._simple(named, metric)
                    if metric.type == "simple"
                    else replace(named, formula=self._formula(metric))
                )
                self.made.metrics.append(defined)
                self.done[name] = True
            self.open.pop()

    def _built_on(self, name: str) -> str:
        """Translate an input of the metric at hand, and return its name as SQL."""
        if name in self.open:
            cycle = " → ".join([*self.open[self.open.index(name) :], name])
            raise Invalid(_("A metric cannot be built on itself: %(cycle)s.") % {"cycle": cycle})
        if len(self.open) <= MAX_DEPTH:
            self._metric(name)
        if not self.done.get(name):
            raise not_imported(name)
        self.made.inputs[self.open[-1]].append(name)
        return self._quote(name)

    def _simple(self, named: MetricInfo, metric: Metric) -> MetricInfo:
        given = metric.type_params
        if own := given.metric_aggregation_params:
            options = Input(
                name=metric.name, join_to_timespine=given.join_to_timespine, fill_nulls_with=given.fill_nulls_with
            )
            return self._aggregated(
                named, own.model_copy(update={"expr": given.expr or metric.name}), options, metric.filter
            )
        measure = _present(given.measure)
        return self._aggregated(named, self._measure(measure.name), measure, [*measure.filter, *metric.filter])

    def _measure(self, name: str) -> Aggregation:
        if name not in self.measures:
            raise not_imported(name)
        self.used.add(name)
        return self.measures[name]

    def _aggregated(self, named: MetricInfo, given: Aggregation, options: Input, filters: list[str]) -> MetricInfo:
        if given.semantic_model not in self.tables:
            raise not_imported(given.semantic_model)
        model, agg, value = self.models[given.semantic_model], given.agg.lower(), given.expr or given.name
        if agg == "percentile":
            aggregate = _percentile(given.agg_params, value)
        elif agg in _AGGREGATES:
            aggregate = _AGGREGATES[agg].format(value)
        else:
            raise Invalid(_("Steward does not know the aggregation %(name)s.") % {"name": given.agg})
        time = given.agg_time_dimension or model.defaults.get("agg_time_dimension") or ""
        day = self._required_column(model, model.dimensions, time) if time else ""
        unit = next((each.type_params.get("time_granularity") for each in model.dimensions if each.name == time), "")
        if str(unit).lower() in list(Grain)[1:]:
            self.coarse[named.name] = Grain(str(unit).lower())
        if balance := given.non_additive_dimension:
            if self._required_column(model, model.dimensions, balance.name) != day:
                raise Invalid(_("Its first or last value is taken by another date than the metric's own."))
            per = tuple(self._required_column(model, model.entities, name) for name in balance.window_groupings)
            named = replace(
                named, balance="last" if balance.window_choice.lower() == "max" else "first", balance_per=per
            )
        return replace(
            named,
            table_id=self.tables[model.name].id,
            aggregate=aggregate,
            filter=self._condition(filters, time),
            date_column=day,
            empty_value=options.fill_nulls_with,
            every_period=options.join_to_timespine,
        )

    def _formula(self, metric: Metric) -> str:
        given = metric.type_params
        if metric.type == "ratio":
            return " / ".join(
                self._input(_present(each), metric.filter) for each in (given.numerator, given.denominator)
            )
        if metric.type == "derived":
            inputs = {(each.alias or each.name).lower(): self._input(each, metric.filter) for each in given.metrics}
            return _NAME_OR_STRING.sub(
                lambda found: inputs.get((found[1] or found[2] or "").lower(), found[0]), given.expr
            )
        if metric.type == "cumulative":
            running = given.cumulative_type_params
            base, value = self._events(running.metric, given.measure, metric.filter), running.period_agg.lower()
            if window := running.window or given.window:
                return f"rolling({base}, {_span(window)}, '{value}')"
            if since := running.grain_to_date or given.grain_to_date:
                return f"since_start_of({base}, {_grain(since)}, '{value}')"
            return f"cumulative({base}, '{value}')"
        if metric.type == "conversion" and (steps := given.conversion_type_params):
            arguments = [
                self._events(steps.base_metric, steps.base_measure, metric.filter),
                self._events(steps.conversion_metric, steps.conversion_measure, []),
                self._quote(steps.entity),
                *(
                    f"{self._quote(each.base_property)} = {self._quote(each.conversion_property)}"
                    for each in steps.constant_properties
                ),
                *([_span(steps.window)] if steps.window else []),
            ]
            if grains := [self.coarse[name] for name in self.made.inputs[metric.name] if name in self.coarse]:
                arguments.append(_grain(max(grains, key=list(Grain).index)))
            function = "conversions" if steps.calculation.lower() == "conversions" else "conversion_rate"
            return f"{function}({', '.join(arguments)})"
        raise Invalid(_("Steward does not know the metric type %(name)s.") % {"name": metric.type})

    def _events(self, metric: Input | None, measure: Input | None, filters: list[str]) -> str:
        """The older spec builds on a measure, which becomes a metric that is only an input."""
        if metric:
            return self._input(metric, filters)
        measure = _present(measure)
        marks = [
            "measure",
            "every period" * measure.join_to_timespine,
            f"or {measure.fill_nulls_with}" * (measure.fill_nulls_with is not None),
        ]
        name = f"{measure.name} ({', '.join(filter(None, marks))})"
        if name not in self.done:
            source = self._measure(measure.name)
            named = MetricInfo(0, name, description=source.description, input_only=True)
            self.made.metrics.append(self._aggregated(named, source, measure, []))
            self.done[name] = True
        return self._input(measure.model_copy(update={"name": name}), filters)

    def _input(self, given: Input, filters: list[str]) -> str:
        sql = self._built_on(given.name)
        if condition := self._condition([*given.filter, *filters]):
            sql = f"filtered({sql}, {condition})"
        if given.offset_window:
            sql = f"ago({sql}, {_span(given.offset_window)})"
        return f"at_start_of({sql}, {_grain(given.offset_to_grain)})" if given.offset_to_grain else sql

    def _condition(self, templates: list[str], time: str = "") -> str:
        """`time` is the dimension that metric_time stands for, where that is one."""
        conditions = [
            _CALL.sub(lambda found: self._reference(found[1], time), each).strip() for each in dict.fromkeys(templates)
        ]
        if any("{%" in each or "{{" in each for each in conditions):
            raise _unread(next(each for each in conditions if "{%" in each or "{{" in each))
        return conditions[0] if len(conditions) == 1 else " AND ".join(f"({each})" for each in conditions)

    def _reference(self, jinja: str, time: str) -> str:
        """Jinja's calls are written as Python's are, so Python's parser reads them. Nothing is evaluated."""
        try:
            call, options = ast.parse(jinja.strip(), mode="eval").body, {}
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "grain":
                options["time_granularity_name"], call = ast.literal_eval(call.args[0]), call.func.value
            if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
                raise _unread(jinja)
            order = {
                "Dimension": ["entity_path"],
                "Entity": ["entity_path"],
                "Metric": ["group_by"],
                "TimeDimension": ["time_granularity_name", "entity_path"],
            }[call.func.id]
            options |= zip(["name", *order], map(ast.literal_eval, call.args), strict=False)
            options |= {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
            if not options.keys() <= {"name", "time_granularity_name", *order}:
                raise _unread(jinja)
            if call.func.id == "Metric":
                (member,) = options["group_by"]
                return f"metric_by({self._built_on(options['name'])}, {self._quote(member)})"
            name = "__".join(
                [
                    *options.get("entity_path", ()),
                    options["name"],
                    *filter(None, [options.get("time_granularity_name", "").lower()]),
                ]
            )
            if name == "metric_time__day":
                name = "metric_time"
            elif time and name.startswith("metric_time__"):
                name = time + name.removeprefix("metric_time")
            return self._quote(name)
        except (SyntaxError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise _unread(jinja) from None


def _percentile(options: dict[str, Any], value: str) -> str:
    """An approximate one is computed exactly."""
    try:
        fraction = Decimal(str(options["percentile"]))
        fraction = fraction / 100 if fraction > 1 else fraction
    except (KeyError, ArithmeticError):
        raise _incomplete() from None
    kind = "DISC" if options.get("use_discrete_percentile") else "CONT"
    return f"PERCENTILE_{kind}({fraction}) WITHIN GROUP (ORDER BY {value})"


def _span(text: str) -> str:
    _grain(text.rpartition(" ")[2].rstrip("s"))
    Span.read(text)
    return f"'{text.lower()}'"


def _grain(unit: str) -> str:
    if unit.lower() not in list(Grain):
        raise Invalid(_("It counts time in %(unit)s, and Steward's periods run from a day to a year.") % {"unit": unit})
    return f"'{unit.lower()}'"


def _present(given: Input | None) -> Input:
    if given is None:
        raise _incomplete()
    return given


def _incomplete() -> Invalid:
    return Invalid(_("Its definition in the manifest is incomplete."))


def not_imported(name: str) -> Invalid:
    return Invalid(_("It is built on %(name)s, which is not imported.") % {"name": name})


def _unread(jinja: str) -> Invalid:
    message = _("Its filter holds Jinja other than Dimension, TimeDimension, Entity and Metric: %(jinja)s")
    return Invalid(message % {"jinja": jinja.strip()[:100]})
