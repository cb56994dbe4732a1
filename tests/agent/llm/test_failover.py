import json
import threading

import pytest

from agent import llm
from agent.feedback.traces import open_trace
from agent.llm import endpoints, evaluation_context
from agent.llm.metering import CUT
from agent.models import ChatModel, ModelUse, Turn
from agent.text2sql.nl2sql import write_and_run
from agent.tool_registry import ToolContext
from agent.turns import services as turns
from agent.turns.events import events_after
from catalog.cancellation import Cancellation
from catalog.fields import Level
from governance.access.effective import access_of
from governance.models import AuditRecord
from tests.agent.llm.test_providers import ARGUMENTS, event_stream, gemini_reply
from tests.support.asking import ask, tool_outputs
from tests.support.model_server import Fail, ModelServer, Say, sql
from tests.support.sockets import text_of

TOTAL = sql(ARGUMENTS["sql"])


@pytest.fixture
def standby(model, settings, monkeypatch):
    """And a first model that is down, unless it is given a script."""
    monkeypatch.setattr(endpoints, "_down", {})
    model.fallback = Fail(503)
    with ModelServer("Standing in.") as server:
        settings.STEWARD_FALLBACK_MODEL, settings.STEWARD_FALLBACK_MODEL_URL = "openai:second", server.url
        yield server


def switches():
    records = AuditRecord.objects.filter(event="model_switched").order_by("number")
    return [tuple(json.loads(record.details).values()) for record in records]


def test_a_limited_model_is_left_once_for_the_turn_and_its_standby_is_charged(shop, model, standby):
    model.fallback = Fail(429)
    standby.script(TOTAL, "It is 220.")
    assert ask(shop.mina, "How much was ordered?")["text"] == "It is 220."
    assert switches() == [("openai:scripted", "openai:second", "model_rate_limited")]
    assert [use.model for use in ModelUse.objects.all()] == ["openai:second"] * 2
    assert Turn.objects.get().trace.model == "openai:second"


def test_silence_mid_answer_shows_no_sentence_twice_and_repeats_no_query(shop, model, standby, settings):
    def fall_silent(request):
        settings.STEWARD_MODEL_TIMEOUT = 0.3
        return Say("It is 220. And", hold=hold)

    def answer(request):
        settings.STEWARD_MODEL_TIMEOUT = 90
        return "It is 220."

    hold = threading.Event()
    model.script(TOTAL, fall_silent)
    standby.fallback = answer
    turn = ask(shop.mina, "How much was ordered?")
    hold.set()
    assert text_of(events_after(shop.mina, turn["turn_id"], 0)) == turn["text"] == "It is 220."
    assert (len(turn["results"]), switches()[0][2]) == (1, "model_timeout")


def test_a_trace_names_the_model_of_each_step(shop, model, standby):
    model.script(TOTAL)
    turn_id = ask(shop.mina, "How much was ordered?")["turn_id"]
    trace = open_trace(shop.mina, turn_id)
    assert trace["model"] == "openai:second"
    assert [step["model"] for step in trace["steps"]] == ["openai:scripted", "openai:second"]


def test_a_model_that_is_down_rests_and_is_then_tried_by_one_turn(shop, model, standby, monkeypatch):
    ask(shop.mina, "Hi")
    model.script("Back.")
    assert (ask(shop.mina, "Hello")["text"], model.requests) == ("Standing in.", [])
    monkeypatch.setattr(endpoints, "REST_SECONDS", 0)
    endpoints.note_failure(first := llm.active_model(), "model_timeout")
    assert [endpoints.take_try(first), endpoints.take_try(first)] == [True, False]
    endpoints.note_failure(first, "model_timeout")
    assert (ask(shop.mina, "Hey")["text"], endpoints.fault_of(first)) == ("Back.", "")


@pytest.mark.parametrize("reply", [Say(finish="content_filter"), Fail(400)])
def test_a_refusal_is_not_taken_to_another_model(shop, model, standby, reply):
    model.script(reply)
    assert (ask(shop.mina, "Hi")["status"], standby.requests) == ("failed", [])


