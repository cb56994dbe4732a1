"""Each provider's real SDK, against a loopback server that speaks its protocol."""

import json
import struct
import threading
import zlib
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from agent import llm
from agent.llm import cost
from agent.llm.providers import context_size
from agent.models import ChatModel
from catalog.errors import Refused, TimedOut, Unavailable
from governance.compliance.periods import Period
from tests.support.asking import ask
from tests.support.model_server import Say, call, sql

ARGUMENTS = {"sql": "SELECT sum(amount) FROM orders"}


@contextmanager
def event_stream(*replies):
    """Serve each reply in turn: a status, a list of events, or a body. Gives the URL and the requests received."""
    received, replies = [], list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.path, self.headers, json.loads(body) if body.startswith(b"{") else body))
            if isinstance(replies[0], int):
                self.send_error(replies.pop(0))
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            if isinstance(replies[0], bytes):
                self.wfile.write(replies.pop(0))
                return
            for event in replies.pop(0):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def anthropic_reply(block, delta, stop_reason, **cached):
    usage = {"input_tokens": 10, "output_tokens": 5, **cached}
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
    model.script(call("ping"), {"word": "pong"}, call("ping"), "Pong!", "I would rather chat.")
    report = llm.check_model(shop.root, llm.active_model())
    assert "can use tools. It follows JSON schemas. Steward assumes a context size of 16,384" in report
    assert "did not follow a JSON schema" in llm.check_model(shop.root, llm.active_model())
    with pytest.raises(Unavailable, match="did not call the test tool"):
        llm.check_model(shop.root, llm.active_model())
    with pytest.raises(Refused):
        llm.check_model(shop.mina, llm.active_model())


@pytest.mark.parametrize(
    ("provider", "path", "page", "said"),
    [
        (
            "openai",
            "/v1/models",
            {"data": [{"id": "m", "max_model_len": 8192}]},
            "8,192 tokens, but Steward uses 16,384",
        ),
        ("openai", "/v1/models", {"data": [{"id": "m"}]}, "assumes a context size of 16,384"),
        ("ollama", "/api/ps", {"models": [{"name": "m:latest", "context_length": 4096}]}, "confirms a context size"),
        ("ollama", "/api/ps", "Ollama is running", "assumes a context size of 4,096"),
    ],
)
def test_the_test_button_asks_the_server_for_its_context_size(shop, model, settings, provider, path, page, said):
    settings.STEWARD_MODEL, model.pages[path] = f"{provider}:m", page
    model.script(call("ping"), {"word": "pong"})
    assert said in llm.check_model(shop.root, llm.active_model())


def test_the_test_button_gives_a_model_no_extra_time(shop, model, settings, monkeypatch):
    settings.STEWARD_MODEL_TIMEOUT = 0.1
    monkeypatch.setattr("agent.llm.providers.PATIENCE", 1000)
    model.script(Say(hold=(hold := threading.Event())))
    with pytest.raises(TimedOut, match=r"did not finish the test in 0\.1 seconds"):
        llm.check_model(shop.root, llm.active_model())
    hold.set()


