import os
import warnings
from typing import Any

from channels.routing import ProtocolTypeRouter
from django.conf import settings
from django.core.asgi import get_asgi_application

# WhiteNoise hands over each static file as a plain iterator, which Django reads well enough but warns of.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
django = get_asgi_application()

from portal.mcp.entry import PATH, mcp  # noqa: E402
from portal.ops import middleware  # noqa: E402 (these need the apps, which the line above loads)
from portal.websocket import websocket  # noqa: E402


async def http(scope: Any, receive: Any, send: Any) -> None:
    redirected = settings.SECURE_SSL_REDIRECT and scope["scheme"] != "https"  # by Django, whatever the path
    await (mcp if scope["path"].removesuffix("/") == PATH and not redirected else django)(scope, receive, send)


application = middleware.with_request_id(
    middleware.behind_proxy(ProtocolTypeRouter({"http": http, "websocket": websocket}))
)
