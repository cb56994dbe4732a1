"""What became of incidents' fixes. They are accepted and rejected under /approvals, by the same id."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from agent.incidents.delivery import decisions
from agent.incidents.models.delivery import Fix
from governance.actors import Actor, Door
from portal.api.approvals import validated
from portal.api.curated.base import MAX_ID, KnownFields
from portal.api.threads import ErrorsAsJson
from portal.doors import actor_of


class FixSerializer(serializers.ModelSerializer[Fix]):
    id = serializers.IntegerField(source="pk", help_text="Also that of its approval request.")
    decision = serializers.CharField(source="request.status", help_text="pending, approved, rejected or withdrawn.")
    reviewer = serializers.CharField(source="request.reviewer")
    reason = serializers.CharField()
    state = serializers.CharField(help_text=f"One of {', '.join(Fix.State.values)}.")
    next_try_at = serializers.DateTimeField(source="due_at", allow_null=True)

    class Meta:
        model = Fix
        fields = [
            *("id", "incident", "current", "decision", "reviewer", "reason"),
            *("state", "pull_url", "error", "next_try_at"),
        ]


class FixQuerySerializer(serializers.Serializer[Any]):
    incident = serializers.IntegerField(required=False, min_value=0, max_value=MAX_ID)


class FixReasonSerializer(KnownFields):
    reason = serializers.CharField()


def patch_response(actor: Actor, fix_id: int) -> HttpResponse:
    name, text = decisions.patch_of(actor, fix_id)
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(text, content_type="text/x-diff; charset=utf-8", headers=headers)


@extend_schema(tags=["incidents"])
class Fixes(viewsets.ReadOnlyModelViewSet[Fix]):
    """The fixes of the incidents that the caller sees, the newest first."""

    queryset = Fix.objects.none()  # for the OpenAPI document
    serializer_class = FixSerializer
    lookup_value_regex = "[0-9]{1,18}"
    lookup_url_kwarg = "id"

    @property
    def actor(self) -> Actor:
        return actor_of(self.request, Door.REST)

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        wanted = validated(FixQuerySerializer, self.request.query_params.dict())
        return decisions.visible_fixes(self.actor).filter(**wanted)

    @extend_schema(parameters=[FixQuerySerializer])
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return super().list(request, *args, **kwargs)

    @extend_schema(request=FixReasonSerializer)
    @action(detail=True, methods=["post"])
    def reason(self, request: Request, id: str) -> Response:
        """Add the reason for a fix that you rejected in Slack without one."""
        decisions.explain(self.actor, int(id), **validated(FixReasonSerializer, request.data))
        return self.retrieve(request)

    @extend_schema(request=None, responses={status.HTTP_202_ACCEPTED: FixSerializer})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, id: str) -> Response:
        """Try a pull request again that failed."""
        decisions.try_again(self.actor, int(id))
        return Response(FixSerializer(self.get_object()).data, status.HTTP_202_ACCEPTED)

    @extend_schema(responses={(200, "text/x-diff"): OpenApiTypes.STR})
    @action(detail=True, url_path="patch", content_negotiation_class=ErrorsAsJson)
    def download(self, request: Request, id: str) -> HttpResponse:
        """An accepted fix, for `git apply` at the branch's present head. For the service's approvers."""
        return patch_response(self.actor, int(id))


router = SimpleRouter(trailing_slash=False)
router.register("fixes", Fixes, basename="fixes")
urlpatterns = router.urls
