"""The approval queue: the caller's own requests, and those that they review."""

from typing import Any

from django.db.models import Q, QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from governance import approvals
from governance.approvals import access_requests
from governance.models import ApprovalRequest
from portal.api.curated.base import KnownFields
from portal.api.routes import ActorView
from portal.api.serializers import validated


class ReviewSerializer(serializers.Serializer[Any]):
    effects = serializers.ListField(child=serializers.CharField())
    warnings = serializers.ListField(child=serializers.CharField())
    obstacle = serializers.CharField(help_text="Why it cannot be approved as it stands, or empty.")


class ApprovalSerializer(serializers.ModelSerializer[ApprovalRequest]):
    title = serializers.CharField(source="__str__")
    requester = serializers.CharField(
        source="requester_name", allow_null=True, help_text="null if Steward proposed it."
    )
    after = serializers.DictField()

    class Meta:
        model = ApprovalRequest
        fields = [
            *("id", "kind", "title", "requester", "reason", "created_at", "after"),
            *("status", "reviewer", "decided_at", "decision_reason", "self_approved"),
        ]


class ApprovalDetailSerializer(ApprovalSerializer):
    before = serializers.SerializerMethodField(help_text="For reviewers only.")
    review = serializers.SerializerMethodField(help_text="What approving would do. For reviewers, while it is pending.")

    class Meta(ApprovalSerializer.Meta):
        fields = [*ApprovalSerializer.Meta.fields, "before", "review"]

    def get_before(self, request: ApprovalRequest) -> dict[str, Any] | None:
        return request.before if self.context["reviewer"] else None

    @extend_schema_field(ReviewSerializer(allow_null=True))
    def get_review(self, request: ApprovalRequest) -> Any:
        reviewer = self.context["reviewer"]
        return ReviewSerializer(approvals.review(reviewer, request)).data if reviewer and request.pending else None


class AccessRequestSerializer(KnownFields):
    source = serializers.CharField()  # type: ignore[assignment]
    table = serializers.CharField(help_text='"*" asks for the whole source.')
    reason = serializers.CharField()
    days = serializers.IntegerField(required=False, allow_null=True)


class RejectionSerializer(KnownFields):
    reason = serializers.CharField(help_text="The requester reads it.")


class ConsentSerializer(KnownFields):
    reason = serializers.CharField(required=False, allow_blank=True, help_text="The requester reads it.")
    options = serializers.DictField(
        required=False, help_text="For access: days, source, table, hide, mask, reveal, rows and lift_limits."
    )


class ApprovalQuerySerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField(ApprovalRequest.Status.choices, required=False)
    kind = serializers.CharField(required=False)
    mine = serializers.BooleanField(default=False, help_text="Only the caller's own.")


@extend_schema_view(list=extend_schema(parameters=[ApprovalQuerySerializer]))
class Approvals(ActorView, viewsets.ReadOnlyModelViewSet[ApprovalRequest]):
    """Requests that need a second person: the caller's own, and those that they review."""

    queryset = ApprovalRequest.objects.select_related("requester")
    serializer_class = ApprovalSerializer

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        query = validated(ApprovalQuerySerializer, self.request.query_params.dict())
        among = Q(requester=self.actor.user)
        if not query.pop("mine"):
            among |= Q(pk__in=approvals.reviewable(self.actor))
        return queryset.filter(among, **query)

    def paginate_queryset(self, queryset: Any) -> Any:
        return approvals.as_shown(self.actor, super().paginate_queryset(queryset) or ())

    def _shown(self, request: ApprovalRequest) -> ApprovalRequest:
        return approvals.as_shown(self.actor, [request])[0]

    @extend_schema(responses=ApprovalDetailSerializer)
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        found = self.get_object()
        reviewer = self.actor if approvals.reviewable(self.actor).filter(pk=found.pk).exists() else None
        return Response(ApprovalDetailSerializer(self._shown(found), context={"reviewer": reviewer}).data)

    @extend_schema(request=AccessRequestSerializer, responses={201: ApprovalSerializer})
    def create(self, request: Request) -> Response:
        """Request access. The answer is the same whether or not the table exists."""
        made = access_requests.request_access(self.actor, **validated(AccessRequestSerializer, request.data))
        return Response(ApprovalSerializer(made).data, 201)

    @extend_schema(request=ConsentSerializer)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, pk: str) -> Response:
        """Check the request again and carry it out."""
        body = validated(ConsentSerializer, request.data)
        return Response(ApprovalSerializer(self._shown(approvals.approve(self.actor, int(pk), **body))).data)

    @extend_schema(request=RejectionSerializer)
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, pk: str) -> Response:
        """Turn the request down, with a reason."""
        body = validated(RejectionSerializer, request.data)
        return Response(ApprovalSerializer(self._shown(approvals.reject(self.actor, int(pk), **body))).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: str) -> Response:
        """Take back your own pending request."""
        return Response(ApprovalSerializer(approvals.withdraw(self.actor, int(pk))).data)
