"""Metrics, dimensions and joins that name each other."""

import pytest
from django.core.exceptions import ValidationError

from catalog import snapshot
from catalog.errors import Conflict, Invalid
from catalog.models import Dimension, Entity, EntityKind, EntityTable, Join, Metric
from governance import approvals, curation
from governance.approvals.metric_proposals import propose_metric
from governance.models import AuditRecord
from tests.portal.admin.world import build_world, column, table


@pytest.fixture
def world(db, tmp_path):
    world = build_world(tmp_path)
    world.save = lambda obj, **values: curation.save(world.steward, changed(obj, **values))
    world.formula = lambda name, formula: world.save(Metric(name=name, source=world.shop, formula=formula))
    world.save(world.metric, date_column=column("orders", "day"))
    world.orders = world.save(on_orders("order count"))
    return world


def changed(obj, **values):
    for name, value in values.items():
        setattr(obj, name, value)
    return obj


def on_orders(name="m", **values):
    return Metric(**{"name": name, "table": table("orders"), "aggregate": "COUNT(*)"} | values)


def faults(world, obj, **values):
    records = AuditRecord.objects.count()
    with pytest.raises(ValidationError) as raised:
        world.save(obj, **values)
    assert AuditRecord.objects.count() == records
    return {name: " ".join(messages) for name, messages in raised.value.message_dict.items()}


def test_each_fault_lands_on_its_field(world):
    def formula(text, **values):
        return Metric(**{"name": "m", "source": world.shop, "formula": text} | values)

    def region(**values):
        return Dimension(**{"name": "d", "column": column("customers", "region")} | values)

    cases = [
        (formula("revenu / 2"), "formula", "revenue"),
        (formula("m + 1"), "formula", "itself"),
        (formula("SUM(revenue)"), "formula", "no aggregate"),
        (formula("(revenue"), "formula", "syntax"),
        (formula("revenue + (SELECT 1)"), "formula", ""),
        (formula("load_extension(revenue)"), "formula", "load_extension"),
        (formula("filtered(revenue, load_extension(amount) = 1)"), "formula", "load_extension"),
        (formula("filtered(revenue, nope = 1)"), "formula", "nope"),
        (formula("ago(order count, '1 year')"), "formula", "no date column"),
        (formula("revenue", source=None), "source", "Choose the source"),
        (formula("revenue", filter="amount > 1"), "filter", "Leave it empty"),
        (formula("revenue", name="Order_Count"), "name", "order count already"),
        (on_orders("REVENUE"), "name", "revenue already"),
        (on_orders(filter="metric_by(revenue, region) > load_extension(1)"), "filter", "load_extension"),
        (on_orders(filter="regio = 'north'"), "filter", "regio"),
        (on_orders(balance="last"), "balance", "date column"),
        (on_orders(balance="last", date_column=column("orders", "day"), balance_per=["x"]), "balance_per", "no column"),
        (on_orders(format_style="currency"), "currency", "USD"),
        (on_orders(format_style="currency", currency="$"), "currency", "USD"),
        (on_orders(role="sales"), "role", "on a table"),
        (region(via=["nope"]), "via", "orders.customer_id"),
        (region(column=column("orders", "id"), via=["orders.customer_id"]), "via", "do not lead"),
        (region(expression="upper(region)"), "expression", "either"),
        (region(column=None, expression="upper(region)"), "table", "Choose the table"),
        (region(column=None, table=table("orders"), expression="SUM(amount)"), "expression", "each row"),
        (region(column=None, table=table("orders"), expression="load_extension(id)"), "expression", "load_extension"),
    ]
    for obj, field, words in cases:
        found = faults(world, obj)
        assert list(found) == [field], (vars(obj), found)
        assert words in found[field]


def test_a_cycle_is_named(world):
    first = world.formula("a", "revenue * 2")
    world.formula("b", "a + 1")
    assert "a → b → a" in faults(world, first, formula="b - 1")["formula"]


def test_a_rename_is_written_wherever_the_name_stands_for_it(world):
    amount = world.save(on_orders("amount", aggregate="SUM(amount)"))
    world.formula("large", "filtered(amount, amount > 40 AND region = 'amount') / order count + orders.amount")
    world.formula("twice", "large + AMOUNT")
    world.save(on_orders("loyal", filter="metric_by(amount, region) > amount"))
    Metric.objects.filter(name="twice").update(state="suspended")
    world.save(amount, name="net-amount")
    world.save(world.orders, name="주문")
    world.save(world.dimension, name="area")
    texts = {each.name: each.formula or each.filter for each in Metric.objects.exclude(formula="", filter="")}
    assert texts == {
        "large": """filtered("net-amount", amount > 40 AND area = 'amount') / 주문 + orders."net-amount\"""",
        "twice": 'large + "net-amount"',
        "loyal": 'metric_by("net-amount", area) > amount',
    }
    assert AuditRecord.objects.filter(object_name="twice", event="object_changed").count() == 1


