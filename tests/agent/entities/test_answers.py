import json
import sqlite3
import threading
from contextlib import closing

import pytest

from agent.entities import plan_scope
from agent.models import ModelUse, Turn
from agent.text2sql.entity_tasks import run_tasks
from agent.tool_registry import ToolContext
from catalog.errors import Cancelled
from governance.access.effective import access_of
from tests.agent.entities.conftest import COLUMNS, SCRIPT, game, workspace
from tests.support.asking import apply_workspace, ask, command, tool_outputs
from tests.support.model_server import call, sql
from tests.support.shop import ENDLESS


def rows(turn):
    return [row for result in turn["results"] for row in result["rows"]]


def change(tmp_path, script):
    with closing(sqlite3.connect(tmp_path / "arcade.db")) as database:
        database.executescript(script)


def test_one_target_is_certified_and_can_be_followed_up(arcade):
    first = ask(arcade.ana, "달토끼의 2026-07-15 AU")
    assert (first["route"], first["confidence"], rows(first)) == ("certified", "high", [["달토끼", 2]])
    other = ask(arcade.ana, "파도 기사단은?", after=first)
    assert (other["confidence"], rows(other)) == ("high", [["파도 기사단", 0]])
    assert rows(ask(arcade.ana, "what about 2026-07-16", after=other)) == [["Tide Knights", 1]]
    daily = ask(arcade.ana, "daily AU for the game Tide Knights in July 2026")
    assert rows(daily) == [["Tide Knights", "2026-07-15", 0], ["Tide Knights", "2026-07-16", 1]]
    assert "전체 게임의 2026-07-15 AU" in first["suggestions"]


def test_a_zero_a_day_without_rows_and_a_failure_are_told_apart(transactional_db, arcade, tmp_path):
    turn = ask(arcade.ana, "AU for all games on 2026-07-15")
    assert (turn["route"], turn["confidence"]) == ("certified", "medium")
    assert rows(turn) == [["Moon Rabbit", 2], ["Tide Knights", 0]]
    assert "**Tide Knights** — AU: **0**" in turn["text"]
    assert "**Emberton** — no data" in turn["text"]

    change(tmp_path, "DROP TABLE tide_users")
    turn = ask(arcade.ana, "AU for Moon Rabbit, Tide Knights, Attic and Embertown on 2026-07-16")
    assert (turn["status"], turn["confidence"], rows(turn)) == ("done", "medium", [["Moon Rabbit", 1]])
    for state in ("**Tide Knights** — failed", "**Attic** — not supported", "did you mean Emberton?"):
        assert state in turn["text"]
    assert turn["caveats"] == ["This answer has no figures for: Tide Knights, Attic, Embertown."]


def test_new_games_need_only_catalog_rows_and_count_once(transactional_db, arcade, tmp_path, settings):
    keys = [f"new{number}" for number in range(10)]
    table = "CREATE TABLE {0}_users {1}; INSERT INTO {0}_users VALUES ('20260716', 'a', 1, 'N');"
    change(tmp_path, "".join(table.format(key, COLUMNS) for key in keys))
    apply_workspace({"sources": [{"name": "arcade"}], "entities": [game(key, key) for key in keys]}, tmp_path)
    settings.STEWARD_RATE_LIMIT = 2
    for _ in range(2):
        turn = ask(arcade.ana, "전체 게임의 2026-07-16 AU")
        assert (turn["confidence"], [value for _, value in rows(turn)]) == ("high", [1] * 13)


def test_an_unknown_name_is_reported_with_no_model(arcade):
    turn = ask(arcade.ana, "달토끼와 없는게임의 2026-07-15 AU")
    assert (rows(turn), turn["confidence"], "**없는게임**" in turn["text"]) == ([["달토끼", 2]], "medium", True)
    turn = ask(arcade.ana, "why do people leave Embertown")
    assert (turn["route"], "did you mean Emberton?" in turn["text"]) == ("none", True)
    for question in ("AU yesterday", "revenue for Emberton", "AU of all games except Emberton"):
        assert ask(arcade.ana, question)["route"] == "none"


def test_tasks_run_at_once_and_a_stop_reaches_them_all(transactional_db, arcade):
    context = ToolContext(arcade.ana, access_of(arcade.ana))
    together = threading.Barrier(3, action=threading.Timer(0.1, context.cancellation.request).start, timeout=20)

    def endless(context, task):
        together.wait()
        return context.run_query("arcade", ENDLESS)

    with pytest.raises(Cancelled):
        run_tasks(context, plan_scope(context.access, "all games"), endless)


