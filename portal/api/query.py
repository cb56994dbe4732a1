from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from governance import gateway
from governance.actors import Door
from portal.api.serializers import QueryResultSerializer, QuerySerializer
from portal.doors import actor_of


@extend_schema(request=QuerySerializer, responses=QueryResultSerializer)
@api_view(["POST"])
def query(request: Request) -> Response:
    """Run one read-only query under the caller's grants."""
    return Response(gateway.run_query(actor_of(request, Door.REST), **QuerySerializer.read(request.data)).shown())