def claude_says(text, **cached):
    return anthropic_reply({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn", **cached)


def test_anthropics_prompt_is_cached_and_priced_as_such(shop):
    with event_stream(claude_says("Hello.", cache_read_input_tokens=1000, cache_creation_input_tokens=100)) as (
        url,
        received,
    ):
        ChatModel.objects.create(provider="anthropic", name="claude-next", base_url=url)
        ask(shop.mina, "Hi")
    body = received[0][2]
    assert all(
        "cache_control" in blocks[-1] for blocks in (body["tools"], body["system"], body["messages"][-1]["content"])
    )
    tables, _question = body["messages"][0]["content"]
    assert ("cache_control" in tables, "CREATE TABLE" in tables["text"]) == (True, True)
    cost.set_price(shop.root, "anthropic:claude-next", Decimal(1000), Decimal(0))
    assert cost.summarise(shop.root, Period.of()).total.cost == "0.235"  # 10 + 1,000 * 0.1 + 100 * 1.25
    cost.set_price(shop.root, "anthropic:claude-next", Decimal(1000), Decimal(0), cached_price=Decimal(0))
    assert cost.summarise(shop.root, Period.of()).total.cost == "0.135"


def test_an_overload_in_anthropics_stream_is_retried(shop):
    broken = [
        *claude_says("Hel")[:3],
        {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    ]
    with event_stream(broken, claude_says("Hello.")) as (url, _received):
        ChatModel.objects.create(provider="anthropic", name="claude-next", base_url=url)
        assert ask(shop.mina, "Hi")["text"] == "Hello."


def test_geminis_malformed_call_is_retried(shop):
    broken = [{"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}]
    with event_stream(broken, gemini_reply({"text": "Hello."})) as (url, _received):
        ChatModel.objects.create(provider="google", name="gemini-3-pro", base_url=url)
        assert ask(shop.mina, "Hi")["text"] == "Hello."


@pytest.mark.parametrize(
    ("provider", "name", "size"),
    [("anthropic", "claude-next", 200_000), ("google", "gemini-next", 1_000_000), ("anthropic", "my-own", 16_384)],
)
def test_an_unknown_model_has_its_familys_context(provider, name, size):
    assert context_size(ChatModel(provider=provider, name=name, base_url="http://127.0.0.1:1", api_key="k")) == size


@pytest.mark.parametrize(("provider", "name"), [("openai-responses", "my-deployment"), ("openai", "gpt-6.1-sol")])
def test_the_responses_api_behind_a_base_url(shop, provider, name):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": name, "output": []}
    events = [
        {"type": "response.created", "response": response},
        {
            "type": "response.output_text.delta",
            "item_id": "msg_1",
            "output_index": 0,
            "content_index": 0,
            "delta": "Hello.",
        },
        {"type": "response.completed", "response": response | {"status": "completed"}},
    ]
    with event_stream(events) as (url, received):
        ChatModel.objects.create(provider=provider, name=name, base_url=f"{url}/openai/v1", api_key="from-admin")
        assert ask(shop.mina, "Hi")["text"] == "Hello."
    path, _headers, body = received[0]
    assert (path, body["store"], bool(body["tools"])) == ("/openai/v1/responses", False, True)


def test_deepseek_gets_reasoning_content_on_every_replayed_call(shop, model, settings):
    settings.STEWARD_MODEL = "openai:deepseek-next"
    model.script(sql(ARGUMENTS["sql"]), "It is 220.", Say(reasoning="Count.", calls=sql("SELECT 1").calls), "Done.")
    first = ask(shop.mina, "How much was ordered?")
    ask(shop.mina, "And then?", after=first)
    replayed = [message for message in model.requests[-1]["messages"] if message.get("tool_calls")]
    assert [message["reasoning_content"] for message in replayed] == ["", "Count."]


@pytest.mark.parametrize(
    ("name", "reply"), [("gemini-3-pro", gemini_reply({"text": "Hello."})), ("claude-next", claude_says("Hello."))]
)
def test_vertex_with_a_service_account(shop, name, reply):
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with event_stream(400, b'{"access_token": "granted", "expires_in": 3600}', reply) as (url, received):
        account = {
            "project_id": "acme",
            "client_email": "a@acme.test",
            "private_key": pem.decode(),
            "token_uri": f"{url}/token",
        }
        ChatModel.objects.create(provider="vertex", name=name, base_url=url, api_key=json.dumps(account))
        refused = ask(shop.mina, "Hi")["text"]
        assert ask(shop.mina, "Hi")["text"] == "Hello."
    path, headers, _body = received[-1]
    assert ("/projects/acme/locations/" in path, headers["Authorization"]) == (True, "Bearer granted")
    assert "credentials" in refused or "API key" in refused


def aws_event(kind, body):
    fields = {":message-type": "event", ":event-type": kind}
    headers = b"".join(
        struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode()) for k, v in fields.items()
    )
    payload = json.dumps(body).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def test_bedrock_signs_with_the_key_from_admin(shop, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "ap-northeast-2")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "from-the-environment")
    events = {
        "messageStart": {"role": "assistant"},
        "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Hello."}},
        "contentBlockStop": {"contentBlockIndex": 0},
        "messageStop": {"stopReason": "end_turn"},
    }
    with event_stream(b"".join(aws_event(*each) for each in events.items())) as (url, received):
        ChatModel.objects.create(
            provider="bedrock", name="global.anthropic.claude-opus-4-6-v1", base_url=url, api_key="AKIA1:secret"
        )
        assert ask(shop.mina, "Hi")["text"] == "Hello."
    _path, headers, body = received[0]
    assert headers["Authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIA1/")
    assert "cachePoint" in body["system"][-1]
