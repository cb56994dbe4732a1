import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog.fields import Level
from catalog.models import Metric, Source
from governance import approvals, curation
from governance.models import Grant
from governance.workbench import marts, quality
from governance.workbench.models.quality import QualityRule
from tests.agent.nlq.test_attribution import ARGUMENTS
from tests.governance.workbench.marts.conftest import build
from tests.governance.workbench.quality.conftest import add_rule, check, column, findings
from tests.support.asking import ask, client_of, command, confirm, tool_outputs
from tests.support.jobs import run_jobs
from tests.support.model_server import call, sql

CAVEAT = "orders failed its latest data quality check, so figures from it may be wrong."


@pytest.fixture
def checked(shop):
    add_rule(shop.omar, "orders.amount", "range", maximum="777")
    add_rule(shop.omar, "orders.ordered_on", "freshness", max_age_hours=80_000)
    add_rule(shop.omar, "customers.email", "accepted_values", values=["MARKER-VALUE", "ada@example.com"])
    add_rule(shop.omar, "customers.audit_note", "unique")
    add_rule(shop.omar, "marker_payroll.id", "unique")
    check(shop.omar)
    check(shop.omar)
    return shop


def everything_shown(actor, client):
    client.force_login(actor.user)
    pages = ["", "?catalog=shop&table=orders", "?catalog=shop&table=customers"]
    texts = [client.get(f"/quality{query}").text.partition('class="work"')[2] for query in pages]
    rest = client_of(actor).get("/api/v1/quality").json()
    return [" ".join(texts), json.dumps(rest), json.dumps(command(actor, "get_quality_scores")["results"][0]["rows"])]


def test_figures_are_for_those_who_could_count_for_themselves(checked, client):
    orders = column("orders.id").table_id
    assert quality.scores_for(checked.omar, [orders]) == {orders: (False, 87.5)}
    assert quality.scores_for(checked.mina, [orders]) == {orders: (False, None)}
    assert quality.scores_for(checked.root, [orders]) == {}
    secrets = ["87.5", "At most 777", "2024-03-01", "MARKER-VALUE", "audit_note", "marker_payroll"]
    for text in everything_shown(checked.omar, client):
        assert [secret for secret in secrets if secret not in text] == []
    for text in everything_shown(checked.mina, client):
        assert "failed" in text
        assert [secret for secret in [*secrets, "Failing rows"] if secret in text] == []
    tables = client_of(checked.mina).get("/api/v1/quality").json()["results"]
    assert {(each["percent"], len(each["trend"])) for each in tables} == {(None, 0)}
    assert {(r["rows"], r["failing_rows"], r["checked_at"]) for each in tables for r in each["rules"]} == {(None,) * 3}


def test_a_score_gives_away_nothing_of_a_masked_column(checked):
    add_rule(checked.omar, "customers.id", "unique")
    check(checked.omar)
    table = column("customers.id").table
    Grant.objects.create(user=checked.root.user, source=table.source, table=table, mask={"email": "full"})
    found = findings(checked.root)
    assert (found["customers.id unique"].rows, found["customers.email accepted_values"].rows) == (3, None)
    (report,) = reports = quality.reports_for(checked.root)
    quality.add_trends(reports)
    assert (report.status, report.percent, report.trend) == ("failed", None, [])


def test_a_failing_table_adds_a_caveat_on_every_route_for_one_query(checked, model):
    model.script(sql("SELECT max(amount) FROM orders"), "It is 100.")
    with CaptureQueriesContext(connection) as queries:
        turns = [ask(checked.mina, "sales by region")]
    assert sum("workbench_quality" in query["sql"] for query in queries) == 1
    turns += [ask(checked.mina, "What is the largest order?") for _ in range(2)]
    turns += [command(checked.mina, "run_select_query", sql="SELECT 1 FROM orders")]
    assert [turn["route"] for turn in turns[:3]] == ["certified", "model", "cache"]
    assert all(CAVEAT in turn["caveats"] for turn in turns)


def test_a_change_explained_through_rest_has_the_caveat_too(checked):
    metric = Metric.objects.get()
    metric.date_column = column("orders.ordered_on")
    metric.save()
    assert CAVEAT in client_of(checked.mina).post("/api/v1/explain-change", ARGUMENTS, format="json").json()["caveats"]


