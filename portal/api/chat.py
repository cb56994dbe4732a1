"""Asking, following a turn, the caller's threads and results, and what to offer in an empty chat."""

import time
from typing import Any
from uuid import UUID

from asgiref.sync import async_to_sync, sync_to_async
from django.core.paginator import Page, Paginator
from django.db.models import Sum
from django.http import HttpResponse
from django.utils import translation
from django.utils.functional import cached_property
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agent import llm
from agent.feedback import ratings
from agent.journal.notify import listening
from agent.journal.results import StoredBytes, response_bytes
from agent.models import Thread, Turn
from agent.page_context import read_context
from agent.page_context.suggestions import MOST, certified_questions, commands_for, questions_for
from agent.tool_registry import tools_for
from agent.turns import confirmations, events, threads
from agent.turns import services as turns_services
from governance import gateway
from governance.access import access_of
from governance.actors import Actor, EntryPoint
from governance.runtime.db import DATABASE_DOWN, release_connection
from portal.api.pagination import page_of
from portal.api.serializers import (
    Body,
    ConfirmationSerializer,
    ContextField,
    QueryResultSerializer,
    QuerySerializer,
    QuestionSerializer,
    RatingSerializer,
    StoredResultSerializer,
    ThreadSearchSerializer,
    ThreadSerializer,
    ToolSerializer,
    TurnSerializer,
)
from portal.http import downloads
from portal.http.authentication import BearerAuthentication
from portal.http.context import actor_of

# Asking, and following a turn.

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
    actor = actor_of(request, EntryPoint.REST)
    body = request.data
    if isinstance(body, dict) and "Idempotency-Key" in request.headers:
        body = body | {"idempotency_key": request.headers["Idempotency-Key"]}
    return turn_when_settled(request, turns_services.start_turn(actor, QuestionSerializer.question(body)).pk)


@extend_schema(tags=TAGS, request=ConfirmationSerializer, responses={200: TurnSerializer, 202: TurnSerializer})
@api_view(["POST"])
def confirm(request: Request) -> Response:
    """Confirm or decline a waiting turn's action. Repeating the same decision is harmless."""
    actor = actor_of(request, EntryPoint.REST)
    return turn_when_settled(request, confirmations.decide(actor, **ConfirmationSerializer.read(request.data)).turn_id)


