import pytest

from agent.feedback.inbox import count_open
from agent.feedback.synonyms import proposed_synonyms
from catalog.models import Metric
from tests.support.asking import ask, client_of


def choose(actor, question):
    declined = ask(actor, question)
    assert ask(actor, declined["suggestions"][0], after=declined)["route"] == "certified"


def proposed(actor):
    return [(each.word, each.definition.name, each.askers) for each in proposed_synonyms(actor)]


def test_a_steward_accepts_what_people_chose_with_one_click(team, client):
    choose(team.mina, "salse by region")
    choose(team.omar, "Salse by region?")
    assert proposed(team.sora) == [("salse", "sales", 2)]

    client.force_login(team.sora.user)
    accept = {"synonym": client.get("/admin/inbox/").context["synonyms"][0].id}
    assert "is now a synonym of" in client.post("/admin/inbox/", accept, follow=True).text
    assert "no longer proposed" in client.post("/admin/inbox/", accept, follow=True).text
    assert Metric.objects.get().synonyms == ["매출", "salse"]
    assert ask(team.mina, "salse by region")["route"] == "certified"
    assert count_open(team.sora) == 0


@pytest.mark.parametrize(
    ("synonym", "question", "word"),
    [("net takings", "net takngs by region", "net takngs"), ("총판매금액", "지역별 총판매금엑은?", "총판매금엑")],
)
def test_the_proposal_is_the_whole_name_without_its_particle(team, synonym, question, word):
    address = f"/api/v1/metrics/{Metric.objects.get().pk}"
    assert client_of(team.root).patch(address, {"synonyms": [synonym]}, format="json").status_code == 200
    choose(team.omar, question)
    assert proposed(team.sora) == [(word, "sales", 1)]


def test_another_question_after_a_decline_proposes_nothing(team):
    ask(team.mina, "sales per region", after=ask(team.mina, "profit by region"))
    assert proposed(team.sora) == []


@pytest.mark.parametrize(("question", "word"), [("takings by region", "takings"), ("지역별 벌이는?", "벌이")])
def test_a_word_that_resembles_no_name_is_proposed_too(team, question, word):
    choose(team.mina, question)
    assert proposed(team.sora) == [(word, "sales", 1)]


def test_only_the_sources_steward_sees_or_accepts_it(team):
    choose(team.mina, "sales by regoin")
    [listed] = client_of(team.sora).get("/api/v1/inbox/synonyms").json()["results"]
    assert (listed["word"], listed["kind"], listed["name"]) == ("regoin", "dimension", "region")
    assert proposed(team.hana) == []
    address = f"/api/v1/inbox/synonyms/{listed['id']}/accept"
    assert [client_of(who).post(address).status_code for who in (team.mina, team.hana, team.sora)] == [403, 409, 200]
