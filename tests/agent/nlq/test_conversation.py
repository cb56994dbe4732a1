"""Questions whose answers depend on what is stored: values that nobody curated, empty periods and head counts."""

import pytest

from catalog.models import Dimension
from governance.actors import Actor, EntryPoint
from governance.models import User
from tests.support.asking import apply_workspace, ask, client_of, load_workspace
from tests.support.shop import sqlite_url

SCRIPT = """
CREATE TABLE members (id INTEGER PRIMARY KEY, name TEXT, city TEXT, joined DATE);
INSERT INTO members VALUES (1, 'Zoë Park', 'Seoul', '2024-01-05'), (2, 'Smith', 'Lyon', '2024-02-05'),
    (3, 'Smith', 'Lyon', '2024-02-06'), (4, 'Lyon', 'Oslo', '2024-03-05'), (5, 'Idle Ida', 'Oslo', '2024-03-06');
CREATE TABLE rentals (id INTEGER PRIMARY KEY, member INTEGER REFERENCES members (id), fee INTEGER, day DATE);
INSERT INTO rentals (member, fee, day) VALUES (1, 100, '2024-01-10'), (1, 50, '2024-02-10'), (2, 70, '2024-04-10'),
    (3, 30, '2024-04-30');
CREATE TABLE ads (id INTEGER PRIMARY KEY, cost INTEGER, day DATE);
INSERT INTO ads (cost, day) VALUES (90, '2024-01-20'), (80, '2024-02-20'), (1, '2024-03-02');
"""


@pytest.fixture
def club(db, tmp_path):
    def each(*entries):
        return [{"source": "club"} | entry for entry in entries]

    def metric(name, table, aggregate, day, *synonyms):
        return {"name": name, "table": table, "aggregate": aggregate, "date_column": day, "synonyms": list(synonyms)}

    load_workspace(
        {
            "sources": [{"name": "club", "url": sqlite_url(tmp_path / "club.sqlite", SCRIPT)}],
            "users": [{"name": "ana"}, {"name": "ben"}],
            "grants": each(
                {"user": "ana", "table": "*", "reveal": "*"},
                {"user": "ben", "table": "rentals"},
                {"user": "ben", "table": "members", "rows": "city = 'Oslo'", "reveal": "*"},
            ),
            "metrics": each(
                metric("revenue", "rentals", "SUM(fee)", "day", "매출"),
                metric("rentals", "rentals", "COUNT(*)", "day"),
                metric("member count", "members", "COUNT(*)", "joined", "회원 수"),
                metric("ad spend", "ads", "SUM(cost)", "day"),
            ),
            "dimensions": each(
                {"name": "member", "table": "members", "column": "name", "key_column": "id"},
                {"name": "city", "table": "members", "column": "city"},
            ),
        },
        tmp_path,
    )
    return {user.username: Actor(user, EntryPoint.REST) for user in User.objects.all()}


def rows(turn):
    return turn["results"][0]["rows"] if turn["results"] else None


def test_a_stored_value_needs_no_curation(club):
    for question in ("revenue for zoe park", "ZOË PARK의 매출", "서울 매출", "Seoul's revenue"):
        assert rows(ask(club["ana"], question)) == [[150]], question


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        ("revenue for Seuol", [[[150]]]),
        ("revenue for Park", [[[150]]]),
        ("revenue for Lyon", [[[100]], [[None]]]),  # a city and a member
        ("revenue for Smith", [[["Smith", 70], ["Smith", 30]]]),  # two members
    ],
)
def test_a_near_miss_or_several_matches_are_offered_and_one_click_answers(club, question, answers):
    turn = ask(club["ana"], question)
    assert rows(turn) is None
    assert [rows(ask(club["ana"], each, turn)) for each in turn["suggestions"]] == answers


def test_a_value_outside_the_askers_rows_looks_like_one_that_does_not_exist(club):
    hidden, missing = (ask(club["ben"], f"revenue for {city}") for city in ("Seoul", "Quito"))
    assert hidden["text"].replace("Seoul", "Quito") == missing["text"]
    assert (hidden["results"], hidden["suggestions"]) == ([], missing["suggestions"])


