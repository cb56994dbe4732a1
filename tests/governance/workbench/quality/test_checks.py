from datetime import UTC, datetime

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from catalog.fields import Level
from catalog.models import Column, Source
from governance import curation
from governance.access.effective import access_of
from governance.models import AuditRecord, Grant
from governance.sources.services import sync_source
from governance.workbench import pipelines, quality
from governance.workbench.models.quality import Obstacle, QualityCheck, QualityRule
from governance.workbench.quality import checks as checking
from tests.agent.nlq.store import ORDERS
from tests.catalog.engines.databases import change
from tests.governance.workbench.quality.conftest import add_rule, check, column, findings, promote


def test_every_kind_counts_rightly_on_every_engine(asker, monkeypatch):
    owner = promote(asker())
    newest = max(order.at for order in ORDERS)

    def orders(fails):
        return sum(map(fails, ORDERS))

    amounts = [order.amount for order in ORDERS if order.amount is not None]
    february = {"minimum": "2024-02-01", "maximum": "2024-02-29"}
    not_february = orders(lambda order: order.at.month != 2)
    cases = [
        ("order.nation_id", "not_null", {}, orders(lambda order: order.nation_id is None)),
        ("order.id", "not_null", {}, 0),
        ("order.amount", "unique", {}, 0),
        ("nations.name", "unique", {}, 1),
        ("order.amount", "range", {"minimum": "37", "maximum": "900.5"}, sum(not 37 <= n <= 900 for n in amounts)),
        ("order.slot", "range", {"minimum": "-1", "maximum": "0"}, orders(lambda order: order.slot == 1)),
        *((f"order.{name}", "range", february, not_february) for name in ("day", "stamp", "moment")),
        ("nations.name", "accepted_values", {"values": ["Côte d'Ivoire", "Congo", "x') OR (1=1", "\\", ":a %s"]}, 3),
        ("order.nation_id", "accepted_values", {"values": ["1", "2", "3", "4", "5"]}, 1),
        ("order.paid", "accepted_values", {"values": ["True"]}, orders(lambda order: not order.paid)),
        ("order.nation_id", "reference", {"target": "nations.id"}, 0),
        ("nations.id", "reference", {"target": "nations.region_id"}, 3),
    ]
    for name, kind, settings, _failing in cases:
        add_rule(owner, name, kind, **settings)
    for name, hours in [("stamp", 49), ("written", 47), ("moment", 49), ("day", 47)]:
        add_rule(owner, f"order.{name}", "freshness", max_age_hours=hours)
    now = datetime.fromtimestamp(newest.replace(tzinfo=UTC).timestamp() + 48 * 3600, UTC)
    monkeypatch.setattr(timezone, "now", lambda: now)

    assert check(owner, "store").summary == "Rules: 18. Could not be checked: 0."
    found = findings(owner)
    for name, kind, _settings, failing in cases:
        rule = found[f"{name} {kind}"]
        assert (name, rule.failing_rows, rule.status) == (name, failing, "failed" if failing else "passed")
    fresh = [found[f"order.{name} freshness"].status for name in ("stamp", "written", "moment", "day")]
    assert fresh == ["passed", "failed", "passed", "passed"]  # a day lasts until its end


def test_a_rule_must_suit_its_column(shop):
    add_rule(shop.omar, "orders.id", "unique")
    for name, kind, settings, field in [
        ("customers.name", "range", {"minimum": "1"}, "kind"),
        ("orders.amount", "freshness", {"max_age_hours": 1}, "kind"),
        ("orders.amount", "range", {}, "minimum"),
        ("orders.amount", "range", {"minimum": "0 OR 1"}, "minimum"),
        ("orders.amount", "range", {"minimum": "10", "maximum": "9"}, "maximum"),
        ("orders.ordered_on", "range", {"maximum": "2024-02-30"}, "maximum"),
        ("orders.amount", "accepted_values", {"values": ["1", "2); --"]}, "values"),
        ("customers.name", "accepted_values", {}, "values"),
        ("customers.name", "reference", {"target": "orders.id"}, "target_column"),
        ("orders.ordered_on", "freshness", {"max_age_hours": 0}, "max_age_hours"),
        ("orders.amount", "not_null", {"minimum": "1"}, "minimum"),
        ("orders.id", "unique", {}, "__all__"),
    ]:
        with pytest.raises(ValidationError) as refusal:
            add_rule(shop.omar, name, kind, **settings)
        assert list(refusal.value.message_dict) == [field]


