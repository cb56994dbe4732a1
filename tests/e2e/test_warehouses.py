"""One workspace with a source on MariaDB and one on Trino, used through each feature that writes or runs SQL."""

import pytest

from tests.agent.entities import conftest
from tests.catalog.engines.databases import change
from tests.governance.workbench.marts.conftest import build, own_store, read, refresh  # noqa: F401
from tests.governance.workbench.quality.conftest import add_rule, check, findings, promote
from tests.governance.workbench.test_exports import content, finished
from tests.support import shop
from tests.support.asking import apply_workspace, ask, client_of, command
from tests.support.jobs import run_jobs

pytestmark = pytest.mark.slow


def rows(turn):
    return [row for result in turn["results"] for row in result["rows"]]


@pytest.mark.parametrize(("of_shop", "of_arcade"), [("mysql", "trino"), ("trino", "mysql")])
def test_every_feature_gives_the_governed_figures(transactional_db, request, tmp_path, of_shop, of_arcade):
    url = request.getfixturevalue(of_shop).create(shop.SCRIPT)
    workspace = shop.workspace(url)
    workspace["metrics"][0]["date_column"] = "ordered_on"
    if of_shop == "trino":  # it has no keys
        workspace["joins"] = [
            {
                "source": "shop",
                "table": "orders",
                "columns": ["customer_id"],
                "target": "customers",
                "target_columns": ["id"],
            }
        ]
    for section, entries in conftest.workspace(request.getfixturevalue(of_arcade).create(conftest.SCRIPT)).items():
        workspace[section] = workspace.get(section, []) + entries
    people = apply_workspace(workspace, tmp_path)
    mina, omar = people.mina, people.omar

    def certified(actor, question):
        turn = ask(actor, question)
        assert (turn["route"], turn["status"]) == ("certified", "done"), turn["text"]
        return [[str(cell) for cell in row] for row in rows(turn)]

    assert certified(mina, "sales in February 2024") == [["120"]]
    assert certified(mina, "월별 매출") == [["2024-01-01", "100"], ["2024-02-01", "120"]]
    assert certified(mina, "top 1 region by sales in 2024") == [["north", "220"]]
    assert certified(omar, "top 1 region by sales in 2024") == [["south", "900"]]
    assert certified(people.ben, "target in January 2026") == [["10"]]  # its dates are numbers
    assert certified(people.ana, "AU for all games on 2026-07-15") == [["Moon Rabbit", "2"], ["Tide Knights", "0"]]
    daily = certified(people.ana, "daily AU for the game Tide Knights in July 2026")
    assert daily == [["Tide Knights", "2026-07-15", "0"], ["Tide Knights", "2026-07-16", "1"]]

    client, customers = client_of(mina), "SELECT * FROM customers ORDER BY id"
    edited = client.post("/api/v1/editor/runs", {"source": "shop", "sql": customers}, format="json").json()
    run_jobs()
    shown = client.get(f"/api/v1/long-queries/{edited['long_query']}").json()["result"]["rows"]
    assert shown == [[1, "Ada", "north", "***"], [2, "김하늘", "north", "***"]]
    export = content(client.get(finished(client, customers)["download"])).decode("utf-8-sig")
    assert export.splitlines() == ["id,name,region,email", "1,Ada,north,***", "2,김하늘,north,***"]

    outline, plan = (str(rows(command(each, "explain_query", source="shop", sql=customers))) for each in (mina, omar))
    scan = {"mysql": "SIMPLE", "trino": "TableScan"}[of_shop]
    assert ("READ" in outline, scan in outline, scan in plan) == (True, False, True)

    pk = build(mina, "copied", "SELECT * FROM orders", key_columns=["id"], change_column="ordered_on")
    change(url, "INSERT INTO orders VALUES (5, 1, NULL, '2024-04-01'), (6, 3, 6, '2024-04-01')")
    assert refresh(mina, pk).summary == "Incremental refresh."
    assert read(mina, "SELECT id, amount FROM copied ORDER BY id") == [[1, 100], [2, 50], [3, 70], [5, None]]

    add_rule(promote(omar), "orders.amount", "not_null")
    add_rule(omar, "orders.ordered_on", "range", maximum="2024-03-01")
    assert check(omar).summary == "Rules: 2. Could not be checked: 0."
    failing = {name: rule.failing_rows for name, rule in findings(omar).items()}
    assert failing == {"orders.amount not_null": 1, "orders.ordered_on range": 2}
