import json

from websockets.sync.client import connect


def open_socket(installation, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    headers |= options.pop("headers", {})
    options.setdefault("open_timeout", 60)
    return connect(f"ws://127.0.0.1:{installation.port}/ws/chat/", additional_headers=headers, proxy=None, **options)


def send(socket, **frame):
    socket.send(json.dumps(frame))


def text_of(events):
    """What a client shows after these events."""
    text = ""
    for event in events:
        text = {"text": text, "reset": ""}[event["type"]] + event["text"] if "text" in event else text
    return text


def read_until(socket, kind="done"):
    """Return the events up to the first of this type, or the first error."""
    events = []
    while not events or events[-1]["type"] not in (kind, "error"):
        events.append(json.loads(socket.recv(timeout=60)))
    return events
