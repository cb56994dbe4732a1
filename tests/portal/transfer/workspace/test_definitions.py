import pytest
import yaml
from django.core.management import CommandError

from catalog import snapshot
from catalog.info import Calendar
from catalog.models import Metric
from governance.actors import Actor
from portal.transfer.workspace.exporting import export_workspace

BACKWARDS = """
metrics:
  - {source: shop, name: share, formula: northern / orders.total + takings * 0}
  - {source: shop, name: northern, formula: "filtered(orders.total, region = 'north')"}
  - {source: shop, name: total, table: orders, aggregate: SUM(amount)}
  - {source: shop, name: total, table: products, aggregate: COUNT(*)}
  - {source: shop, name: takings, kind: store, role: sales, aggregate: SUM(amount), role_date_column: ordered_on}
dimensions: [{source: shop, name: region, table: Customers, column: region, via: [buyer]}]
joins: [{source: shop, table: orders, columns: [customer_id], target: Customers, name: buyer}]
entities: [{source: shop, kind: store, key: web, name: Web, tables: {sales: orders}}]
entity_kinds: [{source: shop, name: store}]
calendar: {fiscal_year_start: 4, week_start: Sunday}
"""


def test_entries_name_each_other_in_any_order_and_export_whole(apply, shop):
    apply(BACKWARDS)
    assert snapshot.current().sources["shop"].calendar == Calendar(4, 7)
    assert "0 created, 0 changed, 0 removed" in apply(BACKWARDS)
    text, notes = export_workspace(Actor.operator())
    assert (notes, [len(yaml.safe_load(text)[key]) for key in ("metrics", "role_metrics")]) == ([], [4, 1])
    assert "0 created, 0 changed, 0 removed" in apply(text)

    apply("""
metrics:
  - {source: shop, name: northern, formula: share * 2}
  - {source: shop, name: share, formula: orders.total}
""")
    assert Metric.objects.get(name="northern").formula == "share * 2"


@pytest.mark.parametrize(
    ("entries", "fault"),
    [
        ("{source: shop, name: a, formula: b}, {source: shop, name: b, formula: a}", r"\[0\].formula: .*a → b → a"),
        ("{source: shop, name: a, formula: share}, {source: shop, name: b, formula: shar}", r"\[1\].formula: shar "),
        ("{source: shop, name: total, table: orders, aggregate: COUNT(*)}, " * 2, r"\[1\].name: .*twice"),
        ("{source: shop, name: takings, table: orders, aggregate: COUNT(*)}", r"\[0\]: This would break share"),
    ],
)
def test_a_fault_is_reported_at_its_entry_and_nothing_is_kept(apply, shop, entries, fault):
    apply(BACKWARDS)
    stored = list(Metric.objects.values())
    with pytest.raises(CommandError, match=f"metrics{fault}"):
        apply(f"metrics: [{entries}]")
    assert list(Metric.objects.values()) == stored


def test_a_formula_on_a_suspended_metric_is_left_out_of_the_export(apply, shop):
    apply(BACKWARDS)
    Metric.objects.filter(name="takings").update(state="suspended")
    assert "built on takings" in " ".join(export_workspace(Actor.operator())[1])
