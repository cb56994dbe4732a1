import pytest
from django.utils import timezone

from agent import leases, threads
from agent.evaluation import Setup, try_case, trying
from agent.models import Thread, Turn
from catalog.cancellation import Cancellation
from catalog.errors import Unavailable
from fewshot.examples import import_example
from fewshot.models import CachedSql, Example
from tests.evaluation.conftest import COUNT, case
from tests.support.asking import ask
from tests.support.model_server import Fail, call, sql


@pytest.fixture
def score(shop, model):
    def score(asked, *replies, user=shop.omar, **setup):
        model.script(*replies, "That is all.")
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
    assert told(score(case(), call("get_dimension_members", dimension="region"))) == ("right", "no_query")
    assert told(score(case(), sql(COUNT), "I cannot answer that.")) == ("wrong", "answered")
    change = call("create_glossary_term", name="churn", definition="Those who left.")
    assert told(score(case(), change, user=shop.sam)) == ("wrong", "proposed_change")
    assert score(case("SELECT * FROM marker_payroll"), user=shop.mina).verdict == "bad_key"
    assert told(score(case(), user=shop.root)) == ("bad_key", "unknown_source")
    certified = score(case("SELECT sum(amount) FROM orders", question="sales"))
    assert (certified.verdict, certified.route, certified.calls) == ("right", "certified", 0)
    assert score(case("SELECT id FROM orders WHERE id < 0")).empty_key
    assert not Thread.objects.exists()


def test_ties_are_found_in_what_the_key_does_not_output_and_cut_results_are_read_whole(score, settings):
    key = case("SELECT id FROM orders ORDER BY customer_id")
    assert score(key, sql("SELECT id FROM orders ORDER BY customer_id, id DESC")).verdict == "right"
    assert told(score(key, sql("SELECT id FROM orders ORDER BY id DESC"))) == ("wrong", "order")
    settings.STEWARD_MAX_ROWS = 2
    assert score(key, sql("SELECT id FROM orders")).verdict == "right"
    assert told(score(key, sql("SELECT min(id, 3) FROM orders"))) == ("wrong", "values")


def test_the_cache_is_neither_read_nor_written(score, shop, model):
    score(case(COUNT), sql(COUNT))
    assert not CachedSql.objects.exists()
    model.script(sql(COUNT), "That is all.")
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
    trying._open_turn(trying.replace(shop.omar, door=trying.Door.EVALUATION), case(COUNT))
    assert not threads.find_threads(shop.omar)
    Turn.objects.update(lease_until=timezone.now())
    leases.sweep(lambda *turn: pytest.fail("It was queued."))
    assert not Thread.objects.exists()
