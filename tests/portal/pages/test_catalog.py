"""The catalog browser shows each user their own catalog, and nothing of anyone else's."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog.fields import Level
from governance.workbench.browsing import GRAPH_TABLES
from tests.support import shop as shop_data
from tests.support.asking import client_of, load_workspace

SPOKES = 60


@pytest.fixture
def shop(db, tmp_path, request):
    """The shop, with a few more tables that only `omar` sees. A test may ask for many that join to the orders."""
    spokes = (
        f"CREATE TABLE marker_{n:02} (order_id INTEGER REFERENCES orders (id));"
        for n in range(getattr(request, "param", 1))
    )
    script = shop_data.SCRIPT + "".join(spokes) + 'CREATE TABLE "marker/<i>&""odd" (id INTEGER);'
    workspace = shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db", script))
    customers = {"description": "가입한 고객 명단", "columns": {"name": {"personal": True, "mask": "partial"}}}
    workspace["tables"] = [{"source": "shop", "table": "customers", **customers}]
    workspace["glossary"] = [
        {"name": "단골", "definition": "A regular buyer.", "source": "shop", "tables": ["customers"]},
        {"name": "marker pay", "definition": "Wages.", "source": "shop", "tables": ["marker_payroll"]},
    ]
    pay = {"name": "marker wages", "source": "shop", "table": "marker_payroll", "aggregate": "SUM(marker_salary)"}
    workspace["metrics"].append(pay)
    return load_workspace(workspace, tmp_path)


def names(client, kind, **parameters):
    return [each["name"] for each in client.get(f"/api/v1/catalog/{kind}", parameters).json()["results"]]


def test_search_reads_korean_and_english_and_finds_only_what_the_user_sees(shop):
    mina, omar = client_of(shop.mina), client_of(shop.omar)
    assert names(mina, "tables") == ["customers", "orders"]
    for words, found in {"고객의": "customers", "단골": "customers", "cust": "customers", "amounts": "orders"}.items():
        assert names(mina, "tables", q=words)[0] == found
    assert (names(mina, "terms", q="buyer"), names(mina, "metrics", q="매출")) == (["단골"], ["sales"])
    for kind, words in [("tables", "salary"), ("tables", "audit"), ("terms", "wages"), ("metrics", "wages")]:
        assert (names(mina, kind, q=words), len(names(omar, kind, q=words))) == ([], 1)
    assert mina.get("/api/v1/catalog/sources").json()["results"][0]["table_count"] == 2
    assert mina.get("/api/v1/catalog/tables", {"q": "x" * 201}).status_code == 400


def test_a_table_has_the_users_own_columns_and_masks_and_its_sample_query_runs(shop):
    mina, omar = client_of(shop.mina), client_of(shop.omar)
    seen = mina.get("/api/v1/catalog/sources/shop/tables/customers").json()
    masks = {column["name"]: column["mask"] for column in seen["columns"]}
    assert masks == {"id": "", "name": "partial", "region": "", "email": "full"}
    assert (seen["table"]["filtered"], seen["table"]["level"]) == (True, Level.INTERNAL.name.lower())
    assert [(join["from_table"], join["to_table"]) for join in seen["joins"]] == [("orders", "customers")]
    assert [term["name"] for term in seen["terms"]] == ["단골"]
    odd = omar.get('/api/v1/catalog/sources/shop/tables/marker/<i>&"odd').json()
    assert omar.post("/api/v1/query", {"source": "shop", "sql": odd["sample_sql"]}, format="json").json()["rows"] == []


def test_no_page_names_a_hidden_table_and_a_hidden_one_looks_like_a_missing_one(shop, client):
    client.force_login(shop.mina.user)
    for query in ("", "view=terms", "view=metrics", "view=graph", "table=orders", "catalog=shop&table=customers"):
        page = client.get(f"/catalog?{query}", follow=True)
        assert (page.status_code, "marker" in page.text, "audit_note" in page.text) == (200, False, False)
    for name in ("marker_payroll", "marker_nothing"):
        page = client.get("/catalog", {"catalog": "shop", "table": name})
        assert page.status_code == 404
        assert f"No table named {name} is available to you." in page.text
        assert f"/requests?source=shop&amp;table={name}" in page.text
    client.force_login(shop.root.user)
    assert "You cannot read any table yet." in client.get("/catalog?view=graph").text


@pytest.mark.parametrize("shop", [SPOKES], indirect=True)
def test_a_large_catalog_is_paged_in_as_many_queries_and_its_graph_is_a_neighbourhood(shop, client):
    counts = []
    for actor in (shop.omar, shop.mina, shop.omar):
        client.force_login(actor.user)
        with CaptureQueriesContext(connection) as queries:
            page = client.get("/catalog")
        counts.append(len(queries))
    assert (counts[1], len(page.context["rows"]), "<i>" in page.text) == (counts[2], 50, False)
    graph = client.get("/api/v1/catalog/sources/shop/graph", {"table": "customers"}).json()
    assert graph["tables"][:3] == ["customers", "orders", "marker_00"]
    assert (len(graph["tables"]), len(graph["joins"])) == (GRAPH_TABLES, GRAPH_TABLES - 1)
    assert graph["omitted"] == SPOKES + 2 - GRAPH_TABLES
