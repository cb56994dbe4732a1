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
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.response import Response

from agent import llm
from agent.feedback import ratings
from agent.journal.notify import listening
from agent.journal.results import StoredBytes, response_bytes
from agent.models import Thread, Turn
from agent.page_context import read_context
from agent.page_context.suggestions import MOST, certified_questions, commands_for, questions_for
from agent.tool_registry import listed_tools, tools_for
from agent.turns import confirmations, events, services, threads
from governance.access import access_of
from governance.actors import Actor
from governance.charts.spec import Chart
from governance.runtime.db import DATABASE_DOWN, release_connection
from portal.api.charts import ChartSerializer
from portal.api.pagination import LongPages
from portal.api.routes import DOWNLOAD, Call, Routes
from portal.api.serializers import (
    Body,
    ConfirmationSerializer,
    ContextField,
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

WAIT_SECONDS = 60
api = Routes("chat")
thread_api = Routes("threads")


@api.post(
    "chat",
    body=QuestionSerializer,
    responses={200: TurnSerializer, 202: TurnSerializer},
    parameters=[OpenApiParameter("Idempotency-Key", str, "header", description="A repeat returns the same turn.")],
)
def chat(call: Call) -> Response:
    """Ask a question. The answer comes when the turn ends, or after 60 seconds as 202 with status `running`."""
    body, headers = call.request.data, call.request.headers
    if isinstance(body, dict) and "Idempotency-Key" in headers:
        body = body | {"idempotency_key": headers["Idempotency-Key"]}
    return _turn_when_settled(call, services.start_turn(call.actor, QuestionSerializer.question(body)).pk)


@api.post("confirm", body=ConfirmationSerializer, responses={200: TurnSerializer, 202: TurnSerializer})
def confirm(call: Call) -> Response:
    """Confirm or decline a waiting turn's action. Repeating the same decision is harmless."""
    return _turn_when_settled(call, confirmations.decide(call.actor, **call.body).turn_id)


class ToolChoiceSerializer(Body):
    all = serializers.BooleanField(default=False, help_text="Also the tools that the caller has nothing to use on.")


@api.get("tools", query=ToolChoiceSerializer, lists=ToolSerializer, view={"pagination_class": LongPages})
def tools(call: Call) -> list[Any]:
    """List the tools that the caller can make use of."""
    return call.page(tools_for(call.actor) if call.query["all"] else listed_tools(call.actor))


def _turn_when_settled(call: Call, turn_id: UUID) -> Response:
    async_to_sync(_wait)(call.actor, turn_id)
    BearerAuthentication().authenticate(call.request)  # its token may have been revoked meanwhile
    shown = events.show_turn(call.actor, turn_id)
    return Response(shown, 202 if shown["status"] == Turn.Status.RUNNING else 200)


async def _wait(actor: Actor, turn_id: UUID) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    async with listening(actor.user.pk) as notifications:
        while await _is_running(turn_id) and time.monotonic() < deadline:
            await notifications.wait()


@sync_to_async
def _is_running(turn_id: UUID) -> bool:
    try:
        running = Turn.objects.filter(pk=turn_id, status=Turn.Status.RUNNING).exists()
    except DATABASE_DOWN:  # the turn outlives the outage, so its caller goes on waiting
        running = True
    release_connection()
    return running


@api.get("turns/<uuid:turn_id>", returns=TurnSerializer)
def turn(call: Call, turn_id: UUID) -> Response:
    """Read one of the caller's turns as it stands."""
    return Response(events.show_turn(call.actor, turn_id))


@api.post("turns/<uuid:turn_id>/cancel", returns=TurnSerializer)
def cancel(call: Call, turn_id: UUID) -> Response:
    """Stop a turn, and the query or model call that it is in. A turn that has ended stays as it is."""
    services.cancel_turn(call.actor, turn_id)
    return Response(events.show_turn(call.actor, turn_id))


@api.post("turns/<uuid:turn_id>/feedback", body=RatingSerializer, returns=TurnSerializer)
def rate(call: Call, turn_id: UUID) -> Response:
    """Give an answer a thumbs-up or a thumbs-down. After a thumbs-down, its SQL is not reused and stewards see it."""
    ratings.rate_turn(call.actor, turn_id, **call.body)
    return Response(events.show_turn(call.actor, turn_id))


@thread_api.get("threads", query=ThreadSearchSerializer, lists=ThreadSerializer)
def list_threads(call: Call) -> list[Thread]:
    """List the caller's threads, the most recently used first."""
    return call.page(threads.find_threads(call.actor, call.query.get("q", "")))


@thread_api.get("threads/<uuid:thread_id>", returns=ThreadSerializer)
def get_thread(call: Call, thread_id: UUID) -> Thread:
    return threads.get_thread(call.actor, thread_id)


@thread_api.patch("threads/<uuid:thread_id>", body=ThreadSerializer, returns=ThreadSerializer)
def rename_thread(call: Call, thread_id: UUID) -> Thread:
    """Rename a thread."""
    return threads.rename_thread(call.actor, thread_id, call.body["title"])


@thread_api.delete("threads/<uuid:thread_id>")
def delete_thread(call: Call, thread_id: UUID) -> None:
    """Delete a thread with its stored results. The audit trail keeps the queries that it ran."""
    threads.delete_thread(call.actor, thread_id)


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


@thread_api.get("threads/<uuid:thread_id>/messages", query=MessagesSerializer, lists=TurnSerializer)
def messages(call: Call, thread_id: UUID) -> Response:
    """List a thread's turns, oldest first. A page of large results is shorter than `page_size`: follow `next`."""
    if not call.query["defer"]:
        call.paginator.django_paginator_class = TurnPaginator
    page = call.page(threads.get_thread(call.actor, thread_id).turns.order_by("created_at", "pk"))
    return call.paginator.get_paginated_response(events.show_turns(call.actor, page, **call.query))


@thread_api.get("results/<uuid:result_id>", returns=StoredResultSerializer)
def get_result(call: Call, result_id: UUID) -> Response:
    """Read a stored result with all its rows."""
    result = threads.get_result(call.actor, result_id)
    return Response(events.show_result(result, result.rows))


@thread_api.put("results/<uuid:result_id>/chart", body=ChartSerializer)
def set_chart(call: Call, result_id: UUID) -> None:
    """Keep a chart with a stored result."""
    threads.set_chart(call.actor, result_id, Chart.parse(call.body.get("chart")))


@thread_api.get("results/<uuid:result_id>/csv", view=DOWNLOAD, responses={(200, "text/csv"): OpenApiTypes.STR})
def result_csv(call: Call, result_id: UUID) -> HttpResponse:
    """Download a stored result. A truncated one says so in its file name."""
    result = threads.export_result(call.actor, result_id)
    name = f"steward-{result.pk.hex[:8]}{'-truncated' if result.truncated else ''}.csv"
    return downloads.csv_response(name, [column["name"] for column in result.columns], result.rows)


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


@api.get("suggestions", query=SourceChoiceSerializer, returns=SuggestionsSerializer)
@api.post("suggestions", body=PlaceSerializer, returns=SuggestionsSerializer)
def suggestions(call: Call) -> Response:
    """Questions to ask, and the sources that the caller can read. A POST fits them to a page, and changes nothing."""
    actor, access = call.actor, access_of(call.actor).for_assistant
    place = call.body if call.request.method == "POST" else call.query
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
