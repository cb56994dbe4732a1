"""What a reviewer is shown beside a proposal, and metrics that are sent for review."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from agent.evaluation import proposal_impact, proposal_review
from catalog.models import Metric
from governance.approvals.metric_proposals import propose_metric
from governance.curation.resources import METRIC
from portal.api.approvals import ApprovalSerializer
from portal.api.curated.base import SyncedViewSet
from portal.api.curated.serializers import FigureSerializer
from portal.api.examples import ScoreSerializer
from portal.api.jobs import JobSerializer
from portal.api.routes import Call, Routes

api = Routes("approvals")


class ReachedCaseSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="case.pk")
    question = serializers.CharField(source="case.question")
    own_key = serializers.BooleanField(help_text="The proposal is this case's answer key, so it is not compared.")
    before = serializers.CharField(allow_null=True, help_text="right, wrong, reordered, declined, failed or bad_key.")
    after = serializers.CharField(allow_null=True)
    change = serializers.CharField(allow_null=True, help_text="fixed, broken or unchanged.")


class ReachedCasesSerializer(serializers.Serializer[Any]):
    searched = serializers.IntegerField()
    obstacle = serializers.CharField(help_text="Why no cases could be found, or empty.")
    reached = ReachedCaseSerializer(source="rows", many=True)
    counts = serializers.DictField(child=serializers.IntegerField())
    job = JobSerializer(allow_null=True, help_text="The caller's latest comparison.")


class ReviewEvidenceSerializer(serializers.Serializer[Any]):
    score = ScoreSerializer(allow_null=True, help_text="For an example that has not changed since.")
    cases = ReachedCasesSerializer(allow_null=True, help_text="For a pending example, term or metric.")


@api.get("approvals/<int:pk>/evidence", returns=ReviewEvidenceSerializer)
def review_evidence(call: Call, pk: int) -> object:
    """The judge's score, and the evaluation cases that would retrieve the proposal. For its reviewers."""
    reviewer, asked = call.actor, proposal_impact.find_request(call.actor, pk)
    return {"score": proposal_review.score_for(reviewer, asked), "cases": proposal_impact.cases_for(reviewer, asked)}


@api.post("approvals/<int:pk>/compare", returns=JobSerializer, status=202)
def compare(call: Call, pk: int) -> object:
    """Ask those cases without the proposal and with it, under the caller's grants."""
    return proposal_impact.compare(call.actor, pk)


class MetricProposalSerializer(FigureSerializer):
    reason = serializers.CharField(required=False, allow_blank=True, write_only=True, help_text="For the reviewer.")

    class Meta:
        model = Metric
        fields = [*METRIC.rest_fields, "reason"]


@extend_schema(tags=["metrics"], responses={202: ApprovalSerializer})
class MetricProposals(SyncedViewSet):
    serializer_class = MetricProposalSerializer

    def propose(self, request: Request) -> Response:
        """Send a new metric for review, instead of saving it."""
        return self._send(request, Metric())

    def propose_change(self, request: Request, pk: int) -> Response:
        """Send a change to a metric for review, instead of saving it."""
        return self._send(request, self.get_object())

    def _send(self, request: Request, metric: Metric) -> Response:
        body = self.get_serializer(data=request.data, partial=bool(metric.pk))
        body.is_valid(raise_exception=True)
        reason = body.validated_data.pop("reason", "")
        for name, value in body.validated_data.items():
            setattr(metric, name, value)
        return Response(ApprovalSerializer(propose_metric(self.actor, metric, reason)).data, 202)


api.urls += [
    path("metrics/proposal", MetricProposals.as_view({"post": "propose"})),
    path("metrics/<int:pk>/proposal", MetricProposals.as_view({"patch": "propose_change"})),
]
