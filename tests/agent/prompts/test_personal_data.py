"""What a model is sent: placeholders for personal values, and nothing above its ceiling."""

import re
from datetime import date

import pytest

from agent.models import ChatModel
from agent.prompts.evidence import Inquiry
from agent.prompts.schema import describe_data
from agent.turns.threads import export_result
from catalog.fields import Level
from catalog.models import Column, Table
from governance.access.effective import access_of
from governance.models import AuditRecord, User
from tests.support import shop as shop_data
from tests.support.asking import apply_workspace, ask, tool_outputs
from tests.support.model_server import sql

PLACEHOLDER = re.compile(r"\[[A-Z_]+_[0-9A-F]{10}\]")


def change(model, name, **values):
    for row in model.objects.filter(name=name):
        vars(row).update(values)
        row.save()


def last_placeholder(request):
    return PLACEHOLDER.findall(request["messages"][-1]["content"])[0]


@pytest.fixture
def names_are_personal(shop):
    change(Column, "name", personal=Column.Personal.CONFIRMED)


def test_a_typed_value_reaches_the_model_as_a_placeholder_and_the_source_as_a_literal(shop, model):
    model.script(
        lambda request: sql(f"SELECT id FROM customers WHERE email = '{last_placeholder(request)}'"), "It is 2."
    )
    turn = ask(shop.omar, "sky@example.com은 누구야?")
    assert (turn["results"][0]["rows"], turn["results"][0]["sql"][-18:]) == ([[2]], " 'sky@example.com'")
    model.replies.append("Yes.")
    ask(shop.omar, "Sure?", after=turn)
    assert "sky@" not in model.seen()
    assert "sky@" not in str(list(AuditRecord.objects.values()))


def test_a_value_that_is_put_back_cannot_become_sql(db, tmp_path, model):
    script = shop_data.SCRIPT + "UPDATE customers SET name = 'x'' OR ''1''=''1' WHERE id = 1;"
    omar = apply_workspace(shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db", script)), tmp_path).omar
    change(Column, "name", personal=Column.Personal.CONFIRMED)
    model.script(
        sql("SELECT name FROM customers WHERE id = 1"),
        lambda request: sql(f"SELECT count(*) FROM customers WHERE name = '{last_placeholder(request)}'"),
        "One.",
    )
    assert ask(omar, "How many share the first name?")["results"][1]["rows"] == [[1]]


@pytest.mark.parametrize("written", ["'[EMAIL_A000000000]'", '"{}"', "{}"])
def test_an_invented_or_unquoted_placeholder_is_an_error_and_not_an_empty_result(shop, model, written):
    query = f"SELECT id FROM customers WHERE email = {written}"
    model.script(lambda request: sql(query.format(last_placeholder(request))), "Sorry.")
    assert ask(shop.omar, "Who is sky@example.com?")["results"] == []
    assert "unknown_placeholder" in tool_outputs(model.requests[1])[0]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT name FROM customers",
        "SELECT * FROM customers",
        "SELECT lower(name) || '!' FROM customers",
        "SELECT max(name), group_concat(name) FROM customers",
        "WITH c AS (SELECT name AS x FROM customers) SELECT 'none' UNION SELECT x FROM c",
        "SELECT json_extract('{}', name) FROM customers",
    ],
)
def test_what_derives_from_a_personal_column_reaches_the_model_only_as_placeholders(
    shop, model, names_are_personal, query
):
    model.script(sql(query), "Done.", "Yes.")
    turn = ask(shop.omar, "Show them")
    ask(shop.omar, "Sure?", after=turn)
    assert re.search("ada|김하늘", str([turn["results"], turn["steps"]]), re.I)
    assert not re.search(r"\bada\b|김하늘", model.seen(), re.I)


def test_counts_and_other_columns_stay_readable(shop, model, names_are_personal):
    model.script(sql("SELECT region, count(DISTINCT name) FROM customers GROUP BY region ORDER BY 1"), "Done.")
    ask(shop.omar, "Count them")
    assert tool_outputs(model.requests[1])[0].endswith('["north",2]\n["south",1]')


@pytest.mark.parametrize(
    "query", ["SELECT substr('{}', 1, 4)", "SELECT '{}' = 'x'", "SELECT json_extract('{{}}', '{}')"]
)
def test_the_model_cannot_have_a_placeholder_spelled_out_to_it(shop, model, query):
    model.script(lambda request: sql(query.format(last_placeholder(request))), "Done.")
    ask(shop.omar, "Who is sky@example.com?")
    assert "sky@" not in model.seen()


