import json
from datetime import timedelta

import pytest
from django.test import Client

from agent.runner import run_turn
from agent.turns import events
from catalog.fields import Level
from catalog.models import Table
from governance.models import AuditRecord, Grant
from governance.workbench import editor, exports
from governance.workbench import jobs as running
from governance.workbench.models import jobs
from tests.support.asking import ask, client_of, command, confirm, tool_outputs
from tests.support.jobs import run_jobs
from tests.support.model_server import call, sql

SAVED, RUNS = "/api/v1/saved-queries", "/api/v1/editor/runs"
TOTAL = "SELECT sum(amount) AS total FROM orders"
QUOTING = "SELECT json_extract('{}', name) FROM customers WHERE id = 1"  # SQLite's error quotes the name


def save(actor, name="Total", text=TOTAL):
    return client_of(actor).post(SAVED, {"name": name, "source": "shop", "sql": text}, format="json")


def run(actor, text):
    return client_of(actor).post(RUNS, {"source": "shop", "sql": text}, format="json")


def assist(actor, **body):
    started = client_of(actor).post("/api/v1/editor/assist", {"source": "shop", **body}, format="json").json()
    run_turn(started["turn_id"], 0)
    return events.show_turn(actor, started["turn_id"])


def set_level(name, level):
    table = Table.objects.get(name=name)
    table.level = level
    table.save()


def test_a_saved_query_is_renamed_changed_and_deleted_on_record(shop):
    client, url = client_of(shop.mina), f"{SAVED}/{save(shop.mina).json()['id']}"
    assert client.patch(url, {"name": " 월별  매출 "}, format="json").json()["name"] == "월별 매출"
    assert client.patch(url, {"sql": "SELECT unfinished FROM"}, format="json").json()["source"] == "shop"
    (found,) = client.get(SAVED, {"q": "매출 unfinished"}).json()["results"]
    assert (found["name"], found["sql"]) == ("월별 매출", "SELECT unfinished FROM")
    assert client.delete(url).status_code == 204
    assert client.get(SAVED).json()["count"] == 0
    trail = AuditRecord.objects.filter(object_type="workbench.savedquery").order_by("number")
    assert [entry.event for entry in trail] == ["object_created", "object_changed", "object_changed", "object_deleted"]


def test_saved_queries_and_runs_do_not_exist_for_anyone_else(shop):
    url, started = f"{SAVED}/{save(shop.mina).json()['id']}", run(shop.mina, TOTAL).json()
    for other in (client_of(shop.omar), client_of(shop.root)):
        answers = [other.get(url), other.patch(url, {"name": "x"}, format="json"), other.delete(url)]
        assert [answer.status_code for answer in [*answers, other.get(f"{RUNS}/{started['id']}")]] == [404] * 4
        assert other.get(SAVED).json()["count"] == other.get(RUNS).json()["count"] == 0
    assert save(shop.omar).status_code == 201


def test_a_query_that_cannot_be_saved_is_refused_and_overwrites_nothing(shop, monkeypatch):
    save(shop.mina)
    assert save(shop.mina, text="SELECT 2").json()["code"] == "name_taken"
    assert save(shop.root).json()["code"] == "unknown_source"
    for name, text in [(" ", TOTAL), ("x" * 121, TOTAL), ("x", " "), ("x", "\0"), ("x", "x" * 50_001)]:
        assert save(shop.mina, name, text).status_code == 400
    monkeypatch.setattr(editor, "MOST", 1)
    assert save(shop.mina, "Another").json()["code"] == "too_many_saved_queries"
    assert [query.sql for query in editor.visible(shop.mina)] == [TOTAL]


def test_the_tool_saves_only_once_confirmed_and_only_what_can_run(shop):
    waiting = command(shop.mina, "save_query", name="Total", sql=TOTAL)
    assert not editor.visible(shop.mina)
    assert "/sql-editor?saved=" in confirm(shop.mina, waiting)["text"]
    hidden = confirm(shop.mina, command(shop.mina, "save_query", name="Pay", sql="SELECT * FROM marker_payroll"))
    assert hidden["error"]["code"] == "unknown_table"
    (listing,) = command(shop.mina, "list_saved_queries")["results"]
    assert [row[:3] for row in listing["rows"]] == [["Total", "shop", TOTAL]]


def test_a_model_reads_no_saved_sql_above_its_ceiling(shop, model):
    save(shop.omar)
    save(shop.omar, "Pay", "SELECT id FROM marker_payroll WHERE marker_salary = 987654")
    save(shop.omar, "Broken", "SELECT 987654 FROM")
    shop.omar.user.clearance = Level.RESTRICTED
    shop.omar.user.save()
    set_level("marker_payroll", Level.RESTRICTED)
    model.script(call("list_saved_queries"), call("list_saved_queries", query="9876"), "Here they are.")
    ask(shop.omar, "list my saved queries")
    everything, searched = tool_outputs(model.requests[-1])
    assert TOTAL in everything
    assert "Pay" in everything
    assert "Pay" not in searched
    assert "987654" not in model.seen()


