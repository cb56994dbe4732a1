import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agent.tool_registry import ToolContext
from agent.tools.lineage import get_schema_changes
from agent.turns import events
from catalog.errors import StewardError
from catalog.fields import Level
from catalog.models import Entity, EntityKind, Metric, Source, Term
from fewshot import sql_cache
from fewshot.examples import services as examples
from fewshot.examples.retrieval import nearest_examples
from fewshot.models import Example
from governance import approvals, curation
from governance.access.effective import access_of
from governance.models import ApprovalRequest, AuditRecord, Grant, Role, User
from governance.sources.services import sync_source
from governance.workbench.lineage import lineage_of
from governance.workbench.models.changes import SchemaChange
from governance.workbench.models.queries import SavedQuery
from governance.workbench.schema_changes import Viewer, count_unreviewed, review
from portal.admin.base import admin_url
from tests.support import shop
from tests.support.asking import apply_workspace, ask, client_of, command, load_workspace

QUESTION = "What is the largest order?"
DROP = "ALTER TABLE orders DROP COLUMN amount"


def retype(table, column, to):
    return f"ALTER TABLE {table} DROP COLUMN {column}; ALTER TABLE {table} ADD COLUMN {column} {to}"


@pytest.fixture
def team(db, tmp_path):
    """The shop, with its steward `sana`. `alter` changes the database, and `change` syncs it too."""
    path = tmp_path / "shop.db"
    workspace = shop.workspace(shop.sqlite_url(path))
    workspace["users"].append({"name": "sana", "role": "steward", "groups": ["everything"]})
    workspace["sources"][0]["stewards"] = ["sana"]
    example = {"source": "shop", "question": QUESTION, "sql": "SELECT max(amount) FROM orders", "state": "approved"}
    term = {"name": "big", "definition": "Over 99.", "source": "shop", "tables": ["orders"], "condition": "amount > 99"}
    workspace |= {"examples": [example], "glossary": [term]}
    team = load_workspace(workspace, tmp_path)
    team.alter = lambda script: shop.sqlite_url(path, script)
    team.change = lambda script: (team.alter(script), sync_source(team.root, Source.objects.get(name="shop")))
    team.apply = lambda: apply_workspace(workspace, tmp_path)
    return team


def broken(actor):
    viewer = Viewer(actor)
    impacts = viewer.impacts(viewer.changes())
    return {(each.change.kind, each.change.name): sorted(thing.kind for thing in each.breaks) for each in impacts}


def in_use(actor):
    access = access_of(actor)
    return len(access.sources["shop"].metrics), len(nearest_examples(access, QUESTION))


def save_query(actor, sql):
    return SavedQuery.objects.create(name=sql, owner=actor.user, source=Source.objects.get(name="shop"), sql=sql)


def test_a_sync_records_each_change_with_what_it_breaks(team):
    team.apply()
    assert not SchemaChange.objects.exists()
    for sql in ("SELECT * FROM orders", "SELECT count(*) FROM marker_payroll", "SELECT name FROM customers, orders"):
        save_query(team.root, sql)
    team.change(
        f"""{DROP}; DROP TABLE marker_payroll; CREATE TABLE refunds (id INTEGER); ALTER TABLE orders ADD COLUMN name;
        {retype("customers", "region", "INTEGER")}; {retype("customers", "email", "INTEGER")}"""
    )
    assert broken(team.root) == {
        ("column_dropped", "orders.amount"): ["example", "metric", "term"],
        ("column_added", "orders.name"): ["saved_query"],  # it has made the name ambiguous
        ("column_retyped", "customers.region"): ["dimension", "grant", "grant"],
        ("column_retyped", "customers.email"): [],  # a mask fits any type
        ("table_dropped", "marker_payroll"): ["saved_query"],
        ("table_added", "refunds"): [],
    }
    assert (count_unreviewed(team.root), count_unreviewed(team.sana), count_unreviewed(team.omar)) == (8, 4, 0)
    assert set(AuditRecord.objects.filter(event="use_suspended").values_list("actor", "object_name")) == {
        ("root", "sales"),
        ("root", QUESTION),
    }


def test_a_retype_within_a_kind_breaks_nothing(team):
    team.change(f"{retype('orders', 'amount', 'NUMERIC(12, 2)')}; {retype('customers', 'region', 'VARCHAR(40)')}")
    assert list(broken(team.root).values()) == [[], []]
    assert in_use(team.omar) == (1, 1)


