"""The tool loop, against a scripted model that speaks the real OpenAI protocol."""

import threading

import pytest

from agent.turns import events as transcript
from governance.audit import Event
from governance.models import AuditRecord
from tests.support.asking import ask, tool_outputs
from tests.support.model_server import Fail, Say, call, sql
from tests.support.programs import free_port

TOTAL = "SELECT sum(amount) AS total FROM orders"
NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT i FROM n"


def test_a_plain_question_takes_two_calls_and_runs_under_the_askers_grants(shop, model):
    model.script(sql(TOTAL), "Orders come to 220.")
    turn = ask(shop.mina, "How much was ordered?")
    assert (turn["status"], turn["route"], turn["text"]) == ("done", "model", "Orders come to 220.")
    assert [(r["sql"], r["rows"]) for r in turn["results"]] == [(TOTAL, [[220]])]
    assert turn["caveats"] == ["You see only some rows of orders, so figures cover only those."]
    assert len(model.requests) == 2
    assert tool_outputs(model.requests[1]) == ['Row count: 1, which is the complete result.\n["total"]\n[220]']


def test_the_table_is_an_event_before_the_words(shop, model):
    model.script(sql(TOTAL), "Orders come to 220.")
    turn = ask(shop.mina, "How much was ordered?")
    events = transcript.events_after(shop.mina, turn["turn_id"], 0)
    assert [e["type"] for e in events] == ["accepted", "tool_call", "result", "tool_result", "text", "done"]
    assert [e["seq"] for e in events] == [1, 2, 3, 4, 5, 6]
    assert events[-1]["turn"] == turn


def test_a_certified_question_makes_no_model_call(shop, model):
    turn = ask(shop.omar, "sales by region")
    assert (turn["route"], turn["confidence"]) == ("certified", "high")
    assert sorted(turn["results"][0]["rows"]) == [["north", 220], ["south", 900]]
    assert model.requests == []


def test_without_a_model_other_questions_are_declined_with_what_can_be_asked(shop):
    turn = ask(shop.omar, "Why did sales fall?")
    assert (turn["status"], turn["route"], turn["results"]) == ("done", "none", [])
    assert "I did not understand **Why**." in turn["text"]
    assert "Admin" not in turn["text"]
    assert turn["suggestions"]
    assert {ask(shop.omar, question)["route"] for question in turn["suggestions"]} == {"certified"}


def test_an_admin_without_grants_is_told_so(shop):
    turn = ask(shop.root, "sales by region")
    assert (turn["route"], turn["results"]) == ("none", [])
    assert "grant" in turn["text"]


def test_the_model_gets_a_sql_error_back_and_may_repair_it(shop, model):
    model.script(sql("SELECT sum(amont) FROM orders"), sql(TOTAL), "220.")
    turn = ask(shop.mina, "How much was ordered?")
    assert "no such column: amont" in tool_outputs(model.requests[1])[0]
    assert [step["ok"] for step in turn["steps"]] == [False, True]
    assert (turn["results"][0]["rows"], turn["confidence"]) == ([[220]], "medium")


def test_an_answer_after_a_failed_query_says_so_whatever_the_model_claims(shop, model):
    model.script(sql("DELETE FROM orders"), "All done.")
    turn = ask(shop.omar, "Tidy up")
    assert (turn["confidence"], turn["results"]) == ("low", [])
    assert turn["caveats"] == ["A query failed, so this answer may be incomplete."]
    assert AuditRecord.objects.filter(event=Event.QUERY_REFUSED, actor="omar").count() == 1


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        (50, "Row count: 50, which is the complete result.\n"),
        (120, "Row count: 120, which is the complete result. You see only the first 50; the user sees all 120.\n"),
        (121, "Row count: 120, truncated by the row cap."),
    ],
)
def test_the_model_is_told_how_much_of_a_result_it_sees(shop, model, settings, rows, told):
    settings.STEWARD_MAX_ROWS = 120
    model.script(sql(NUMBERS.format(rows)), "Done.")
    turn = ask(shop.omar, "Count up")
    assert tool_outputs(model.requests[1])[0].startswith(told)
    assert turn["results"][0]["truncated"] == (rows > 120) == bool(turn["caveats"])


@pytest.mark.parametrize(
    ("tool", "arguments", "told"),
    [
        ("run_select_query", '{"sql": "SELECT 1', "not valid JSON"),
        ("run_select_query", "[1, 2]", "invalid_arguments"),
        ("run_select_query", {"query": "SELECT 1"}, "sql: Field required"),
        ("run_select_query", {"sql": ["SELECT 1"]}, "sql: Input should be a valid string"),
        ("run_select_query", {"sql": "SELECT 1", "actor": "omar"}, "actor: Extra inputs"),
        ("run_select_query", {"sql": "SELECT 1", "source": "other"}, "unknown_source"),
        ("run_select_query", {"sql": "SELECT '\ud800'"}, "invalid_arguments"),
        ("run_select_query", {"sql": "SELECT '\0'"}, "Error"),
        ("run_select_query", '{"sql": NaN}', "Error"),
        ("drop_everything", {}, "unknown_tool"),
    ],
)
def test_a_malformed_call_is_explained_to_the_model(shop, model, tool, arguments, told):
    model.script(Say(calls=[(tool, arguments)]), "I could not.")
    turn = ask(shop.mina, "Try it")
    assert told in tool_outputs(model.requests[1])[0]
    assert (turn["status"], turn["results"], [step["ok"] for step in turn["steps"]]) == ("done", [], [False])


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Fail(429), "model_rate_limited"),
        (Fail(401), "model_unavailable"),
        (Fail(404), "model_unavailable"),
        (Fail(500), "model_unavailable"),
        (Say(""), "model_empty"),
        (Say(" \n"), "model_empty"),
        (Say(refusal="I will not."), "model_refused"),
        (Say("Well", finish="content_filter"), "model_refused"),
        (Say("The total is 2", finish="length"), "model_cut_off"),
        (Say("The total is 2", cut=True), "model_unavailable"),
    ],
)
def test_a_failing_model_ends_the_turn_with_the_cause(shop, model, reply, code):
    model.fallback = reply
    turn = ask(shop.mina, "How much was ordered?")
    assert (turn["status"], turn["error"]["code"]) == ("failed", code)
    assert turn["text"] == turn["error"]["message"]


