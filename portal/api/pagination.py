from typing import TYPE_CHECKING, Any

from rest_framework.pagination import PageNumberPagination
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

if TYPE_CHECKING:  # it imports this module, for `Pages`
    from rest_framework.generics import GenericAPIView


class Pages(PageNumberPagination):
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 500


class LongPages(Pages):
    """For a list that the code fixes, and that a client can therefore expect whole."""

    page_size = Pages.max_page_size


def page_of(view: "GenericAPIView[Any]", items: Any, serializer: type[BaseSerializer[Any]] | None = None) -> Response:
    """Answer with the page of a list or a queryset that was asked for, by default through the view's serializer."""
    page = view.paginate_queryset(items)
    return view.get_paginated_response((serializer or view.get_serializer)(page, many=True).data)
