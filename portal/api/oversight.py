"""What admins oversee: cost, compliance, retention, the audit trail and status."""

import json
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import filters, serializers, viewsets
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agent.llm import cost as llm_cost
from agent.models import ModelPrice
from governance import compliance, retention
from governance.actors import EntryPoint
from governance.audit import Event
from governance.compliance import audit_trail
from governance.compliance.audit_trail import Showing
from governance.compliance.periods import Period
from governance.models import AuditRecord
from portal.api.curated.base import MAX_ID
from portal.api.pagination import page_of
from portal.api.serializers import Body
from portal.http.context import actor_of
from portal.ops.status import Kind, State, status
from portal.transfer import reports
from portal.transfer.sheets.exporting import XLSX_TYPE

# Cost, and the prices of models.

_PRICE: dict[str, Any] = {"max_digits": 12, "decimal_places": 6, "help_text": "For a million tokens."}


class Days(Body):
    since = serializers.DateField(required=False, help_text="30 days are covered if it is left out.")
    until = serializers.DateField(required=False, help_text="Included; today if it is left out.")


class CostFilter(Days):
    by = serializers.ListField(
        child=serializers.ChoiceField(llm_cost.DIMENSIONS),
        required=False,
        help_text="Repeat it for several; all by default.",
    )


class CostLineSerializer(serializers.Serializer[Any]):
    day = serializers.DateField(allow_null=True)
    user = serializers.CharField(allow_null=True)
    model = serializers.CharField(allow_null=True, help_text="Null for queries, which belong to no model.")
    calls = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    cost = serializers.CharField(allow_null=True, help_text="An exact decimal. Null if no token has a price.")
    unpriced_tokens = serializers.IntegerField(help_text="Those that `cost` leaves out.")
    queries = serializers.IntegerField()
    query_seconds = serializers.FloatField()


def _summary(request: Request) -> tuple[llm_cost.Summary, list[llm_cost.Dimension]]:
    given = CostFilter.read(request.query_params)
    by = given.pop("by", None) or list(llm_cost.DIMENSIONS)
    return llm_cost.summarise(actor_of(request, EntryPoint.REST), Period.of(**given)), by


