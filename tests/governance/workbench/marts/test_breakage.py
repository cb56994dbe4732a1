"""Schema changes and lineage name the marts that a change broke, and their owners."""

import pytest

from catalog.fields import Level
from catalog.models import Source
from governance.models import Grant
from governance.workbench import marts, schema_changes
from governance.workbench.lineage import lineage_of
from governance.workbench.models.marts import Mart
from tests.governance.workbench.marts.conftest import build, code_of, share
from tests.governance.workbench.marts.test_notices import alter
from tests.support.asking import command
from tests.support.jobs import run_jobs


@pytest.fixture
def broken(shop):
    Grant.objects.create(user=shop.stella.user, source=Source.objects.get(name="shop"))
    pk = build(shop.omar)
    share(shop, shop.omar, pk)
    alter(shop, "ALTER TABLE orders DROP COLUMN amount")
    return pk


def test_a_steward_is_told_which_mart_broke_and_whose_it_is(shop, broken, client):
    client.force_login(shop.stella.user)
    (change,) = client.get("/api/v1/schema-changes").json()["results"]
    assert ([(each["name"], each["owner"]) for each in change["breaks"]], change["others"]) == (
        [("regional_sales", "omar")],
        0,
    )
    assert "Owner: omar" in client.get("/schema-changes").text
    assert "mart regional_sales of omar" in str(command(shop.stella, "get_schema_changes"))
    assert code_of(schema_changes.review, shop.stella, "mart", broken, "dismiss") == "unknown_breakage"

    Mart.objects.update(level=Level.RESTRICTED)
    (change,) = client.get("/api/v1/schema-changes").json()["results"]
    assert (change["breaks"], change["others"]) == ([], 1)


def test_a_broken_mart_stays_in_lineage_until_it_is_mended(shop, broken, client):
    marts.close_lapsed()
    client.force_login(shop.stella.user)
    nodes = client.get("/api/v1/lineage?source=shop&table=orders").json()["nodes"]
    assert [(each["name"], each["owner"]) for each in nodes if each["broken"]] == [("regional_sales", "omar")]
    assert "regional_sales (omar)" in client.get("/lineage?catalog=shop&table=orders").text
    assert lineage_of(shop.mina, "shop").broken == []

    marts.change_mart(shop.omar, broken, sql="SELECT count(*) AS n FROM orders")
    run_jobs()
    assert lineage_of(shop.stella, "shop").broken == []


def test_a_second_change_lists_it_again_and_losing_every_input_does_not_hide_it(shop, broken):
    alter(shop, "DROP TABLE orders; DROP TABLE customers")
    viewer = schema_changes.Viewer(shop.stella)
    assert [[each.name for each in impact.breaks] for impact in viewer.impacts(viewer.changes())] == [
        ["regional_sales"]
    ] * 3
    assert [node.name for node in lineage_of(shop.stella, "shop").broken] == ["regional_sales"]


def test_the_drawn_graph_marks_a_broken_mart(shop, broken, client):
    client.force_login(shop.stella.user)
    nodes = client.get("/lineage?catalog=shop&table=orders").context["graph"]["nodes"]
    marked = [(node["label"], node["detail"]) for node in nodes if node["broken"]]
    assert marked == [("regional_sales", "Broken by a schema change")]