def test_the_model_writes_sql_for_each_target_from_the_whole_question(transactional_db, arcade, model):
    question = "How many people ever played Moon Rabbit, Emberton and Iron Harbor?"

    def write(request):
        assert request["messages"][-1]["content"] == question
        if "Answer for 달토끼" in request["messages"][0]["content"]:
            return sql("SELECT COUNT(DISTINCT GUID) AS people FROM moon_users")
        return "I cannot."

    model.script(call("fewshot_nl2sql", question="Moon Rabbit only"), write, write, "All is well.")
    turn = ask(arcade.ana, question)
    assert "## Scope plan: MULTI" in model.requests[0]["messages"][1]["content"]
    assert (turn["route"], turn["confidence"], rows(turn)) == ("model", "low", [[4]])
    assert [
        turn["text"].count(state)
        for state in ("**Moon Rabbit** — people: 4", "**Emberton** — failed", "**Iron Harbor**")
    ] == [1] * 3
    assert turn["caveats"] == ["This answer has no figures for: Emberton, Iron Harbor."]


def test_a_target_that_the_model_passes_over_is_reported_and_not_cached(arcade, model):
    for _ in range(2):
        model.script(sql("SELECT COUNT(*) FROM moon_users"), "Here it is.")
        turn = ask(arcade.ana, "How many log lines do Moon Rabbit and Emberton have?")
        assert (turn["route"], turn["caveats"]) == ("model", ["This answer has no figures for: Emberton."])


def test_a_message_that_asks_for_no_data_runs_no_task(arcade, model):
    model.script(call("list_analytic_paths"), "There are paths.")
    turn = ask(arcade.ana, "Is there a shortcut that leads to Emberton?")
    assert (turn["results"], turn["caveats"], len(model.requests)) == ([], [], 2)


def test_a_lookup_checks_each_key_again_and_keeps_values_in_results(arcade, model):
    plan = {"supported": ["moon", "ember"], "unmatched": ["nothing"]}
    model.script(call("entity_metric_lookup", plan=plan, metric="AU", base_date="2026-07-15"), "Done.")
    turn = ask(arcade.ben, "look it up")
    states = list(map(json.loads, tool_outputs(model.requests[-1])[0].splitlines()[1:4]))
    assert states == [
        {"target": "moon", "state": "ok", "table": "moon_users", "date": "2026-07-15"},
        {"target": "ember", "state": "unknown", "date": "2026-07-15"},
        {"target": "nothing", "state": "unknown", "date": "2026-07-15"},
    ]
    assert (rows(turn), "ember_users" in model.seen()) == ([["Moon Rabbit", 2]], False)


def test_a_lookup_of_all_covers_those_that_the_asker_knows(arcade):
    turn = command(arcade.ben, "entity_metric_lookup", plan=["ALL"], metric="AU", base_date="2026-07-16")
    assert rows(turn) == [["Moon Rabbit", 1], ["moon", "ok", "moon_users", "2026-07-16"]]


def test_stewards_can_see_how_names_resolve(arcade):
    assert rows(command(arcade.sam, "resolve_entity", name="Embertown"))[0][:3] == ["near", "arcade", "ember"]
    assert rows(command(arcade.sam, "resolve_scope", question="달토끼와 다락방")) == [
        ["MULTI", "moon", "task", ""],
        ["MULTI", "attic", "unsupported", ""],
    ]
    assert rows(command(arcade.ana, "query_plan", question="달토끼 AU"))[0][:3] == ["SINGLE", ["moon"], ["moon"]]


def test_sql_for_all_the_games_that_one_user_sees_is_not_reused_for_one_who_sees_more(arcade, model):
    question, model.fallback = "How many log lines have all games written?", "Done."
    model.script(sql("SELECT count(DISTINCT GUID) FROM moon_users WHERE GUID IN ('a', 'b')"), "There are 2.")
    assert [ask(user, question)["route"] for user in (arcade.ben, arcade.ben, arcade.ana)] == [
        "model",
        "cache",
        "model",
    ]


@pytest.mark.parametrize(
    "calls",
    [
        [call("entity_metric_lookup", plan=["moon"], metric="nope")],
        [call("fewshot_nl2sql", question="how are we doing"), "No idea."],
        [call("get_dimension_members", dimension="nope")],
        [sql("SELECT nope"), call("get_dimension_members", dimension="books.cost")],
    ],
)
def test_any_data_tool_that_fails_and_is_not_repaired_adds_a_caveat(arcade, model, calls):
    model.script(*calls, "All is well.")
    assert "A query failed, so this answer may be incomplete." in ask(arcade.ana, "how are we doing")["caveats"]


