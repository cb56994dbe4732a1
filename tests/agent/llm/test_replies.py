"""Replies as small models and their servers send them."""

import json
import threading

import pytest

from agent.llm import text_calls, tokens
from agent.llm.metering import CALL_AGAIN, CUT
from agent.llm.text_calls import SqlBlocks
from agent.models import ModelUse, Turn
from agent.turns.events import events_after
from tests.support.asking import ask, tool_outputs
from tests.support.model_server import Fail, Say, call, sql
from tests.support.sockets import text_of

TOTAL = "SELECT sum(amount) FROM orders"
CALL = json.dumps({"name": "run_select_query", "arguments": {"sql": TOTAL}})
QUESTION = "How much was ordered?"
OVERLOADED = {"message": "Overloaded", "type": "overloaded_error", "code": "503"}


def parse(text, ran=()):
    return text_calls.parse(text, ["run_select_query"], SqlBlocks("run_select_query", ran))


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>{CALL}",
        f"{CALL}\nThe total is 999.",
        f"```json\n{CALL}\n```",
        f"[TOOL_CALLS] [{CALL}]",
        f"<|python_tag|>{CALL.replace('arguments', 'parameters')}",
        json.dumps(
            {"tool_calls": [{"function": {"name": "run_select_query", "arguments": json.dumps({"sql": TOTAL})}}]}
        ),
        json.dumps({"sql": TOTAL}, indent=2),
        f"<tool_call>\n<function=run_select_query>\n<parameter=sql>\n{TOTAL}\n</parameter>\n</function>\n</tool_call>",
        f"```sql\n{TOTAL}\n```",
        f"```\n{TOTAL}",
        TOTAL,
        f"{TOTAL}\n\nThis gives 999.",
    ],
)
def test_a_call_in_the_text_is_found_and_no_part_of_it_is_released(text):
    parsed = parse(text)
    assert [(each.tool_name, each.args_as_dict()) for each in parsed.calls] == [("run_select_query", {"sql": TOTAL})]
    assert {parsed.text, *(text_calls.settled(text[:end]).strip() for end in range(len(text) + 1))} == {""}


@pytest.mark.parametrize(
    "text",
    [
        "With 3 orders, the south leads.",
        "Select a source from the list.",
        'The column holds {"name": "Ada"}, and a < b.',
        "```sql\nCREATE INDEX i ON orders (region)\n```",
    ],
)
def test_other_text_stays_as_it_is(text):
    assert parse(text) == text_calls.Parsed(text)


def test_sql_after_a_result_is_run_only_if_it_is_new_and_stands_alone():
    assert parse(f"It is 220.\n```sql\n{TOTAL};\n```", [TOTAL]) == text_calls.Parsed("It is 220.\n")
    assert not parse("It is 220. You could also run:\n```sql\nSELECT 1\n```", [TOTAL]).calls
    assert parse("Next:\n```sql\nSELECT 1\n```", [TOTAL]).calls


@pytest.mark.parametrize("reply", [f"<tool_call>{CALL}</tool_call>", f"Use this:\n```sql\n{TOTAL}\n```\nIt gives 999."])
def test_a_call_in_the_text_is_run_and_replayed_as_a_call(shop, model, reply):
    model.script(reply, "It is 220.")
    turn = ask(shop.mina, QUESTION)
    assert (turn["text"], turn["results"][0]["rows"], turn["confidence"]) == ("It is 220.", [[220]], "medium")
    assert not model.requests[1]["messages"][-2].get("content")


def test_a_call_in_the_text_meets_the_guard(shop, model):
    model.script(CALL.replace(TOTAL, "DELETE FROM orders"), "I could not.")
    assert [step["ok"] for step in ask(shop.mina, "Try it")["steps"]] == [False]


@pytest.mark.parametrize(
    ("message", "context"),
    [("Write me the SQL for what was ordered", {}), ("주문 합계 쿼리 짜줘", {}), ("Fix it", {"sql": "SELEC amount"})],
)
def test_a_user_who_asks_for_sql_gets_it_as_text(shop, model, message, context):
    model.script(block := f"```sql\n{TOTAL}\n```")
    turn = ask(shop.mina, message, context=context)
    assert (turn["text"], turn["results"]) == (block, [])


def test_reasoning_without_an_opening_tag_is_taken_back(shop, model, monkeypatch):
    hold, settled = threading.Event(), text_calls.settled

    def release_once_shown(text):
        if "Hmm" in text:
            hold.set()
        return settled(text)

    monkeypatch.setattr(text_calls, "settled", release_once_shown)
    model.script(sql(TOTAL), Say("Let me think. Maybe 999. Hmm", hold=hold, rest="</think>\n\nIt is 220."))
    turn = ask(shop.mina, QUESTION)
    assert text_of(events_after(shop.mina, turn["turn_id"], 0)) == turn["text"] == "It is 220."
    assert (Turn.objects.get().recap, turn["confidence"]) == ("It is 220.", "medium")
    assert "think" not in str(events_after(shop.mina, turn["turn_id"], 0))


def test_a_model_that_reasoned_so_before_is_not_shown_until_it_closes_the_tag(shop, model, monkeypatch):
    hold, count = threading.Event(), tokens.count
    monkeypatch.setattr(tokens, "count", lambda text: ("Hmm" in text and hold.set()) or count(text))
    last = Say("Let me think. Hmm", hold=hold, rest="</think>It is 220.")
    model.script(Say("I need a query.</think>", calls=sql(TOTAL).calls), last)
    turn = ask(shop.mina, QUESTION)
    kinds = [event["type"] for event in events_after(shop.mina, turn["turn_id"], 0)]
    assert (turn["text"], "reset" in kinds[kinds.index("result") :]) == ("It is 220.", False)


