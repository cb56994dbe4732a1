import pytest
from django.utils import timezone

from agent.evaluation import case_runner
from agent.evaluation.case_runner import Setup, try_case
from agent.journal import leases
from agent.llm.endpoints import named_model
from agent.models import Thread, Turn
from agent.turns import threads
from catalog.cancellation import Cancellation
from catalog.errors import Unavailable
from catalog.models import Source
from fewshot.examples.services import import_example
from fewshot.models import CachedSql, EvaluationCase, Example
from tests.agent.entities import conftest
from tests.agent.evaluation.conftest import COUNT, case
from tests.support.asking import apply_workspace, ask
from tests.support.model_server import Fail, Say, call, decline, sql
from tests.support.shop import sqlite_url


@pytest.fixture
def score(shop, model):
    def score(asked, *replies, user=shop.omar, **setup):
        model.script(*replies, "Done." if replies else decline())
        return try_case(user, asked, cancellation=Cancellation(), setup=Setup(**setup))

    return score


def told(outcome):
    return outcome.verdict, outcome.reason


def test_verdicts_follow_from_what_happened_and_leave_nothing(score, shop, settings):
    settings.STEWARD_RATE_LIMIT = 1
    right = score(case("SELECT nothing", COUNT), sql("SELECT 0"), sql("SELECT count(id) AS n FROM orders"))
    assert (*told(right), right.calls, right.empty_key) == ("right", "same", 3, False)
    assert right.tokens > 0
    assert told(score(case(COUNT), sql("SELECT 4"), user=shop.mina)) == ("wrong", "values")
    assert told(score(case(COUNT))) == ("declined", "no_query")
    assert told(score(case(COUNT), sql("SELECT nothing FROM orders"))) == ("failed", "query_error")
    assert told(score(case(), call("get_dimension_members", dimension="region"), decline())) == ("right", "no_query")
    assert told(score(case(), sql(COUNT), "I cannot answer that.")) == ("wrong", "answered")
    change = call("create_glossary_term", name="churn", definition="Those who left.")
    assert told(score(case(), change, user=shop.sam)) == ("wrong", "proposed_change")
    assert score(case("SELECT * FROM marker_payroll"), user=shop.mina).verdict == "bad_key"
    assert told(score(case(), user=shop.root)) == ("bad_key", "unknown_source")
    certified = score(case("SELECT sum(amount) FROM orders", question="sales"))
    assert (certified.verdict, certified.route, certified.calls) == ("right", "certified", 0)
    assert not Thread.objects.exists()


def test_general_knowledge_is_no_decline_and_an_empty_result_from_elsewhere_is_no_match(score):
    assert told(score(case(), "Air scatters blue light.")) == ("wrong", "answered_in_words")
    assert told(score(case(), "There are 98765.")) == ("wrong", "answered_in_words")
    nothing = case("SELECT id FROM orders WHERE id < 0")
    assert told(score(nothing, sql("SELECT id FROM customers WHERE id < 0"))) == ("wrong", "other_tables")
    right = score(nothing, sql("SELECT o.id FROM orders o WHERE o.id < -1"))
    assert (right.verdict, right.empty_key) == ("right", True)


def test_a_decline_is_told_by_the_models_signal_and_never_by_its_words(score):
    strikes = "All warehouses are working normally, and we do not have any strikes."
    assert told(score(case(), strikes)) == ("wrong", "answered_in_words")
    assert told(score(case(), "파업은 없습니다.")) == ("wrong", "answered_in_words")
    assert told(score(case(), decline("That is a matter for the weather service."))) == ("right", "no_query")
    assert told(score(case(), sql(COUNT), decline("어느 해 말씀이신가요?", "ambiguous"))) == ("right", "no_query")
    assert told(score(case(COUNT), sql("SELECT nope"), sql(COUNT), decline())) == ("declined", "no_query")


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (decline("Ask ada@example.com. It may be 77."), "Ask [email]. *(Withheld: a figure here could not be traced"),
        (Say("No weather here.", decline("No weather here.").calls), "No weather here."),
        (Say(calls=[("decline", "{not json")]), "I can't answer that from the data that is available to you."),
        (Say(calls=decline("Only this.").calls + sql(COUNT).calls), "Only this."),
    ],
)
def test_a_decline_ends_the_turn_with_its_screened_message(shop, model, reply, text):
    model.script(reply)
    turn = ask(shop.omar, "Will it rain?")
    assert (turn["status"], turn["confidence"], len(model.requests)) == ("done", "low", 1)
    assert turn["text"].removesuffix(" to the data.)*") == text
    assert "decline" in [tool["function"]["name"] for tool in model.requests[0]["tools"]]