def test_so_does_one_that_a_steward_has_listed(club):
    city = Dimension.objects.get(name="city")
    city.values.create(value="Seoul", names=["the capital"])
    city.values.create(value="Oslo", names=["up north"])
    for question in ("revenue for {}", "revenue excluding {}", "members in {}", "{} 매출"):
        hidden, missing = (ask(club["ben"], question.format(each)) for each in ("Seoul", "Quito"))
        assert hidden["text"].replace("Seoul", "Quito") == missing["text"]
        assert (hidden["results"], hidden["suggestions"]) == ([], missing["suggestions"])
    assert rows(ask(club["ben"], "member count up north")) == [[2]]
    assert rows(ask(club["ana"], "revenue for the capital")) == [[150]]


def test_a_head_count_is_not_the_days_arrivals(club):
    for question in ("how many members do we have today?", "지난달 총 회원 수는?"):
        turn = ask(club["ana"], question)
        assert rows(turn) == [[5]]
        assert "joined" in turn["text"]
    assert rows(ask(club["ana"], "how many new members in February 2024")) == [[2]]
    either = ask(club["ana"], "member count in February 2024")
    assert sorted(rows(ask(club["ana"], each)) for each in either["suggestions"]) == [[[2]], [[3]]]


def test_those_that_have_nothing_are_counted(club):
    fewest = ask(club["ana"], "which member has the fewest rentals")
    assert rows(fewest) == [["Lyon", 0]]
    assert "(tied)" in fewest["text"]
    assert [row[1] for row in rows(ask(club["ana"], "monthly revenue in 2024"))] == [100, 50, 0, 100]
    assert rows(ask(club["ana"], "which month had the lowest revenue")) == [["2024-03-01", 0]]
    assert rows(ask(club["ana"], "members who never rented")) == [["Idle Ida"], ["Lyon"]]
    assert rows(ask(club["ana"], "how many members have no rentals")) == [[2]]
    assert rows(ask(club["ana"], "how many members have fewer than 2 rentals")) == [[4]]


def test_a_period_that_has_only_begun_is_not_the_lowest(club):
    assert rows(ask(club["ana"], "which month had the lowest ad spend?")) == [["2024-02-01", 80]]


def test_a_follow_up_to_a_declined_question_does_not_refine_the_one_before(club):
    thread = ask(club["ana"], "revenue by city")
    assert rows(ask(club["ana"], "top 1", thread)) == [["Seoul", 150]]
    assert rows(ask(club["ana"], "profit by city", thread)) is None
    assert rows(ask(club["ana"], "in 2024", thread)) is None


def test_namesakes_are_not_added_up_by_drilling_down_or_regrouping(club):
    def drill(name):
        body = {"query": {"source": "club", "metric": ["revenue"], "group_by": ["member"]}, "cells": [name]}
        return client_of(club["ana"]).post("/api/v1/metrics/drill", body, format="json").json()

    assert drill("Zoë Park")["query"]["filters"] == ["member=Zoë Park"]
    assert "More than one member" in drill("Smith")["message"]
    apart = ask(club["ana"], "revenue by member for Smith")
    assert rows(apart) == [["Smith", 70], ["Smith", 30]]
    assert rows(ask(club["ana"], "by city", apart)) is None


def test_an_honorific_says_that_a_person_is_meant(club):
    for question in ("Lyon 선생님 매출", "Lyon님의 매출"):
        assert "member" in ask(club["ana"], question)["text"]
    assert rows(ask(club["ana"], "Zoë Park 선생님 매출")) == [[150]]


def test_an_approved_example_is_offered_beside_the_choices(club, tmp_path):
    question = "revenue for Smith"
    sql = "SELECT SUM(fee) FROM rentals WHERE member = 2"
    apply_workspace({"examples": [{"source": "club", "question": f"net {question}", "sql": sql}]}, tmp_path)
    turn = ask(club["ana"], question)
    assert turn["suggestions"]
    assert [each["title"] for each in turn["citations"]] == [f"net {question}"]