def test_a_stopped_turn_is_not_taken_to_another_model(shop, model, standby, monkeypatch):
    monkeypatch.setattr(endpoints, "note_failure", lambda *_: turns.cancel_turn(shop.mina, Turn.objects.get().pk))
    assert (ask(shop.mina, "Hi")["status"], standby.requests) == ("cancelled", [])


def test_an_evaluation_never_fails_over(shop, standby):
    entered = evaluation_context.current.set(evaluation_context.Trial(llm.active_model()))
    try:
        assert (ask(shop.mina, "Hi")["status"], standby.requests) == ("failed", [])
    finally:
        evaluation_context.current.reset(entered)


def test_the_standby_is_the_next_enabled_model_with_no_lower_ceiling(shop, model, standby):
    for name, fields in {
        "first": {"base_url": model.url},
        "lower": {"ceiling": Level.PUBLIC},
        "off": {"enabled": False},
        "judge": {"judges": True},
        "higher": {"ceiling": Level.CONFIDENTIAL},
    }.items():
        ChatModel.objects.create(provider="openai", name=name, **{"base_url": standby.url} | fields)
    ask(shop.mina, "Hi")
    assert [request["model"] for request in standby.requests] == ["higher"]


def test_with_every_model_down_the_first_ones_error_is_told(shop, model, standby):
    model.fallback, standby.fallback = Fail(429), Fail(503)
    assert "(429)" in ask(shop.mina, "Hi")["text"]
    model.script("Back.")
    assert ask(shop.mina, "Hello")["text"] == "Back."


def test_another_providers_thoughts_and_ids_are_left_out(shop, standby):
    thought = gemini_reply({"text": "MARKER-THOUGHT", "thought": True})
    called = {
        "functionCall": {"name": "run_select_query", "args": ARGUMENTS, "id": "a.b:0"},
        "thoughtSignature": "c2ln",
    }
    with event_stream(thought + gemini_reply(called), 401) as (url, _received):
        ChatModel.objects.create(provider="google", name="gemini-3-pro", base_url=url)
        assert ask(shop.mina, "How much was ordered?")["text"] == "Standing in."
    *_, reply, output = standby.requests[0]["messages"]
    assert reply["tool_calls"][0]["id"] == output["tool_call_id"] == "c00020000"
    assert "MARKER-THOUGHT" not in standby.seen()


def test_a_smaller_context_gets_a_smaller_prompt(shop, model, standby, settings):
    settings.STEWARD_MODEL_CONTEXT, settings.STEWARD_FALLBACK_MODEL_CONTEXT = 100_000, 4096
    model.script(sql(f"SELECT '{'word ' * 50}' FROM orders a, orders b, orders c"))
    assert ask(shop.omar, "Show me words")["text"] == "Standing in."
    assert tool_outputs(standby.requests[0])[0].endswith(CUT)
    assert len(standby.seen()) < 3 * 4096 < len(json.dumps(model.requests[-1]))


@pytest.mark.parametrize(("size", "rows"), [(None, [[220]]), (200, None)])
def test_a_tools_own_call_fails_over_if_it_fits(shop, standby, settings, size, rows):
    settings.STEWARD_FALLBACK_MODEL_CONTEXT = size
    standby.script(TOTAL)
    attempt = write_and_run(ToolContext(shop.mina, access_of(shop.mina), "", Cancellation()), "How much?")
    assert (attempt.result and attempt.result.rows) == rows
    assert rows or (attempt.error.code, standby.requests) == ("model_unavailable", [])


def test_a_standby_does_not_judge_its_own_work(shop, standby, settings):
    settings.STEWARD_JUDGE = "ollama:lab/Second"
    assert llm.judge_model() is None
    settings.STEWARD_JUDGE = "openai:third"
    ask(shop.mina, "Hi")
    assert llm.judge_model().name == "third"
