"""A scripted model behind the real OpenAI Chat Completions protocol, on loopback."""

import json
import threading
import uuid
from collections import deque
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PIECE = 5  # characters a chunk, so that figures and phone numbers arrive split


@dataclass
class Say:
    """One reply. With `hold`, the stream pauses after `text` until that event is set, then adds `rest`."""

    text: str = ""
    calls: list = field(default_factory=list)  # (tool, arguments); arguments given as a string are sent unparsed
    finish: str | None = None
    hold: threading.Event | None = None
    rest: str = ""
    refusal: str = ""
    cut: bool = False  # end the stream without a finish reason
    reasoning: str = ""  # sent first, as `reasoning_content`
    error: dict | None = None  # sent in place of the finish reason


@dataclass
class Fail:
    status: int
    message: str = "scripted failure"


def call(tool, **arguments):
    return Say(calls=[(tool, arguments)])


def sql(text, **arguments):
    return call("run_select_query", sql=text, **arguments)


def decline(message="The data does not say.", reason="unanswerable"):
    return call("decline", reason=reason, message=message)


class ModelServer(AbstractContextManager):
    """Answers with the queued replies in turn, then with `fallback`. A reply may be a function of the request.

    A request for the `word_meanings` schema is kept apart, and takes its reply from `meanings`, where a dict is JSON.
    """

    def __init__(self, fallback=None):
        self.replies = deque()
        self.requests = []
        self.meanings = deque()
        self.meaning_requests = []
        self.pages = {}  # what a GET answers, by path
        self.fallback = fallback or Fail(400, "the script has no more replies")
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.model = self
        self.url = f"http://127.0.0.1:{self.http.server_port}/v1"
        self.variables = {"STEWARD_MODEL": "openai:scripted", "STEWARD_MODEL_URL": self.url}
        threading.Thread(target=self.http.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *replies):
        self.replies = deque(replies)
        self.requests = []
        self.meaning_requests = []

    def answer(self, request):
        formats = [request.get("response_format", {}).get("json_schema", {})]
        formats += [tool["function"] for tool in request.get("tools", [])]
        if any(each.get("name") == "word_meanings" for each in formats):
            self.meaning_requests.append(request)
            reply = self.meanings.popleft() if self.meanings else {}
        else:
            self.requests.append(request)
            reply = self.replies.popleft() if self.replies else self.fallback
        reply = reply(request) if callable(reply) else reply
        reply = json.dumps(reply, ensure_ascii=False) if isinstance(reply, dict) else reply
        return Say(reply) if isinstance(reply, str) else reply

    def seen(self):
        """All that was sent to the model, as one text."""
        return json.dumps([*self.meaning_requests, *self.requests], ensure_ascii=False)

    def __exit__(self, *error):
        self.http.shutdown()
        self.http.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        page = self.server.model.pages.get(self.path)
        self.begin(404 if page is None else 200, "application/json")
        self.write(json.dumps(page))
        self.write("")

    def do_POST(self):
        reply = self.server.model.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if isinstance(reply, Fail):
            self.begin(reply.status, "application/json")
            self.write(json.dumps({"error": {"message": reply.message}}))
        else:
            self.begin(200, "text/event-stream")
            self.stream(reply)
        self.write("")

    def stream(self, reply):
        self.chunk({"role": "assistant"})
        if reply.reasoning:
            self.chunk({"reasoning_content": reply.reasoning})
        self.say(reply.text)
        if reply.hold:
            self.wfile.flush()
            reply.hold.wait(300)
            self.say(reply.rest)
        if reply.refusal:
            self.chunk({"refusal": reply.refusal})
        for index, (name, arguments) in enumerate(reply.calls):
            function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
            tool_call = {"index": index, "id": f"call_{uuid.uuid4().hex[:8]}", "type": "function", "function": function}
            self.chunk({"tool_calls": [tool_call]})
        if reply.error:
            self.write(f"data: {json.dumps({'error': reply.error})}\n\n")
        elif not reply.cut:
            self.chunk({}, reply.finish or ("tool_calls" if reply.calls else "stop"))
            self.write("data: [DONE]\n\n")

    def say(self, text):
        for at in range(0, len(text), PIECE):
            self.chunk({"content": text[at : at + PIECE]})

    def chunk(self, delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        body = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
        self.write(f"data: {json.dumps({**body, 'choices': [choice]})}\n\n")

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()

    def write(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *arguments):
        pass
