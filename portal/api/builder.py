"""The calls behind the query builder. Each takes a metric query or a list of records, as a result's `query` has it."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from django.utils import timezone, translation
from django.utils.translation import gettext as _
from rest_framework import serializers

from agent.nlq.language import Language, language_named
from catalog.errors import Invalid
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.semantic import names
from catalog.semantic.definitions import fact_tables, is_dated
from catalog.semantic.display import cell_text
from catalog.semantic.query import Filter, MetricQuery, Op, RecordQuery, RowFilter, TermFilter, Threshold
from catalog.semantic.records import RecordRequest, read_records, write_records
from catalog.semantic.requests import MetricRequest, Reader, read_query, write_query
from catalog.text.normalize import fold
from governance.access import Access, access_of
from governance.metrics import exploring
from governance.metrics.queries import vocabulary_of
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, parsed

api = Routes("query")
Json = dict[str, Any]
Part = MetricInfo | DimensionInfo
Label = Callable[[Part], str]


class QueryDraftSerializer(Body):
    query = serializers.DictField(
        required=False, help_text="A metric query or a list. Without one, every metric is listed."
    )


class QueryPartSerializer(Body):
    name = serializers.CharField(help_text="As a query has it.")
    label = serializers.CharField(help_text="In the caller's language.")  # type: ignore[assignment]


class MetricChoiceSerializer(QueryPartSerializer):
    source = serializers.CharField()  # type: ignore[assignment]


class QueryFilterSerializer(Body):
    label = serializers.CharField()  # type: ignore[assignment]
    texts = serializers.ListField(child=serializers.CharField(), help_text="Its entries in the query's `filters`.")
    dimension = serializers.CharField(allow_null=True, help_text="Set if it keeps or leaves out a list of values.")
    values = QueryPartSerializer(many=True)
    negated = serializers.BooleanField()


class QueryChoicesSerializer(Body):
    query = serializers.DictField(allow_null=True, help_text="The query, with the names that the other fields use.")
    metrics = QueryPartSerializer(many=True)
    groups = QueryPartSerializer(many=True, help_text="Of a list of records, what is listed.")
    filters = QueryFilterSerializer(many=True)
    dated = serializers.BooleanField(help_text="Whether it can have a period or a grain.")
    fiscal = serializers.BooleanField(help_text="Whether the fiscal year differs from the calendar year.")
    metric_choices = MetricChoiceSerializer(many=True)
    dimension_choices = QueryPartSerializer(many=True)


class ValueSearchSerializer(Body):
    query = serializers.DictField()
    dimension = serializers.CharField(max_length=1000)
    contains = serializers.CharField(max_length=200, required=False, allow_blank=True)


class ValuesSerializer(Body):
    values = QueryPartSerializer(many=True)
    more = serializers.BooleanField()


class DrillSerializer(Body):
    query = serializers.DictField()
    cells = serializers.ListField(
        child=serializers.CharField(allow_null=True, allow_blank=True, max_length=900),
        help_text="The row's period and dimensions, in the order of its columns.",
    )


@api.post("metrics/choices", body=QueryDraftSerializer, returns=QueryChoicesSerializer, operation_id="metrics_choices")
def choices(call: Call) -> Json:
    """Name the parts of a metric query, and list the metrics and dimensions that fit it. No query runs."""
    access = access_of(call.actor)
    if given := call.body.get("query"):
        return _described(_read(given, access), access)
    metrics = [choice for source in access.sources.values() for choice in _all_metrics(source)]
    empty: Json = {"metrics": [], "groups": [], "filters": [], "dimension_choices": []}
    return empty | {"query": None, "dated": False, "fiscal": False, "metric_choices": metrics}


@api.post("metrics/values", body=ValueSearchSerializer, returns=ValuesSerializer, operation_id="metrics_values")
def values(call: Call) -> Json:
    """List the first 100 values of a dimension that contain a text, read live under the caller's grants."""
    access = access_of(call.actor)
    query = _read(call.body["query"], access)
    metrics, home = (query.metrics, 0) if isinstance(query, MetricQuery) else ((), query.dimensions[0].table_id)
    dimension = Reader(query.source, metrics, vocabulary_of(access), home).dimension(call.body["dimension"])
    contains = call.body.get("contains", "")
    if dimension.kind:
        entities = (each for each in query.source.entities if each.kind is dimension.kind)
        keys = (each.key for each in entities if any(fold(contains) in fold(name) for name in each.names))
        return {"values": [_value(query.source, dimension, key) for key in keys], "more": False}
    if not (dimension.table_id and exploring.is_clear(access, query.source, dimension)):
        raise Invalid(_("The values of %(dimension)s cannot be listed for you.") % {"dimension": dimension.name})
    found, more = exploring.values_of(call.actor, query.source, dimension, contains)
    return {"values": [_value(query.source, dimension, value) for value in found], "more": more}


