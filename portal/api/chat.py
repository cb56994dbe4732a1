"""The caller's own threads and stored results."""

from typing import Any
from uuid import UUID

from django.core.paginator import Page, Paginator
from django.db.models import Sum
from django.http import HttpResponse
from django.utils.functional import cached_property
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agent import threads, transcript
from agent.models import Thread, Turn
from agent.results import StoredBytes, response_bytes
from governance.actors import Door
from portal import spreadsheets
from portal.api.pagination import page_of
from portal.api.serializers import (
    Body,
    StoredResultSerializer,
    ThreadSearchSerializer,
    ThreadSerializer,
    TurnSerializer,
)
from portal.doors import actor_of

TAGS = ["threads"]


@extend_schema(tags=TAGS)
class Threads(GenericAPIView[Thread]):
    serializer_class = ThreadSerializer

    @extend_schema(parameters=[ThreadSearchSerializer], responses=ThreadSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the caller's threads, the most recently used first."""
        words = ThreadSearchSerializer.read(request.query_params).get("q", "")
        return page_of(self, threads.find_threads(actor_of(request, Door.REST), words), ThreadSerializer)


@extend_schema(tags=TAGS)
class OneThread(GenericAPIView[Thread]):
    serializer_class = ThreadSerializer

    def get(self, request: Request, thread_id: UUID) -> Response:
        return Response(ThreadSerializer(threads.get_thread(actor_of(request, Door.REST), thread_id)).data)

    def patch(self, request: Request, thread_id: UUID) -> Response:
        """Rename a thread."""
        body = ThreadSerializer(data=request.data)
        body.is_valid(raise_exception=True)
        thread = threads.rename_thread(actor_of(request, Door.REST), thread_id, body.validated_data["title"])
        return Response(ThreadSerializer(thread).data)

    def delete(self, request: Request, thread_id: UUID) -> Response:
        """Delete a thread with its stored results. The audit trail keeps the queries that it ran."""
        threads.delete_thread(actor_of(request, Door.REST), thread_id)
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
    @extend_schema(tags=TAGS, parameters=[MessagesSerializer], responses=TurnSerializer(many=True))
    def get(self, request: Request, thread_id: UUID) -> Response:
        """List a thread's turns, oldest first. A page of large results is shorter than `page_size`: follow `next`."""
        actor, defer = actor_of(request, Door.REST), MessagesSerializer.read(request.query_params)["defer"]
        if not defer:
            self.paginator.django_paginator_class = TurnPaginator  # type: ignore[union-attr]
        page = self.paginate_queryset(threads.get_thread(actor, thread_id).turns.order_by("created_at", "pk"))
        return self.get_paginated_response(transcript.show_turns(actor, page or [], defer=defer))


class OneResult(APIView):
    @extend_schema(tags=TAGS, responses=StoredResultSerializer)
    def get(self, request: Request, result_id: UUID) -> Response:
        """Read a stored result with all its rows."""
        result = threads.get_result(actor_of(request, Door.REST), result_id)
        return Response(transcript.show_result(result, result.rows))


class ErrorsAsJson(BaseContentNegotiation):
    """For a download: `Accept: text/csv` is not a reason to refuse."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class ResultCsv(APIView):
    content_negotiation_class = ErrorsAsJson

    @extend_schema(tags=TAGS, responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, result_id: UUID) -> HttpResponse:
        """Download a stored result. A truncated one says so in its file name."""
        result = threads.export_result(actor_of(request, Door.REST), result_id)
        name = f"steward-{result.pk.hex[:8]}{'-truncated' if result.truncated else ''}.csv"
        return spreadsheets.csv_response(name, [column["name"] for column in result.columns], result.rows)