def test_a_rule_on_a_hidden_column_adds_no_caveat(shop):
    add_rule(shop.omar, "customers.audit_note", "unique")
    check(shop.omar)
    omar, mina = (command(a, "run_select_query", sql="SELECT id FROM customers") for a in (shop.omar, shop.mina))
    assert "quality" in str(omar["caveats"])
    assert "quality" not in str(mina["caveats"])


def test_a_mart_on_a_failing_table_adds_a_caveat_that_names_no_input(shop, settings, tmp_path):
    settings.STEWARD_HOME = tmp_path
    shared = build(shop.omar, "amounts", "SELECT amount FROM orders")
    build(shop.mina, "names", "SELECT id FROM customers")
    approvals.approve(shop.root, marts.request_sharing(shop.omar, shared, users=["root", "mina"]).pk)
    add_rule(shop.omar, "orders.amount", "range", maximum="777")
    add_rule(shop.omar, "customers.audit_note", "unique")  # hidden from the owner of `names`
    check(shop.omar)

    def caveats(actor, mart):
        turn = command(actor, "run_select_query", source="@marts", sql=f"SELECT * FROM {mart}")
        assert turn["results"]
        return [each for each in turn["caveats"] if "quality" in each]

    (caveat,) = caveats(shop.root, "amounts")
    assert caveat.startswith("The mart amounts is built on a table that failed")
    assert (caveats(shop.omar, "amounts"), caveats(shop.mina, "names")) == ([caveat], [])


def test_a_model_gets_no_personal_values_and_nothing_above_its_ceiling(checked, model):
    model.script(call("get_quality_scores"), "Done.")
    ask(checked.omar, "How is the data quality?")
    (output,) = tool_outputs(model.requests[-1])
    assert "87.5" in output
    assert "MARKER-VALUE" not in output

    checked.omar.user.clearance = Level.RESTRICTED
    checked.omar.user.save()
    table = column("orders.id").table
    table.level = Level.RESTRICTED
    curation.save(checked.omar, table)
    model.script(call("get_quality_scores", table="orders"), "Done.")
    ask(checked.omar, "How is the data quality of orders?")
    assert "87.5" not in tool_outputs(model.requests[-1])[0]


def test_the_page_takes_as_many_queries_for_more_rules(shop, client):
    client.force_login(shop.omar.user)
    assert "Add a rule" in client.get("/quality").text
    counts = []
    for names in (["orders.id"], ["customers.id", "orders.amount", "marker_payroll.id"]):
        for name in names:
            add_rule(shop.omar, name, "unique")
        assert client.post("/quality/run", {"source": "shop"}).status_code == 302
        run_jobs()
        with CaptureQueriesContext(connection) as queries:
            assert "100%" in client.get("/quality").text
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_stewards_curate_and_run_through_rest_and_chat(shop):
    omar, mina = client_of(shop.omar), client_of(shop.mina)
    body = {"column": column("orders.amount").pk, "kind": "range", "minimum": 60, "owner": "root"}
    assert mina.post("/api/v1/quality-rules", body, format="json").status_code == 403
    assert omar.post("/api/v1/quality-rules", body | {"minimum": "x"}, format="json").status_code == 400
    assert omar.post("/api/v1/quality-rules", body, format="json").json()["owner"] == "omar"
    assert mina.post("/api/v1/quality/run", {"source": "shop"}, format="json").status_code == 404
    assert omar.post("/api/v1/quality/run", {"source": "shop"}, format="json").status_code == 202
    run_jobs()
    assert "have started" in confirm(shop.omar, command(shop.omar, "run_quality_checks", source="shop"))["text"]
    run_jobs()
    (table,) = omar.get("/api/v1/quality?source=shop&table=orders").json()["results"]
    assert [point["percent"] for point in table["trend"]] == [75, 75]
    curation.delete(shop.omar, Source.objects.get())
    assert omar.get("/api/v1/quality-rules").json()["count"] == 0


def test_the_admin_form_keeps_only_the_chosen_kinds_settings(shop, client):
    client.force_login(shop.root.user)
    form = {"column": column("customers.region").pk, "kind": "accepted_values", "values": 'north, "a, b"'}
    leftovers = {"minimum": "3", "max_age_hours": "soon"}
    page = client.post("/admin/workbench/qualityrule/add/", form | leftovers, follow=True).text
    assert "cannot be checked until your grants change" in page
    assert QualityRule.objects.values_list("values", "minimum").get() == (["north", "a, b"], "")