def test_a_rename_to_another_tables_name_is_qualified(world):
    world.save(Metric(name="count", table=table("customers"), aggregate="COUNT(*)"))
    ratio = world.formula("ratio", 'revenue / "order count"')
    world.save(world.orders, name="count")
    ratio.refresh_from_db()
    assert ratio.formula == 'revenue / "orders.count"'


def test_a_join_keeps_its_paths_through_a_rename_and_cannot_be_taken_from_them(world):
    join = world.save(table("orders").joins.get(), name="buyer")
    world.save(world.dimension, via=["buyer"])
    world.save(join, name="customer")
    assert (Dimension.objects.get(name="region").via, Join.objects.get(pk=join.pk).curated) == (["customer"], True)
    assert "break region" in faults(world, join, name="")["__all__"]
    with pytest.raises(Conflict, match="break region"):
        curation.delete(world.steward, join)


def test_what_would_break_or_redirect_a_formula_is_refused_by_its_name(world):
    growth = world.formula("growth", "revenue - ago(filtered(Revenue, region = 'north'), '1 year')")
    namesake = Metric(name="revenue", table=table("customers"), aggregate="COUNT(*)")
    assert "break growth" in faults(world, namesake)["name"]
    nearer = Dimension(name="region", column=column("orders", "customer_id"))
    assert "a name in growth" in faults(world, nearer)["name"]
    assert "break growth" in faults(world, world.metric, date_column=None)["__all__"]
    world.metric.refresh_from_db()
    for used in (world.metric, world.dimension, table("orders").joins.get()):
        with pytest.raises(Conflict, match="break growth"):
            curation.delete(world.steward, used)
    moved = {"table": table("payroll_staff"), "aggregate": "COUNT(*)", "date_column": None}
    with pytest.raises(ValidationError, match="break growth"):
        curation.save(world.admin, changed(Metric.objects.get(name="revenue"), **moved))

    world.save(world.metric, aggregate="SUM(amount) * 2", filter="region <> 'south'")
    with curation.batch():
        curation.delete(world.steward, world.metric)
        curation.delete(world.steward, growth)
    assert not Metric.objects.filter(name__in=["growth", "revenue"]).exists()


def test_a_batch_is_checked_at_its_end(world):
    curation.save_all(world.steward, world.shop, [Metric(name="a", source=world.shop, formula="b * 2"), on_orders("b")])
    with pytest.raises(Invalid, match=r"^c: d does not name"):
        curation.save_all(world.steward, world.shop, [Metric(name="c", source=world.shop, formula="d")])
    assert not Metric.objects.filter(name="c").exists()


def test_a_formula_can_be_built_on_a_metric_of_entities(world):
    kind = world.save(EntityKind(source=world.shop, name="store"))
    web = world.save(Entity(kind=kind, key="web", name="Web"))
    world.save(EntityTable(entity=web, role="sales", table=table("orders")))
    world.save(Metric(name="takings", kind=kind, role="sales", aggregate="SUM(amount)", role_date_column="DAY"))
    world.formula("takings to date", "cumulative(takings)")
    assert [each.name for each in snapshot.current().sources["shop"].role_metrics] == ["takings"]
    assert list(faults(world, Metric(name="Takings", kind=kind, role="sales", aggregate="COUNT(*)"))) == ["name"]
    with pytest.raises(Conflict, match="break takings to date"):
        curation.delete(world.steward, kind)


def test_a_formula_is_reviewed_like_any_metric(world):
    values = {"name": "basket", "source": world.shop, "formula": "revenue / order count", "format_style": "percent"}
    request = propose_metric(world.steward, Metric(**values))
    assert request.after == values | {"source": "shop"}
    approvals.approve(world.admin, request.pk)
    assert Metric.objects.get(name="basket").formula == values["formula"]


def test_a_proposal_from_before_the_new_fields_can_be_approved(world):
    request = propose_metric(world.steward, changed(world.metric, aggregate="MAX(amount)"))
    old = {"name", "synonyms", "table", "aggregate", "filter", "date_column", "date_format", "description"}
    request.payload = {side: {name: values[name] for name in old} for side, values in request.payload.items()}
    request.save()
    approvals.approve(world.admin, request.pk)
    assert Metric.objects.get(name="revenue").aggregate == "MAX(amount)"
