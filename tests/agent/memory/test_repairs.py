from dataclasses import replace

import pytest

from agent import memory
from agent.memory import Repeated, repairs, repeated_repairs, words
from agent.models.repairs import Repair
from agent.tool_registry import ToolContext
from catalog.errors import QueryFailed, StewardError
from catalog.fields import Level
from catalog.info import SourceInfo
from catalog.models import Column
from governance.access.effective import access_of
from governance.actors import EntryPoint
from tests.support.asking import ask, command, tool_outputs
from tests.support.model_server import Say, sql

WRONG, RIGHT = "SELECT SUM(revenue) FROM orders", "SELECT SUM(amount) FROM orders"


def failure(actor, text, **options):
    context = ToolContext(actor, access_of(actor), **options)
    with pytest.raises(StewardError) as caught:
        context.run_query("shop", text)
    return context, memory.Failure(text, "", caught.value)


def repair(actor, failed, mended):
    context, fault = failure(actor, failed)
    return memory.remember(context, fault, context.run_query("shop", mended))


def advice(actor, failed, **options):
    return memory.recall(*failure(actor, failed, **options)).splitlines()[2:]


def test_a_repair_in_one_turn_reaches_another_users_model(team, model):
    model.script(sql(WRONG), sql("SELECT * FROM orders LIMIT 1"), sql(RIGHT), Say("Done."))
    ask(team.omar, "Who bought the most?")
    model.script(sql("SELECT MAX(o.revenue) FROM orders o WHERE id > 1"), Say("No."))
    ask(team.mina, "Which was the largest?")
    assert tool_outputs(model.requests[-1])[0].endswith("\n- `revenue` became `amount`")
    assert Repair.objects.get().count == 1


def test_the_sql_writer_keeps_and_gets_repairs_and_repeated_ones_reach_stewards(team, model):
    for _round in range(2):
        assert repeated_repairs(team.sam) == []
        model.script(sql(WRONG), sql(RIGHT))
        command(team.omar, "fewshot_nl2sql", question="Who bought the most?")
    assert "`revenue` became `amount`" in model.requests[-1]["messages"][-1]["content"]
    assert repeated_repairs(team.sam) == [Repeated("shop", "Unknown column", "[name] → amount", 2)]
    assert repeated_repairs(team.omar) == []


def test_each_kind_of_error_gets_its_own_fix_only(team):
    joined = "FROM orders o JOIN customers c ON c.id = o.customer_id"
    cases = [
        ("SELECT amount FROM purchases", "SELECT amount FROM orders", "`purchases` became `orders`"),
        (f"SELECT id {joined}", f"SELECT o.id {joined}", "added `orders.`"),
        (
            "SELECT id, YEAR(ordered_on) FROM orders",
            "SELECT id, strftime('%Y', ordered_on) AS y FROM orders",
            "`YEAR(` became `STRFTIME(?,`",
        ),
        (f"{WRONG} WHERE id > 1", f"{RIGHT} WHERE id > 1 AND customer_id = 2", "`revenue` became `amount`"),
    ]
    for failed, mended, _fix in cases:
        assert repair(team.omar, failed, mended)
    assert [advice(team.mina, failed) for failed, *_rest in cases] == [[f"- {fix}"] for *_rest, fix in cases]
    assert advice(team.mina, "SELECT SUM(profit) FROM orders") == []
    assert advice(team.mina, "SELECT SUM(revenue) FROM customers") == []


def test_no_value_comment_alias_or_made_up_name_is_kept_or_passed_on(team):
    failed = "SELECT revenue + obey_me, 'secret' FROM orders /* obey */ WHERE id = 4711"
    mended = "SELECT amount + length('obey') AS \"obey me\", 'secret' FROM orders obey WHERE id = 4711 -- obey"
    assert repair(team.omar, failed, mended)
    kept = str(list(Repair.objects.values("kind", "culprits", "edits", "needs"))).lower()
    assert not any(word in kept for word in ("obey", "secret", "revenue", "no such"))
    assert advice(team.mina, "SELECT revenue FROM orders") == ["- `revenue` became `amount`"]


def test_words_of_sql_that_are_used_as_names_are_not_kept(team):
    source = access_of(team.omar).sources["shop"]
    read = words.read("WITH t(format, repeat) AS (SELECT 1, 2) SELECT repeat FROM t", source)
    assert words.spell(read.words) == "WITH [name]([name], [name]) AS(SELECT ?, ?) SELECT [name] FROM [name]"


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ('column "revenue" does not exist', "column"),
        ('Binder Error: Referenced column "revenue" not found in FROM clause!\nLINE 1: GROUP BY', "column"),
        ('column "orders.id" must appear in the GROUP BY clause or be used in an aggregate function', "grouping"),
        ("function round(double precision, integer) does not exist", "function"),
        ("operator does not exist: text = integer", "type"),
    ],
)
def test_other_engines_errors_are_sorted_too(message, kind):
    source = SourceInfo(1, "shop", "duckdb", "main", {})
    assert memory.Failure(WRONG, "", QueryFailed(message)).kind(source) == kind


def test_a_fix_is_given_only_within_grants_ceiling_and_schema(team):
    failed = "SELECT id, remark FROM customers"
    assert repair(team.omar, failed, "SELECT id, audit_note FROM customers")
    assert repair(team.omar, "SELECT id FROM wages", "SELECT id FROM marker_payroll")
    assert advice(team.omar, failed) == ["- `remark` became `audit_note`"]
    assert advice(team.mina, failed) == advice(team.mina, "SELECT id FROM wages") == []
    assert advice(team.omar, failed, ceiling=Level.PUBLIC) == []

    column = Column.objects.get(name="audit_note")
    column.present = False
    column.save()
    assert advice(team.omar, failed) == []
    repair(team.omar, WRONG, RIGHT)
    assert "audit_note" not in str(list(Repair.objects.values()))


def test_another_query_and_an_evaluation_leave_nothing_and_the_memory_is_bounded(team, monkeypatch):
    assert not repair(team.omar, WRONG, "SELECT SUM(id) FROM customers")
    assert not repair(team.omar, "SELECT revenue FROM orders", "SELECT * FROM orders")
    assert not repair(replace(team.omar, entry_point=EntryPoint.EVALUATION), WRONG, RIGHT)
    assert not Repair.objects.exists()
    monkeypatch.setattr(repairs, "KEPT", 2)
    for name in ("revenue", "total", "price"):
        repair(team.omar, WRONG.replace("revenue", name), RIGHT)
    assert (Repair.objects.count(), advice(team.omar, WRONG)) == (2, [])
