import json
from datetime import timedelta
from unittest import mock

import pytest
from django.apps import apps
from django.db import IntegrityError, transaction
from django.utils import timezone

from agent.models import Thread, Turn
from agent.models.traces import Trace
from agent.turns import events
from catalog.errors import Conflict
from catalog.models import Column, Revision
from governance import audit, retention
from governance.actors import Actor
from governance.audit import trail as reading
from governance.audit import triggers, verification
from governance.audit.pruning import cut
from governance.audit.verification import Head, verify
from governance.models import AuditRecord, RetentionRule
from governance.workbench import editor, exports, pipelines
from governance.workbench.maintenance import PIPELINE
from governance.workbench.models.jobs import Export, ExportChunk, Job
from tests.governance.audit.test_trail import append, execute
from tests.governance.compliance.conftest import browser_of, records
from tests.support.asking import ask, client_of, command
from tests.support.jobs import run_jobs
from tests.support.model_server import call


def days_ago(days):
    return timezone.now() - timedelta(days)


def age(turn, days):
    Turn.objects.filter(pk=turn["turn_id"]).update(finished_at=days_ago(days))
    Thread.objects.filter(pk=turn["thread_id"]).update(updated_at=days_ago(days))


def stored():
    return str([list(each.objects.values()) for each in apps.get_app_config("agent").get_models()])


def run(admin):
    pipelines.run_now(admin, PIPELINE)
    return run_jobs()[-1]


def test_nothing_goes_until_a_rule_is_set_and_then_what_the_preview_said(shop, monkeypatch):
    monkeypatch.setattr("agent.turns.threads.BATCH", 1)
    old, older, recent = (ask(shop.mina, "sales") for _ in range(3))
    waiting = command(shop.mina, "request_access", source="shop", table="orders", reason="work")
    for turn, days in ((old, 31), (older, 400), (recent, 29), (waiting, 400)):
        age(turn, days)
    assert (run(shop.root).summary, pipelines.get_pipeline(shop.root, PIPELINE).when) == ("Nothing was due.", "")

    root = client_of(shop.root)
    assert root.get("/api/v1/retention/threads/preview?days=30").json()["due"] == 2
    assert "Due for removal: 2," in browser_of(shop.root).get("/admin/retention/?kind=threads&days=30").text
    assert client_of(shop.sue).put("/api/v1/retention/threads", {"days": 30}, format="json").status_code == 403
    assert not RetentionRule.objects.exists()

    root.put("/api/v1/retention/threads", {"days": 30}, format="json")
    assert pipelines.get_pipeline(shop.root, PIPELINE).when == "daily 03:00"
    assert run(shop.root).summary == "Removed. Threads: 2."
    assert {str(thread.pk) for thread in Thread.objects.all()} == {recent["thread_id"], waiting["thread_id"]}
    assert AuditRecord.objects.filter(event=audit.Event.RETENTION_APPLIED).count() == 2
    told = {row["kind"]: (row["days"], row["due_now"]) for row in records(command(shop.mina, "get_retention_policies"))}
    assert (told["threads"], told["audit"]) == ((30, None), (None, None))


def test_removed_results_leave_no_row_anywhere_and_can_be_run_again(shop, model):
    model.script(
        call("run_select_query", sql="SELECT name FROM customers WHERE id = 3", source="shop"),
        "It is MARKER-FILTERED.",
        "As I said, MARKER-FILTERED.",
    )
    first = ask(shop.omar, "Who is the third customer?")
    follow_up = ask(shop.omar, "Say that again, please", after=first)

    assert "MARKER-FILTERED" in follow_up["text"]
    age(first, 8)
    assert retention.set_rule(shop.root, "results", 7).due == 1
    assert run(shop.root).summary == "Removed. Results: 1."
    assert events.show_turn(shop.omar, follow_up["turn_id"])["text"] == follow_up["text"]
    assert "MARKER-FILTERED" not in str(Trace.objects.values().get())
    age(follow_up, 8)
    assert run(shop.root).summary == "Removed. Results: 1."
    assert "MARKER-FILTERED" not in stored()

    shown = events.show_turn(shop.omar, first["turn_id"])
    assert (shown["withheld"], shown["results"], shown["message"]) == (True, [], first["message"])
    assert "retention rule" in shown["text"]
    replay = events.events_after(shop.omar, first["turn_id"], 0)
    assert ([event["seq"] for event in replay], replay[-1]["turn"]) == (list(range(1, first["seq"] + 1)), shown)
    assert ask(shop.omar, "sales", after=first)["results"][0]["rows"] == [[1120]]
    assert retention.preview(shop.root, "results", 7).due == 0