class Cost(GenericAPIView[Any]):
    @extend_schema(tags=["cost"], parameters=[CostFilter], responses=CostLineSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Tokens, cost and query time: everyone's for an admin, or else the caller's own."""
        summary, by = _summary(request)
        return page_of(self, summary.by(*by), CostLineSerializer)


@extend_schema(tags=["cost"], parameters=[CostFilter], responses={(200, "text/csv"): OpenApiTypes.STR})
@api_view(["GET"])
def cost_csv(request: Request) -> HttpResponse:
    return reports.cost_file(*_summary(request))


class PriceSerializer(Body):
    id = serializers.IntegerField(read_only=True)
    model = serializers.CharField(max_length=220, help_text="As provider:name.")
    input_price = serializers.DecimalField(**_PRICE)
    output_price = serializers.DecimalField(**_PRICE)
    since = serializers.DateField(required=False, help_text="Today; for a model's first price, its first use.")


@extend_schema(tags=["cost"])
class Prices(ListAPIView[ModelPrice]):
    """A price holds from its day until the model's next one. Posting one for the same day replaces it."""

    serializer_class = PriceSerializer
    queryset = ModelPrice.objects.none()  # for the OpenAPI generator, which has no caller

    def get_queryset(self) -> QuerySet[ModelPrice]:
        return llm_cost.list_prices(actor_of(self.request, EntryPoint.REST))

    @extend_schema(responses={201: PriceSerializer})
    def post(self, request: Request) -> Response:
        price = llm_cost.set_price(actor_of(request, EntryPoint.REST), **PriceSerializer.read(request.data))
        return Response(PriceSerializer(price).data, status=201)


@extend_schema(tags=["cost"], responses={204: None})
@api_view(["DELETE"])
def one_price(request: Request, price_id: int) -> Response:
    llm_cost.delete_price(actor_of(request, EntryPoint.REST), price_id)
    return Response(status=204)


# The compliance report.


class ReportFilter(Days):
    source = serializers.CharField(required=False, max_length=64, help_text="Its name.")  # type: ignore[assignment]
    search = serializers.CharField(required=False, max_length=200, help_text="A user, table or column.")


class ReportFileFilter(ReportFilter):
    section = serializers.ChoiceField(compliance.SECTIONS, required=False, help_text="As CSV; or else all, as XLSX.")


class PlaceSerializer(serializers.Serializer[Any]):
    source = serializers.CharField()  # type: ignore[assignment]
    table = serializers.CharField()
    column = serializers.CharField()


class ExposureSerializer(PlaceSerializer):
    user = serializers.CharField()
    sees = serializers.CharField(help_text="clear, or the mask: partial or full.")
    all_rows = serializers.BooleanField()


class ReadingSerializer(PlaceSerializer):
    user = serializers.CharField()
    certain = serializers.BooleanField(help_text="False for older records, which name the table but no column.")
    queries = serializers.IntegerField()
    first = serializers.DateTimeField()
    last = serializers.DateTimeField()


class UnreviewedSerializer(PlaceSerializer):
    reason = serializers.CharField(help_text="flagged, or why it has no sample: due, empty or failed.")
    found = serializers.CharField()


def _period(given: dict[str, Any]) -> Period:
    return Period.of(given.pop("since", None), given.pop("until", None))


def _section(section: compliance.Section, serializer: type[PlaceSerializer]) -> Any:
    class Rows(GenericAPIView[Any]):
        @extend_schema(tags=["compliance"], parameters=[ReportFilter], responses=serializer(many=True))
        def get(self, request: Request) -> Response:
            """One list of the compliance report, for the caller's own sources."""
            given = ReportFilter.read(request.query_params)
            rows = compliance.view_report(actor_of(request, EntryPoint.REST), _period(given), **given).rows(section)
            return page_of(self, rows, serializer)

    return path(f"compliance/{section}", Rows.as_view())


@extend_schema(
    tags=["compliance"],
    parameters=[ReportFileFilter],
    responses={(200, XLSX_TYPE): OpenApiTypes.BINARY, (200, "text/csv"): OpenApiTypes.STR},
)
@api_view(["GET"])
def compliance_file(request: Request) -> HttpResponse:
    given = ReportFileFilter.read(request.query_params)
    section = given.pop("section", None)
    return reports.compliance_file(
        compliance.export_report(actor_of(request, EntryPoint.REST), _period(given), **given), section
    )


# Retention rules.


class RetentionSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(source="target.name")
    days = serializers.IntegerField(allow_null=True, help_text="Null: kept for ever.")
    floor = serializers.IntegerField(source="target.floor", help_text="The fewest days that can be set.")
    older_than = serializers.DateTimeField(allow_null=True)
    due = serializers.IntegerField(allow_null=True, help_text="How many a run would remove now. For admins.")


class RetentionDays(Body):
    days = serializers.IntegerField()


class RetentionRules(GenericAPIView[Any]):
    @extend_schema(tags=["retention"], responses=RetentionSerializer(many=True))
    def get(self, request: Request) -> Response:
        policies = retention.list_policies(actor_of(request, EntryPoint.REST))
        return page_of(self, policies, RetentionSerializer)


@extend_schema(tags=["retention"])
class OneRule(APIView):
    @extend_schema(request=RetentionDays, responses=RetentionSerializer)
    def put(self, request: Request, kind: str) -> Response:
        """Nothing is removed until the retention pipeline runs. A new rule schedules it daily."""
        policy = retention.set_rule(actor_of(request, EntryPoint.REST), kind, **RetentionDays.read(request.data))
        return Response(RetentionSerializer(policy).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, kind: str) -> Response:
        retention.set_rule(actor_of(request, EntryPoint.REST), kind, None)
        return Response(status=204)


@extend_schema(tags=["retention"], parameters=[RetentionDays], responses=RetentionSerializer)
@api_view(["GET"])
def preview(request: Request, kind: str) -> Response:
    """What such a rule would remove now."""
    policy = retention.preview(actor_of(request, EntryPoint.REST), kind, **RetentionDays.read(request.query_params))
    return Response(RetentionSerializer(policy).data)


# The audit trail, to read.

LOOKUPS = {"since": "at__gte", "until": "at__lt", "after": "number__gt"}


class RecordSerializer(serializers.ModelSerializer[AuditRecord]):
    details = serializers.SerializerMethodField()
    withheld = serializers.BooleanField(help_text="Values are left out, as the caller's grants do not show them.")

    class Meta:
        model = AuditRecord
        fields = audit_trail.COLUMNS

    def get_details(self, record: AuditRecord) -> dict[str, Any]:
        return json.loads(record.details)


class RecordFilter(Body):
    event = serializers.ChoiceField(Event.values, required=False)
    actor = serializers.CharField(required=False)
    door = serializers.ChoiceField([door.value for door in EntryPoint], required=False)
    request_id = serializers.CharField(required=False)
    source_id = serializers.IntegerField(required=False, min_value=0, max_value=MAX_ID)
    object_type = serializers.CharField(required=False, help_text="Such as catalog.column.")
    object_id = serializers.CharField(required=False)
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False, help_text="Exclusive.")
    after = serializers.IntegerField(
        required=False, min_value=0, max_value=MAX_ID, help_text="Those after this number, oldest first."
    )