def test_an_owner_who_sees_only_a_part_gets_neither_a_pass_nor_a_fail(shop):
    mina = promote(shop.mina)
    Grant.objects.create(
        user=mina.user, source=Source.objects.get(), table=column("customers.id").table, hide=["audit_note"]
    )
    add_rule(mina, "orders.amount", "range", maximum="100")  # true of the north
    add_rule(mina, "customers.email", "unique")  # false of the masks
    add_rule(mina, "customers.audit_note", "not_null")
    add_rule(mina, "customers.id", "reference", "orders.customer_id")
    add_rule(shop.omar, "customers.name", "freshness", max_age_hours=1)
    add_rule(shop.omar, "orders.ordered_on", "range", minimum="2024-01-01")
    add_rule(shop.root, "orders.id", "unique")
    shop.root.user.is_active = False
    shop.root.user.save()
    Column.objects.filter(name="ordered_on").update(kind="text")
    check(shop.omar)
    assert {name: (rule.status, rule.reason) for name, rule in findings(shop.omar).items()} == {
        name: ("unchecked", obstacle.label)
        for name, obstacle in {
            "orders.amount range": Obstacle.FILTERED,
            "customers.email unique": Obstacle.MASKED,
            "customers.audit_note not_null": Obstacle.NO_ACCESS,
            "customers.id reference": Obstacle.FILTERED,
            "customers.name freshness": Obstacle.NO_DATE,
            "orders.ordered_on range": Obstacle.UNFIT,
            "orders.id unique": Obstacle.NO_OWNER,
        }.items()
    }
    assert quality.scores_for(shop.omar, [column("orders.id").table_id]) == {}


def test_whoever_changes_a_rule_owns_it(shop):
    rule = add_rule(shop.omar, "orders.amount", "range", maximum="100", owner=shop.mina.user)
    check(shop.root)
    assert AuditRecord.objects.get(event="query_run").actor == "omar"
    assert curation.save(shop.root, rule).owner == shop.omar.user  # nothing has changed

    rule.maximum = "899"
    assert curation.save(shop.root, rule).owner == shop.root.user
    assert findings(shop.omar)["orders.amount range"].status == "pending"
    check(shop.root)
    assert findings(shop.omar)["orders.amount range"].status == "unchecked"
    assert curation.save(shop.omar, rule).owner == shop.omar.user  # taken over from one who cannot check it


def test_a_rule_that_changes_during_a_run_gets_no_result_from_it(shop, monkeypatch):
    add_rule(shop.omar, "orders.amount", "range", maximum="100")
    run_query = checking.gateway.run_query

    def changing(*arguments, **options):
        QualityRule.objects.update(maximum="1000")
        return run_query(*arguments, **options)

    monkeypatch.setattr(checking.gateway, "run_query", changing)
    check(shop.omar)
    assert not QualityCheck.objects.exists()


def test_only_the_first_rule_sets_a_schedule(shop):
    assert pipelines.list_pipelines(shop.omar, "quality") == []
    add_rule(shop.omar, "orders.id", "unique")
    (pipeline,) = pipelines.list_pipelines(shop.omar, "quality")
    assert pipeline.when == "daily 03:00"
    pipelines.set_schedule(shop.omar, pipeline.id, "")
    add_rule(shop.omar, "orders.id", "not_null")
    assert pipelines.get_pipeline(shop.omar, pipeline.id).when == ""