def test_a_run_goes_by_the_users_grants_and_history_keeps_the_latest_without_rows(shop, monkeypatch):
    monkeypatch.setattr(editor, "KEPT", 2)
    client = client_of(shop.mina)
    run(shop.mina, "SELECT 1")
    started = run(shop.mina, TOTAL).json()
    assert run(shop.mina, "DELETE FROM orders").json()["code"] == "not_a_query"
    run_jobs()
    assert client.get(f"/api/v1/long-queries/{started['long_query']}").json()["result"]["rows"] == [[220]]
    refused, done = client.get(RUNS).json()["results"]
    assert (refused["sql"], refused["refused"], refused["job"]) == ("DELETE FROM orders", True, None)
    assert (done["sql"], done["source"], done["job"]["status"]) == (TOTAL, "shop", "done")
    assert "rows" not in done
    assert "result" not in done


def test_a_run_waits_neither_for_room_nor_in_a_queue_behind_exports(
    shop, monkeypatch, django_capture_on_commit_callbacks
):
    queues = []
    monkeypatch.setattr(running, "enqueue", lambda task, *_: queues.append(task.options.get("queue")))
    with django_capture_on_commit_callbacks(execute=True):
        for _ in range(2):
            exports.start_export(shop.mina, "shop", TOTAL, "csv")
        assert [run(shop.mina, TOTAL).status_code for _ in range(3)] == [202, 202, 429]
    assert queues == [None, None, "queries", "queries"]


def test_an_ended_job_goes_once_nothing_lists_it(shop, monkeypatch):
    monkeypatch.setattr(editor, "UNLISTED_JOBS_KEPT", timedelta(0))
    listed, query = editor.start_run(shop.omar, "shop", QUOTING)
    kept, deleted = (exports.start_export(shop.omar, "shop", QUOTING, "csv") for _ in range(2))
    run_jobs()
    exports.delete(shop.omar, exports.EXPORT, deleted.pk)
    exports.delete(shop.omar, exports.LONG_QUERY, query.pk)
    editor.discard_unlisted_jobs()
    assert set(jobs.Job.objects.all()) == {listed.job, kept.job}


def test_a_run_says_whether_its_error_quotes_data(shop):
    run(shop.omar, QUOTING)
    run(shop.omar, "SELECT nothing_here FROM orders")
    run_jobs()
    plain, quoting = client_of(shop.omar).get(RUNS).json()["results"]
    assert "Ada" in quoting["job"]["error"]
    assert (plain["error_quotes_data"], quoting["error_quotes_data"]) == (False, True)


def test_completion_knows_only_the_users_own_catalog(shop):
    def names(kind, actor=shop.mina, **query):
        return client_of(actor).get(f"/api/v1/editor/{kind}", {"source": "shop", **query}).json()

    assert [table["sql"] for table in names("tables")["tables"]] == ["customers", "orders"]
    masked = {column["name"]: column["masked"] for column in names("columns", table="customers")["columns"]}
    assert masked == {"id": False, "name": False, "region": False, "email": True}
    assert names("columns", table="marker_payroll")["code"] == names("columns", table="nowhere")["code"]
    assert names("tables", shop.root)["code"] == "unknown_source"


def test_fix_it_gives_the_model_the_query_and_its_error_with_personal_values_hidden(shop, model):
    def correct(request):
        draft = request["messages"][-1]["content"]
        return sql(next(line for line in draft.splitlines() if line.startswith("SELECT")).replace("nmae", "name"))

    model.script(correct)
    broken = "SELECT nmae FROM customers WHERE email = 'ada@example.com'"
    result = assist(shop.omar, question="Fix this query.", sql=broken, failed=True)["results"][0]
    assert (result["sql"], result["rows"]) == (broken.replace("nmae", "name"), [["Ada"]])
    assert "Error (" in model.seen()
    assert "ada@example.com" not in model.seen()


@pytest.mark.parametrize(
    ("broken", "value"),
    [
        (QUOTING, "Ada"),
        ("SELECT json_extract('{}', 'x' || marker_salary) FROM marker_payroll", "x5000"),
    ],
    ids=["personal", "above the ceiling"],
)
def test_fix_it_keeps_an_error_that_quotes_data_from_the_model(shop, model, broken, value):
    shop.omar.user.clearance = Level.RESTRICTED
    shop.omar.user.save()
    set_level("marker_payroll", Level.RESTRICTED)
    assert value in command(shop.omar, "run_select_query", sql=broken)["error"]["message"]
    model.script(sql(TOTAL))
    assert assist(shop.omar, question="Fix this query.", sql=broken, failed=True)["status"] == "done"
    assert "withheld from you" in model.seen()
    assert value not in model.seen()


def test_a_change_does_not_run_the_old_query_and_stays_in_one_thread(shop, model):
    model.script(*[sql(TOTAL)] * 3)
    first = assist(shop.mina, question="add them up", sql="SELECT amount FROM orders")
    assert "SELECT amount FROM orders" in model.seen()
    assert [json.loads(entry.details)["sql"] for entry in AuditRecord.objects.filter(event="query_run")] == [TOTAL]
    assert assist(shop.mina, question="again", thread_id=first["thread_id"])["thread_id"] == first["thread_id"]
    assert assist(shop.omar, question="mine", thread_id=first["thread_id"])["thread_id"] != first["thread_id"]


def test_the_page_says_when_there_is_no_model_or_nothing_to_query(shop):
    client = Client()
    client.force_login(shop.mina.user)
    assert "No model is connected" in client.get("/sql-editor").text
    assert assist(shop.mina, question="total")["error"]["code"] == "no_model"
    Grant.objects.all().delete()
    assert "nothing to query" in client.get("/sql-editor").text
