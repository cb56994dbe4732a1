"""Declares a REST call once: its address and serializers make both the DRF view and the OpenAPI document.

    @api.post("marts/<int:mart_id>/refresh", body=MartRefreshSerializer, returns=JobSerializer, status=202)
    def refresh(call: Call, mart_id: int) -> Job:
        return marts.refresh_mart(call.actor, mart_id, **call.body)

Lists of model objects with the usual REST actions are DRF viewsets instead.
"""

from collections.abc import Callable
from functools import cached_property, partialmethod
from typing import Any

from django.http import HttpResponseBase
from django.urls import URLPattern, path
from drf_spectacular.utils import extend_schema
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from governance.actors import Actor, EntryPoint
from portal.api.pagination import Pages
from portal.api.serializers import validated
from portal.http.context import actor_of

Handler = Callable[..., object]
SerializerClass = type[Serializer[Any]]


class ActorView(APIView):
    lookup_value_regex = "[0-9]{1,18}"  # a viewset's id, short enough for a bigint

    @property
    def actor(self) -> Actor:
        return actor_of(self.request, EntryPoint.REST)


# It has no docstring, which OpenAPI would show for every handler without one.
class Call(ActorView):
    pagination_class = Pages
    body_serializer: Any
    query_serializer: Any

    @cached_property
    def body(self) -> dict[str, Any]:
        """Validated when it is first read, so a handler can check permission before it."""
        return validated(self.body_serializer, self.request.data)

    @cached_property
    def query(self) -> dict[str, Any]:
        return validated(self.query_serializer, self.request.query_params)

    @cached_property
    def paginator(self) -> Pages:
        return self.pagination_class()

    def page(self, items: Any) -> list[Any]:
        """Return the requested page of a list or a queryset."""
        return self.paginator.paginate_queryset(items, self.request) or []


class ErrorsAsJson(BaseContentNegotiation):
    """For a download: `Accept: text/csv` is not a reason to refuse."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


DOWNLOAD = {"content_negotiation_class": ErrorsAsJson}


class Routes:
    def __init__(self, *tags: str) -> None:
        self.tags = list(tags) or None
        self.urls: list[URLPattern] = []
        self._views: dict[str, type[Call]] = {}

    def add(
        self,
        method: str,
        route: str,
        *,
        query: SerializerClass | None = None,
        body: SerializerClass | None = None,
        returns: SerializerClass | None = None,
        lists: SerializerClass | None = None,
        status: int = 200,
        name: str = "",
        view: dict[str, Any] | None = None,
        **schema: Any,
    ) -> Callable[[Handler], Handler]:
        """The handler returns an object for `returns`, a `call.page()` for `lists`, None for 204, or its own response.

        `view` sets attributes of the DRF view, and other options go to drf-spectacular's `extend_schema`.
        """
        responses = {status: lists(many=True) if lists else returns} if lists or returns else {204: None}
        schema = {"tags": self.tags, "parameters": query and [query], "request": body, "responses": responses} | schema

        def register(handler: Handler) -> Handler:
            def respond(call: Call, request: Request, **arguments: Any) -> HttpResponseBase:
                call.body_serializer, call.query_serializer = body, query
                result, context = handler(call, **arguments), {"request": request}
                if isinstance(result, HttpResponseBase):
                    return result
                if lists:
                    return call.paginator.get_paginated_response(lists(result, many=True, context=context).data)
                return Response(returns(result, context=context).data, status) if returns else Response(status=204)

            if route not in self._views:
                self._views[route] = type(handler.__name__, (Call,), view or {})
                self.urls.append(path(route, self._views[route].as_view(), name=name))
            respond.__doc__ = handler.__doc__
            setattr(self._views[route], method, extend_schema(**schema)(respond))
            return handler

        return register

    get = partialmethod(add, "get")
    post = partialmethod(add, "post")
    put = partialmethod(add, "put")
    patch = partialmethod(add, "patch")
    delete = partialmethod(add, "delete")
