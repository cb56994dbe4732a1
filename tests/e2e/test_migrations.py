"""A database of the last release must migrate, and lose nothing."""

from datetime import timedelta
from unittest import mock

import pytest
from django.apps import apps
from django.db import IntegrityError, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from agent.models import DraftRun
from agent.turns import events
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.audit import triggers
from governance.audit.pruning import cut
from governance.audit.verification import verify
from governance.models import User

RELEASED = [
    ("agent", "0001_initial"),
    ("catalog", "0001_initial"),
    ("fewshot", "0001_initial"),
    ("governance", "0002_append_only_audit"),
]


@pytest.fixture
def empty(django_db_blocker):
    """Stands in for the suite's own database, which is migrated already."""
    own = connections["default"]
    connections["default"] = fresh = type(own)(own.settings_dict | {"NAME": ":memory:"}, "default")
    with django_db_blocker.unblock():
        yield fresh
        fresh.connection.close()
    connections["default"] = own


def install_release(connection):
    """The tables as the released migrations leave them. Running each of their steps would take seconds longer."""
    executor = MigrationExecutor(connection)
    released = executor.loader.project_state(RELEASED).apps
    with connection.schema_editor() as editor:
        for model in released.get_models():
            if not model._meta.proxy:
                editor.create_model(model)
        triggers.install(released, editor)
    for step in {step for last in RELEASED for step in executor.loader.graph.forwards_plan(last)}:
        executor.recorder.record_applied(*step)
    return released


def fill(released):
    def make(label, **values):
        return released.get_model(label).objects.create(**values)

    user = make("governance.User", username="mina", attributes={"region": "north"})
    source = make("catalog.Source", name="shop", url="sqlite:///shop.db", engine="sqlite")
    table = make("catalog.Table", source=source, schema="main", name="orders")
    make("catalog.Column", table=table, name="amount", position=0)
    make("catalog.Metric", table=table, name="sales", aggregate="SUM(amount)")
    make("governance.Grant", user=user, source=source, table=table, rows="amount > 0")
    make("fewshot.Example", source=source, question="All sales?", sql="SELECT sum(amount) FROM orders")
    run = {"source": source, "user": user, "door": "rest", "language": "ko", "tables": 2, "requests": 1}
    make("agent.DraftRun", **run, status="done", remaining=[])
    make("agent.DraftRun", **run, status="failed", remaining=[table.pk], error_code="token_budget", error="Used up.")
    make("agent.DraftRun", **run, status="running", remaining=[table.pk], claimed=True)
    thread = make("agent.Thread", user=user, title="Sales")
    turn = make("agent.Turn", thread=thread, user=user, message="sales", text="220", status="done", language="en")
    with mock.patch("django.utils.timezone.now", return_value=timezone.now() - timedelta(100)):
        audit.record(Actor.operator(), audit.Event.QUERY_RUN)
    audit.record(Actor.operator(), audit.Event.QUERY_RUN)
    return turn.pk


def test_a_released_database_keeps_its_rows_and_its_trail_verifies_and_can_be_cut(empty):
    released = install_release(empty)
    turn_id = fill(released)
    rows = {model: list(model.objects.values()) for model in released.get_models() if model.objects.exists()}
    del rows[released.get_model("agent.DraftRun")]  # some of their fields move to jobs

    executor = MigrationExecutor(empty)
    executor.migrate(executor.loader.graph.leaf_nodes())
    for model, kept in rows.items():
        assert list(apps.get_model(model._meta.label).objects.values(*kept[0])) == kept
    assert events.show_turn(Actor(User.objects.get(), EntryPoint.REST), turn_id)["text"] == "220"
    assert apps.get_model("workbench.Schedule").objects.get(kind="pii_scan").when == "daily 03:00"
    running, failed, done = DraftRun.objects.all()
    assert [(run.status, run.tables_done, run.error_code) for run in (running, failed, done)] == [
        ("running", 1, ""),
        ("failed", 1, "token_budget"),
        ("done", 2, ""),
    ]
    assert (running.job.kind, running.job.user.username, running.job.language) == ("drafting", "mina", "ko")
    assert "Used up." in str(failed)

    assert (verify().fault, cut(Actor.operator(), timezone.now() - timedelta(90))) == ("", 1)
    assert (verify().fault, verify().removed) == ("", 1)
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        empty.cursor().execute("DELETE FROM governance_auditrecord")
