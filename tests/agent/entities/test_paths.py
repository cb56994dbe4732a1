from catalog.models import AnalyticPath, Entity, EntityKind, Table
from tests.agent.entities.conftest import SCRIPT
from tests.agent.entities.test_answers import rows
from tests.support.asking import apply_workspace, ask, client_of
from tests.support.model_server import sql
from tests.support.shop import sqlite_url


def test_a_path_names_a_table_and_the_default_settles_the_rest(arcade):
    assert rows(ask(arcade.ana, "budget revenue")) == [[30]]
    assert rows(ask(arcade.ana, "손익계산서 보여줘")) == [[300, 700]]
    named, unnamed = ask(arcade.ana, "P&L revenue"), ask(arcade.ana, "revenue")
    assert (rows(named), "default path" in named["text"]) == ([[700]], False)
    assert (rows(unnamed), "default path, P&L" in unnamed["text"]) == ([[700]], True)
    assert (rows(ask(arcade.ben, "revenue")), ask(arcade.ben, "P&L revenue")["route"]) == ([[30]], "none")


def test_days_stored_as_numbers_are_dates(arcade):
    assert rows(ask(arcade.ana, "target in February 2026")) == [[20]]
    assert rows(ask(arcade.ana, "monthly target")) == [["2026-01-01", 10], ["2026-02-01", 20]]


def test_sql_that_fits_two_sources_runs_on_the_default_and_says_so(arcade, model, tmp_path):
    copy = {"name": "annex", "url": sqlite_url(tmp_path / "annex.db", SCRIPT.replace("700", "1"))}
    apply_workspace({"sources": [copy], "grants": [{"user": "ana", "source": "annex", "table": "*"}]}, tmp_path)
    model.script(sql("SELECT amount FROM books"), "Done.")
    turn = ask(arcade.ana, "how are we doing")
    assert (rows(turn), "손익계산서" in turn["caveats"][0]) == ([[700]], True)
    assert "books" in model.requests[0]["messages"][1]["content"].partition("## Default path")[2]


def test_admin_adds_an_entity_with_its_tables_or_not_at_all(arcade, client):
    client.force_login(arcade.sam.user)
    form = {"kind": EntityKind.objects.get().pk, "name": "Ledger", "key": "ledger", "supported": "on"}
    form |= {"tables-TOTAL_FORMS": 1, "tables-INITIAL_FORMS": 0, "tables-0-role": "user_master"}

    def add(table):
        return client.post("/admin/catalog/entity/add/", form | {"tables-0-table": Table.objects.get(name=table).pk})

    assert "belongs to 달토끼" in add("moon_users").text
    assert add("books").status_code == 302
    assert Entity.objects.get(key="ledger").tables.get().table.name == "books"


def test_there_is_one_default_and_no_name_or_table_serves_two(arcade):
    client, kind = client_of(arcade.sam), EntityKind.objects.get().pk
    budget = AnalyticPath.objects.get(name="budget")
    assert client.patch(f"/api/v1/paths/{budget.pk}", {"is_default": True}, format="json").status_code == 200
    assert list(AnalyticPath.objects.filter(is_default=True)) == [budget]
    attic, taken = Entity.objects.get(key="attic").pk, Table.objects.get(name="moon_users").pk
    metric = {"kind": kind, "name": "spend", "role": "user_master", "aggregate": "SUM(won)"}
    for path, body, fault in [
        ("entities", {"kind": kind, "key": "twin", "name": "moonrabbit"}, "already names 달토끼"),
        ("entity-tables", {"entity": attic, "role": "user_master", "table": taken}, "belongs to 달토끼"),
        ("role-metrics", metric, "has no column named won"),
        ("role-metrics", metric | {"role": "payments"}, "No supported entity"),
    ]:
        answer = client.post(f"/api/v1/{path}", body, format="json")
        assert (answer.status_code, fault in answer.text) == (400, True), answer.text
