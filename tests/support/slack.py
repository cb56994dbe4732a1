"""A stand-in for Slack on loopback, which holds callers to Slack's documented limits."""

import hashlib
import hmac
import json
import threading
import time
from contextlib import AbstractContextManager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode


class StandIn(AbstractContextManager):
    """A JSON service. `answer` returns (status, body) or (status, body, headers); None breaks the connection."""

    def __init__(self):
        self.calls = []
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.service = self
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *error):
        self.http.shutdown()
        self.http.server_close()


class Handler(BaseHTTPRequestHandler):
    wbufsize = -1

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith("/upload/"):
            is_form = "form" in self.headers.get("Content-Type", "")
            sent = dict(parse_qsl(sent.decode())) if is_form else json.loads(sent or "null")
        self.server.service.calls.append(f"{self.command} {self.path}")
        if answer := self.server.service.answer(self.command, self.path, self.headers, sent):
            status, body, *extra = answer
            content = json.dumps(body).encode()
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                **dict(*extra),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


class Slack(StandIn):
    TOKEN, SECRET, CHANNEL = "xoxb-test", "example-secret", "C0TEST"

    def __init__(self):
        super().__init__()
        self.messages = {}  # by ts, as they stand
        self.replies = []
        self.uploads = {}  # each file's bytes, by its id
        self.files = []  # those that were shared, as (channel, title, bytes)
        self.faults = []  # answers to give first, or functions of doing the call
        self.settings = {
            "slack_url": f"{self.url}/api/",
            "slack_token": self.TOKEN,
            "slack_signing_secret": self.SECRET,
            "slack_channel": self.CHANNEL,
        }

    def answer(self, method, path, headers, sent):
        fault = self.faults.pop(0) if self.faults else lambda do: do()
        return fault(lambda: self.do(path, headers, sent)) if callable(fault) else fault

    def do(self, path, headers, sent):
        if path.startswith("/actions/"):
            self.replies.append(sent)
            return 200, {"ok": True}
        if path.startswith("/upload/"):
            self.uploads[path.removeprefix("/upload/")] = sent
            return 200, "OK"
        if headers["Authorization"] != f"Bearer {self.TOKEN}":
            return 200, {"ok": False, "error": "invalid_auth"}
        if path == "/api/conversations.open":
            return 200, {"ok": True, "channel": {"id": f"D{sent['users']}"}}
        if path == "/api/files.getUploadURLExternal":
            file_id = f"F{len(self.calls)}"
            return 200, {"ok": True, "file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}
        if path == "/api/files.completeUploadExternal":
            files = json.loads(sent["files"])
            self.files += [(sent["channel_id"], each["title"], self.uploads[each["id"]]) for each in files]
            return 200, {"ok": True, "files": files}
        if path == "/api/conversations.history":
            found = [each | {"ts": ts} for ts, each in self.messages.items() if float(ts) > float(sent["oldest"])]
            return 200, {"ok": True, "messages": [{"ts": "1.0", "text": "Hello"}, *found]}
        if not within_limits(sent["blocks"]):
            return 200, {"ok": False, "error": "invalid_blocks"}
        if path == "/api/chat.update" and sent["ts"] not in self.messages:
            return 200, {"ok": False, "error": "message_not_found"}
        ts = sent.get("ts", f"{int(time.time())}.{len(self.calls):06}")
        self.messages[ts] = sent
        return 200, {"ok": True, "channel": self.CHANNEL, "ts": ts}

    @property
    def message(self):
        [only] = self.messages.values()
        return only

    @property
    def shown(self):
        return "\n".join(block["text"]["text"] for block in self.message["blocks"] if "text" in block)

    @property
    def buttons(self):
        return {each["action_id"]: each for block in self.message["blocks"] for each in block.get("elements", [])}

    def click(self, client, button, member, reason=None, secret=SECRET, age=0, **changes):
        """Press a button of the message, and return Steward's answer."""
        fields = [block for block in self.message["blocks"] if block["type"] == "input"]
        typed = {each["block_id"]: {each["element"]["action_id"]: {"value": reason}} for each in fields}
        payload = {
            "type": "block_actions",
            "user": {"id": member},
            "team": None,
            "channel": {"id": self.CHANNEL},
            "response_url": f"{self.url}/actions/1",
            "actions": [{"action_id": button["action_id"], "value": button["value"]}],
            "state": {"values": typed},
        }
        body, timestamp = urlencode({"payload": json.dumps(payload | changes)}), int(time.time()) - age
        digest = hmac.new(secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256).hexdigest()
        return interact(client, body, timestamp, f"v0={digest}")


def interact(client, body, timestamp, signature):
    headers = {"X-Slack-Request-Timestamp": str(timestamp), "X-Slack-Signature": signature}
    return client.post("/api/v1/slack/interactions", body, "application/x-www-form-urlencoded", headers=headers)


def within_limits(blocks):
    longest = {"section": 3000, "header": 150}
    buttons = [each for block in blocks for each in block.get("elements", [])]
    return (
        len(blocks) <= 50
        and all(0 < len(block["text"]["text"]) <= longest[block["type"]] for block in blocks if "text" in block)
        and all(len(each["text"]["text"]) <= 75 and len(each["value"]) <= 2000 for each in buttons)
    )
