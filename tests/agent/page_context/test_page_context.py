"""A page's context steers the prompt, the tools and the suggestions, and is trusted with nothing."""

import json

import pytest
from django.test import Client

from agent.page_context.pages import PAGES
from agent.tool_registry import TOOLS, Offer
from catalog.fields import Level
from catalog.models import Revision, Table
from governance.models import Grant
from tests.support.asking import ask, client_of

SQL = (
    "SELECT customer_id,\n  SUM(amount) AS \"합계\" -- by buyer\nFROM orders WHERE ordered_on > '2024-01-01' GROUP BY 1"
)


def quoted(model):
    return json.loads(model.requests[-1]["messages"][-1]["content"].split("Page context: ")[1].splitlines()[0])


def suggested(actor, **context):
    return client_of(actor).post("/api/v1/ai/agent/suggestions", {"context": context}, format="json").json()


def test_the_editors_sql_and_unknown_keys_reach_the_model_intact_with_the_pages_tools(shop, model):
    model.script("네.")
    context = {"page": "sql-editor", "catalog": "shop", "sql": SQL, "tab": 2}
    ask(shop.mina, "이 SQL로 regional_sales 마트 만들어줘", context=context)
    assert quoted(model) == context
    assert {"create_data_mart", "explain_query"} <= {tool["function"]["name"] for tool in model.requests[0]["tools"]}


@pytest.mark.parametrize(
    ("hidden", "unknown"),
    [
        ({"catalog": "shop", "table": "marker_payroll"}, {"catalog": "shop", "table": "nothing"}),
        ({"table": "marker_payroll"}, {"table": "nothing"}),
        ({"table": "customers", "column": "audit_note"}, {"table": "customers", "column": "nothing"}),
    ],
)
def test_a_hidden_name_is_dropped_exactly_as_an_unknown_one(shop, model, hidden, unknown):
    model.script("Hello.", "Hello.")
    for names in (hidden, unknown):
        ask(shop.mina, "What is this?", context={"page": "catalog"} | names)
    assert model.requests[0] == model.requests[1]
    assert suggested(shop.mina, **hidden) == suggested(shop.mina, **unknown)
    assert suggested(shop.omar, **hidden)["context"] == hidden | {"catalog": "shop"}


def test_a_source_without_a_grant_is_dropped_with_its_table(shop):
    assert suggested(shop.root, page="catalog", catalog="shop", table="orders")["context"] == {"page": "catalog"}


@pytest.mark.parametrize(
    ("sql", "level", "told"),
    [
        ("SELECT amount FROM orders", Level.INTERNAL, "Could not convert string 'Ada' to INT32 in amount"),
        ("SELECT amount FROM orders", Level.CONFIDENTIAL, "Could not convert string '…' to INT32 in amount"),
        (
            "SELECT email, amount FROM customers, orders",
            Level.INTERNAL,
            "Could not convert string '…' to INT32 in amount",
        ),
        ("SELEC amount", Level.CONFIDENTIAL, "Could not convert string '…' to INT32 in amount"),
    ],
)
def test_an_error_loses_its_values_if_they_may_be_personal_or_above_the_ceiling(shop, model, sql, level, told):
    Table.objects.filter(name="orders").update(level=level)
    type(shop.omar.user).objects.update(clearance=Level.RESTRICTED)
    Revision.bump()
    model.script("Hello.")
    ask(shop.omar, "Fix it", context={"sql": sql, "error": "Could not convert string 'Ada' to INT32 in amount"})
    assert quoted(model)["error"] == told


def test_sql_that_does_not_fit_is_left_out_whole_and_the_question_is_still_answered(shop, model, settings):
    settings.STEWARD_MODEL_CONTEXT = 8000
    model.script("Hello.")
    long = f"SELECT {'amount, ' * 5000}id FROM orders"
    assert suggested(shop.mina, sql=long)["context"] == {"sql": long}
    assert ask(shop.mina, "Explain it", context={"page": "sql-editor", "sql": long})["status"] == "done"
    assert quoted(model)["sql"].startswith("(Left out")
    assert "100000" in suggested(shop.mina, sql=long * 3)["message"]


def test_a_certified_answer_is_the_same_on_any_page(shop):
    turn = ask(shop.mina, "sales", context={"page": "sql-editor", "sql": "SELECT 1", "table": "customers"})
    assert (turn["route"], turn["results"][0]["rows"]) == ("certified", [[220]])


def test_without_a_model_every_suggestion_on_a_table_works(shop):
    offered = suggested(shop.mina, page="catalog", table="orders")
    assert {ask(shop.mina, question)["route"] for question in offered["questions"]} == {"certified"}
    assert offered["commands"][0]["arguments"] == {"source": "shop", "table": "orders"}
    assert {ask(shop.mina, "/", command=command)["status"] for command in offered["commands"]} == {"done"}


def test_with_a_model_the_pages_own_questions_come_first(shop, model):
    assert suggested(shop.mina, page="sql-editor", sql="SELEC", error="x")["questions"][0].startswith("Why does")
    assert suggested(shop.mina, page="sql-editor", sql="SELECT 1")["questions"][0].startswith("Explain")


def test_every_page_has_tools_and_no_tool_names_an_unknown_page_or_a_taken_place():
    places = [place for tool in TOOLS.values() for place in tool.offered.items()]
    assert {occasion for occasion, _ in places} == {*PAGES, *Offer}
    assert len(places) == len(set(places))


def test_the_admins_lists_and_objects_pass_their_context(shop):
    client = Client()
    client.force_login(shop.root.user)
    grant = Grant.objects.get(table__name="orders")
    links = {
        "catalog/source/": "page=sources",
        "catalog/personalcolumn/": "page=pii",
        "governance/approvalrequest/": "page=approvals",
        "governance/auditrecord/": "page=audit",
        "governance/auditrecord/1/change/": "page=audit&amp;record=1&",
        f"governance/grant/{grant.pk}/change/": "page=grants&amp;catalog=shop&amp;table=orders&",
    }
    for path, query in links.items():
        assert f'href="/ai/chat?{query}' in client.get(f"/admin/{path}").text, path


def test_the_sidebar_follows_the_role_and_marks_the_page_above_a_sub_page(shop):
    client = Client()
    client.force_login(shop.mina.user)
    page = client.get("/docs/chat").text
    assert '<a href="/docs" aria-current="page">' in page
    assert 'href="/admin/' not in page
