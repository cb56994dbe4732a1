from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse

from catalog.models import Revision


def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Revision.current()
    except DatabaseError:
        return JsonResponse({"code": "database_unavailable", "message": "The database does not answer."}, status=503)
    return JsonResponse({"status": "ok"})