def test_what_a_retype_broke_is_out_of_use_whatever_the_file_says(team):
    assert ask(team.omar, "sales")["route"] == "certified"
    sql_cache.store(
        access_of(team.omar), QUESTION, "", source="shop", sql="SELECT max(amount) FROM orders", fingerprint={}
    )
    assert sql_cache.look_up(access_of(team.omar), QUESTION, "")
    team.alter(retype("orders", "amount", "TEXT DEFAULT '1,200'"))
    team.apply()
    team.apply()
    assert in_use(team.omar) == (0, 0)
    assert ask(team.omar, "sales")["route"] == "none"
    assert sql_cache.look_up(access_of(team.omar), QUESTION, "") is None

    metric = Metric.objects.get()
    with pytest.raises(StewardError, match="amount holds values that are not numbers"):
        review(team.sana, "metric", metric.pk, "restore")
    metric.aggregate, metric.state = "SUM(REPLACE(amount, ',', ''))", "in_use"  # as a form from before the sync has it
    curation.save(team.sana, metric)
    assert in_use(team.omar) == (0, 0)
    review(team.sana, "metric", metric.pk, "restore")
    assert ask(team.omar, "sales")["route"] == "certified"


def test_a_column_that_comes_back_revives_nothing_until_it_is_restored(team):
    team.change(DROP)
    api = client_of(team.sana)
    waiting = {each["kind"]: each for each in api.get("/api/v1/breakages").json()["results"]}

    def decide(kind, decision, api=api):
        path = f"/api/v1/breakages/{kind}/{waiting[kind]['id']}/review"
        return api.post(path, {"decision": decision}, format="json").status_code

    assert [decide(kind, "restore") for kind in ("metric", "example", "term")] == [400, 400, 400]
    team.change("ALTER TABLE orders ADD COLUMN amount INTEGER")
    assert in_use(team.omar) == (0, 0)
    assert (decide("metric", "restore", client_of(team.omar)), decide("metric", "dismiss")) == (404, 400)
    assert [decide("metric", "restore"), decide("example", "restore"), decide("term", "dismiss")] == [204] * 3
    assert (in_use(team.omar), count_unreviewed(team.sana), decide("metric", "retire")) == ((1, 1), 0, 409)
    assert AuditRecord.objects.filter(event="change_reviewed", actor="sana").count() == 3
    assert api.post(f"/api/v1/breakages/metric/{10**30}/review", {"decision": "retire"}, "json").status_code == 404


def test_the_page_retires_and_admin_says_why(team, client):
    team.change(retype("orders", "amount", "TEXT"))
    client.force_login(team.sana.user)
    why, metric = "The column orders.amount changed from INTEGER to TEXT.", Metric.objects.get()
    for page in ("/schema-changes", admin_url(Metric), admin_url(Metric, "change", metric.pk), admin_url(Example)):
        assert why in client.get(page).text
    assert (
        "It is retired" in client.post(f"/schema-changes/metric/{metric.pk}", {"decision": "retire"}, follow=True).text
    )
    team.apply()
    assert (Metric.objects.get().state, in_use(team.omar)) == ("retired", (0, 0))


def test_a_fixed_example_comes_back_by_approval(team):
    team.change(DROP)
    example = Example.objects.get()
    example.sql = "SELECT max(id) FROM orders"
    examples.save_example(team.root, example)
    with pytest.raises(StewardError, match="once it is approved"):
        review(team.sana, "example", example.pk, "restore")
    approvals.approve(team.sana, ApprovalRequest.objects.get().pk)
    assert in_use(team.omar) == (0, 1)
    assert [kind for kind, _pk in Viewer(team.sana).unreviewed()] == ["metric", "term"]


def test_a_user_learns_only_of_what_they_could_see(team, client):
    save_query(team.mina, "SELECT amount FROM orders")
    save_query(team.omar, "SELECT amount AS marker FROM orders")
    team.change(retype("customers", "audit_note", "INTEGER"))
    team.change(f"{DROP}; ALTER TABLE customers DROP COLUMN audit_note; DROP TABLE marker_payroll")
    grant = Grant.objects.get(table__name="customers")
    grant.hide = []  # as an admin must, to open the grant again
    grant.save()
    assert broken(team.mina) == {("column_dropped", "orders.amount"): ["saved_query"]}
    client.force_login(team.mina.user)
    listed, turn = client_of(team.mina).get("/api/v1/schema-changes"), command(team.mina, "get_schema_changes")
    for shown in (client.get("/schema-changes").text, listed.text, str(turn)):
        assert "SELECT amount FROM orders" in shown
        assert not re.search("marker|audit_note", shown)
    assert listed.json()["results"][0]["others"] == 0

    listed = client_of(team.sana).get("/api/v1/schema-changes?source=shop")
    assert [each["others"] for each in listed.json()["results"] if each["column"] == "amount"] == [2]
    assert "SELECT amount" not in listed.text


