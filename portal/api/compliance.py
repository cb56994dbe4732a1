"""The compliance report."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance import compliance
from governance.actors import Door
from governance.periods import Period
from portal import reports
from portal.api.cost import Days
from portal.api.pagination import page_of
from portal.doors import actor_of
from portal.sheets.exporting import XLSX_TYPE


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
            rows = compliance.view_report(actor_of(request, Door.REST), _period(given), **given).rows(section)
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
        compliance.export_report(actor_of(request, Door.REST), _period(given), **given), section
    )


urlpatterns = [
    _section("access", ExposureSerializer),
    _section("reads", ReadingSerializer),
    _section("unreviewed", UnreviewedSerializer),
    path("compliance/export", compliance_file),
]