def test_history_is_bounded_and_an_outage_fails_the_run(shop, monkeypatch, tmp_path):
    monkeypatch.setattr(checking, "CHECKS_KEPT", 2)
    add_rule(shop.omar, "orders.id", "unique")
    add_rule(shop.omar, "orders.id", "not_null")
    check(shop.omar)
    check(shop.omar)
    (tmp_path / "shop.db").unlink()
    assert check(shop.omar).error_code == "source_unavailable"
    assert QualityCheck.objects.count() == 4
    assert {rule.reason for rule in findings(shop.omar).values()} == {Obstacle.UNAVAILABLE.label}


def test_a_failure_and_its_caveat_outlast_an_outage_of_any_length(shop, monkeypatch, tmp_path):
    monkeypatch.setattr(checking, "CHECKS_KEPT", 1)
    add_rule(shop.omar, "orders.amount", "range", maximum="100")
    check(shop.omar)
    (tmp_path / "shop.db").rename(tmp_path / "away.db")
    for _run in range(2):
        check(shop.omar)
        assert list(quality.caveats_for(access_of(shop.omar))) == [column("orders.id").table_id]
        rule = findings(shop.omar)["orders.amount range"]
        assert (rule.status, rule.failing_rows, rule.reason) == ("failed", 1, Obstacle.UNAVAILABLE.label)
    (tmp_path / "away.db").rename(tmp_path / "shop.db")
    change(f"sqlite:///{tmp_path}/shop.db", "UPDATE orders SET amount = 1")
    check(shop.omar)
    assert quality.caveats_for(access_of(shop.omar)) == {}


def drop(shop, tmp_path, script):
    change(f"sqlite:///{tmp_path}/shop.db", script)
    sync_source(shop.root, Source.objects.get())


HINDRANCES = {
    "column dropped": lambda *args: drop(*args, "ALTER TABLE orders DROP COLUMN amount"),
    "target dropped": lambda *args: drop(*args, "DROP TABLE marker_payroll"),
    "retyped": lambda *args: Column.objects.filter(name="amount").update(kind="text"),
    "owner gone": lambda *args: QualityRule.objects.filter(kind="range").update(owner=None),
    "never run": lambda shop, _path: add_rule(shop.omar, "orders.id", "not_null"),
}


@pytest.mark.parametrize("hindrance", HINDRANCES)
def test_a_table_with_a_rule_that_cannot_run_is_not_passing(shop, tmp_path, hindrance):
    change(f"sqlite:///{tmp_path}/shop.db", "INSERT INTO marker_payroll VALUES (2, 0), (3, 0)")
    add_rule(shop.omar, "orders.id", "unique")
    add_rule(shop.omar, "orders.amount", "range", minimum="0")
    add_rule(shop.omar, "orders.customer_id", "reference", "marker_payroll.id")
    check(shop.omar)
    assert [(each.status, each.percent) for each in quality.reports_for(shop.omar)] == [("passed", 100)]
    HINDRANCES[hindrance](shop, tmp_path)
    (report,) = quality.reports_for(shop.omar)
    assert (report.status, report.percent) == ("pending" if hindrance == "never run" else "unchecked", None)
    assert quality.scores_for(shop.omar, [report.table_id]) == {}


def test_a_dropped_column_is_named_only_to_those_who_saw_it(shop, tmp_path):
    add_rule(shop.omar, "customers.audit_note", "not_null")
    drop(shop, tmp_path, "ALTER TABLE customers DROP COLUMN audit_note")
    Grant.objects.update(hide=[])
    check(shop.omar)
    assert list(findings(shop.omar)) == ["customers.audit_note not_null"]
    assert list(findings(shop.mina)) == ["customers.(not shown) not_null"]


def test_a_steward_is_told_of_a_rule_that_cannot_run_on_a_column_that_they_cannot_read(shop):
    add_rule(shop.omar, "customers.id", "unique")
    add_rule(shop.omar, "customers.audit_note", "not_null")
    check(shop.omar)
    note = column("customers.audit_note")
    note.level = Level.RESTRICTED
    note.save()
    assert [(each.status, each.percent) for each in quality.reports_for(shop.omar)] == [("unchecked", None)]
    assert findings(shop.omar)["customers.(not shown) not_null"].reason == Obstacle.NO_ACCESS.label
    assert list(findings(shop.mina)) == ["customers.id unique"]