def test_a_model_gets_no_name_that_the_stewards_grants_hide(team):
    team.sana.user.groups.set(team.mina.user.groups.all())
    orders = Metric.objects.get().table
    Example.objects.create(
        source=orders.source, question="q", sql="SELECT amount FROM orders, marker_payroll", state="approved"
    )
    team.change(f"{DROP}; ALTER TABLE marker_payroll DROP COLUMN marker_salary")
    assert len(broken(team.sana)) == 2
    shown = str(command(team.sana, "get_schema_changes"))
    assert "metric sales (suspended)" in shown
    assert shown.count("example #") == 1
    assert not re.search("marker|largest", shown)


def test_what_the_tools_told_a_steward_is_withheld_once_they_are_none(team):
    SavedQuery.objects.create(
        name="his", owner=team.omar.user, source=Source.objects.get(), sql="SELECT amount FROM orders"
    )
    team.change(DROP)
    turns = [command(team.sana, "get_schema_changes"), command(team.sana, "get_lineage", table="orders")]
    assert ["metric sales" in str(turns[0]), "someone else" in str(turns[1])] == [True, True]
    User.objects.filter(username="sana").update(role=Role.USER)
    shown = [events.show_turn(team.sana, turn["turn_id"]) for turn in turns]
    assert [(turn["withheld"], turn["results"]) for turn in shown] == [(True, [])] * 2


def test_the_tools_tell_a_misspelt_name_from_no_change(team):
    team.change("DROP TABLE marker_payroll")
    for tool, arguments, code in [
        ("get_schema_changes", {"source": "shoq"}, "unknown_source"),
        ("get_schema_changes", {"table": "order"}, "unknown_table"),
        ("get_schema_changes", {"table": "orders"}, None),
        ("get_schema_changes", {"table": "marker_payroll"}, None),
        ("get_lineage", {"table": ""}, "unknown_table"),
        ("get_lineage", {"table": "shop.orders"}, None),
    ]:
        assert (command(team.omar, tool, **arguments)["error"] or {}).get("code") == code


def test_an_answer_that_names_a_broken_term_takes_its_level(team):
    Term.objects.update(level=Level.CONFIDENTIAL)
    team.change(DROP)
    User.objects.update(clearance=Level.RESTRICTED)
    team.sana.user.refresh_from_db()
    for ceiling, named, level in ((Level.RESTRICTED, True, Level.CONFIDENTIAL), (Level.INTERNAL, False, Level.PUBLIC)):
        found = get_schema_changes(ToolContext(team.sana, access_of(team.sana), ceiling=ceiling))
        assert ("term big" in str(found.value), found.level) == (named, level)


def test_the_page_takes_no_more_queries_for_more_rows(team, client):
    client.force_login(team.root.user)
    counts = []
    for script in (DROP, "ALTER TABLE customers DROP COLUMN region; DROP TABLE marker_payroll"):
        team.change(script)
        client.get("/schema-changes")
        with CaptureQueriesContext(connection) as queries:
            assert client.get("/schema-changes").status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_role_metric_is_suspended_and_restored(team):
    orders = Metric.objects.get().table
    kind = EntityKind.objects.create(source=orders.source, name="store")
    Entity.objects.create(kind=kind, key="main", name="Main").tables.create(role="sales", table=orders)
    metric = Metric.objects.create(
        kind=kind, role="sales", name="visits", aggregate="COUNT(*)", role_date_column="ordered_on"
    )
    assert [edge.end.name for edge in lineage_of(team.omar, "shop", "orders", "ordered_on").downstream] == ["visits"]
    team.change(retype("orders", "ordered_on", "TEXT"))
    assert not access_of(team.omar).sources["shop"].role_metrics
    review(team.sana, "metric", metric.pk, "restore")
    assert access_of(team.omar).sources["shop"].role_metrics
