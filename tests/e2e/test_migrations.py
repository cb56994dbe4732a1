"""A database of the last release must migrate, and lose nothing."""

from datetime import timedelta
from unittest import mock

import pytest
from django.apps import apps
from django.db import IntegrityError, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from agent.models import DraftRun, Turn
from agent.turns import events
from catalog import snapshot
from catalog.models import Dimension, Metric, Source
from catalog.semantic.requests import Vocabulary, restore_query, write_query
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.audit import triggers
from governance.audit.pruning import cut
from governance.audit.verification import verify
from governance.models import User

pytestmark = pytest.mark.slow

RELEASED = [
    ("agent", "0001_initial"),
    ("catalog", "0001_initial"),
    ("fewshot", "0001_initial"),
    ("governance", "0002_append_only_audit"),
]
SECOND_RELEASE = [
    ("agent", "0003_working_portal"),
    ("catalog", "0002_working_portal"),
    ("fewshot", "0002_working_portal"),
    ("governance", "0004_working_portal"),
    ("workbench", "0001_working_portal"),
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


def install_release(connection, last_steps=RELEASED):
    """The tables as the released migrations leave them. Running each of their steps would take seconds longer."""
    executor = MigrationExecutor(connection)
    released = executor.loader.project_state(last_steps).apps
    with connection.schema_editor() as editor:
        for model in released.get_models():
            if not model._meta.proxy:
                editor.create_model(model)
        triggers.install(released, editor)
    for step in {step for last in last_steps for step in executor.loader.graph.forwards_plan(last)}:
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


def test_role_metrics_namesakes_and_readings_carry_over(empty):
    released = install_release(empty, SECOND_RELEASE)

    def make(label, **values):
        return released.get_model(label).objects.create(**values)

    source = make("catalog.Source", name="shop", url="sqlite:///shop.db", engine="sqlite")
    table = make("catalog.Table", source=source, schema="main", name="orders")
    day = make("catalog.Column", table=table, name="day", kind="date", position=0)
    region = make("catalog.Dimension", name="region", column=make("catalog.Column", table=table, name="r", position=1))
    for name, state in (("Sales", "retired"), ("sales", "in_use"), ("sales", "in_use"), ("sales 2", "in_use")):
        make("catalog.Metric", table=table, name=name, aggregate="COUNT(*)", state=state, date_column=day)
    kind = make("catalog.EntityKind", source=source, name="store")
    make("catalog.EntityTable", entity=make("catalog.Entity", kind=kind, key="web", name="Web"), role="r", table=table)
    role = {"kind": kind, "role": "r", "aggregate": "COUNT(*)", "date_column": "day"}
    make("catalog.RoleMetric", pk=2, name="visits", synonyms=["방문"], filter="r <> ''", date_format="yyyymmdd", **role)
    make("catalog.RoleMetric", pk=6, name="lost", state="suspended", **role)
    change = make("workbench.SchemaChange", kind="column_dropped", table=table)
    for broken, pk in (("role_metric", 6), ("metric", 2), ("role_metric", 3)):
        make("workbench.Breakage", change=change, kind=broken, object_id=pk, reads=[])
    user = make("governance.User", username="mina")
    thread = make("agent.Thread", user=user, title="Sales")
    plain = {
        "source": "shop",
        "metrics": [2],
        "dimensions": [],
        "grain": None,
        "filters": [],
        "period": None,
        "rank": None,
    }
    readings = (
        {
            "dimensions": [region.pk],
            "filters": [{"dimension": region.pk, "values": ["a=b", "north"]}],
            "period": ["2024-01-01", "2024-04-01"],
            "rank": {"descending": False, "limit": 3},
            "scope": None,
        },
        {"grain": "month", "rank": {"descending": True, "limit": None}},
        {"scope": [["web"], [], False]},
        {"metrics": [3], "scope": [[], [], True]},
    )
    for number, reading in enumerate(readings):
        turn = make("agent.Turn", thread=thread, user=user, message=number, status="done", reading=plain | reading)
    make("agent.Concern", turn=turn, kind="declined", level=1)

    executor = MigrationExecutor(empty)
    executor.migrate(executor.loader.graph.leaf_nodes())
    assert list(Metric.objects.order_by("pk").values_list("pk", "name", "state", "source", "role_metric_id")) == [
        (1, "Sales 4", "retired", source.pk, None),
        (2, "sales", "in_use", source.pk, None),
        (3, "sales 3", "in_use", source.pk, None),
        (4, "sales 2", "in_use", source.pk, None),
        (7, "visits", "in_use", source.pk, 2),
        (8, "lost", "suspended", source.pk, 6),
    ]
    kept = ("synonyms", "kind", "role", "filter", "role_date_column", "date_format")
    assert Metric.objects.values_list(*kept).get(pk=7) == (["방문"], kind.pk, "r", "r <> ''", "day", "yyyymmdd")
    assert Dimension.objects.get().table_id == table.pk
    assert Turn.objects.get(pk=turn.pk).inbox_item.kind == "declined"
    breakages = apps.get_model("workbench.Breakage").objects.values_list("kind", "object_id")
    assert list(breakages) == [("metric", 8), ("metric", 2)]

    *readings, of_deleted = Turn.objects.order_by("message").values_list("reading", flat=True)
    vocabulary = Vocabulary([snapshot.describe(Source.objects.get(name="shop"))])
    queries = [restore_query(each, vocabulary, timezone.localdate()) for each in readings]
    sales = {"source": "shop", "metric": ["sales"]}
    ranked = {"group_by": ["region"], "filters": ["region=a=b", "region=north"], "bottom": 3}
    assert list(map(write_query, queries)) == [
        sales | ranked | {"start_date": "2024-01-01", "end_date": "2024-03-31"},
        sales | {"grain": "month", "sort": "descending"},
        {"source": "shop", "metric": ["visits"]},
    ]
    assert ([each.key for each in queries[2].scope.entities], of_deleted) == (["web"], {})
