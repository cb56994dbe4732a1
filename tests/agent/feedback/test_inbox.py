from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agent.feedback import inbox
from agent.feedback.filing import is_question
from agent.feedback.inbox import group_numbers
from agent.feedback.ratings import rate_turn
from agent.models import Turn
from agent.models.traces import InboxItem, Rating, Trace
from agent.turns import threads
from catalog.models import Table
from catalog.search import embedding
from governance.actors import EntryPoint
from tests.support.asking import ask, client_of
from tests.support.model_server import decline, sql

TURNS = "/api/v1/ai/agent/turns"


def listed(actor, **filters):
    return [(group.latest.question, group.count) for group in inbox.read_inbox(actor, **filters).groups]


def test_similar_questions_share_a_group_in_either_language():
    questions = [
        *("refunds last month", "How many refunds were there last month?", "orders last month"),
        *("지난달 환불 건수", "지난달의 환불 건수는 얼마야?", "지난달 매출 알려줘", "the", "the"),
    ]
    assert group_numbers(questions) == [0, 0, 2, 3, 3, 5, 6, 6]


def test_embeddings_join_questions_that_share_no_word(db, monkeypatch):
    vectors = {"refunds": [1, 0], "환불": [0.9, 0.44], "weather": [0, 1]}
    embedder = SimpleNamespace(loaded=True, digest=str, reads=bool)
    embedder.embed_and_store = lambda texts: {text: np.array(vectors[text]) for text in texts}
    monkeypatch.setattr(embedding, "embedder", lambda: embedder)
    assert group_numbers(list(vectors)) == [0, 0, 2]


def test_the_largest_group_is_first_and_a_new_occurrence_reopens_one_that_was_dealt_with(team, client):
    for question in ("refunds last month", "Refunds last month?", "weather", "Hello there!", "안녕하세요~", "sales"):
        ask(team.mina, question)
    ask(replace(team.mina, entry_point=EntryPoint.MCP), "weather")
    assert not is_question(Turn(message="weather", door=EntryPoint.EVALUATION))
    assert listed(team.sora) == [("Refunds last month?", 2), ("weather", 1)]
    assert listed(team.sora, order="newest")[0] == ("weather", 1)
    assert listed(team.sora, q="WEATH", source="shop", kind="declined", days=1) == [("weather", 1)]
    assert listed(team.sora, kind="failed") == []

    api = client_of(team.sora)
    seen = api.get("/api/v1/inbox").json()["results"][0]["open_ids"]
    assert api.post("/api/v1/inbox/close", {"turn_ids": seen}, format="json").json() == {"closed": 2}
    assert (listed(team.sora), listed(team.sora, state="closed")) == ([("weather", 1)], [("Refunds last month?", 2)])
    assert ask(team.mina, "last month refunds")["in_inbox"]
    assert listed(team.sora)[0] == ("last month refunds", 3)
    client.force_login(team.sora.user)
    assert "Reopened" in client.get("/admin/inbox/").text


def test_a_steward_sees_only_turns_of_their_sources_within_their_clearance(team):
    for question in ("late orders", "staff grade", "staff with orders", "weather"):
        ask(team.omar, question)
    rate_turn(team.omar, (turn := ask(team.omar, "sales"))["turn_id"], helpful=False)
    assert listed(team.sora) == [("sales", 1), ("late orders", 1)]
    assert listed(team.hana) == [("staff grade", 1)]
    assert len(listed(team.root)) == 5

    orders = Table.objects.get(name="orders")
    orders.level = 2
    orders.save()
    assert listed(team.sora) == []
    for outsider in map(client_of, (team.sora, team.hana)):
        assert outsider.get(f"{TURNS}/{turn['turn_id']}/trace").status_code == 404
        assert outsider.post("/api/v1/inbox/close", {"turn_ids": [turn["turn_id"]]}, format="json").status_code == 404
    assert client_of(team.mina).get("/api/v1/inbox").status_code == 403


def test_a_models_refusal_and_its_unrepaired_query_are_filed_but_its_answer_is_not(team, model):
    model.script("There is no such data.", sql("SELECT nope FROM orders"), "Sorry.", sql("SELECT 1 FROM orders"), "Ok.")
    for question in ("weather", "late parcels", "some orders"):
        ask(team.mina, question)
    assert dict(InboxItem.objects.values_list("turn__message", "kind")) == {
        "weather": "declined",
        "late parcels": "failed",
    }


def test_a_turn_with_a_result_is_filed_by_the_models_signal_and_not_by_its_words(team, model):
    look = sql("SELECT 1 FROM orders")
    model.script(look, decline("Beats me."), look, "I cannot find a late one.", look, decline("Which?", "ambiguous"))
    for question in ("weather", "late parcels", "some orders"):
        ask(team.mina, question)
    assert dict(InboxItem.objects.values_list("turn__message", "kind")) == {"weather": "declined"}
    trace = client_of(team.root).get(f"{TURNS}/{InboxItem.objects.get().turn_id}/trace")
    assert (trace.status_code, b"Beats me" in trace.content) == (200, False)


def test_a_reason_reaches_the_inbox_without_personal_values_until_the_thumb_is_turned(team):
    turn, api = ask(team.mina, "sales"), client_of(team.mina)

    def rate(**body):
        return api.post(f"{TURNS}/{turn['turn_id']}/feedback", body, format="json")

    assert rate(helpful=False, reason="correct").status_code == 400
    assert rate(helpful=False, reason="wrong_figures", comment="ask ada@example.com").json()["in_inbox"]
    rate(helpful=False)
    (group,) = inbox.read_inbox(team.sora, reason="wrong_figures").groups
    assert group.latest.comment == "ask [email]"
    assert not rate(helpful=True).json()["in_inbox"]
    assert client_of(team.root).get(f"{TURNS}/{turn['turn_id']}/trace").status_code == 404


def test_the_inbox_reads_a_bounded_number_of_turns(team, monkeypatch):
    monkeypatch.setattr(inbox, "OPEN_MOST", 2)
    for question in ("weather", "traffic", "tides"):
        ask(team.mina, question)
    assert listed(team.root) == [("tides", 1), ("traffic", 1)]
    assert inbox.read_inbox(team.root).partial


def test_a_certified_answer_touches_no_table_of_the_inbox(team):
    with CaptureQueriesContext(connection) as queries:
        assert ask(team.mina, "sales")["route"] == "certified"
    assert not [query for query in queries if "agent_trace" in query["sql"] or "agent_concern" in query["sql"]]


def test_a_deleted_thread_takes_its_trace_rating_and_place_in_the_inbox(team, model):
    model.script("I don't know.")
    turn = ask(team.mina, "weather")
    rate_turn(team.mina, turn["turn_id"], helpful=False, comment="Why not?")
    assert [kept.objects.count() for kept in (Trace, Rating, InboxItem)] == [1, 1, 1]
    threads.delete_thread(team.mina, turn["thread_id"])
    assert [kept.objects.count() for kept in (Trace, Rating, InboxItem)] == [0, 0, 0]
