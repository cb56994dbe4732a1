import time

import pytest

from agent.turns import threads
from catalog.errors import TooMany
from governance import gateway
from governance.actors import Actor
from governance.audit import Event
from governance.models import AuditRecord, Pace, User
from tests.support.asking import ask, client_of
from tests.support.model_server import call, sql


@pytest.fixture(autouse=True)
def three_a_minute(settings):
    settings.STEWARD_RATE_LIMIT = 3


def test_queries_past_the_limit_get_a_429_with_retry_after_until_the_oldest_has_aged(shop):
    client = client_of(shop.mina)

    def query():
        return client.post("/api/v1/query", {"source": "shop", "sql": "SELECT 1"}, format="json")

    assert [query().status_code for _ in range(5)] == [200, 200, 200, 429, 429]
    for refused in (query(), client.post("/api/v1/ai/agent/chat", {"message": "sales"}, format="json")):
        assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
        assert 1 <= int(refused["Retry-After"]) <= 61
    assert AuditRecord.objects.filter(event=Event.QUERY_REFUSED).count() == 3
    assert gateway.run_query(shop.omar, "shop", "SELECT 1").rows == [[1]]

    Pace.objects.filter(user=shop.mina.user).update(times=str([time.time() - 61, time.time(), time.time()]))
    assert [query().status_code for _ in range(2)] == [200, 429]


def test_a_tool_call_that_runs_a_query_counts_once_and_the_limit_ends_the_turn(shop, model):
    model.script(sql("SELECT 1"), sql("SELECT 2"), call("whoami"), sql("SELECT 3"))
    turn = ask(shop.mina, "Go on")
    assert [step["ok"] for step in turn["steps"]] == [True, True, True, False]
    assert (turn["status"], turn["error"]["code"]) == ("failed", "rate_limited")


def test_unmetered_work_is_neither_limited_nor_counted(shop):
    job = Actor(shop.mina.user, shop.mina.entry_point, metered=False)
    for actor in [job] * 4 + [shop.mina] * 3:
        gateway.run_query(actor, "shop", "SELECT 1")
    with pytest.raises(TooMany):
        gateway.run_query(shop.mina, "shop", "SELECT 1")


def test_a_spent_token_budget_stops_the_model_but_not_certified_answers(shop, model, settings):
    settings.STEWARD_DAILY_TOKENS = 10
    User.objects.filter(username="omar").update(daily_tokens=1_000_000)
    model.fallback = "Hello."
    threads.delete_thread(shop.mina, ask(shop.mina, "Hi")["thread_id"])
    assert ask(shop.mina, "Hi")["error"]["code"] == "token_budget"
    assert ask(shop.mina, "sales")["status"] == "done"
    assert [ask(shop.omar, "Hi")["status"] for _ in range(2)] == ["done", "done"]