def test_tokens_spent_inside_a_tool_count_towards_the_turns_limit(arcade, model, settings):
    model.script(call("fewshot_nl2sql", question="how are we doing"), sql("SELECT amount FROM books"), "Done.")
    ask(arcade.ana, "how are we doing")
    uses = [use.input_tokens + use.output_tokens for use in ModelUse.objects.order_by("pk")]
    assert (len(uses), Turn.objects.get().tokens) == (3, sum(uses))
    settings.STEWARD_TURN_TOKENS = uses[0] + 1
    model.script(call("fewshot_nl2sql", question="how are we doing"))
    assert (ask(arcade.ana, "how are we doing")["error"]["code"], len(model.requests)) == ("token_limit", 1)


@pytest.mark.parametrize(
    ("question", "needed"),
    [
        ("which windfall was largest", {"find_tools"}),
        ("who plays 달토끼 most", {"entity_metric_lookup", "fewshot_nl2sql"}),
    ],
)
def test_a_small_context_keeps_the_tools_that_its_prompt_names(arcade, model, monkeypatch, question, needed):
    monkeypatch.setattr("agent.routes.model.context_size", lambda model: 4096)
    model.script("Done.")
    ask(arcade.ana, question)
    assert needed <= {tool["function"]["name"] for tool in model.requests[0]["tools"]}


def test_a_table_that_the_question_names_is_described_before_the_default_paths(arcade, model, tmp_path, monkeypatch):
    monkeypatch.setattr("agent.prompts.schema._all_of", lambda *given, remarks: [])  # as in a large catalog
    term = {"name": "windfall", "definition": "Money not planned for.", "source": "arcade", "tables": ["plan"]}
    apply_workspace({"glossary": [term]}, tmp_path)
    model.script("Done.")
    ask(arcade.ana, "which windfall was largest")
    described = model.requests[0]["messages"][1]["content"].split("TABLE ")[1:3]
    assert [text.split()[0].strip('"') for text in described] == ["plan", "books"]


def test_a_role_metric_and_a_portable_example_work_on_postgresql(transactional_db, postgres, model, tmp_path):
    script = SCRIPT.replace(COLUMNS, '("BASE_DT" TEXT, "GUID" TEXT, "AU_FLAG" INTEGER, "EXPT_USER_YN" TEXT)')
    example = {"question": "How many visits has Emberton had?", "sql": 'SELECT count("GUID") FROM ember_users'}
    entries = workspace(postgres.create(script)) | {"examples": [{"source": "arcade", **example}]}
    people = apply_workspace(entries, tmp_path)
    turn = ask(people.ana, "AU for all games on 2026-07-15")
    assert (turn["route"], sorted(rows(turn))) == ("certified", [["Moon Rabbit", 2], ["Tide Knights", 0]])
    assert "Emberton" in turn["caveats"][0]
    model.script("Done.")
    ask(people.ben, "How many visits has Moon Rabbit had?")
    assert ("FROM moon_users" in model.seen(), "ember_" in model.seen(), "Emberton" in model.seen()) == (
        True,
        False,
        False,
    )


def test_a_metric_on_entities_is_grouped_ranked_and_compared_by_the_tool(arcade):
    by_game = {"metric": "AU", "group_by": ["game"], "start_date": "2026-07-16", "end_date": "2026-07-16"}
    assert sorted(rows(command(arcade.ana, "query_metric", **by_game))) == [
        ["Emberton", 1],
        ["Moon Rabbit", 1],
        ["Tide Knights", 1],
    ]
    compared = command(arcade.ben, "query_metric", **by_game, compare="previous_period")
    assert rows(compared) == [["Moon Rabbit", 1, 2, -1, -50]]
    best = command(arcade.ana, "query_metric", metric="AU", group_by=["game"], top=1)
    assert rows(best) == [["Moon Rabbit", 2]]
    assert ["AU", "game"] in [[row[0], row[7]] for row in rows(command(arcade.ana, "list_metrics"))]


def test_a_built_query_names_the_entities_that_have_no_rows(arcade):
    query = {"metric": "AU", "group_by": ["game"], "filters": ["game=moon", "game=tide"], "period": "yesterday"}
    turn = ask(arcade.ana, "AU", command={"tool": "query_metric", "arguments": query, "built": True})
    assert "This answer has no figures for: Moon Rabbit, Tide Knights." in turn["caveats"]
