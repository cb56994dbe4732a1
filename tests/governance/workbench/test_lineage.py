import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog import snapshot
from catalog.info import ColumnInfo, SourceInfo, TableInfo
from catalog.models import Metric, Source, Table
from fewshot.models import Example
from governance import approvals
from governance.models import Grant
from governance.workbench import editor, marts
from governance.workbench.lineage import lineage_of, trace_sql
from governance.workbench.models.queries import SavedQuery
from tests.governance.workbench.marts.conftest import build
from tests.support.asking import client_of, command

NAMES = {1: "o", 2: "c"}
COLUMNS = {1: "id cid amount day", 2: "id name region"}
TABLES = {pk: TableInfo(pk, "main", NAMES[pk], tuple(map(ColumnInfo, COLUMNS[pk].split()))) for pk in NAMES}


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "duckdb"])
@pytest.mark.parametrize(
    ("sql", "feeds", "only_uses", "needless"),
    [
        ("SELECT sum(amount) FROM o WHERE day > '2024'", "o.amount", "o.day", ""),
        ("SELECT name, count(o.id) FROM o JOIN c ON cid = c.id GROUP BY 1", "c.name", "c.id o.cid o.id", ""),
        ("SELECT count(*) FROM o", "", "", ""),
        ("SELECT * FROM c WHERE id > 1", "c.id c.name c.region", "", "c.name c.region"),
        ("WITH t AS (SELECT * FROM o) SELECT amount FROM t", "o.amount", "", ""),
        ("WITH o AS (SELECT name AS amount, region FROM c) SELECT amount FROM o", "c.name", "c.region", ""),
        ("SELECT x FROM (SELECT amount x FROM o UNION ALL SELECT id FROM c) u", "c.id o.amount", "", ""),
        ("SELECT name FROM c WHERE EXISTS (SELECT * FROM o WHERE cid = c.id)", "c.name", "c.id o.cid", ""),
        ("SELECT name FROM c WHERE id IN (SELECT cid FROM o)", "c.name", "c.id o.cid", ""),
        ("SELECT (SELECT max(day) FROM o) FROM c", "o.day", "", ""),
        ("SELECT sum(amount) OVER (PARTITION BY cid) FROM o JOIN c USING (id)", "o.amount", "c.id o.cid o.id", ""),
        ("SELECT name FROM gone", "", "", ""),
    ],
)
def test_a_column_feeds_a_query_or_is_only_used(engine, sql, feeds, only_uses, needless):
    trace = trace_sql(sql, SourceInfo(1, "s", engine, "main", TABLES))

    def spelled(places):
        return " ".join(sorted(f"{NAMES[table]}.{column}" for table, column in places))

    assert (spelled(trace.feeds), spelled(trace.uses - trace.feeds)) == (feeds, only_uses)
    assert spelled(trace.feeds - trace.needs) == needless


@pytest.fixture
def built(shop, settings, tmp_path):
    """Omar has a mart of the shop, and a query on that mart."""
    settings.STEWARD_HOME = tmp_path
    sql = """WITH paid AS (SELECT * FROM orders WHERE ordered_on > '2024')
        SELECT region AS area, sum(amount) AS total FROM paid JOIN customers c ON c.id = customer_id GROUP BY 1"""
    shop.mart = build(shop.omar, "marker_totals", sql)
    editor.save(shop.omar, name="marker best", source="@marts", sql="SELECT max(total) FROM marker_totals")
    return shop


def told(edges):
    return {f"{edge.start.name} {edge.relation} {edge.end.name}" for edge in edges}


def test_a_column_is_followed_through_a_mart_in_both_directions(built):
    assert told(lineage_of(built.omar, "shop", "orders", "AMOUNT").downstream) == {
        "orders.amount feeds sales",
        "orders.amount feeds marker_totals.total",
        "marker_totals.total feeds marker best",
    }
    assert told(lineage_of(built.omar, "shop", "orders", "ordered_on").downstream) == {
        "orders.ordered_on uses marker_totals",
        "marker_totals feeds marker best",
    }
    assert told(lineage_of(built.omar, "@marts", "marker_totals", "total").upstream) == {
        "orders.amount feeds marker_totals.total",
        *(f"{name} uses marker_totals.total" for name in ("orders.ordered_on", "orders.customer_id")),
        *(f"{name} uses marker_totals.total" for name in ("customers.id", "customers.region")),
    }
    upstream = lineage_of(built.omar, "@marts", "marker_totals").upstream
    assert {(edge.start.name, edge.feeds, edge.uses) for edge in upstream} == {
        ("customers", ("region",), ("id",)),
        ("orders", ("amount",), ("customer_id", "ordered_on")),
    }


