import json

import pytest

from agent.llm import tokens
from tests.support import shop as shop_data
from tests.support.asking import apply_workspace, ask, tool_outputs
from tests.support.model_server import call, sql


def opening(request):
    return request["messages"][1]["content"]


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def test_the_first_prompt_holds_the_dialect_tables_joins_and_metrics(shop, model):
    model.script("Hello.")
    ask(shop.mina, "Who ordered most?")
    prompt = opening(model.requests[0])
    for expected in (
        "Source shop (SQLite)",
        "TABLE orders",
        "amount INTEGER",
        "customer_id INTEGER REFERENCES customers(id)",
        "SUM(amount)",
    ):
        assert expected in prompt
    assert "email TEXT /* masked */" in prompt


def test_questions_about_the_data_share_their_system_message_tools_and_tables(shop, model):
    model.fallback = "Hello."
    first = ask(shop.omar, "Which customers have no email?")
    ask(shop.omar, "가장 큰 주문은 언제였어?")
    ask(shop.omar, "and the others?", after=first)
    starts = [(each["messages"][0], each["tools"], opening(each).rpartition(");")[0]) for each in model.requests]
    assert starts == starts[:1] * 3
    assert offered(model.requests[0]) == ["run_select_query", "query_metric", "decline", "find_tools"]
    assert opening(model.requests[0]).endswith("\n\nQuestion: Which customers have no email?")
    assert len(tokens.compact([model.requests[0]["messages"], model.requests[0]["tools"]])) < 5000


@pytest.mark.parametrize("size", [4096, 100_000])
def test_the_model_finds_a_tool_that_it_was_not_offered(shop, model, settings, size):
    settings.STEWARD_MODEL_CONTEXT = size
    model.script(call("find_tools", task="lineage of a table"), call("get_lineage", table="orders"), "Nothing.")
    turn = ask(shop.omar, "What feeds orders?")
    assert ["get_lineage" in offered(request) for request in model.requests] == [False, True, True]
    assert tool_outputs(model.requests[1])[0].startswith("You can now call: get_lineage")
    assert (turn["status"], [step["tool"] for step in turn["steps"]]) == ("done", ["get_lineage"])


def test_a_small_context_holds_every_table_of_a_small_source_and_remarks_on_those_asked_about(
    db, tmp_path, model, settings
):
    settings.STEWARD_MODEL_CONTEXT = 4096
    columns = ", ".join(f"detail_{n} VARCHAR(40)" for n in range(8))
    script = "".join(f"CREATE TABLE ledger_{n} (id INTEGER PRIMARY KEY, order_id INT, {columns});" for n in range(7))
    workspace = shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db", script + shop_data.SCRIPT))
    workspace["tables"] += [
        {"source": "shop", "table": f"ledger_{n}", "description": f"Kept by {name}. " + "It is long. " * 50}
        for n, name in enumerate(["Avery", "Blake", "Casey", "Drew", "Ellis", "Flynn", "Gray"])
    ]
    model.script("Hello.")
    ask(apply_workspace(workspace, tmp_path).omar, "How many entries has the ledger of Flynn?")
    prompt = opening(model.requests[0])
    assert (prompt.count("CREATE TABLE"), "Kept by Flynn" in prompt, "Kept by Gray" in prompt) == (10, True, False)
    assert "order_id INT REFERENCES orders(id) /* inferred */, detail_0 VARCHAR," in prompt


def test_nothing_hidden_reaches_the_model_through_the_prompt_or_any_catalog_tool(shop, model):
    tools = ["whoami", "get_catalogs", "get_schemas", "get_tables", "get_relationships"]
    model.script(
        *map(call, tools),
        call("get_columns", table="customers"),
        call("get_columns", table="payroll"),
        call("search_catalog", query="payroll salary audit note customers"),
        sql("SELECT * FROM customers"),
        "Done.",
    )
    turn = ask(shop.mina, "Show me all")
    assert [step["ok"] for step in turn["steps"]] == [True] * 6 + [False, True, True]
    assert "marker" not in model.seen().lower()
    assert "audit_note" not in model.seen()
    assert '"from_table":"orders"' in tool_outputs(model.requests[-1])[4]