@api.post("metrics/drill", body=DrillSerializer, returns=QueryChoicesSerializer, operation_id="metrics_drill")
def drill(call: Call) -> Json:
    """Narrow a metric query to one row of its result, and list what that can be grouped by."""
    access, cells = access_of(call.actor), call.body["cells"]
    query = _read_metrics(call.body["query"], access)
    narrowed = exploring.narrowed(query, cells)
    exploring.require_one_member(call.actor, query, cells)
    return _described(narrowed, access)


def _read(given: Json, access: Access) -> MetricQuery | RecordQuery:
    if "list" not in given:
        return _read_metrics(given, access)
    request = parsed(RecordRequest, given)
    return read_records(request, vocabulary_of(access, request.source), timezone.localdate())


def _read_metrics(given: Json, access: Access) -> MetricQuery:
    request = parsed(MetricRequest, given)
    return read_query(request, vocabulary_of(access, request.source), timezone.localdate())


def _language() -> Language:
    return language_named(translation.get_language())


def _labels(source: SourceInfo, parts: Iterable[Part]) -> Label:
    """Those that would be called the same are told apart by their tables."""
    plain = {each: _language().label(each, source) for each in parts}
    uses = Counter((type(each), text.casefold()) for each, text in plain.items())

    def label(part: Part) -> str:
        text = plain.get(part) or _language().label(part, source)
        if uses[type(part), text.casefold()] < 2 or part.table_id not in source.tables:
            return text
        return f"{text} ({source.short_name(source.tables[part.table_id])})"

    return label


def _described(query: MetricQuery | RecordQuery, access: Access) -> Json:
    source, dimensions = query.source, exploring.fitting_dimensions(access, query)
    label = _labels(source, [*source.offered_metrics, *dimensions])
    dimensions.sort(key=lambda each: fold(label(each)))

    def parts(given: Iterable[str], things: Iterable[Part]) -> list[Json]:
        return [{"name": name, "label": label(thing)} for name, thing in zip(given, things, strict=True)]

    conditions: list[RowFilter | Threshold]
    if isinstance(query, MetricQuery):
        written, metrics, others = write_query(query), query.metrics, exploring.fitting_metrics(query)
        conditions, groups = [*query.filters, *query.thresholds], parts(written.get("group_by", []), query.dimensions)
        named = written["metric"]
    else:
        activity = query.activity or MetricQuery(source, ())
        written, metrics, others = write_records(query), activity.metrics, []
        conditions, listed = [*query.filters, *activity.filters], written["list"]
        groups = (
            parts(listed, query.dimensions) if query.dimensions[0].id else [{"name": listed[0], "label": listed[0]}]
        )
        named = write_query(activity).get("metric", [])
    return {
        "query": written,
        "metrics": parts(named, metrics),
        "groups": groups,
        "filters": [_filter(each, source, label) for each in conditions],
        "dated": bool(metrics) and all(is_dated(metric, source) for metric in metrics),
        "fiscal": source.calendar.fiscal_year_start != 1,
        "metric_choices": _metric_choices(others, source, label),
        "dimension_choices": parts([names.reference(each, source) for each in dimensions], dimensions),
    }


def _all_metrics(source: SourceInfo) -> list[Json]:
    metrics = [each for each in source.offered_metrics if fact_tables([each], source)]
    return _metric_choices(metrics, source, _labels(source, metrics))


def _metric_choices(metrics: Iterable[MetricInfo], source: SourceInfo, label: Label) -> list[Json]:
    ordered = sorted(metrics, key=lambda each: fold(label(each)))
    return [{"name": names.reference(each, source), "label": label(each), "source": source.name} for each in ordered]


def _value(source: SourceInfo, dimension: DimensionInfo, value: str) -> Json:
    if dimension.kind:
        entity = next(each for each in source.entities if each.key == value)
        return {"name": value, "label": _language().entity_label(entity)}
    period = dimension.name if dimension in (names.WEEKDAY, names.MONTH_OF_YEAR) else dimension.grain
    shown = period and cell_text(value, {"period": period})
    return {"name": value, "label": shown or _language().value_label(dimension, value)}


def _filter(given: RowFilter | Threshold, source: SourceInfo, label: Label) -> Json:
    if isinstance(given, Threshold):
        alone = MetricQuery(source, (), thresholds=(given,))
    else:
        alone = MetricQuery(source, (), filters=(given,))
    dimension, listed = None, []
    match given:
        case TermFilter(term):
            text = term.name
        case Threshold(metric, op, value):
            text = f"{label(metric)} {op} {value:,f}"
        case Filter(op=Op.NULL | Op.NOT_NULL):
            message = _("%(dimension)s has no value") if given.op is Op.NULL else _("%(dimension)s has a value")
            text = message % {"dimension": label(given.dimension)}
        case Filter():
            listed = [_value(source, given.dimension, each) for each in given.values]
            sign = ":" if given.op is Op.EQ else f" {given.op}"
            text = f"{label(given.dimension)}{sign} {', '.join(each['label'] for each in listed)}"
            if given.op is Op.EQ:
                dimension = names.reference(given.dimension, source)
    return {
        "label": _("Without %(condition)s") % {"condition": text} if given.negated else text,
        "texts": write_query(alone)["filters"],
        "dimension": dimension,
        "values": listed,
        "negated": given.negated,
    }
