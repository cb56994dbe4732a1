"""The metric query, and lists of records."""

from django.utils import timezone
from rest_framework.response import Response

from catalog.semantic.records import RecordRequest, read_records
from catalog.semantic.requests import MetricRequest, read_query
from governance.access import Access, access_of
from governance.gateway import QueryResult
from governance.metrics.queries import MetricRunner, vocabulary_of
from governance.workbench.quality import all_caveats
from portal.api.routes import Call, Routes
from portal.api.serializers import QueryResultSerializer, parsed

api = Routes("query")


@api.post("metrics/query", request=MetricRequest, returns=QueryResultSerializer, operation_id="metrics_query")
def query(call: Call) -> Response:
    """Compute metrics under the caller's grants. Values are exact; a column's `format` says how to show them."""
    request, access = parsed(MetricRequest, call.request.data), access_of(call.actor)
    asked = read_query(request, vocabulary_of(access, request.source), timezone.localdate())
    return _answer(MetricRunner(call.actor, access).figures(asked), access)


@api.post("metrics/records", request=RecordRequest, returns=QueryResultSerializer, operation_id="metrics_records")
def records(call: Call) -> Response:
    """List records, such as the products that are discontinued or the customers who never ordered."""
    request, access = parsed(RecordRequest, call.request.data), access_of(call.actor)
    asked = read_records(request, vocabulary_of(access, request.source), timezone.localdate())
    return _answer(MetricRunner(call.actor, access).records(asked), access)


def _answer(found: QueryResult, access: Access) -> Response:
    return Response(found.shown() | {"caveats": all_caveats(found, access)})