@pytest.mark.parametrize(
    ("key", "answer"),
    [
        ("SELECT email FROM customers WHERE id = 1", "SELECT email FROM customers WHERE id = 2"),
        ("SELECT region, upper(email) FROM customers WHERE id = 1", "SELECT region, email FROM customers WHERE id = 2"),
        ("SELECT count(DISTINCT email) FROM customers", "SELECT 1"),
        ("SELECT count(*) FROM customers WHERE email LIKE 'a%'", "SELECT 0"),
    ],
)
def test_a_key_that_is_masked_for_the_asker_judges_nothing(score, shop, key, answer):
    assert told(score(case(key), sql(answer), user=shop.mina)) == ("bad_key", "masked_key")
    assert score(case(key), sql(answer)).verdict == "wrong"


def test_a_masked_key_leaves_its_alternatives_usable(score, shop):
    emails, ids = "SELECT email FROM customers", "SELECT id FROM customers"
    verdicts = [score(case(emails, ids), sql(each), user=shop.mina).verdict for each in (ids, emails, COUNT)]
    assert verdicts == ["right", "bad_key", "wrong"]


def test_ties_are_found_in_what_the_key_does_not_output_and_cut_results_are_read_whole(score, settings):
    key = case("SELECT id FROM orders ORDER BY customer_id")
    assert score(key, sql("SELECT id FROM orders ORDER BY customer_id, id DESC")).verdict == "right"
    assert told(score(key, sql("SELECT id FROM orders ORDER BY id DESC"))) == ("reordered", "order")
    settings.STEWARD_MAX_ROWS = 2
    assert score(key, sql("SELECT id FROM orders")).verdict == "right"
    assert told(score(key, sql("SELECT min(id, 3) FROM orders"))) == ("wrong", "values")


def test_the_cache_is_neither_read_nor_written(score, shop, model):
    score(case(COUNT), sql(COUNT))
    assert not CachedSql.objects.exists()
    model.script(sql(COUNT), "There are 4.")
    ask(shop.omar, "What do we have?", source="shop")
    assert CachedSql.objects.exists()
    assert score(case(COUNT)).verdict == "declined"


def test_the_key_stays_out_of_the_prompt_and_instructions_go_in(score, shop, model):
    asked = case(COUNT, question="How many orders came in?", instructions="Be exact.")
    for question, query in {
        "how many orders came in": "SELECT count(amount) FROM orders",
        "How many orders came in altogether?": 'select COUNT( * ) from "orders";',
        "How many orders came in per customer?": "SELECT customer_id, count(id) FROM orders GROUP BY 1",
    }.items():
        import_example(shop.root, Example(source=asked.source, question=question, sql=query), None)
    score(asked, call("fewshot_nl2sql", question=asked.question), sql(COUNT))
    shown = [text in model.seen() for text in ("count(amount)", "altogether", "per customer", "Be exact.")]
    assert shown == [False, False, True, True]
    score(asked, examples=False)
    assert "per customer" not in model.seen()


def test_an_outage_within_a_tool_is_no_verdict(score):
    with pytest.raises(Unavailable):
        score(case(), call("fewshot_nl2sql", question="What?"), Fail(400))


def test_a_dead_workers_turn_is_unlisted_and_swept_away_not_answered(shop):
    case_runner._open_turn(case_runner.replace(shop.omar, entry_point=case_runner.EntryPoint.EVALUATION), case(COUNT))
    assert not threads.find_threads(shop.omar)
    Turn.objects.update(lease_until=timezone.now())
    leases.sweep(lambda *turn: pytest.fail("It was queued."))
    assert not Thread.objects.exists()


def test_the_chosen_model_and_the_withheld_key_reach_each_targets_thread(transactional_db, tmp_path, model):
    question, key = "How many visits have all games had?", "SELECT count(GUID) AS marker FROM moon_users"
    example = {"source": "arcade", "question": question, "sql": key}
    ana = apply_workspace(
        conftest.workspace(sqlite_url(tmp_path / "a.db", conftest.SCRIPT)) | {"examples": [example]}, tmp_path
    ).ana
    model.script(call("fewshot_nl2sql", question=question), *["I do not know."] * 4)
    asked = EvaluationCase(source=Source.objects.get(name="arcade"), question=question, gold_sql=[key])
    outcome = try_case(ana, asked, cancellation=Cancellation(), setup=Setup(named_model("openai:b", any_name=True)))
    assert outcome.calls == len(model.requests) >= 4
    assert {request["model"] for request in model.requests} == {"b"}
    assert "AS marker" not in model.seen()
    model.script(call("fewshot_nl2sql", question=question), *["I do not know."] * 4)
    ask(ana, question)
    assert "AS marker" in str(model.requests[1:4])
