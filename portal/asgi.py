import os
import warnings

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

# WhiteNoise hands over each static file as a plain iterator, which Django reads well enough but warns of.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
http = get_asgi_application()

from portal.websocket import websocket  # noqa: E402 (it needs the apps, which the line above loads)

application = ProtocolTypeRouter({"http": http, "websocket": websocket})
