"""Evaluation sets, their cases, and runs."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agent.evaluation import reports, runs
from agent.models.evaluation import EvaluationRun
from fewshot.evaluation import cases
from fewshot.evaluation.cases import MOST_BYTES
from fewshot.models import EvaluationCase, EvaluationSet
from governance.actors import require_role
from governance.models import Role, User
from governance.workbench import jobs
from portal.api.curated.base import (
    MAX_ID,
    CuratedSerializer,
    CuratedViewSet,
    KnownFields,
    LevelField,
    OwnerFilter,
    VisibleId,
)
from portal.api.pagination import page_of
from portal.api.routes import ActorView
from portal.api.serializers import validated

ID = ActorView.lookup_value_regex


class EvaluationSetSerializer(CuratedSerializer):
    class Meta:
        model = EvaluationSet
        fields = ["id", "name"]


class EvaluationCaseSerializer(CuratedSerializer):
    gold_sql = serializers.ListField(child=serializers.CharField(), help_text="Empty if it has no answer.")
    level = LevelField(read_only=True)

    class Meta:
        model = EvaluationCase
        fields = ["id", "set", "source", "label", "question", "instructions", "gold_sql", "category", "level"]


class CaseFileSerializer(KnownFields):
    text = serializers.CharField(max_length=MOST_BYTES, trim_whitespace=False, write_only=True, help_text="JSON Lines.")
    imported = serializers.IntegerField(read_only=True)


class Sets(CuratedViewSet):
    serializer_class = EvaluationSetSerializer
    lookup_value_regex = ID

    def perform_destroy(self, instance: Any) -> None:
        cases.delete_set(self.actor, instance)

    @extend_schema(request=CaseFileSerializer, responses=CaseFileSerializer)
    @action(detail=True, methods=["post"], url_path="import")
    def import_cases(self, request: Request, pk: str) -> Response:
        """Add cases, or replace those with the same id. All or nothing."""
        text = validated(CaseFileSerializer, request.data)["text"].removeprefix("\ufeff")
        return Response({"imported": cases.import_cases(self.actor, self.get_object(), text)})


class Cases(CuratedViewSet):
    serializer_class = EvaluationCaseSerializer
    owners = {"set": "set", "source": "source"}
    search_fields = ["question", "category", "label"]
    lookup_value_regex = ID


class NewEvaluationRunSerializer(KnownFields):
    set = VisibleId(queryset=EvaluationSet.objects.all())
    user = serializers.CharField(required=False, help_text="Whom to ask as. Only an admin names someone else.")
    model = serializers.CharField(default="", help_text="An enabled model, as PROVIDER:NAME.")
    examples = serializers.BooleanField(default=True)


class EvaluationRunSerializer(serializers.ModelSerializer[EvaluationRun]):
    user = serializers.CharField(allow_null=True)
    state = serializers.CharField(help_text="running, unfinished or done.")
    cases = serializers.IntegerField()
    scored = serializers.IntegerField()
    right = serializers.IntegerField()
    error = serializers.SerializerMethodField(help_text="Why it stopped.")

    class Meta:
        model = EvaluationRun
        fields = [
            *("id", "set", "name", "user", "model", "examples", "state", "error"),
            *("cases", "scored", "right", "created_at", "finished_at"),
        ]

    def get_error(self, run: EvaluationRun) -> str:
        return jobs.error_for(self.context["view"].actor, run.job) if run.job else ""


class EvaluationTallySerializer(serializers.Serializer[reports.Tally]):
    name = serializers.CharField()
    cases, right, wrong, reordered, declined, failed, bad_key = (serializers.IntegerField() for _each in range(7))
    empty_keys, calls, tokens = (serializers.IntegerField() for _each in range(3))
    accuracy, low, high, seconds = (serializers.FloatField() for _each in range(4))


class EvaluationReportSerializer(serializers.Serializer[reports.Report]):
    cases = serializers.IntegerField(help_text="With those that have no verdict yet.")
    total, answerable, unanswerable = (EvaluationTallySerializer() for _each in range(3))
    categories = EvaluationTallySerializer(many=True)


class EvaluationLineSerializer(serializers.Serializer[Any]):
    id, question, category, reason, explanation, route = (serializers.CharField() for _each in range(6))
    source = serializers.CharField()  # type: ignore[assignment]
    verdict = serializers.CharField(help_text="right, wrong, reordered, declined, failed or bad_key.")
    empty_key = serializers.BooleanField()
    gold_sql = serializers.ListField(child=serializers.CharField())
    sql = serializers.CharField(allow_null=True, help_text="Null if it is withheld from the caller.")
    calls, tokens = serializers.IntegerField(), serializers.IntegerField()
    seconds = serializers.FloatField()


class EvaluationChangesSerializer(serializers.Serializer[reports.Changes]):
    shared = serializers.IntegerField(help_text="How many cases have a verdict in both runs.")
    fixed, broken = EvaluationLineSerializer(many=True), EvaluationLineSerializer(many=True)


class AgainstSerializer(serializers.Serializer[Any]):
    against = serializers.IntegerField(min_value=0, max_value=MAX_ID, help_text="The earlier run's id.")


class Runs(ActorView, viewsets.ReadOnlyModelViewSet[EvaluationRun]):
    """A steward sees the runs that they started; an admin sees all."""

    serializer_class = EvaluationRunSerializer
    filter_backends = [OwnerFilter]
    owners = {"set": "set"}

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        require_role(self.actor, Role.STEWARD)

    def get_queryset(self) -> QuerySet[EvaluationRun]:
        if getattr(self, "swagger_fake_view", False):
            return EvaluationRun.objects.none()
        return reports.counted(runs.visible_runs(self.actor))

    def _shown(self, run: EvaluationRun, status: int = 200) -> Response:
        return Response(self.get_serializer(self.get_queryset().get(pk=run.pk)).data, status)

    @extend_schema(request=NewEvaluationRunSerializer, responses={202: EvaluationRunSerializer})
    def create(self, request: Request) -> Response:
        given = validated(NewEvaluationRunSerializer, request.data, context={"view": self})
        if name := given.pop("user", ""):  # an unknown one is refused just as an inactive one is
            given["user"] = User.objects.filter(username=name).first() or User(pk=0)
        return self._shown(runs.start_run(self.actor, given.pop("set"), **given), 202)

    def destroy(self, request: Request, pk: str) -> Response:
        runs.delete_run(self.actor, int(pk))
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        return self._shown(runs.cancel_run(self.actor, int(pk)))

    @extend_schema(request=None, responses={202: EvaluationRunSerializer})
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        """Go on with the cases that have no verdict."""
        return self._shown(runs.resume_run(self.actor, int(pk)), 202)

    @extend_schema(responses=EvaluationReportSerializer)
    @action(detail=True)
    def report(self, request: Request, pk: str) -> Response:
        """Accuracy with its 95% Wilson interval, in all and by category."""
        return Response(asdict(reports.report(self.actor, runs.get_run(self.actor, int(pk)))))

    @extend_schema(responses=EvaluationLineSerializer(many=True))
    @action(detail=True, filter_backends=[])
    def results(self, request: Request, pk: str) -> Response:
        """Each case that has a verdict."""
        listed = reports.lines(self.actor, runs.get_run(self.actor, int(pk)))
        return page_of(self, listed, EvaluationLineSerializer)

    @extend_schema(parameters=[AgainstSerializer], responses=EvaluationChangesSerializer)
    @action(detail=True)
    def changes(self, request: Request, pk: str) -> Response:
        """What this run fixed and broke, against another."""
        before = runs.get_run(self.actor, validated(AgainstSerializer, request.query_params)["against"])
        return Response(asdict(reports.changes(self.actor, before, runs.get_run(self.actor, int(pk)))))
