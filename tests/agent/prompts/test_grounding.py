"""Curated knowledge in a whole turn."""

import pytest

from agent.turns.events import show_turn
from catalog.fields import Level
from catalog.models import Source, Term
from governance.models import User
from tests.support.asking import ask
from tests.support.model_server import call, sql


@pytest.fixture
def term(shop):
    return Term.objects.create(
        name="big order",
        synonyms=["큰 주문"],
        definition="An order of 90 or more.",
        source=Source.objects.get(),
        tables=["orders"],
        condition="amount >= 90",
        state="approved",
    )


def offered(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def test_a_term_named_in_korean_guides_the_prompt_and_is_cited_and_an_edit_holds_at_once(shop, model, term):
    model.fallback = "큰 주문은 90 이상입니다."
    turn = ask(shop.mina, "큰주문은 누가 했어?")
    assert "SQL: amount >= 90" in model.seen()
    assert (turn["text"], [cited["title"] for cited in turn["citations"]]) == (model.fallback, ["big order"])
    term.state = "retired"
    term.save()
    model.script()
    assert ask(shop.mina, "큰주문은 누가 했어?")["citations"] == []
    assert "amount >= 90" not in model.seen()


def test_a_term_above_the_models_ceiling_stays_out_of_the_prompt(shop, model, term):
    User.objects.update(clearance=Level.RESTRICTED)
    term.level = Level.CONFIDENTIAL
    term.save()
    model.script(call("search_glossary"), "Nothing.")
    ask(shop.mina, "Who placed a big order?")
    assert "90 or more" not in model.seen()


@pytest.mark.parametrize(
    ("question", "kind", "said"),
    [("What is a big order?", "term", "90 or more"), ("How do I make an API token?", "document", "From the manual")],
)
def test_without_a_model_a_definition_or_a_how_to_is_quoted_and_labelled(shop, term, question, kind, said):
    turn = ask(shop.mina, question)
    assert (turn["route"], turn["citations"][0]["kind"]) == ("none", kind)
    assert said in turn["text"]


def test_without_a_model_a_metric_is_explained_by_its_formula(shop):
    turn = ask(shop.mina, "매출이란?")
    assert (turn["route"], turn["text"]) == ("none", "지표 정의: **sales**\n\nSUM(amount)")


def test_a_how_to_answer_that_read_no_page_says_so(shop, model):
    model.script(call("search_docs", query="token"), "Press the red button.")
    turn = ask(shop.mina, "How do I make an API token?")
    assert (turn["confidence"], turn["caveats"]) == ("low", ["This answer is not based on any page of the documents."])


def test_a_model_is_offered_the_tools_that_match_and_a_short_reply_keeps_them(shop, model, settings):
    settings.STEWARD_MODEL_CONTEXT = 100_000
    model.script("Shall I?", sql("SELECT 1"), "Done.")
    ask(shop.root, "네", after=ask(shop.root, "Add a glossary term for churn"))
    assert {"create_glossary_term", "run_select_query", "whoami"} <= offered(model.requests[0])
    assert "scan_pii" not in offered(model.requests[0])
    assert offered(model.requests[1]) == offered(model.requests[0])


def test_an_answer_from_a_glossary_search_is_withheld_once_its_term_is_hidden(shop, model, term):
    model.script(call("search_glossary"), "There is one term.")
    turn = ask(shop.mina, "Tell me all the words")
    assert (turn["route"], turn["withheld"]) == ("model", False)
    term.level = Level.RESTRICTED
    term.save()
    assert show_turn(shop.mina, turn["turn_id"])["withheld"]
