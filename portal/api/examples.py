"""Examples, for their stewards."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agent.evaluation import proposal_review
from fewshot.examples import services
from fewshot.examples.resources import EXAMPLE
from fewshot.models import Example, ExampleSettings
from governance.actors import require_role
from governance.models import Role
from portal.api.approvals import ApprovalSerializer
from portal.api.curated.base import CuratedSerializer, CuratedViewSet, KnownFields, LevelField
from portal.api.jobs import JobSerializer
from portal.api.routes import ActorView
from portal.api.serializers import validated


class ExampleSerializer(CuratedSerializer):
    level = LevelField(read_only=True)
    state = serializers.CharField(read_only=True, help_text="draft, approved, suspended or retired.")
    roles = serializers.SerializerMethodField(help_text="Each table's logical role, if it guides other entities.")
    reason = serializers.CharField(required=False, allow_blank=True, write_only=True, help_text="For the reviewer.")

    class Meta:
        model = Example
        fields = [*EXAMPLE.rest_fields, "roles", "level", "state_by", "state_at", "state_reason", "reason"]

    def get_roles(self, example: Example) -> dict[str, str]:
        described = services.described(example)
        return dict(described.named_roles) if described else {}

    def update(self, instance: Any, validated_data: dict[str, Any]) -> Example:
        reason = validated_data.pop("reason", "")
        for name, value in validated_data.items():
            setattr(instance, name, value)
        return services.save_example(self.context["view"].actor, instance, reason)


class ExampleReasonSerializer(KnownFields):
    reason = serializers.CharField(default="", allow_blank=True, help_text="Retiring needs one.")


class ScoreSerializer(serializers.Serializer[Any]):
    score = serializers.IntegerField(source="judgement.score", allow_null=True, help_text="1 to 5. Null: not judged.")
    confidence = serializers.CharField(source="judgement.confidence", help_text="low, medium or high.")
    reason = serializers.CharField(source="judgement.reason", help_text="For the score, or why there is none.")
    model = serializers.CharField(source="judgement.model")
    running = serializers.BooleanField()


class Examples(CuratedViewSet):
    """Creating or changing one makes it a draft and sends it to the approval queue."""

    serializer_class = ExampleSerializer
    owners = {"source": "source"}
    search_fields = ["question", "sql", "note"]
    lookup_value_regex = "[0-9]{1,18}"

    def perform_destroy(self, instance: Any) -> None:
        services.delete_example(self.actor, instance)

    @extend_schema(request=ExampleReasonSerializer, responses={202: ApprovalSerializer})
    @action(detail=True, methods=["post"])
    def submit(self, request: Request, pk: str) -> Response:
        """Send a rejected or retired example to review again."""
        asked = services.submit_example(self.actor, int(pk), **validated(ExampleReasonSerializer, request.data))
        return Response(ApprovalSerializer(asked).data, 202)

    @extend_schema(request=ExampleReasonSerializer)
    @action(detail=True, methods=["post"])
    def retire(self, request: Request, pk: str) -> Response:
        """Stop it from guiding SQL."""
        retired = services.retire_example(self.actor, int(pk), **validated(ExampleReasonSerializer, request.data))
        return Response(ExampleSerializer(retired).data)

    @extend_schema(responses=ScoreSerializer)
    @action(detail=True)
    def score(self, request: Request, pk: str) -> Response:
        """The judge's advice on the example as it is now."""
        return Response(ScoreSerializer(proposal_review.score_of(self.actor, int(pk))).data)

    @extend_schema(request=None, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def judge(self, request: Request, pk: str) -> Response:
        """Have the judge score it again."""
        job = proposal_review.judge_again(self.actor, int(pk))
        return Response(JobSerializer(job, context={"request": request}).data, 202)


class ExampleSettingsSerializer(CuratedSerializer):
    class Meta:
        model = ExampleSettings
        fields = ["threshold"]


class Settings(ActorView, generics.RetrieveUpdateAPIView[ExampleSettings]):
    """How similar an example must be to a question to guide its SQL. For admins."""

    serializer_class = ExampleSettingsSerializer

    def get_object(self) -> ExampleSettings:
        require_role(self.actor, Role.ADMIN)
        return ExampleSettings.current()