def test_an_answer_that_breaks_off_is_not_blamed_on_the_models_address(shop, model):
    model.fallback = Say("The total is 2", cut=True)
    assert "broke off" in ask(shop.mina, "How much was ordered?")["text"]


def test_a_passing_429_is_retried(shop, model):
    model.script(Fail(429), "Hello.")
    assert ask(shop.mina, "Hi")["text"] == "Hello."


def test_a_silent_model_times_out(shop, model, settings):
    settings.STEWARD_MODEL_TIMEOUT = 0.2
    model.script(Say(hold=(hold := threading.Event())))
    turn = ask(shop.mina, "Hi")
    hold.set()
    assert (turn["status"], turn["error"]["code"]) == ("failed", "model_timeout")


@pytest.mark.parametrize(
    ("name", "url", "said"),
    [("openai:x", "http://127.0.0.1:{}/v1", "could not be reached"), ("gpt", "", "STEWARD_MODEL must be")],
)
def test_a_wrongly_set_model_is_named_as_the_cause(shop, settings, name, url, said):
    settings.STEWARD_MODEL, settings.STEWARD_MODEL_URL = name, url.format(free_port())
    assert said in ask(shop.mina, "Hi")["error"]["message"]


def test_the_table_survives_a_model_that_fails_after_the_query(shop, model):
    model.script(sql(TOTAL))
    turn = ask(shop.mina, "How much was ordered?")
    assert (turn["status"], turn["results"][0]["rows"]) == ("failed", [[220]])


@pytest.mark.parametrize(
    ("setting", "value", "code", "requests"),
    [
        ("STEWARD_TURN_STEPS", 3, "step_limit", 3),
        ("STEWARD_TURN_TOKENS", 100, "token_limit", 0),
        ("STEWARD_TURN_TIMEOUT", 0, "turn_timeout", 0),
    ],
)
def test_the_loop_is_bounded(shop, model, settings, setting, value, code, requests):
    setattr(settings, setting, value)
    model.fallback = call("whoami")
    turn = ask(shop.mina, "Go round")
    assert (turn["status"], turn["error"]["code"], len(model.requests)) == ("failed", code, requests)


def test_a_source_that_is_gone_fails_a_certified_turn_clearly(shop, tmp_path):
    (tmp_path / "shop.db").unlink()
    turn = ask(shop.omar, "sales by region")
    assert (turn["status"], turn["error"]["code"]) == ("failed", "source_unavailable")


def test_a_fault_of_our_own_still_ends_the_turn(shop, monkeypatch):
    monkeypatch.setattr("agent.routes.certified.parse", lambda *args, **options: 1 / 0)
    turn = ask(shop.omar, "sales")
    assert (turn["status"], turn["error"]["code"]) == ("failed", "internal_error")


def test_a_failed_query_beside_a_good_one_is_not_taken_for_a_repair(shop, model):
    model.script(Say(calls=sql("SELECT nope").calls + sql(TOTAL).calls), "Both are fine.")
    turn = ask(shop.omar, "Give me both")
    assert (turn["confidence"], turn["caveats"]) == ("low", ["A query failed, so this answer may be incomplete."])


@pytest.mark.parametrize("query", ["SELECT nothing_here FROM orders", "SELECT 1; SELECT 2"])
def test_a_turn_ends_when_the_same_query_has_failed_twice(shop, model, query):
    model.script(*[sql(query)] * 5)
    turn = ask(shop.omar, "How many orders?")
    assert (turn["status"], turn["error"]["code"], len(model.requests)) == ("failed", "step_limit", 2)


def test_a_repeated_failure_beside_a_query_that_works_does_not_end_the_turn(shop, model):
    broken, sound = sql("SELECT nothing_here FROM orders"), sql("SELECT count(*) AS n FROM orders")
    model.script(broken, Say(calls=broken.calls + sound.calls), "There are 4.")
    assert ask(shop.omar, "How many orders?")["text"] == "There are 4."


def test_a_sum_of_no_rows_has_low_confidence(shop, model):
    model.script(sql("SELECT SUM(amount) FROM orders WHERE id < 0"), "There is none.")
    turn = ask(shop.omar, "What do the orders add up to?")
    assert (turn["confidence"], turn["caveats"]) == ("low", ["The query found no rows."])