def test_a_follow_up_sees_the_thread_certified_turns_included(shop, model):
    first = ask(shop.omar, "sales by region")
    model.script("Because of one order.")
    ask(shop.omar, "Why is the south higher?", after=first)
    messages = model.requests[0]["messages"]
    assert [m["role"] for m in messages] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert json.loads(messages[2]["tool_calls"][0]["function"]["arguments"])["sql"] == first["results"][0]["sql"]
    assert '["south",900]' in messages[3]["content"]


def test_a_long_thread_is_trimmed_to_the_context_from_its_oldest_turn(shop, model, settings):
    settings.STEWARD_MODEL_CONTEXT = 4096
    model.fallback = "가나다라마바사 " * 60
    turn = None
    for number in range(8):
        turn = ask(shop.omar, f"question-{number}", after=turn)
    request = model.requests[-1]
    asked = [m["content"].rpartition(" ")[2] for m in request["messages"] if m["role"] == "user"]
    assert asked[-2:] == ["question-6", "question-7"]
    assert "question-0" not in asked
    assert tokens.count(tokens.compact([request["messages"], request["tools"]])) < 4096


def test_a_question_that_cannot_fit_is_refused_rather_than_cut(shop, model, settings):
    settings.STEWARD_MODEL_CONTEXT = 2048
    turn = ask(shop.omar, "가" * 3000)
    assert (turn["error"]["code"], model.requests) == ("context_too_small", [])


def test_in_a_large_catalog_the_prompt_holds_the_tables_asked_about_and_what_they_join(db, tmp_path, model):
    filler = "".join(
        f"CREATE TABLE ledger_{n} (id INTEGER, {', '.join(f'c{i} TEXT' for i in range(20))});" for n in range(200)
    )
    url = shop_data.sqlite_url(tmp_path / "shop.db", filler + shop_data.SCRIPT)
    omar = apply_workspace(shop_data.workspace(url), tmp_path).omar
    model.script("Hello.")
    ask(omar, "가장 큰 매출은 언제였어?")
    prompt = opening(model.requests[0])
    assert prompt.index("TABLE orders") < prompt.index("TABLE customers") < prompt.index("TABLE ledger")
    assert "more tables (find_tools has search_catalog" in prompt


def test_sql_without_a_source_goes_to_the_one_that_has_its_tables_and_is_never_guessed(db, tmp_path, model):
    workspace = shop_data.workspace(shop_data.sqlite_url(tmp_path / "shop.db"))
    script = "CREATE TABLE orders (id INTEGER); CREATE TABLE depots (id INTEGER); INSERT INTO depots VALUES (7);"
    workspace["sources"].append({"name": "stock", "url": shop_data.sqlite_url(tmp_path / "stock.db", script)})
    workspace["grants"].append({"group": "everything", "source": "stock", "table": "*"})
    omar = apply_workspace(workspace, tmp_path).omar
    model.script(sql("SELECT id FROM depots"), sql("SELECT count(*) FROM orders"), "Done.")
    turn = ask(omar, "Depots and orders")
    assert [(result["source"], result["rows"]) for result in turn["results"]] == [("stock", [[7]])]
    assert "ambiguous_source" in tool_outputs(model.requests[2])[1]

    model.script(sql("SELECT count(*) FROM orders"), "Done.")
    assert ask(omar, "Count the orders", source="shop")["results"][0]["rows"] == [[4]]


def test_a_zero_from_a_guessed_spelling_comes_with_a_warning_to_the_model(shop, model):
    count = "SELECT count(*) FROM customers WHERE region = '{}'"
    model.script(sql(count.format("Northern")), sql(count.format("north")), "Two.")
    ask(shop.omar, "How many are Northern?")
    assert ["Nothing matched" in output for output in tool_outputs(model.requests[2])] == [True, False]


def test_a_model_is_not_asked_to_name_the_only_source(shop, model):
    model.script("Hello.")
    ask(shop.omar, "how many orders are there?")
    tools = {each["function"]["name"]: each["function"]["parameters"] for each in model.requests[0]["tools"]}
    assert list(tools["run_select_query"]["properties"]) == ["sql"]
    assert "source" not in tools["query_metric"]["properties"]
