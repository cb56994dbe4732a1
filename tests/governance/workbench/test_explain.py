import pytest

from governance.models import AuditRecord
from tests.catalog.engines.databases import create
from tests.support import shop as shop_data
from tests.support.asking import apply_workspace, ask, client_of
from tests.support.model_server import call

JOINED = (
    "SELECT name, sum(amount) FROM orders o LEFT JOIN customers c ON c.id = o.customer_id WHERE o.id = {} GROUP BY 1"
)


def explain(actor, sql):
    return client_of(actor).post("/api/v1/explain", {"source": "shop", "sql": sql}, format="json").json()


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql"])
def test_the_engines_plan_is_only_for_someone_who_sees_all_that_it_reads(request, db, tmp_path, engine):
    shop = apply_workspace(shop_data.workspace(create(request, engine, shop_data.SCRIPT)), tmp_path)
    whole = explain(shop.omar, JOINED.format(4))
    assert (whole["outline"], {step["table"] for step in whole["steps"]} - {""}) == (False, {"orders", "customers"})
    assert AuditRecord.objects.order_by("number").last().event == "query_explained"

    filtered_out, absent = (explain(shop.mina, JOINED.format(key)) for key in (4, 99))
    assert filtered_out["steps"] == absent["steps"]
    assert (absent["outline"], [tuple(step.values()) for step in absent["steps"]]) == (
        True,
        [
            (0, "GROUP BY", "", "", None),
            (1, "WHERE", "", "", None),
            (2, "SELECT", "", "", None),
            (3, "READ", "orders", "", None),
            (3, "LEFT JOIN", "", "", None),
            (4, "READ", "customers", "", None),
        ],
    )
    assert explain(shop.mina, "SELECT audit_note FROM customers")["code"] == "query_error"
    assert explain(shop.mina, "SELECT * FROM marker_payroll")["code"] == "unknown_table"


def test_the_tool_shows_the_plan_of_a_query_that_would_never_end(shop, model):
    for _again in range(2):  # a plan is no answer to cache
        model.script(call("explain_query", sql=f"{shop_data.ENDLESS}, orders"), "It scans the orders.")
        turn = ask(shop.omar, "Explain the plan of my counting query")
        assert (turn["status"], turn["route"]) == ("done", "model")
        assert ["SCAN", "orders", "", None] in turn["results"][0]["rows"]
    assert not AuditRecord.objects.filter(event__in=["query_run", "query_refused"]).exists()
