"""Descriptions and synonyms that a model drafts for a source."""

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agent import drafting
from agent.models import DraftRun
from catalog.errors import NotFound
from catalog.models import Source
from governance.actors import Actor, Door, require_role
from governance.models import Role
from portal.doors import actor_of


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
        run = drafting.latest_run(*_stewarding(request, source_id))
        if run is None:
            raise NotFound(_("Nothing has been drafted for this source yet."))
        return Response(DraftRunSerializer(run).data)

    @extend_schema(request=None, responses={status.HTTP_202_ACCEPTED: DraftRunSerializer})
    def post(self, request: Request, source_id: int) -> Response:
        """Have the model draft what is missing, into the approval queue. A run that is under way is returned."""
        run = drafting.start_drafting(*_stewarding(request, source_id))
        return Response(DraftRunSerializer(run).data, status.HTTP_202_ACCEPTED)


def _stewarding(request: Request, source_id: int) -> tuple[Actor, Source]:
    actor = actor_of(request, Door.REST)
    require_role(actor, Role.STEWARD)
    return actor, get_object_or_404(actor.stewarded_sources(), pk=source_id)