class Tools(GenericAPIView[Any]):
    @extend_schema(tags=TAGS, responses=ToolSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the tools that the caller may run."""
        return page_of(self, tools_for(actor_of(request, EntryPoint.REST)), ToolSerializer)


def turn_when_settled(request: Request, turn_id: UUID) -> Response:
    actor = actor_of(request, EntryPoint.REST)
    async_to_sync(_wait)(actor, turn_id)
    BearerAuthentication().authenticate(request)  # its token may have been revoked meanwhile
    shown = events.show_turn(actor, turn_id)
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
    return Response(events.show_turn(actor_of(request, EntryPoint.REST), turn_id))


@extend_schema(tags=TAGS, request=None, responses=TurnSerializer)
@api_view(["POST"])
def cancel(request: Request, turn_id: UUID) -> Response:
    """Stop a turn, and the query or model call that it is in. A turn that has ended stays as it is."""
    actor = actor_of(request, EntryPoint.REST)
    turns_services.cancel_turn(actor, turn_id)
    return Response(events.show_turn(actor, turn_id))


@extend_schema(tags=TAGS, request=RatingSerializer, responses=TurnSerializer)
@api_view(["POST"])
def rate(request: Request, turn_id: UUID) -> Response:
    """Give an answer a thumbs-up or a thumbs-down. After a thumbs-down, its SQL is not reused and stewards see it."""
    actor = actor_of(request, EntryPoint.REST)
    ratings.rate_turn(actor, turn_id, **RatingSerializer.read(request.data))
    return Response(events.show_turn(actor, turn_id))


# The caller's own threads and stored results.

THREAD_TAGS = ["threads"]


@extend_schema(tags=THREAD_TAGS)
class Threads(GenericAPIView[Thread]):
    serializer_class = ThreadSerializer

    @extend_schema(parameters=[ThreadSearchSerializer], responses=ThreadSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the caller's threads, the most recently used first."""
        words = ThreadSearchSerializer.read(request.query_params).get("q", "")
        return page_of(self, threads.find_threads(actor_of(request, EntryPoint.REST), words), ThreadSerializer)


@extend_schema(tags=THREAD_TAGS)
class OneThread(GenericAPIView[Thread]):
    serializer_class = ThreadSerializer

    def get(self, request: Request, thread_id: UUID) -> Response:
        return Response(ThreadSerializer(threads.get_thread(actor_of(request, EntryPoint.REST), thread_id)).data)

    def patch(self, request: Request, thread_id: UUID) -> Response:
        """Rename a thread."""
        body = ThreadSerializer(data=request.data)
        body.is_valid(raise_exception=True)
        thread = threads.rename_thread(actor_of(request, EntryPoint.REST), thread_id, body.validated_data["title"])
        return Response(ThreadSerializer(thread).data)

    def delete(self, request: Request, thread_id: UUID) -> Response:
        """Delete a thread with its stored results. The audit trail keeps the queries that it ran."""
        threads.delete_thread(actor_of(request, EntryPoint.REST), thread_id)
        return Response(status=204)


class TurnPaginator(Paginator[Turn]):
    """A page ends early where its turns' results would not fit one response."""

    @cached_property
    def _starts(self) -> list[int]:
        turns: Any = self.object_list
        sizes = turns.annotate(size=Sum(StoredBytes("results__rows"), default=0)).values_list("size", flat=True)
        starts, held = [0], 0
        for place, size in enumerate(sizes):
            if place - starts[-1] == self.per_page or (size and held and held + size > response_bytes()):
                starts.append(place)
                held = 0
            held += size
        return starts

    @cached_property
    def num_pages(self) -> int:
        return len(self._starts)

    def page(self, number: int | str) -> Page[Turn]:
        number = self.validate_number(number)
        start, end = [*self._starts, self.count][number - 1 : number + 1]
        return Page(list(self.object_list[start:end]), number, self)


class MessagesSerializer(Body):
    defer = serializers.BooleanField(default=False, help_text="Leave out the rows of all but small results.")


class Messages(GenericAPIView[Turn]):
    @extend_schema(tags=THREAD_TAGS, parameters=[MessagesSerializer], responses=TurnSerializer(many=True))
    def get(self, request: Request, thread_id: UUID) -> Response:
        """List a thread's turns, oldest first. A page of large results is shorter than `page_size`: follow `next`."""
        actor, defer = actor_of(request, EntryPoint.REST), MessagesSerializer.read(request.query_params)["defer"]
        if not defer:
            self.paginator.django_paginator_class = TurnPaginator  # type: ignore[union-attr]
        page = self.paginate_queryset(threads.get_thread(actor, thread_id).turns.order_by("created_at", "pk"))
        return self.get_paginated_response(events.show_turns(actor, page or [], defer=defer))


class OneResult(APIView):
    @extend_schema(tags=THREAD_TAGS, responses=StoredResultSerializer)
    def get(self, request: Request, result_id: UUID) -> Response:
        """Read a stored result with all its rows."""
        result = threads.get_result(actor_of(request, EntryPoint.REST), result_id)
        return Response(events.show_result(result, result.rows))


class ErrorsAsJson(BaseContentNegotiation):
    """For a download: `Accept: text/csv` is not a reason to refuse."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class ResultCsv(APIView):
    content_negotiation_class = ErrorsAsJson

    @extend_schema(tags=THREAD_TAGS, responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, result_id: UUID) -> HttpResponse:
        """Download a stored result. A truncated one says so in its file name."""
        result = threads.export_result(actor_of(request, EntryPoint.REST), result_id)
        name = f"steward-{result.pk.hex[:8]}{'-truncated' if result.truncated else ''}.csv"
        return downloads.csv_response(name, [column["name"] for column in result.columns], result.rows)


@extend_schema(request=QuerySerializer, responses=QueryResultSerializer)
@api_view(["POST"])
def query(request: Request) -> Response:
    """Run one read-only query under the caller's grants."""
    return Response(gateway.run_query(actor_of(request, EntryPoint.REST), **QuerySerializer.read(request.data)).shown())


# What to offer in an empty chat.


class SourceChoiceSerializer(Body):
    source = serializers.CharField(max_length=64, required=False, allow_blank=True)  # type: ignore[assignment]


class PlaceSerializer(SourceChoiceSerializer):
    context = ContextField()  # type: ignore[assignment]


class ReadableSourceSerializer(Body):
    name = serializers.CharField()
    description = serializers.CharField()


class SuggestedCommandSerializer(Body):
    title = serializers.CharField()
    tool = serializers.CharField()
    arguments = serializers.DictField()


class SuggestionsSerializer(Body):
    questions = serializers.ListField(child=serializers.CharField())
    commands = SuggestedCommandSerializer(many=True, help_text="Tools to run as they are. They need no model.")
    sources = ReadableSourceSerializer(many=True)
    has_model = serializers.BooleanField()
    page = serializers.CharField(help_text="The title of the context's page.")
    context = serializers.DictField(help_text="Without the names that the caller may not see.")  # type: ignore[assignment]


@extend_schema(methods=["GET"], tags=TAGS, parameters=[SourceChoiceSerializer], responses=SuggestionsSerializer)
@extend_schema(methods=["POST"], tags=TAGS, request=PlaceSerializer, responses=SuggestionsSerializer)
@api_view(["GET", "POST"])
def suggestions(request: Request) -> Response:
    """Questions to ask, and the sources that the caller can read. A POST fits them to a page, and changes nothing."""
    actor = actor_of(request, EntryPoint.REST)
    access = access_of(actor)
    if request.method == "POST":
        place = PlaceSerializer.read(request.data)
    else:
        place = SourceChoiceSerializer.read(request.query_params)
    context = read_context(access, place.get("context", {}))
    has_model = llm.active_model() is not None
    commands = commands_for(actor, access, context)
    language = translation.get_language()
    source = place.get("source", "")
    questions = questions_for(access, context, language, source=source, has_model=has_model)
    if not questions and not commands:
        questions = certified_questions(access, context, language, source)
    return Response(
        {
            "questions": questions[: MOST - len(commands)],
            "commands": list(map(vars, commands)),
            "sources": [{"name": each.name, "description": each.description} for each in access.sources.values()],
            "has_model": has_model,
            "page": str(context.page.title) if context.page else context.text("page"),
            "context": context.values,
        }
    )
