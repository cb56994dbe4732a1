import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
http = get_asgi_application()

from portal.websocket import websocket  # noqa: E402 (it needs the apps, which the line above loads)

application = ProtocolTypeRouter({"http": http, "websocket": websocket})
