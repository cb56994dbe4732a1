"""A source's quick start: proposals, questions to try, and the import of a dbt manifest."""

from collections.abc import Sequence
from typing import Any

from django.urls import path
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, status
from rest_framework.generics import GenericAPIView, get_object_or_404
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agent.models import DraftRun
from agent.onboarding import dbt, drafting, review
from agent.onboarding.proposals import TABLES_AT_ONCE
from catalog.errors import NotFound
from catalog.models import Source
from governance.actors import Actor, EntryPoint, require_role
from governance.models import Role
from portal.api.pagination import Pages
from portal.http.context import actor_of


class ProposalSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    kind = serializers.CharField(help_text="join, dimension or metric")
    name = serializers.CharField()
    synonyms = serializers.ListField(child=serializers.CharField())
    definition = serializers.CharField()
    key_column = serializers.CharField()
    date_column = serializers.CharField()
    caution = serializers.CharField()


class TableProposalsSerializer(serializers.Serializer[Any]):
    table = serializers.CharField()
    proposals = ProposalSerializer(many=True)


class ChosenProposalSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = serializers.CharField(default="", allow_blank=True, help_text="By default, the name proposed.")


class AcceptanceSerializer(serializers.Serializer[Any]):
    proposals = ChosenProposalSerializer(many=True)


class AcceptedSerializer(serializers.Serializer[Any]):
    accepted = ProposalSerializer(many=True)


class QuestionsToTrySerializer(serializers.Serializer[Any]):
    readable = serializers.BooleanField(help_text="False if the caller has no grant on this source.")
    questions = serializers.ListField(child=serializers.CharField())


class DbtUploadSerializer(serializers.Serializer[Any]):
    manifest = serializers.FileField()
    apply = serializers.BooleanField(default=False, help_text="Otherwise it is a preview.")
    replace = serializers.BooleanField(default=False, help_text="Replace curated descriptions that differ.")
    previewed = serializers.CharField(default="", help_text="A preview's fingerprint: import only what it showed.")


class DbtEntrySerializer(serializers.Serializer[Any]):
    action = serializers.CharField(help_text="add, replace, skip or same")
    kind = serializers.CharField(help_text="description, join or rule")
    subject = serializers.CharField()
    text = serializers.CharField()
    before = serializers.CharField()


class DbtPlanSerializer(serializers.Serializer[Any]):
    saved = serializers.IntegerField()
    postponed = serializers.IntegerField()
    fingerprint = serializers.CharField()
    counts = serializers.DictField(child=serializers.IntegerField())
    entries = DbtEntrySerializer(many=True)


class TablePages(Pages):
    page_size = max_page_size = TABLES_AT_ONCE


def _stewarding(request: Request, source_id: int) -> tuple[Actor, Source]:
    actor = actor_of(request, EntryPoint.REST)
    return actor, review.stewarded_source(actor, pk=source_id)


class Proposals(GenericAPIView[Any]):
    pagination_class = TablePages
    filter_backends = ()

    @extend_schema(
        operation_id="sources_proposals_list",
        parameters=[OpenApiParameter("search", description="Part of a table's name.")],
        responses=TableProposalsSerializer(many=True),
    )
    def get(self, request: Request, source_id: int) -> Response:
        """The joins, dimensions and metrics that each table's keys, types and names suggest."""
        actor, source = _stewarding(request, source_id)
        every: Any = review.tables_of(actor, source, request.query_params.get("search", ""))
        tables: Sequence[Any] = self.paginate_queryset(every) or []
        found, info = review.list_proposals(actor, source, [t.id for t in tables]), review.described(actor, source)
        rows = [
            {"table": info.short_name(table), "proposals": [each for each in found if each.table.id == table.id]}
            for table in tables
        ]
        return self.get_paginated_response(TableProposalsSerializer(rows, many=True).data)

    @extend_schema(request=AcceptanceSerializer, responses=AcceptedSerializer)
    def post(self, request: Request, source_id: int) -> Response:
        """Accept these proposals, all or none."""
        actor, source = _stewarding(request, source_id)
        given = AcceptanceSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        accepted = review.accept(
            actor, source, {each["id"]: each["name"] for each in given.validated_data["proposals"]}
        )
        return Response(AcceptedSerializer({"accepted": accepted}).data)


class QuestionsToTry(APIView):
    @extend_schema(responses=QuestionsToTrySerializer)
    def get(self, request: Request, source_id: int) -> Response:
        """Questions about this source that get a certified answer for the caller."""
        return Response(QuestionsToTrySerializer(review.trial(*_stewarding(request, source_id), get_language())).data)


class DbtImport(APIView):
    parser_classes = (MultiPartParser,)

    @extend_schema(request=DbtUploadSerializer, responses=DbtPlanSerializer)
    def post(self, request: Request, source_id: int) -> Response:
        """Preview or import the descriptions, relationships and tests of a dbt manifest.json."""
        actor, source = _stewarding(request, source_id)
        upload = DbtUploadSerializer(data=request.data)
        upload.is_valid(raise_exception=True)
        given = upload.validated_data
        manifest = dbt.read_manifest(given["manifest"])
        if given["apply"]:
            options = {"replace": given["replace"], "previewed": given["previewed"]}
            plan, saved = dbt.import_manifest(actor, source, manifest, **options)
        else:
            plan, saved = dbt.preview_manifest(actor, source, manifest), 0
        shown = {"saved": saved, "fingerprint": plan.fingerprint, "counts": plan.counts, "entries": plan.entries}
        return Response(DbtPlanSerializer(shown | {"postponed": plan.postponed}).data)


urlpatterns = [
    path("sources/<int:source_id>/proposals", Proposals.as_view()),
    path("sources/<int:source_id>/questions", QuestionsToTry.as_view()),
    path("sources/<int:source_id>/dbt", DbtImport.as_view()),
]


# Descriptions and synonyms that a model drafts for a source.


class DraftRunSerializer(serializers.ModelSerializer[DraftRun]):
    status = serializers.ChoiceField(DraftRun.Status.choices)
    message = serializers.CharField(source="__str__")
    tables_done = serializers.IntegerField()

    class Meta:
        model = DraftRun
        fields = ["id", "status", "message", "tables", "tables_done", "requests", "unusable", "error_code"]


class Drafting(APIView):
    @extend_schema(responses=DraftRunSerializer)
    def get(self, request: Request, source_id: int) -> Response:
        """How the source's latest run stands."""
        run = drafting.latest_run(*_drafting_source(request, source_id))
        if run is None:
            raise NotFound(_("Nothing has been drafted for this source yet."))
        return Response(DraftRunSerializer(run).data)

    @extend_schema(request=None, responses={status.HTTP_202_ACCEPTED: DraftRunSerializer})
    def post(self, request: Request, source_id: int) -> Response:
        """Have the model draft what is missing, into the approval queue. A run that is under way is returned."""
        run = drafting.start_drafting(*_drafting_source(request, source_id))
        return Response(DraftRunSerializer(run).data, status.HTTP_202_ACCEPTED)


def _drafting_source(request: Request, source_id: int) -> tuple[Actor, Source]:
    actor = actor_of(request, EntryPoint.REST)
    require_role(actor, Role.STEWARD)
    return actor, get_object_or_404(actor.stewarded_sources(), pk=source_id)
