"""Stored values, date ranges, standing instructions and hidden tables, in a whole turn."""

import pytest

from agent.feedback.ratings import rate_turn
from agent.feedback.traces import open_trace
from catalog.fields import Level
from catalog.models import Column, Source, Table
from governance.gateway import run_query
from governance.models import User
from tests.support.asking import apply_workspace, ask, client_of, tool_outputs
from tests.support.model_server import call, sql


def told(model, asker, question):
    model.script("Hello.")
    ask(asker, question)
    return model.requests[0]["messages"][-1]["content"].partition("## In the data")[2].partition("\n\n")[0]


def test_the_model_is_told_how_a_value_is_stored_and_which_dates_exist(shop, model):
    found = told(model, shop.omar, "Which orders came from the SOUTH last month, and why?")
    assert "customers.region = 'south'" in found
    assert "orders.ordered_on runs from 2024-01-05 to 2024-03-01" in found
    assert "customers.name = '김하늘'" in told(model, shop.omar, "김하늘은 왜 샀어?")


def test_they_are_read_under_the_askers_grants(shop, model):
    found = told(model, shop.mina, "Which orders came from the SOUTH last month, and why?")
    assert ("south" in found, "2024-01-05 to 2024-02-11" in found) == (False, True)


@pytest.mark.parametrize("change", [{"personal": "confirmed"}, {"level": Level.CONFIDENTIAL}, None])
def test_nothing_personal_or_above_the_ceiling_is_looked_up(shop, model, settings, change):
    User.objects.update(clearance=Level.RESTRICTED)
    settings.STEWARD_SEND_VALUES = bool(change)
    for column in Column.objects.filter(name__in=["region", "ordered_on"]):
        vars(column).update(change or {})
        column.save()
    assert told(model, shop.omar, "Which orders came from the SOUTH last month, and why?") == ""


def test_a_reviewer_sees_none_of_them(shop, model):
    model.script(sql("SELECT id FROM orders WHERE ordered_on = '2024-03-01'"), "That one.")
    turn = ask(shop.omar, "Why was the latest order placed?")["turn_id"]
    rate_turn(shop.omar, turn, helpful=False)
    assert "to 2024-03-01" in str(open_trace(shop.omar, turn)["prompt"])
    assert "2024-03-01" not in str(open_trace(shop.root, turn))


def test_a_steward_writes_standing_instructions(shop, model, tmp_path):
    people = {"users": [{"name": name, "role": "steward"} for name in ("sora", "hana")]}
    team = apply_workspace(people | {"sources": [{"name": "shop", "stewards": ["sora"]}]}, tmp_path)
    body = {"source": Source.objects.get().pk, "text": "Leave out refunds."}
    codes = [
        client_of(each).post("/api/v1/instructions", body, format="json").status_code
        for each in (team.hana, team.sora, team.sora)
    ]
    assert (codes[0] in (400, 403), codes[1:]) == (True, [201, 400])
    model.script("Hello.")
    ask(shop.mina, "Who ordered most?")
    opening = model.requests[0]["messages"][1]["content"]
    assert opening.index("Leave out refunds.") < opening.index("CREATE TABLE")


def test_a_hidden_table_is_kept_from_the_assistant_but_not_from_people(shop, model):
    path = f"/api/v1/tables/{Table.objects.get(name='marker_payroll').pk}"
    assert client_of(shop.root).patch(path, {"hide_from_assistant": True}, format="json").status_code == 200
    query = "SELECT * FROM marker_payroll"
    model.script(call("get_tables"), sql(query), call("fewshot_nl2sql", question="pay"), sql(query), sql(query), "No.")
    turn = ask(shop.omar, "What do we pay?")
    assert ([step["ok"] for step in turn["steps"]], turn["withheld"]) == ([True, False, False], False)
    assert "marker_payroll" not in tool_outputs(model.requests[1])[0]
    assert "marker_salary" not in model.seen()
    assert open_trace(shop.omar, turn["turn_id"])["prompt"]
    assert run_query(shop.omar, "shop", query).rows == [[1, 5000]]


def test_the_editors_error_quotes_no_value_of_a_hidden_table(shop, model):
    for table in Table.objects.exclude(name="orders"):
        table.hide_from_assistant = True
        table.save()
    page = {"sql": "SELECT CAST(email AS INT) FROM customers", "error": "Cannot cast 'Lovelace' to int"}
    model.script("Hello.")
    ask(shop.omar, "Why does this fail?", context=page)
    assert ("Cannot cast" in model.seen(), "Lovelace" in model.seen()) == (True, False)