@pytest.mark.parametrize("last", ["", "All done.</think>", f"```sql\n{TOTAL}\n```"])
def test_an_empty_reply_after_a_good_query_ends_as_done(shop, model, last):
    model.script(sql(TOTAL), last)
    turn = ask(shop.mina, QUESTION)
    assert (turn["status"], turn["text"], len(turn["results"])) == ("done", "Here is the result.", 1)


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (f"<tool_call>{CALL[:-5]}</tool_call>", "model_malformed"),
        (Say(error={"message": "error parsing tool call: raw='{'"}), "model_malformed"),
        (Say("One moment. The", error=OVERLOADED), "model_unavailable"),
    ],
)
def test_a_malformed_call_or_an_overload_is_retried_once(shop, model, bad, code):
    model.script(bad, sql(TOTAL), "It is 220.")
    assert ask(shop.mina, QUESTION)["text"] == "It is 220."
    assert (model.requests[1]["messages"][-1]["content"] == CALL_AGAIN) == (code == "model_malformed")
    model.script(bad, bad, "Too late.")
    turn = ask(shop.mina, "And how much was returned?")
    assert (turn["error"]["code"], "tool_call" in turn["text"]) == (code, False)


def test_a_look_up_is_a_table_only_when_it_is_the_answer(shop, model):
    look_up = call("get_dimension_members", dimension="region")
    model.script(look_up, sql(TOTAL), "It is 220.")
    turn = ask(shop.mina, QUESTION)
    assert ([result["rows"] for result in turn["results"]], len(turn["steps"])) == ([[[220]]], 2)
    model.script(look_up, "These are the regions.")
    [result] = ask(shop.mina, "Which ones exist?")["results"]
    assert result["rows"][0][0] in tool_outputs(model.requests[1])[0]


def test_distinct_values_are_a_step_if_the_next_query_uses_one(shop, model):
    regions = sql("SELECT DISTINCT region FROM customers")
    model.script(regions, sql("SELECT count(*) FROM customers WHERE region = 'south'"), "Counted.")
    assert ["DISTINCT" in result["sql"] for result in ask(shop.omar, "Count those down south")["results"]] == [False]
    model.script(regions, sql(TOTAL), "Both are above.")
    assert ["DISTINCT" in result["sql"] for result in ask(shop.omar, "Give me both")["results"]] == [True, False]
    model.script(regions, "")
    turn = ask(shop.omar, "Which ones exist?")
    assert (turn["status"], len(turn["results"])) == ("done", 1)


def test_the_newest_output_is_cut_if_nothing_else_makes_room(shop, model, settings):
    settings.STEWARD_MODEL = "ollama:qwen3"
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50) "
    rows += "SELECT i, 'a long label for each row' FROM n"

    def fill_the_context(request):
        room = 3 * (3277 - tokens.count(json.dumps([request["messages"], request["tools"]])))
        return Say("x" * (room - 600), calls=sql(rows).calls)

    model.script(fill_the_context, "Listed.")
    assert ask(shop.omar, "List them")["status"] == "done"
    assert tool_outputs(model.requests[1])[0].endswith(CUT)


def test_reasoning_is_dropped_before_it_overflows_a_small_context(shop, model, settings):
    settings.STEWARD_MODEL = "ollama:qwen3"
    model.script(Say(reasoning="Let me see. " * 600, calls=sql(TOTAL).calls), "It is 220.")
    assert ask(shop.mina, QUESTION)["text"] == "It is 220."
    assert "220" in tool_outputs(model.requests[1])[0]
    assert (model.requests[1]["temperature"], model.requests[1]["max_tokens"]) == (0, 2048)


def test_endless_reasoning_is_stopped_and_charged(shop, model, settings):
    settings.STEWARD_TURN_TOKENS = 20_000
    model.script(Say(reasoning="And again. " * 8000, hold=(hold := threading.Event())))
    turn = ask(shop.mina, QUESTION)
    hold.set()
    assert (turn["error"]["code"], ModelUse.objects.get().output_tokens > 20_000) == ("token_limit", True)
    assert Turn.objects.get().tokens > 20_000


def test_a_model_gets_longer_to_begin_and_a_timeout_is_charged(shop, model, settings):
    settings.STEWARD_MODEL_TIMEOUT = 0.1
    model.script(Say(hold=(hold := threading.Event())))
    turn = ask(shop.mina, QUESTION)
    hold.set()
    assert ("0.5 seconds" in turn["text"], ModelUse.objects.get().input_tokens > 0) == (True, True)


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (Fail(402, "Insufficient Balance"), "no credit"),
        (Fail(400, "Your credit balance is too low to access the Anthropic API."), "no credit"),
        (Fail(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'), "vLLM"),
        (Fail(400, "tools param requires --jinja flag"), "llama.cpp"),
        (Fail(400, "the request exceeds the available context size, try increasing it"), "too long"),
        (Fail(400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses."), "Responses API"),
    ],
)
def test_the_cause_is_named_and_nothing_is_charged(shop, model, failure, said):
    model.fallback = failure
    text = ask(shop.mina, QUESTION)["text"]
    assert (said in text, "ask again" in text, ModelUse.objects.count()) == (True, False, 0)


def test_a_hosted_provider_gets_no_extra_time_to_open_its_stream(shop, model, settings, monkeypatch):
    settings.STEWARD_MODEL_TIMEOUT, hold = 0.1, threading.Event()
    monkeypatch.setattr("agent.llm.providers.PROMPT_HOSTS", ["127.0.0.1"])
    model.script(lambda request: hold.wait(300) and "Too late.")
    turn = ask(shop.mina, QUESTION)
    hold.set()
    assert "silent for 0.1 seconds" in turn["text"]
