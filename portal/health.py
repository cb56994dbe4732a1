from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse

from catalog.models import Revision


def healthz(request: HttpRequest) -> JsonResponse:
    from redis import Redis, RedisError  # slow to import, and no command needs it

    try:
        Revision.current()
        if settings.REDIS_URL:
            with Redis.from_url(settings.REDIS_URL, socket_timeout=2, socket_connect_timeout=2) as broker:
                broker.ping()
    except (DatabaseError, RedisError) as error:
        part = "Redis" if isinstance(error, RedisError) else "The database"
        return JsonResponse({"code": "not_ready", "message": f"{part} does not answer."}, status=503)
    return JsonResponse({"status": "ok"})