def test_no_entry_point_names_what_the_viewer_may_not_see(built, client):
    source, customers = Source.objects.get(name="shop"), Table.objects.get(name="customers")
    Metric.objects.create(name="marker notes", table=customers, aggregate="COUNT(audit_note)")
    for question, sql in {
        "marker south": "SELECT name FROM customers WHERE region = 'south'",
        "Who are they?": "SELECT name FROM customers",
    }.items():
        Example.objects.create(source=source, question=question, sql=sql, state="approved")
    for name, sql in {"all": "SELECT * FROM customers", "guess": "SELECT name FROM customers, marker_payroll"}.items():
        SavedQuery.objects.create(name=name, owner=built.mina.user, source=source, sql=sql)

    client.force_login(built.mina.user)
    api, asked = client_of(built.mina), {"source": "shop", "table": "customers"}
    answer = api.get("/api/v1/lineage", asked).json()
    assert [node["name"] for node in answer["nodes"]] == ["customers", "all", "Who are they?"]
    assert (answer["downstream"][0]["feeds"], answer["private"]) == (["id", "name", "region", "email"], 0)
    turn = command(built.mina, "get_lineage", table="customers")
    for shown in (client.get("/lineage").text, client.get("/lineage?table=customers").text, str(turn)):
        assert "Who are they?" in shown
        assert not re.search("marker|audit_note", shown)
    hidden, absent = (api.get("/api/v1/lineage", asked | {"column": name}) for name in ("audit_note", "audit_nope"))
    assert (hidden.status_code, hidden.text) == (404, absent.text.replace("nope", "note"))
    assert client.get("/lineage?table=marker_payroll").status_code == 404


def test_a_steward_gets_only_a_count_of_private_things(built):
    source = Source.objects.get(name="shop")
    Grant.objects.create(user=built.root.user, source=source)
    SavedQuery.objects.create(name="his", owner=built.omar.user, source=source, sql="SELECT amount FROM orders")
    found = lineage_of(built.root, "shop", "orders")
    assert (told(found.downstream), found.private) == ({"orders feeds sales", "orders feeds marker_totals"}, 1)
    assert lineage_of(built.root, "shop", "orders", "id").private == 0


def test_a_reader_of_a_shared_mart_is_not_told_its_inputs(built):
    approvals.approve(built.root, marts.request_sharing(built.omar, built.mart, groups=["north"]).pk)
    found = lineage_of(built.mina, "@marts", "marker_totals")
    assert (found.focus.kind, found.upstream, found.downstream) == ("mart", [], [])
    assert lineage_of(built.mina, "@marts", "marker_totals", "total").upstream == []
    assert told(lineage_of(built.mina, "shop", "orders").downstream) == {"orders feeds sales"}


def test_a_star_in_a_mart_feeds_only_on_what_its_owner_sees(shop, settings, tmp_path):
    settings.STEWARD_HOME = tmp_path
    Grant.objects.create(user=shop.root.user, source=Source.objects.get(name="shop"))
    build(shop.mina, "people", "SELECT * FROM customers")
    (edge,) = lineage_of(shop.root, "shop", "customers").downstream
    assert (edge.end.name, edge.feeds) == ("people", ("id", "name", "region", "email"))


def test_the_page_takes_no_more_queries_for_more_rows(built, client):
    client.force_login(built.omar.user)
    source, counts = Source.objects.get(name="shop"), []
    for batch in range(2):
        for number in range(5):
            name = f"q{batch}{number}"
            SavedQuery.objects.create(name=name, owner=built.omar.user, source=source, sql="SELECT id FROM orders")
        snapshot.current(), client.get("/lineage")
        with CaptureQueriesContext(connection) as queries:
            assert name in client.get("/lineage").text
        counts.append(len(queries))
    assert counts[0] == counts[1]
