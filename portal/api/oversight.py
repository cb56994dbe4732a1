"""Cost, and the prices of models."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from agent import cost
from agent.models import ModelPrice
from governance.actors import Door
from governance.periods import Period
from portal import reports
from portal.api.pagination import page_of
from portal.api.serializers import Body
from portal.doors import actor_of

_PRICE: dict[str, Any] = {"max_digits": 12, "decimal_places": 6, "help_text": "For a million tokens."}


class Days(Body):
    since = serializers.DateField(required=False, help_text="30 days are covered if it is left out.")
    until = serializers.DateField(required=False, help_text="Included; today if it is left out.")


class CostFilter(Days):
    by = serializers.ListField(
        child=serializers.ChoiceField(cost.DIMENSIONS),
        required=False,
        help_text="Repeat it for several; all by default.",
    )


class CostLineSerializer(serializers.Serializer[Any]):
    day = serializers.DateField(allow_null=True)
    user = serializers.CharField(allow_null=True)
    model = serializers.CharField(allow_null=True, help_text="Null for queries, which belong to no model.")
    calls = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    cost = serializers.CharField(allow_null=True, help_text="An exact decimal. Null if no token has a price.")
    unpriced_tokens = serializers.IntegerField(help_text="Those that `cost` leaves out.")
    queries = serializers.IntegerField()
    query_seconds = serializers.FloatField()


def _summary(request: Request) -> tuple[cost.Summary, list[cost.Dimension]]:
    given = CostFilter.read(request.query_params)
    by = given.pop("by", None) or list(cost.DIMENSIONS)
    return cost.summarise(actor_of(request, Door.REST), Period.of(**given)), by


class Cost(GenericAPIView[Any]):
    @extend_schema(tags=["cost"], parameters=[CostFilter], responses=CostLineSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Tokens, cost and query time: everyone's for an admin, or else the caller's own."""
        summary, by = _summary(request)
        return page_of(self, summary.by(*by), CostLineSerializer)


@extend_schema(tags=["cost"], parameters=[CostFilter], responses={(200, "text/csv"): OpenApiTypes.STR})
@api_view(["GET"])
def cost_csv(request: Request) -> HttpResponse:
    return reports.cost_file(*_summary(request))


class PriceSerializer(Body):
    id = serializers.IntegerField(read_only=True)
    model = serializers.CharField(max_length=220, help_text="As provider:name.")
    input_price = serializers.DecimalField(**_PRICE)
    output_price = serializers.DecimalField(**_PRICE)
    since = serializers.DateField(required=False, help_text="Today; for a model's first price, its first use.")


@extend_schema(tags=["cost"])
class Prices(ListAPIView[ModelPrice]):
    """A price holds from its day until the model's next one. Posting one for the same day replaces it."""

    serializer_class = PriceSerializer
    queryset = ModelPrice.objects.none()  # for the OpenAPI generator, which has no caller

    def get_queryset(self) -> QuerySet[ModelPrice]:
        return cost.list_prices(actor_of(self.request, Door.REST))

    @extend_schema(responses={201: PriceSerializer})
    def post(self, request: Request) -> Response:
        price = cost.set_price(actor_of(request, Door.REST), **PriceSerializer.read(request.data))
        return Response(PriceSerializer(price).data, status=201)


@extend_schema(tags=["cost"], responses={204: None})
@api_view(["DELETE"])
def one_price(request: Request, price_id: int) -> Response:
    cost.delete_price(actor_of(request, Door.REST), price_id)
    return Response(status=204)


urlpatterns = [
    path("cost", Cost.as_view()),
    path("cost/csv", cost_csv),
    path("prices", Prices.as_view()),
    path("prices/<int:price_id>", one_price),
]
