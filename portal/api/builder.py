"""The calls behind the query builder. Each takes a metric query, as a result's `query` has it."""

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
from catalog.semantic.query import Filter, MetricQuery, Op, RowFilter, TermFilter, Threshold
from catalog.semantic.requests import MetricRequest, Reader, read_query, write_query
from catalog.text.normalize import fold
from governance.access import Access, access_of
from governance.metrics import exploring
from governance.metrics.queries import vocabulary_of
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, parsed

api = Routes("query")
Json = dict[str, Any]


class QueryDraftSerializer(Body):
    query = serializers.DictField(required=False, help_text="A metric query. Without one, every metric is listed.")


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
    groups = QueryPartSerializer(many=True)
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
    offered = ((source, each) for source in access.sources.values() for each in source.offered_metrics)
    metrics = [_metric_choice(each, source) for source, each in offered if fact_tables([each], source)]
    empty: Json = {"metrics": [], "groups": [], "filters": [], "dimension_choices": []}
    return empty | {"query": None, "dated": False, "fiscal": False, "metric_choices": metrics}


@api.post("metrics/values", body=ValueSearchSerializer, returns=ValuesSerializer, operation_id="metrics_values")
def values(call: Call) -> Json:
    """List the first 100 values of a dimension that contain a text, read live under the caller's grants."""
    access = access_of(call.actor)
    query = _read(call.body["query"], access)
    dimension = Reader(query.source, query.metrics, vocabulary_of(access)).dimension(call.body["dimension"])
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
    query = _read(call.body["query"], access)
    narrowed = exploring.narrowed(query, cells)
    exploring.require_one_member(call.actor, query, cells)
    return _described(narrowed, access)


def _read(given: Json, access: Access) -> MetricQuery:
    request = parsed(MetricRequest, given)
    return read_query(request, vocabulary_of(access, request.source), timezone.localdate())


def _language() -> Language:
    return language_named(translation.get_language())


def _described(query: MetricQuery, access: Access) -> Json:
    source, written = query.source, write_query(query)

    def parts(given: list[str], things: tuple[MetricInfo | DimensionInfo, ...]) -> list[Json]:
        pairs = zip(given, things, strict=True)
        return [{"name": name, "label": _language().label(thing, source)} for name, thing in pairs]

    dimensions = tuple(exploring.fitting_dimensions(access, query))
    conditions: list[RowFilter | Threshold] = [*query.filters, *query.thresholds]
    return {
        "query": written,
        "metrics": parts(written["metric"], query.metrics),
        "groups": parts(written.get("group_by", []), query.dimensions),
        "filters": [_filter(each, query) for each in conditions],
        "dated": all(is_dated(metric, source) for metric in query.metrics),
        "fiscal": source.calendar.fiscal_year_start != 1,
        "metric_choices": [_metric_choice(each, source) for each in exploring.fitting_metrics(query)],
        "dimension_choices": parts([names.reference(each, source) for each in dimensions], dimensions),
    }


def _metric_choice(metric: MetricInfo, source: SourceInfo) -> Json:
    return {"name": names.reference(metric, source), "label": _language().label(metric, source), "source": source.name}


def _value(source: SourceInfo, dimension: DimensionInfo, value: str) -> Json:
    if dimension.kind:
        entity = next(each for each in source.entities if each.key == value)
        return {"name": value, "label": _language().entity_label(entity)}
    period = dimension.name if dimension in (names.WEEKDAY, names.MONTH_OF_YEAR) else dimension.grain
    shown = period and cell_text(value, {"period": period})
    return {"name": value, "label": shown or _language().value_label(dimension, value)}


def _filter(given: RowFilter | Threshold, query: MetricQuery) -> Json:
    source, label = query.source, _language().label
    if isinstance(given, Threshold):
        alone = MetricQuery(source, query.metrics, thresholds=(given,))
    else:
        alone = MetricQuery(source, query.metrics, filters=(given,))
    dimension, listed = None, []
    match given:
        case TermFilter(term):
            text = term.name
        case Threshold(metric, op, value):
            text = f"{label(metric, source)} {op} {value:,f}"
        case Filter(op=Op.NULL | Op.NOT_NULL):
            message = _("%(dimension)s has no value") if given.op is Op.NULL else _("%(dimension)s has a value")
            text = message % {"dimension": label(given.dimension, source)}
        case Filter():
            listed = [_value(source, given.dimension, each) for each in given.values]
            sign = ":" if given.op is Op.EQ else f" {given.op}"
            text = f"{label(given.dimension, source)}{sign} {', '.join(each['label'] for each in listed)}"
            if given.op is Op.EQ:
                dimension = names.reference(given.dimension, source)
    return {
        "label": _("Without %(condition)s") % {"condition": text} if given.negated else text,
        "texts": write_query(alone)["filters"],
        "dimension": dimension,
        "values": listed,
        "negated": given.negated,
    }
