import pytest

from agent.models import ModelUse
from agent.text2sql.nl2sql import write_and_run
from agent.tool_registry import ToolContext
from agent.turns import events
from fewshot.models import Example
from governance.access.effective import access_of
from governance.models import AuditRecord, Grant
from tests.fewshot.examples.conftest import AVERAGE
from tests.fewshot.examples.test_visibility import ACTIVE
from tests.support.asking import ask, command
from tests.support.model_server import call, sql

QUESTION = "What was the average order amount for loyal people?"


def attempt(actor, question, key=None):
    access = access_of(actor)
    target = key and next(entity for entity in access.sources["games"].entities if entity.key == key)
    return write_and_run(ToolContext(actor, access), question, target=target)


def records(turn):
    listing = turn["results"][-1]
    return [dict(zip([c["name"] for c in listing["columns"]], row, strict=True)) for row in listing["rows"]]


def test_an_answer_cites_its_example_never_runs_it_and_is_withheld_with_it(team, model):
    model.script("I would average the amounts.")
    turn = ask(team.mina, QUESTION)
    assert AVERAGE["sql"] in model.seen()
    link = f"/examples/{Example.objects.get().pk}"
    assert turn["citations"] == [{"kind": "example", "title": AVERAGE["question"], "link": link}]
    assert not AuditRecord.objects.filter(event="query_run", details__icontains="AVG(")  # values may be looked up
    Grant.objects.filter(table__name="orders").delete()
    shown = events.show_turn(team.mina, turn["turn_id"])
    assert (shown["withheld"], shown["citations"]) == (True, [])


def test_a_model_gets_no_example_above_its_ceiling_and_no_values_if_they_are_off(team, model, approved, settings):
    def sent():
        model.script("No.")
        attempt(team.omar, "average order amount")
        return [AVERAGE["sql"] in model.seen(), "customer_id = 3" in model.seen()]

    approved("Average order amount of one buyer", "SELECT AVG(amount) FROM orders WHERE customer_id = 3")
    assert sent() == [True, True]
    settings.STEWARD_SEND_VALUES = False
    assert sent() == [True, False]
    settings.STEWARD_MODEL_CEILING = "public"
    assert sent() == [False, False]


def test_fewshot_nl2sql_sends_the_shown_prompt_and_text2sql_leaves_examples_out(team, model):
    (shown,) = records(command(team.sana, "show_prompt", question=QUESTION))
    assert model.requests == []
    model.script(sql("SELECT MAX(amount) FROM orders"), "```sql\nSELECT MIN(amount) FROM orders\n```")
    guided, plain = (command(team.sana, name, question=QUESTION) for name in ("fewshot_nl2sql", "text2sql"))
    assert [message["content"] for message in model.requests[0]["messages"]] == [shown["system"], shown["user"]]
    assert [AVERAGE["sql"] in str(request) for request in model.requests] == [True, False]
    assert [turn["results"][0]["rows"] for turn in (guided, plain)] == [[[100]], [[50]]]
    assert [len(turn["citations"]) for turn in (guided, plain)] == [1, 0]
    assert (records(guided)[0]["sql"], records(guided)[0]["count"]) == ("SELECT MAX(amount) FROM orders", 1)
    assert ModelUse.objects.count() == 2


def test_the_chat_can_hand_a_question_to_fewshot_nl2sql(team, model):
    model.script(call("fewshot_nl2sql", question=QUESTION), sql("SELECT MAX(amount) FROM orders"), "It is 100.")
    turn = ask(team.mina, QUESTION)
    assert (turn["text"], turn["confidence"], turn["results"][0]["rows"]) == ("It is 100.", "medium", [[100]])


def test_a_query_is_repaired_once_and_personal_values_stay_in(team, model, settings):
    def by_placeholder(request):
        return sql(f"SELECT id FROM customers WHERE email = '{request['messages'][1]['content'].split()[2]}'")

    model.script(sql("SELECT nope FROM customers"), by_placeholder)
    assert attempt(team.omar, "Who has sky@example.com ?").result.rows == [[2]]
    assert ("no such column" in model.seen(), "sky@" in model.seen()) == (True, False)
    model.script(sql("DELETE FROM orders"), sql("DELETE FROM orders"))
    assert (attempt(team.omar, "Anything").error.code, len(model.requests)) == ("not_a_query", 2)
    model.script("It is about 42, I guess.")
    assert attempt(team.omar, "Anything").error.code == "unanswerable"
    settings.STEWARD_DAILY_TOKENS = 1
    assert attempt(team.omar, "Anything").error.code == "token_budget"


def test_sql_for_one_game_may_not_read_another_or_nothing(team, games, model, approved):
    approved("Kazena active users", ACTIVE, "games")
    model.script(sql(ACTIVE), sql("SELECT 0"))
    failed = attempt(team.omar, "Kazena and Moonfall active users", "moon")
    assert (failed.error.code, failed.result) == ("wrong_target", None)
    assert [cited["title"] for cited in failed.citations] == ["Moonfall active users"]
    assert not AuditRecord.objects.filter(event="query_run")


def test_preflight_gives_each_candidates_reason_and_names_nothing_hidden(team, approved, client):
    approved("Average order amount of staff", "SELECT AVG(marker_salary) FROM marker_payroll")
    approved("Average order amount in the south", "SELECT COUNT(*) FROM customers WHERE region = 'south'")
    approved("Average order amount by day", "SELECT AVG(amount) FROM orders GROUP BY ordered_on", state="draft")
    approved("Who placed the first order ever recorded?", "SELECT MIN(customer_id) FROM orders")
    rows = sorted(records(command(team.sana, "fewshot_preflight", question=QUESTION)), key=lambda row: row["id"])
    assert [(row["question"], row["why"]) for row in rows] == [
        (AVERAGE["question"], "It is in the prompt."),
        ("", "Your grants do not show all that it reads."),
        ("", "It holds values from rows or columns that you do not see in full."),
        ("Average order amount by day", "It is a draft."),
        ("Who placed the first order ever recorded?", "Its similarity is below the threshold."),
    ]
    asked = {"tool": "fewshot_preflight", "question": QUESTION}
    client.force_login(team.sana.user)
    assert "It is a draft." in client.post("/admin/diagnostics/", asked).text
    client.force_login(team.omar.user)
    assert client.post("/admin/diagnostics/", asked).status_code == 302


@pytest.mark.django_db(transaction=True)
def test_each_target_gets_its_own_sql_from_one_example(team, games, model, approved):
    approved("Kazena active users", ACTIVE, "games")
    model.fallback = lambda request: sql(request["messages"][0]["content"].partition("SQL (games): ")[2] or "SELECT 0")
    turn = command(team.omar, "fewshot_nl2sql", question="active users of all games")
    assert [(row["target"], row["state"], row["count"]) for row in records(turn)] == [
        ("kz", "ok", 1),
        ("moon", "ok", 1),
        ("old", "failed", None),
    ]
    assert [result["rows"] for result in turn["results"][:2]] == [[[2]], [[1]]]
