"""Asking, and following a turn."""

import time
from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync, sync_to_async
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from agent import actions, feedback, transcript, turns
from agent.models import Turn
from agent.nudges import listening
from agent.tools.registry import tools_for
from governance.actors import Actor, Door
from governance.connections import DATABASE_DOWN, release_connection
from portal.api.authentication import BearerAuthentication
from portal.api.pagination import page_of
from portal.api.serializers import (
    ConfirmationSerializer,
    QuestionSerializer,
    RatingSerializer,
    ToolSerializer,
    TurnSerializer,
)
from portal.doors import actor_of

WAIT_SECONDS = 60
TAGS = ["chat"]


@extend_schema(
    tags=TAGS,
    request=QuestionSerializer,
    responses={200: TurnSerializer, 202: TurnSerializer},
    parameters=[OpenApiParameter("Idempotency-Key", str, "header", description="A repeat returns the same turn.")],
)
@api_view(["POST"])
def chat(request: Request) -> Response:
    """Ask a question. The answer comes when the turn ends, or after 60 seconds as 202 with status `running`."""
    actor = actor_of(request, Door.REST)
    body = request.data
    if isinstance(body, dict) and "Idempotency-Key" in request.headers:
        body = body | {"idempotency_key": request.headers["Idempotency-Key"]}
    return turn_when_settled(request, turns.start_turn(actor, QuestionSerializer.question(body)).pk)


@extend_schema(tags=TAGS, request=ConfirmationSerializer, responses={200: TurnSerializer, 202: TurnSerializer})
@api_view(["POST"])
def confirm(request: Request) -> Response:
    """Confirm or decline a waiting turn's action. Repeating the same decision is harmless."""
    actor = actor_of(request, Door.REST)
    return turn_when_settled(request, actions.decide(actor, **ConfirmationSerializer.read(request.data)).turn_id)


class Tools(GenericAPIView[Any]):
    @extend_schema(tags=TAGS, responses=ToolSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the tools that the caller may run."""
        return page_of(self, tools_for(actor_of(request, Door.REST)), ToolSerializer)


def turn_when_settled(request: Request, turn_id: UUID) -> Response:
    actor = actor_of(request, Door.REST)
    async_to_sync(_wait)(actor, turn_id)
    BearerAuthentication().authenticate(request)  # its token may have been revoked meanwhile
    shown = transcript.show_turn(actor, turn_id)
    return Response(shown, 202 if shown["status"] == Turn.Status.RUNNING else 200)


async def _wait(actor: Actor, turn_id: UUID) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    async with listening(actor.user.pk) as nudges:
        while await _is_running(turn_id) and time.monotonic() < deadline:
            await nudges.wait()


@sync_to_async
def _is_running(turn_id: UUID) -> bool:
    try:
        running = Turn.objects.filter(pk=turn_id, status=Turn.Status.RUNNING).exists()
    except DATABASE_DOWN:  # the turn outlives the outage, so its caller goes on waiting
        running = True
    release_connection()
    return running


@extend_schema(tags=TAGS, responses=TurnSerializer)
@api_view(["GET"])
def turn(request: Request, turn_id: UUID) -> Response:
    """Read one of the caller's turns as it stands."""
    return Response(transcript.show_turn(actor_of(request, Door.REST), turn_id))


@extend_schema(tags=TAGS, request=None, responses=TurnSerializer)
@api_view(["POST"])
def cancel(request: Request, turn_id: UUID) -> Response:
    """Stop a turn, and the query or model call that it is in. A turn that has ended stays as it is."""
    actor = actor_of(request, Door.REST)
    turns.cancel_turn(actor, turn_id)
    return Response(transcript.show_turn(actor, turn_id))


@extend_schema(tags=TAGS, request=RatingSerializer, responses=TurnSerializer)
@api_view(["POST"])
def rate(request: Request, turn_id: UUID) -> Response:
    """Give an answer a thumbs-up or a thumbs-down. After a thumbs-down, its SQL is not reused and stewards see it."""
    actor = actor_of(request, Door.REST)
    feedback.rate_turn(actor, turn_id, **RatingSerializer.read(request.data))
    return Response(transcript.show_turn(actor, turn_id))
