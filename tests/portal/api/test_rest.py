import json

import pytest
from django.core.management import call_command
from rest_framework.test import APIClient

from governance.audit import Event
from governance.identity.api_tokens import create_token
from governance.models import ApiToken, AuditRecord, User
from governance.spreadsheets import cell
from tests.support.asking import ask, client_of
from tests.support.programs import free_port
from tests.support.shop import ENDLESS


def query(actor, sql, source="shop"):
    return client_of(actor).post("/api/v1/query", {"source": source, "sql": sql}, format="json")


def test_a_query_gives_the_sql_as_asked_and_only_what_the_caller_may_see(shop):
    answer = query(shop.mina, "select * from customers order by id").json()
    assert answer["sql"] == "select * from customers order by id"
    assert [column["name"] for column in answer["columns"]] == ["id", "name", "region", "email"]
    assert answer["rows"] == [[1, "Ada", "north", "***"], [2, "김하늘", "north", "***"]]
    assert answer["truncated"] is False
    record = AuditRecord.objects.get(event=Event.QUERY_RUN)
    assert (record.actor, record.door, json.loads(record.details)["tables"]) == ("mina", "rest", ["customers"])


@pytest.mark.parametrize(
    ("user", "source", "sql", "status", "code", "events"),
    [
        ("mina", "shop", "SELECT * FROM marker_payroll", 403, "unknown_table", ["query_refused"]),
        ("mina", "shop", "DELETE FROM orders", 403, "not_a_query", ["query_refused"]),
        ("mina", "shop", "SELECT audit_note FROM customers", 400, "query_error", ["query_failed", "query_run"]),
        ("mina", "shop", "SELECT (", 400, "query_error", ["query_refused"]),
        ("mina", "shop", "SELECT " + "1 + " * 100_000 + "1", 400, "sql_too_long", ["query_refused"]),
        ("mina", "shop", "SELECT " + "(" * 2000 + "1" + ")" * 2000, 400, "sql_too_deep", ["query_refused"]),
        ("mina", "shop", ENDLESS, 504, "query_timeout", ["query_failed", "query_run"]),
        ("mina", "nowhere", "SELECT 1", 404, "unknown_source", ["query_refused"]),
        ("root", "shop", "SELECT * FROM orders", 404, "unknown_source", ["query_refused"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_query_that_does_not_run_has_a_status_a_code_and_a_record(
    shop, settings, user, source, sql, status, code, events
):
    settings.STEWARD_QUERY_TIMEOUT = 0.2
    answer = query(getattr(shop, user), sql, source)
    assert (answer.status_code, answer.json()["code"]) == (status, code)
    recorded = AuditRecord.objects.filter(actor=user).exclude(event=Event.TOKEN_CREATED)
    assert list(recorded.values_list("event", flat=True)) == events


def test_a_source_that_is_down_is_a_502(shop, tmp_path):
    (tmp_path / "shop.db").unlink()
    answer = query(shop.omar, "SELECT 1")
    assert (answer.status_code, answer.json()["code"]) == (502, "source_unavailable")
    assert "shop.db" not in answer.text


def test_a_grant_revoked_while_a_query_runs_holds_for_its_result(shop, monkeypatch):
    monkeypatch.setattr("governance.gateway.engines.release_connection", shop.mina.user.groups.clear)
    assert query(shop.mina, "SELECT * FROM orders").json()["code"] == "access_changed"


def test_healthz_is_not_ready_without_its_redis(db, client, settings):
    assert client.get("/healthz").status_code == 200
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}"
    assert client.get("/healthz").status_code == 503


@pytest.mark.parametrize(
    ("path", "body", "status", "said"),
    [
        ("query", "{", 400, "JSON"),
        ("query", "[]", 400, "dictionary"),
        ("query", '{"source": "shop"}', 400, "sql"),
        ("ai/agent/chat", '{"message": "  "}', 400, "message"),
        ("ai/agent/chat", json.dumps({"message": "a" * 4001}), 400, "4000"),
        ("ai/agent/chat", '{"message": "a", "thread_id": "7"}', 400, "thread_id"),
        ("ai/agent/chat", '{"message": "a", "source": "nowhere"}', 404, "nowhere"),
        ("ai/agent/chat", '{"message": "a", "context": {"page": {}}}', 400, "context"),
        ("ai/agent/chat", json.dumps({"message": "a" * 3_000_000}), 413, "bytes"),
        ("ai/agent/chat", "[" * 100_000, 400, "JSON"),
        ("nothing/here", "{}", 404, "nothing"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_gets_a_code_and_a_message_that_names_it(shop, path, body, status, said):
    answer = client_of(shop.mina).post(f"/api/v1/{path}", body, content_type="application/json")
    assert (answer.status_code, set(answer.json())) == (status, {"code", "message"})
    assert said in answer.json()["message"]


@pytest.mark.parametrize("stranger", ["mina", "root"])
def test_another_users_thread_is_a_404_on_every_call(shop, stranger):
    turn = ask(shop.omar, "sales")
    client, thread = client_of(getattr(shop, stranger)), f"threads/{turn['thread_id']}"
    for method, path, body in [
        ("get", thread, None),
        ("patch", thread, {"title": "Mine"}),
        ("delete", thread, None),
        ("get", f"{thread}/messages", None),
        ("get", f"turns/{turn['turn_id']}", None),
        ("post", f"turns/{turn['turn_id']}/cancel", None),
        ("get", f"results/{turn['results'][0]['id']}/csv", None),
        ("post", "chat", {"message": "sales", "thread_id": turn["thread_id"]}),
    ]:
        assert getattr(client, method)(f"/api/v1/ai/agent/{path}", body, format="json").status_code == 404
    assert client.get("/api/v1/ai/agent/threads").json()["results"] == []
    assert client_of(shop.omar).get(f"/api/v1/ai/agent/{thread}").json()["title"] == "sales"


def test_threads_are_listed_searched_renamed_and_deleted(shop):
    older = ask(shop.omar, "sales")
    ask(shop.omar, "지역별 매출", after=older)
    ask(shop.omar, "sales by region")
    client, url = client_of(shop.omar), "/api/v1/ai/agent/threads"

    def titles(**query):
        return [thread["title"] for thread in client.get(url, query).json()["results"]]

    assert titles() == ["sales by region", "sales"]
    assert titles(page_size=1, page=2) == titles(q="매출") == ["sales"]
    client.patch(f"{url}/{older['thread_id']}", {"title": "Totals"}, format="json")
    assert titles(q="TOTAL") == ["Totals"]
    assert client.delete(f"{url}/{older['thread_id']}").status_code == 204
    assert titles() == ["sales by region"]


def test_a_turn_still_running_at_the_limit_is_a_202_and_can_be_cancelled(shop, monkeypatch):
    monkeypatch.setattr("portal.api.chat.WAIT_SECONDS", 0)
    client = client_of(shop.omar)
    answer = client.post("/api/v1/ai/agent/chat", {"message": "sales"}, format="json")
    assert (answer.status_code, answer.json()["status"]) == (202, "running")
    assert client.post(f"/api/v1/ai/agent/turns/{answer.json()['turn_id']}/cancel").json()["status"] == "cancelled"


def test_a_token_is_stored_only_as_a_hash_and_dies_with_its_account(shop):
    _token, secret = create_token(shop.mina, shop.mina.user, "laptop")
    assert secret not in str([*ApiToken.objects.values(), *AuditRecord.objects.values()])
    client = APIClient(HTTP_AUTHORIZATION=f"Bearer {secret}")
    assert [token["name"] for token in client.get("/api/v1/tokens").json()["results"]] == ["laptop"]
    User.objects.filter(username="mina").update(is_active=False)
    assert client.get("/api/v1/tokens").status_code == 401
    assert APIClient().get("/api/v1/tokens").json()["code"] == "not_authenticated"


def test_the_login_cookie_alone_cannot_post(shop):
    client = APIClient(enforce_csrf_checks=True)
    client.force_login(shop.omar.user)
    assert client.post("/api/v1/query", {"source": "shop", "sql": "SELECT 1"}, format="json").status_code == 403


def test_the_openapi_schema_is_valid_and_its_page_needs_no_cdn(db, client, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/ai/agent/chat" in (tmp_path / "schema.yaml").read_text()
    assert "https://" not in client.get("/api/v1/docs").text


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("=1+1", "'=1+1"),
        ("+82 10", "'+82 10"),
        ("-1+2", "'-1+2"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\t=1", "'\t=1"),
        (" =1", "' =1"),
        ("-12.50", "-12.50"),
        (-3, "-3"),
        (True, "true"),
        (["가", 1], '["가", 1]'),
        ("a=b", "a=b"),
    ],
)
def test_a_csv_cell_is_never_a_formula(value, written):
    assert cell(value) == written
