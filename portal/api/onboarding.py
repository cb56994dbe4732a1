"""Setting up a source: the quick start, the import of a dbt manifest, and descriptions that a model drafts."""

from typing import Any

from django.utils.translation import get_language
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.generics import get_object_or_404
from rest_framework.parsers import MultiPartParser

from agent.models import DraftRun
from agent.onboarding import dbt, drafting, review
from agent.onboarding.proposals import TABLES_AT_ONCE
from catalog.errors import NotFound
from catalog.models import Source
from governance.actors import Actor, require_role
from governance.metrics import retries
from governance.models import Role
from portal.api.pagination import Pages
from portal.api.routes import Call, Routes

api = Routes()


class ProposalSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    kind = serializers.CharField(help_text="join, dimension or metric")
    name = serializers.CharField()
    synonyms = serializers.ListField(child=serializers.CharField())
    definition = serializers.CharField()
    key_column = serializers.CharField()
    date_column = serializers.CharField()
    via = serializers.ListField(child=serializers.CharField())
    caution = serializers.CharField()
    ticked = serializers.BooleanField(help_text="Whether the quick start ticks it.")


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
    replace = serializers.BooleanField(
        default=False, help_text="Replace curated descriptions and definitions that differ."
    )
    previewed = serializers.CharField(default="", help_text="A preview's fingerprint: import only what it showed.")


class DbtEntrySerializer(serializers.Serializer[Any]):
    action = serializers.CharField(help_text="add, update, replace, skip or same")
    kind = serializers.CharField(help_text="description, join, rule, dimension or metric")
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


@api.get(
    "sources/<int:source_id>/proposals",
    lists=TableProposalsSerializer,
    parameters=[OpenApiParameter("search", description="Part of a table's name.")],
    view={"pagination_class": TablePages},
)
def list_proposals(call: Call, source_id: int) -> list[Any]:
    """The joins, dimensions and metrics that each table's keys, types and names suggest."""
    actor, source = call.actor, review.stewarded_source(call.actor, pk=source_id)
    tables = call.page(review.tables_of(actor, source, call.request.query_params.get("search", "")))
    found, info = review.list_proposals(actor, source, [t.id for t in tables]), review.described(actor, source)
    return [
        {"table": info.short_name(table), "proposals": [each for each in found if each.table.id == table.id]}
        for table in tables
    ]


@api.post("sources/<int:source_id>/proposals", body=AcceptanceSerializer, returns=AcceptedSerializer)
def accept(call: Call, source_id: int) -> object:
    """Accept these proposals, all or none."""
    source = review.stewarded_source(call.actor, pk=source_id)
    names = {each["id"]: each["name"] for each in call.body["proposals"]}
    return {"accepted": retries.without_long_locks(review.accept, call.actor, source, names)}


@api.get("sources/<int:source_id>/questions", returns=QuestionsToTrySerializer)
def questions_to_try(call: Call, source_id: int) -> review.Trial:
    """Questions about this source that get a certified answer for the caller."""
    return review.trial(call.actor, review.stewarded_source(call.actor, pk=source_id), get_language())


@api.post(
    "sources/<int:source_id>/dbt",
    body=DbtUploadSerializer,
    returns=DbtPlanSerializer,
    view={"parser_classes": [MultiPartParser]},
)
def import_dbt(call: Call, source_id: int) -> object:
    """Preview or import the descriptions, relationships, tests and metrics of dbt's manifest or semantic manifest."""
    source, options = review.stewarded_source(call.actor, pk=source_id), call.body
    manifest = dbt.read_manifest(options.pop("manifest"))
    if options.pop("apply"):
        plan, saved = retries.without_long_locks(dbt.import_manifest, call.actor, source, manifest, **options)
    else:
        plan, saved = retries.without_long_locks(dbt.preview_manifest, call.actor, source, manifest), 0
    shown = {"saved": saved, "fingerprint": plan.fingerprint, "counts": plan.counts, "entries": plan.entries}
    return shown | {"postponed": plan.postponed}


class DraftRunSerializer(serializers.ModelSerializer[DraftRun]):
    status = serializers.ChoiceField(DraftRun.Status.choices)
    message = serializers.CharField(source="__str__")
    tables_done = serializers.IntegerField()

    class Meta:
        model = DraftRun
        fields = ["id", "status", "message", "tables", "tables_done", "requests", "unusable", "error_code"]


@api.get("sources/<int:source_id>/drafting", returns=DraftRunSerializer)
def latest_drafting(call: Call, source_id: int) -> DraftRun:
    """How the source's latest run stands."""
    if run := drafting.latest_run(call.actor, _drafting_source(call.actor, source_id)):
        return run
    raise NotFound(_("Nothing has been drafted for this source yet."))


@api.post("sources/<int:source_id>/drafting", returns=DraftRunSerializer, status=202)
def start_drafting(call: Call, source_id: int) -> DraftRun:
    """Have the model draft what is missing, into the approval queue. A run that is under way is returned."""
    return drafting.start_drafting(call.actor, _drafting_source(call.actor, source_id))


def _drafting_source(actor: Actor, source_id: int) -> Source:
    require_role(actor, Role.STEWARD)
    return get_object_or_404(actor.stewarded_sources(), pk=source_id)
