"""The audit trail, to read."""

import json
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import filters, serializers, viewsets
from rest_framework.request import Request

from governance.actors import Door
from governance.audit import Event, reading
from governance.audit.showing import Showing
from governance.models import AuditRecord
from portal.api.curated.base import MAX_ID
from portal.api.serializers import Body
from portal.doors import actor_of

LOOKUPS = {"since": "at__gte", "until": "at__lt", "after": "number__gt"}


class RecordSerializer(serializers.ModelSerializer[AuditRecord]):
    details = serializers.SerializerMethodField()
    withheld = serializers.BooleanField(help_text="Values are left out, as the caller's grants do not show them.")

    class Meta:
        model = AuditRecord
        fields = reading.COLUMNS

    def get_details(self, record: AuditRecord) -> dict[str, Any]:
        return json.loads(record.details)


class RecordFilter(Body):
    event = serializers.ChoiceField(Event.values, required=False)
    actor = serializers.CharField(required=False)
    door = serializers.ChoiceField([door.value for door in Door], required=False)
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
        return Showing(actor_of(request, Door.REST)).search(queryset, self.get_search_terms(request))


@extend_schema_view(list=extend_schema(parameters=[RecordFilter]))
class Records(viewsets.ReadOnlyModelViewSet[AuditRecord]):
    """The audit trail, newest first. Admins read all of it; a steward their own records and their sources'."""

    serializer_class = RecordSerializer
    queryset = AuditRecord.objects.none()  # for the OpenAPI generator, which has no caller
    filter_backends = [ShownSearch]
    lookup_value_regex = "[0-9]+"

    def get_object(self) -> AuditRecord:
        return Showing(actor_of(self.request, Door.REST)).record(super().get_object())

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        return list(map(Showing(actor_of(self.request, Door.REST)).record, super().paginate_queryset(queryset) or ()))

    def get_queryset(self) -> QuerySet[AuditRecord]:
        records = reading.visible_records(actor_of(self.request, Door.REST))
        given = RecordFilter.read(self.request.query_params.dict())
        records = records.filter(**{LOOKUPS.get(name, name): value for name, value in given.items()})
        return records.order_by("number") if "after" in given else records
