"""What admins oversee: cost, compliance, retention, the audit trail and status."""

import json
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import filters, serializers, viewsets
from rest_framework.request import Request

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
from portal.api.routes import ActorView, Call, Routes
from portal.api.serializers import Body
from portal.ops.status import Kind, State, status
from portal.transfer import reports
from portal.transfer.sheets.exporting import XLSX_TYPE

api = Routes()

# Cost and prices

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


def _summary(call: Call) -> tuple[llm_cost.Summary, list[llm_cost.Dimension]]:
    return llm_cost.summarise(call.actor, _period(call.query)), call.query.get("by") or list(llm_cost.DIMENSIONS)


@api.get("cost", query=CostFilter, lists=CostLineSerializer)
def cost(call: Call) -> list[llm_cost.Line]:
    """Tokens, cost and query time: everyone's for an admin, or else the caller's own."""
    summary, by = _summary(call)
    return call.page(summary.by(*by))


@api.get("cost/csv", query=CostFilter, responses={(200, "text/csv"): OpenApiTypes.STR})
def cost_csv(call: Call) -> HttpResponse:
    return reports.cost_file(*_summary(call))


class PriceSerializer(Body):
    id = serializers.IntegerField(read_only=True)
    model = serializers.CharField(max_length=220, help_text="As provider:name.")
    input_price = serializers.DecimalField(**_PRICE)
    output_price = serializers.DecimalField(**_PRICE)
    cached_price = serializers.DecimalField(required=False, allow_null=True, **_PRICE)
    since = serializers.DateField(required=False, help_text="Today; for a model's first price, its first use.")


PRICES = "A price holds from its day until the model's next one. Posting one for the same day replaces it."


@api.get("prices", lists=PriceSerializer, tags=["cost"], description=PRICES)
def list_prices(call: Call) -> list[ModelPrice]:
    return call.page(llm_cost.list_prices(call.actor))


@api.post("prices", body=PriceSerializer, returns=PriceSerializer, status=201, tags=["cost"], description=PRICES)
def set_price(call: Call) -> ModelPrice:
    return llm_cost.set_price(call.actor, **call.body)


@api.delete("prices/<int:price_id>", tags=["cost"])
def delete_price(call: Call, price_id: int) -> None:
    llm_cost.delete_price(call.actor, price_id)


# Compliance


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


def _add_section(section: compliance.Section, serializer: type[PlaceSerializer]) -> None:
    @api.get(f"compliance/{section}", query=ReportFilter, lists=serializer)
    def rows(call: Call) -> list[Any]:
        """One list of the compliance report, for the caller's own sources."""
        period = _period(call.query)
        return call.page(compliance.view_report(call.actor, period, **call.query).rows(section))


_add_section("access", ExposureSerializer)
_add_section("reads", ReadingSerializer)
_add_section("unreviewed", UnreviewedSerializer)
REPORT_FILES = {(200, XLSX_TYPE): OpenApiTypes.BINARY, (200, "text/csv"): OpenApiTypes.STR}


@api.get("compliance/export", query=ReportFileFilter, responses=REPORT_FILES)
def compliance_file(call: Call) -> HttpResponse:
    period, section = _period(call.query), call.query.pop("section", None)
    return reports.compliance_file(compliance.export_report(call.actor, period, **call.query), section)


# Retention


class RetentionSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(source="target.name")
    days = serializers.IntegerField(allow_null=True, help_text="Null: kept for ever.")
    floor = serializers.IntegerField(source="target.floor", help_text="The fewest days that can be set.")
    older_than = serializers.DateTimeField(allow_null=True)
    due = serializers.IntegerField(allow_null=True, help_text="How many a run would remove now. For admins.")


class RetentionDays(Body):
    days = serializers.IntegerField()


@api.get("retention", lists=RetentionSerializer)
def list_rules(call: Call) -> list[Any]:
    return call.page(retention.list_policies(call.actor))


@api.put("retention/<slug:kind>", body=RetentionDays, returns=RetentionSerializer)
def set_rule(call: Call, kind: str) -> object:
    """Nothing is removed until the retention pipeline runs. A new rule schedules it daily."""
    return retention.set_rule(call.actor, kind, **call.body)


@api.delete("retention/<slug:kind>")
def delete_rule(call: Call, kind: str) -> None:
    retention.set_rule(call.actor, kind, None)


@api.get("retention/<slug:kind>/preview", query=RetentionDays, returns=RetentionSerializer)
def preview(call: Call, kind: str) -> object:
    """What such a rule would remove now."""
    return retention.preview(call.actor, kind, **call.query)


# The audit trail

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
    door = serializers.ChoiceField([each.value for each in EntryPoint], required=False)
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
        return Showing(view.actor).search(queryset, self.get_search_terms(request))


@extend_schema_view(list=extend_schema(parameters=[RecordFilter]))
class Records(ActorView, viewsets.ReadOnlyModelViewSet[AuditRecord]):
    """The audit trail, newest first. Admins read all of it; a steward their own records and their sources'."""

    serializer_class = RecordSerializer
    queryset = AuditRecord.objects.none()  # for the OpenAPI generator, which has no caller
    filter_backends = [ShownSearch]
    lookup_value_regex = "[0-9]+"

    def get_object(self) -> AuditRecord:
        return Showing(self.actor).record(super().get_object())

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return list(map(Showing(self.actor).record, super().paginate_queryset(queryset) or ()))

    def get_queryset(self) -> QuerySet[AuditRecord]:
        records = audit_trail.visible_records(self.actor)
        given = RecordFilter.read(self.request.query_params.dict())
        records = records.filter(**{LOOKUPS.get(name, name): value for name, value in given.items()})
        return records.order_by("number") if "after" in given else records


# Status


class PartSerializer(serializers.Serializer[object]):
    part_of = serializers.ChoiceField(Kind.choices, source="kind")
    name = serializers.CharField()
    health = serializers.ChoiceField(State.choices, source="state")
    detail = serializers.CharField()


class InstallationSerializer(serializers.Serializer[object]):
    parts = PartSerializer(many=True)


@api.get("status", returns=InstallationSerializer, tags=["oversight"])
def installation_status(call: Call) -> object:
    """Whether storage, processes, models and sources work. For admins. It waits four seconds at most for them."""
    return {"parts": status(call.actor)}
