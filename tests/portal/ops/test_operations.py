"""What operators rely on, in this process. tests/e2e/test_deployment.py has it on real ones."""

import json
import os
import re
import threading
import uuid
from datetime import timedelta
from functools import partial
from importlib.metadata import distribution

import celery
import httpx
import pytest
from asgiref.sync import async_to_sync
from django.core.management import CommandError, call_command, get_commands
from django.db import OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from catalog.errors import Conflict
from catalog.models import Source
from governance import audit
from governance.actors import Actor
from governance.audit.secret_key import adopt_key, require_key
from governance.models import Heartbeat, KeyMark
from governance.runtime import request_id as request_ids
from portal.cli import Utility
from portal.ops import health, heartbeat, logs, middleware, status
from portal.runtime.celery import app
from portal.settings import variables
from tests.support.asking import ask, client_of
from tests.support.model_server import Fail, Say

PUBLIC, PROXY = "steward.example.com", "192.0.2.1"


@pytest.mark.parametrize(
    ("named", "peer", "host", "said", "expected"),
    [
        (PROXY, PROXY, PUBLIC, "https", "https 203.0.113.9"),
        (PROXY, PROXY, PUBLIC, "http", "http 203.0.113.9"),
        (PROXY, PROXY, PUBLIC, None, "https 203.0.113.9"),
        (PROXY, "192.0.2.2", PUBLIC, "http", "https 192.0.2.2"),
        (PROXY, "127.0.0.1", "localhost:8000", "https", "http 127.0.0.1"),
        ("", PROXY, PUBLIC, None, f"https {PROXY}"),
        ("", "127.0.0.1", PUBLIC, "http", "http 203.0.113.9"),
    ],
)
def test_only_a_trusted_proxy_names_the_client_or_calls_a_request_plain(settings, named, peer, host, said, expected):
    settings.STEWARD_URL = f"https://{PUBLIC}"
    settings.TRUSTED_PROXIES = named or settings.TRUSTED_PROXIES

    async def echo(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": f"{scope['scheme']} {scope['client'][0]}".encode()})

    headers = {"X-Forwarded-For": "198.51.100.1, 203.0.113.9"} | ({"X-Forwarded-Proto": said} if said else {})
    client = httpx.AsyncClient(transport=httpx.ASGITransport(middleware.behind_proxy(echo), client=(peer, 1)))
    assert async_to_sync(client.get)(f"http://{host}/a", headers=headers).text == expected


def test_the_redirect_to_https_keeps_a_clients_method(settings, client):
    settings.SECURE_SSL_REDIRECT, settings.SECURE_SSL_HOST = True, PUBLIC
    moved = client.post("/api/v1/grants?a=b%2Fc")
    assert (moved.status_code, moved["Location"]) == (308, f"https://{PUBLIC}/api/v1/grants?a=b%2Fc")


@pytest.mark.parametrize(
    ("fault", "status", "retry", "code", "words"),
    [
        (OperationalError, 503, "10", "database_down", "데이터베이스에 연결하지 못했습니다"),
        (ZeroDivisionError, 500, None, "server_error", "문제가 발생했습니다"),
    ],
)
def test_a_failure_is_json_for_programs_and_a_page_for_people(shop, client, fault, status, retry, code, words):
    def fail(*query):
        raise fault("at db.internal")

    client.force_login(shop.root.user)
    client.raise_request_exception = False
    with connection.execute_wrapper(fail):
        call, *pages = (
            client.get(path, headers={"Accept-Language": "ko"}) for path in ("/api/v1/users", "/ai/chat", "/admin/")
        )
    assert (call.json().keys(), call.json()["code"]) == ({"code", "message"}, code)
    assert all(words in page.text for page in pages)
    for response in (call, *pages):
        assert (response.status_code, response.get("Retry-After")) == (status, retry)
        assert "db.internal" not in response.text


def test_help_begins_with_stewards_commands_and_omits_none():
    ours, others = Utility(["steward"]).main_help_text().split("Django's own")
    listed = re.findall(r"^  (\w+)  ", ours, re.M)
    assert listed[:2] == ["demo", "serve"]
    assert set(listed) == {name for name, app in get_commands().items() if app == "portal"}
    assert "changepassword" in others


@pytest.mark.parametrize(
    ("read", "arguments", "good", "value", "unset", "bad"),
    [
        *((variables.whole, [5], "1", 1, 5, bad) for bad in ("1.5", "0", "-1")),
        (partial(variables.whole, least=0), [None], "0", 0, None, "-1"),
        *((variables.number, [30], "0.5", 0.5, 30, bad) for bad in ("5m", "0.0", "-1", "nan", "inf")),
        (variables.choice, ["plain", "json"], "JSON", "json", "plain", "xml"),
        (variables.address, ["redis"], "redis://cache/0", "redis://cache/0", "", "hunter2@cache:6379"),
        (variables.networks, [], "10.0.0.7, 10.1.0.0/16", "10.0.0.7/32,10.1.0.0/16", "", "nginx"),
        (variables.zone, [], "Asia/Seoul", "Asia/Seoul", "UTC", "Busan"),
    ],
)
def test_a_variable_that_cannot_work_is_named_and_not_quoted(monkeypatch, read, arguments, good, value, unset, bad):
    def given(text):
        monkeypatch.setenv("STEWARD_TRIED", text)
        return read("STEWARD_TRIED", *arguments)

    assert (given(good), given("")) == (value, unset)
    with pytest.raises(SystemExit, match="STEWARD_TRIED must be") as ended:
        given(bad)
    assert bad not in str(ended.value)


def test_the_embedding_runtimes_telemetry_is_off_by_the_switch_that_it_documents():
    privacy = distribution("onnxruntime").locate_file("onnxruntime/Privacy.md").read_text()
    assert f"`ORT_DISABLE_TELEMETRY={os.environ['ORT_DISABLE_TELEMETRY']}`" in privacy


def test_only_admin_may_evaluate_and_only_the_panel_may_be_framed(shop, client):
    client.force_login(shop.root.user)
    policies = {
        path: client.get(path)["Content-Security-Policy"]
        for path in ("/ai/chat", "/ai/panel", "/admin/", "/api/v1/docs", "/nowhere", "/static/steward/logo.svg")
    }
    assert [path for path in policies if "unsafe" in policies[path]] == ["/admin/"]
    assert "script-src 'self' 'unsafe-eval';" in policies["/admin/"]
    assert [path for path in policies if "frame-ancestors 'none'" not in policies[path]] == ["/ai/panel"]


def test_readiness_answers_by_address_and_names_what_is_missing(db, client, monkeypatch):
    assert client.get("/readyz", HTTP_HOST="192.0.2.7:8000").status_code == 200
    monkeypatch.setattr(health, "_needed_migrations", lambda: {("agent", "9999_later")})
    assert client.get("/readyz").json()["checks"] == {"database": True, "migrations": False}
    assert client.get("/healthz").status_code == 200


@pytest.mark.parametrize("upgraded", [False, True])
def test_another_secret_key_is_refused_until_it_is_adopted(db, settings, upgraded):
    if upgraded:
        audit.record(Actor.operator(), audit.Event.TRAIL_EXPORTED)
    else:
        require_key()
    settings.SECRET_KEY = "another"
    with pytest.raises(Conflict, match="the same STEWARD_SECRET_KEY"):
        require_key()
    assert KeyMark.objects.exists() != upgraded
    adopt_key(Actor.operator())
    require_key()


def test_a_failed_tasks_json_line_is_filtered_and_has_its_requests_id(caplog):
    request_id = "4111111111111111" * 2

    @app.task(name="tests.fail", shared=False, base=celery.Task)  # ours would touch the database
    def fail():
        with request_ids.serving(request_id):
            raise ValueError("for\nada@" + "example.com")

    fail.apply()
    line = json.loads(logs.Json().format(caplog.records[-1]))
    assert (line["request_id"], "ada@example" in line["message"]) == (request_id, False)
    assert "ValueError: for\n[email]" in line["message"]


def test_metrics_are_closed_without_their_token_and_count_what_happened(shop, client, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401
    settings.STEWARD_METRICS_TOKEN = "right"
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    ask(shop.mina, "sales")
    heartbeat.beat_once("web")
    text = client.get("/metrics", headers={"Authorization": "Bearer right"}).text
    values = {(s.name, *s.labels.values()): s.value for f in text_string_to_metric_families(text) for s in f.samples}
    assert values["steward_recent_turns", "certified", "done"] == 1
    assert values["steward_recent_audit_events", "query_run"] == 1
    assert (values["steward_processes", "web"], values["steward_processes", "jobs"]) == (1, 0)
    assert not any(word in text for word in ("mina", "sales", "shop", "orders"))


def states(actor):
    parts = client_of(actor).get("/api/v1/status").json()["parts"]
    return {part["name"] or part["part_of"]: (part["health"], part["detail"]) for part in parts}


def test_status_tells_admins_of_silent_workers_and_missing_files(shop):
    assert client_of(shop.mina).get("/api/v1/status").status_code == 403
    with pytest.raises(CommandError, match="heartbeat"):
        call_command("alive")
    heartbeat.beat_once("web")
    call_command("alive")
    assert states(shop.root)["shop"] == ("ok", "")
    now, lacks = timezone.now(), [Source.objects.get(name="shop").pk]
    Heartbeat.objects.create(id=uuid.uuid4(), name="far:1", roles=["chat"], lacks=lacks, seen_at=now)
    Heartbeat.objects.create(id=uuid.uuid4(), name="gone:1", roles=["jobs"], seen_at=now - timedelta(minutes=1))
    found = states(shop.root)
    assert (found["chat"], found["jobs"][0], found["model"][0]) == (("ok", "far:1"), "down", "off")
    assert found["shop"] == ("down", "Its file is missing for far:1. Every machine needs it at the same path.")


def test_the_status_page_translates_its_own_parts_and_not_a_source_of_the_same_name(shop, client):
    Source.objects.update(name="web")
    client.force_login(shop.root.user)
    page = client.get("/admin/status/", headers={"Accept-Language": "ko"}).text
    names = re.findall(r"<td>([^<]+)</td>", page)
    assert (names[0], [name for name in names if name.isascii()]) == ("데이터베이스", ["Slack", "web"])


def test_status_does_not_wait_for_a_model_that_hangs_and_asks_it_once(shop, model, monkeypatch):
    model.script(Say("O", hold=(hold := threading.Event()), rest="K"), Fail(401))
    monkeypatch.setattr(health, "_asked", {})
    monkeypatch.setattr(status, "PATIENCE", 0.01)
    assert [states(shop.root)["openai:scripted"][0] for _ in range(2)] == ["waiting"] * 2
    hold.set()
    monkeypatch.setattr(status, "PATIENCE", 60)
    assert (states(shop.root)["openai:scripted"], len(model.requests)) == (("ok", ""), 1)
