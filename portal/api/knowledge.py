"""The glossary, for every role, and documents, for those who curate them.

The glossary refers to sources, tables and columns by name, because a plain user knows no ids.
"""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from catalog.models import Document, Term
from governance.approvals import glossary
from governance.curation.resources import DOCUMENT
from governance.models import ApprovalRequest
from portal.api.approvals import ApprovalSerializer
from portal.api.curated.base import CuratedSerializer, CuratedViewSet
from portal.api.routes import ActorView
from portal.api.serializers import validated


class TermSerializer(CuratedSerializer):
    source = serializers.CharField(required=False, allow_null=True, help_text="Its name.")  # type: ignore[assignment]
    reason = serializers.CharField(required=False, allow_blank=True, write_only=True, help_text="For the reviewer.")

    class Meta:
        model = Term
        fields = ["id", *glossary.FIELDS, "reason"]


class TermQuerySerializer(serializers.Serializer[Any]):
    source = serializers.CharField(required=False, source="source__name")  # type: ignore[assignment]
    state = serializers.ChoiceField(Term.State.choices, required=False)
    search = serializers.CharField(required=False, help_text="Part of a name, a synonym or a definition.")


class DeletionSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(required=False, help_text="For the reviewer.")


@extend_schema_view(list=extend_schema(parameters=[TermQuerySerializer]))
class Glossary(ActorView, viewsets.ModelViewSet[Term]):
    """The terms that the caller may see. A change by anyone but a steward of the term answers 202 with a request."""

    queryset = Term.objects.all()
    serializer_class = TermSerializer

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        query = validated(TermQuerySerializer, self.request.query_params.dict())
        mentioning = Term.mentioning(query.pop("search", ""))
        return glossary.readable_terms(self.actor).filter(mentioning, **query).select_related("source")

    @extend_schema(responses={201: TermSerializer, 202: ApprovalSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return _answer(glossary.create_term(self.actor, *self._change(partial=False)), 201)

    @extend_schema(responses={200: TermSerializer, 202: ApprovalSerializer})
    def update(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        change = self._change(partial=kwargs.get("partial", False))
        return _answer(glossary.update_term(self.actor, int(kwargs["pk"]), *change), 200)

    @extend_schema(responses={200: TermSerializer, 202: ApprovalSerializer})
    def partial_update(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return super().partial_update(request, *args, **kwargs)

    @extend_schema(parameters=[DeletionSerializer], responses={204: None, 202: ApprovalSerializer})
    def destroy(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        query = validated(DeletionSerializer, request.query_params.dict())
        queued = glossary.delete_term(self.actor, int(kwargs["pk"]), **query)
        return _answer(queued, 202) if queued else Response(status=204)

    def _change(self, *, partial: bool) -> tuple[dict[str, Any], str]:
        body = TermSerializer(data=self.request.data, partial=partial)
        body.is_valid(raise_exception=True)
        values = dict(body.validated_data)
        return values, values.pop("reason", "")


def _answer(outcome: Term | ApprovalRequest, status: int) -> Response:
    if isinstance(outcome, ApprovalRequest):
        return Response(ApprovalSerializer(outcome).data, 202)
    return Response(TermSerializer(outcome).data, status)


class DocumentSerializer(CuratedSerializer):
    slug = serializers.CharField(read_only=True)

    class Meta:
        model = Document
        fields = [*DOCUMENT.rest_fields, "slug"]


class Documents(CuratedViewSet):
    serializer_class = DocumentSerializer
    owners = {"source": "source"}
    search_fields = ["title", "description", "text"]