def test_a_refusal_and_an_exports_record_quote_the_placeholder_and_not_its_value(shop, model, names_are_personal):
    def using(query):
        return lambda request: sql(query.format(PLACEHOLDER.findall(tool_outputs(request)[0])[0]))

    model.script(
        sql("SELECT name FROM customers WHERE id = 2"),
        using("SELECT 1 WHERE 1 IN '{}'"),
        using("SELECT id FROM customers WHERE name = '{}'"),
        "Done.",
    )
    turn = ask(shop.omar, "Who is second?")
    assert [step["ok"] for step in turn["steps"]] == [True, False, True]
    assert export_result(shop.omar, turn["results"][1]["id"]).rows == [[2]]
    assert "김하늘" not in model.seen() + str(list(AuditRecord.objects.values()))


def test_a_value_at_the_start_of_a_line_is_found_in_page_context_too(shop, model):
    model.script("Hello.")
    values = ["M123A4567", "+44 20 7946 0958", "sk-abcdefghijklmnopqrst12345", "ada@example.com"]
    ask(shop.omar, "What is this?", context={"note": "\n".join(["See", *values])})
    assert PLACEHOLDER.sub("#", model.requests[0]["messages"][-1]["content"]).endswith(r'"See\n#\n#\n#\n#"}')


def test_the_names_of_tables_that_a_prompt_only_lists_are_filtered(db, tmp_path):
    wide = ", ".join(f"c{n} INTEGER" for n in range(200))
    script = f'{shop_data.SCRIPT} CREATE TABLE "ada@example.com" ({wide});'
    omar = apply_workspace(shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db", script)), tmp_path).omar
    inquiry = Inquiry(access_of(omar), "sales", date(2025, 1, 1), Level.INTERNAL, "")
    assert describe_data(inquiry, first=[], budget=800)[-1]["text"].endswith("shop: [email]")


def test_the_detector_covers_columns_that_nobody_marked(shop, model):
    model.script(sql("SELECT 'call 010-' || '1234-5678 today', 18000000, 4111111111111110 + 1"), "Done.")
    ask(shop.omar, "Show it")
    row = tool_outputs(model.requests[1])[0].splitlines()[-1]
    assert PLACEHOLDER.sub("#", row) == '["call # today",18000000,"#"]'


def test_the_user_reads_names_in_place_of_placeholders_and_no_contact_details(shop, model, names_are_personal):
    model.script(
        sql("SELECT name, email FROM customers WHERE id = 1"),
        lambda request: "{} is at {}, or 010-1234-5678.".format(*PLACEHOLDER.findall(tool_outputs(request)[0])),
        "Yes.",
    )
    turn = ask(shop.omar, "Who is first?")
    assert turn["text"] == "Ada is at [email], or [phone]."
    ask(shop.omar, "Sure?", after=turn)
    assert not re.search("Ada|1234-5678", model.seen())


@pytest.fixture(params=["table", "column", "switch"])
def amounts_are_kept_in(request, shop, settings):
    User.objects.update(clearance=Level.RESTRICTED)
    if request.param == "switch":
        settings.STEWARD_SEND_VALUES = False
    else:
        change(*{"table": (Table, "orders"), "column": (Column, "amount")}[request.param], level=Level.CONFIDENTIAL)


def test_a_result_above_the_ceiling_reaches_the_table_but_never_the_model(shop, model, amounts_are_kept_in):
    certified = ask(shop.omar, "sales")
    model.script(
        sql("SELECT sum(amount) FROM orders"), sql("SELECT json_extract('{}', sum(amount)) FROM orders"), "See."
    )
    turn = ask(shop.omar, "Check that", after=certified)
    assert turn["results"][0]["rows"] == certified["results"][0]["rows"] == [[1120]]
    assert "1120" in turn["steps"][1]["error"]
    assert not re.search(r"\b1,?120\b", model.seen())
    assert "The model was not shown this result's values, so rely on the table." in turn["caveats"]


def test_what_a_trusted_model_said_is_not_passed_on_to_one_with_a_lower_ceiling(shop, model):
    User.objects.update(clearance=Level.RESTRICTED)
    change(Table, "orders", level=Level.CONFIDENTIAL)
    ChatModel.objects.create(provider="openai", name="own", base_url=model.url, ceiling=Level.CONFIDENTIAL)
    model.script(sql("SELECT sum(amount) FROM orders"), "It is 1120.", "Yes, 1120.")
    turn = ask(shop.omar, "Sure?", after=ask(shop.omar, "How much?"))
    assert "[1120]" in tool_outputs(model.requests[1])[0]
    ChatModel.objects.all().delete()
    model.script("Hello.")
    ask(shop.omar, "And now?", after=turn)
    assert not re.search(r"\b1120\b", model.seen())


def test_a_level_above_the_users_clearance_hides_the_table_or_column_whatever_is_granted(shop, model):
    change(Table, "orders", level=Level.CONFIDENTIAL)
    change(Column, "region", level=Level.RESTRICTED)
    model.script(sql("SELECT * FROM orders"), sql("SELECT * FROM customers"), "Done.")
    turn = ask(shop.omar, "sales")
    assert [step["ok"] for step in turn["steps"]] == [False, True]
    assert [column["name"] for column in turn["results"][0]["columns"]] == ["id", "name", "email", "audit_note"]
