"""Each provider's real SDK, against a loopback server that speaks its protocol."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agent import llm
from agent.llm.providers import context_size
from agent.models import ChatModel
from catalog.errors import Refused, Unavailable
from tests.support.asking import ask
from tests.support.model_server import call, sql

ARGUMENTS = {"sql": "SELECT sum(amount) FROM orders"}


@contextmanager
def event_stream(*replies):
    """Serve each reply, a status or a list of events, in turn. Gives the URL and the requests received."""
    received, replies = [], list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            if isinstance(replies[0], int):
                self.send_error(replies.pop(0))
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in replies.pop(0):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def anthropic_reply(block, delta, stop_reason):
    usage = {"input_tokens": 10, "output_tokens": 5}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini_reply(part):
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def test_anthropic(shop, settings, monkeypatch):
    first = anthropic_reply(
        {"type": "tool_use", "id": "toolu_1", "name": "run_select_query", "input": {}},
        {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)},
        "tool_use",
    )
    second = anthropic_reply({"type": "text", "text": ""}, {"type": "text_delta", "text": "It is 220."}, "end_turn")
    with event_stream(first, second) as (url, received):
        monkeypatch.setenv("ANTHROPIC_API_KEY", "from-the-environment")
        settings.STEWARD_MODEL, settings.STEWARD_MODEL_URL = "anthropic:claude", url
        turn = ask(shop.mina, "How much was ordered?")
    assert (turn["text"], turn["results"][0]["rows"]) == ("It is 220.", [[220]])
    path, headers, body = received[1]
    assert (path.split("?")[0], "from-the-environment" in str(headers)) == ("/v1/messages", True)
    assert body["messages"][-1]["content"][0]["tool_use_id"] == "toolu_1"


def test_gemini_gets_its_thought_signature_back(shop):
    called = {"functionCall": {"name": "run_select_query", "args": ARGUMENTS}, "thoughtSignature": "c2lnbmVk"}
    with event_stream(gemini_reply(called), gemini_reply({"text": "It is 220."})) as (url, received):
        ChatModel.objects.create(provider="google", name="gemini-3-pro", base_url=url, api_key="from-admin")
        turn = ask(shop.mina, "How much was ordered?")
    assert (turn["text"], turn["results"][0]["rows"]) == ("It is 220.", [[220]])
    _path, headers, body = received[1]
    assert headers["x-goog-api-key"] == "from-admin"
    assert body["contents"][1]["parts"][0]["thoughtSignature"] == "c2lnbmVk"


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("google", gemini_reply({"text": "Hello."})),
        (
            "anthropic",
            anthropic_reply({"type": "text", "text": ""}, {"type": "text_delta", "text": "Hello."}, "end_turn"),
        ),
    ],
)
def test_a_passing_429_is_retried(shop, provider, reply):
    with event_stream(429, reply) as (url, received):
        ChatModel.objects.create(provider=provider, name="any", base_url=url)
        assert (ask(shop.mina, "Hi")["text"], len(received)) == ("Hello.", 2)


def test_ollama_is_reached_by_its_plain_address_and_trimmed_to_its_default_context(shop, model, settings):
    settings.STEWARD_MODEL, settings.STEWARD_MODEL_URL = "ollama:qwen3:8b", model.url.removesuffix("/v1")
    model.script(sql(ARGUMENTS["sql"]), "It is 220.")
    assert ask(shop.mina, "How much was ordered?")["results"][0]["rows"] == [[220]]
    assert (model.requests[0]["model"], context_size(llm.active_model())) == ("qwen3:8b", 4096)


def test_the_environments_key_is_not_sent_to_an_address_typed_into_admin(shop, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "from-the-environment")
    with event_stream(gemini_reply({"text": "Hello."})) as (url, received):
        ChatModel.objects.create(provider="google", name="gemini-3-pro", base_url=url)
        ask(shop.mina, "Hi")
    assert "from-the-environment" not in str(received[0][1])


def test_a_model_enabled_in_admin_wins_over_the_environment(db, model):
    assert llm.active_model().name == "scripted"
    ChatModel.objects.create(provider="ollama", name="off", enabled=False, priority=0)
    ChatModel.objects.create(provider="ollama", name="local")
    assert llm.active_model().name == "local"


def test_the_test_button_needs_an_admin_and_a_model_that_calls_tools(shop, model):
    model.script(call("ping"), "I would rather chat.")
    assert "can use tools" in llm.check_model(shop.root, llm.active_model())
    with pytest.raises(Unavailable, match="did not call the test tool"):
        llm.check_model(shop.root, llm.active_model())
    with pytest.raises(Refused):
        llm.check_model(shop.mina, llm.active_model())