def test_an_error_from_a_page_goes_with_the_results_and_so_do_answers_that_could_quote_it(shop, model):
    Column.objects.update(personal=Column.Personal.NO)
    Revision.bump()
    model.script("It met MARKER-VALUE.", "As I said, MARKER-VALUE.", "A value was wrong.")
    context = {"page": "sql-editor", "error": "Could not convert MARKER-VALUE"}
    first = ask(shop.omar, "Why did it fail?", context=context)
    follow_up = ask(shop.omar, "Say that again, please", after=first)
    unsent = ask(shop.root, "Why did it fail?", context=context)
    assert "MARKER-VALUE" in follow_up["text"]
    for turn in (first, follow_up, unsent):
        age(turn, 8)
    retention.set_rule(shop.root, "results", 7)
    run(shop.root)
    assert "MARKER-VALUE" not in stored()


@pytest.fixture
def trail(db, monkeypatch):
    """Six old records and four new ones, behind the real triggers."""
    monkeypatch.setattr("governance.audit.trail.BATCH", 4)
    execute(*triggers.STATEMENTS["sqlite"])
    with mock.patch("django.utils.timezone.now", return_value=days_ago(100)):
        append(6)
    append(4)


def cut_all():
    while cut(Actor.operator(), days_ago(90)):
        pass


def test_the_trail_verifies_after_a_cut_and_the_rest_stays_append_only(trail):
    heads = {record.number: Head(record.number, record.digest) for record in AuditRecord.objects.all()}
    RetentionRule.objects.create(kind="audit", days=0)  # below the floor, which holds all the same
    assert run(Actor.operator()).summary == "Removed. Audit trail: 6."
    found = verify()
    assert (found.fault, found.removed, AuditRecord.objects.last().number) == ("", 6, 7)
    assert [verify(heads[number]).fault for number in (6, 8)] == ["", ""]
    assert "can no longer be checked" in verify(heads[5]).fault
    assert "is not the one" in verify(Head(6, "0" * 64)).fault
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        execute("DELETE FROM TRAIL WHERE number = 7")


def test_the_audit_rule_has_a_floor(shop):
    assert (
        client_of(shop.root).put("/api/v1/retention/audit", {"days": 89}, format="json").json()["code"]
        == "invalid_days"
    )


@pytest.mark.parametrize("forgery", ["nothing", "moved", "appended", "among the removed"])
def test_a_cut_cannot_be_stretched_over_newer_records(trail, forgery):
    cut_all()
    last, eighth = AuditRecord.objects.first(), AuditRecord.objects.get(number=8)
    details = json.dumps(json.loads(last.details) | {"hash": eighth.digest})
    execute("DROP TRIGGER audit_no_delete", "DROP TRIGGER audit_no_update", "DELETE FROM TRAIL WHERE number <= 8")
    if forgery == "moved":
        execute(f"UPDATE TRAIL SET object_id = '8', details = '{details}' WHERE number = {last.number}")
    elif forgery != "nothing":
        if forgery == "among the removed":
            execute("DELETE FROM TRAIL WHERE event = 'trail_cut'", "UPDATE governance_audithead SET number = 10")
        last.number, last.object_id, last.details = last.number + 1 if forgery == "appended" else 3, "8", details
        last.save(force_insert=True)
    assert verify().fault
    with pytest.raises(Conflict):
        cut(Actor.operator(), timezone.now())


def test_a_backdated_record_is_not_cut(trail):
    execute("DROP TRIGGER audit_no_update", "UPDATE TRAIL SET at = '2001-01-01 00:00:00' WHERE number = 7")
    with pytest.raises(Conflict, match="record 7"):
        cut_all()
    assert "Record 7 was altered" in verify().fault


def test_a_cut_that_overtakes_the_verification_is_no_fault(trail, monkeypatch):
    def overtaken(found):
        for batch in reading.batches(found):
            yield batch
            cut_all()

    monkeypatch.setattr(verification, "batches", overtaken)
    assert verify().fault == ""


def test_old_exports_go_with_their_data_unless_they_are_unfinished(shop):
    exports.start_export(shop.mina, "shop", "SELECT * FROM orders", "csv")
    run_jobs()
    queued = exports.start_export(shop.mina, "shop", "SELECT * FROM customers", "csv")
    Job.objects.update(created_at=days_ago(3))
    assert (retention.set_rule(shop.root, "exports", 2).due, ExportChunk.objects.count()) == (1, 1)
    list(retention.apply_rules(shop.root))
    assert (list(Export.objects.all()), ExportChunk.objects.count()) == ([queued], 0)


def test_an_editor_run_loses_its_error_even_if_its_result_has_gone_already(shop):
    sql = "SELECT json_extract('{}', 'x' || name) FROM customers WHERE id = 3"
    _run, query = editor.start_run(shop.omar, "shop", sql)
    assert "MARKER-FILTERED" in run_jobs()[0].error
    exports.delete(shop.omar, exports.LONG_QUERY, query.pk)
    Job.objects.update(created_at=days_ago(3))
    assert retention.set_rule(shop.root, "exports", 2).due == 1
    list(retention.apply_rules(shop.root))
    assert ([each.sql for each in editor.runs(shop.omar)], Job.objects.exclude(error="").count()) == ([sql], 0)