class ShownSearch(filters.SearchFilter):
    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> QuerySet[Any]:
        return Showing(actor_of(request, EntryPoint.REST)).search(queryset, self.get_search_terms(request))


@extend_schema_view(list=extend_schema(parameters=[RecordFilter]))
class Records(viewsets.ReadOnlyModelViewSet[AuditRecord]):
    """The audit trail, newest first. Admins read all of it; a steward their own records and their sources'."""

    serializer_class = RecordSerializer
    queryset = AuditRecord.objects.none()  # for the OpenAPI generator, which has no caller
    filter_backends = [ShownSearch]
    lookup_value_regex = "[0-9]+"

    def get_object(self) -> AuditRecord:
        return Showing(actor_of(self.request, EntryPoint.REST)).record(super().get_object())

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return list(
            map(Showing(actor_of(self.request, EntryPoint.REST)).record, super().paginate_queryset(queryset) or ())
        )

    def get_queryset(self) -> QuerySet[AuditRecord]:
        records = audit_trail.visible_records(actor_of(self.request, EntryPoint.REST))
        given = RecordFilter.read(self.request.query_params.dict())
        records = records.filter(**{LOOKUPS.get(name, name): value for name, value in given.items()})
        return records.order_by("number") if "after" in given else records


# The status page's facts.


class PartSerializer(serializers.Serializer[object]):
    part_of = serializers.ChoiceField(Kind.choices, source="kind")
    name = serializers.CharField()
    health = serializers.ChoiceField(State.choices, source="state")
    detail = serializers.CharField()


class InstallationSerializer(serializers.Serializer[object]):
    parts = PartSerializer(many=True)


@extend_schema(tags=["oversight"], responses=InstallationSerializer)
@api_view(["GET"])
def installation_status(request: Request) -> Response:
    """Whether storage, processes, models and sources work. For admins. It waits four seconds at most for them."""
    return Response(InstallationSerializer({"parts": status(actor_of(request, EntryPoint.REST))}).data)


urlpatterns = [
    path("cost", Cost.as_view()),
    path("cost/csv", cost_csv),
    path("prices", Prices.as_view()),
    path("prices/<int:price_id>", one_price),
    _section("access", ExposureSerializer),
    _section("reads", ReadingSerializer),
    _section("unreviewed", UnreviewedSerializer),
    path("compliance/export", compliance_file),
    path("retention", RetentionRules.as_view()),
    path("retention/<slug:kind>", OneRule.as_view()),
    path("retention/<slug:kind>/preview", preview),
    path("status", installation_status),
]
