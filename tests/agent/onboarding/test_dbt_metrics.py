import copy
import io
import json

import pytest
from django.core.management import call_command

from agent.models import DbtDefinition
from catalog.models import Dimension, Join, Metric, Source, Table
from governance import curation
from governance.models import AuditRecord, Grant
from tests.agent.onboarding.conftest import BAKERY
from tests.support.asking import apply_workspace, client_of

DAY = {
    "name": "ordered",
    "type": "time",
    "expr": "cast(order_date as date)",
    "type_params": {"time_granularity": "day"},
}
CUSTOMERS = {
    "name": "customers",
    "node_relation": {"alias": "customers", "schema_name": "main", "database": "dev"},
    "entities": [{"name": "user", "type": "primary", "expr": "id"}],
    "dimensions": [{"name": "city", "type": "categorical", "expr": None}],
}
ORDERS = {
    "name": "orders",
    "node_relation": {"alias": "orders", "schema_name": "main", "database": "dev"},
    "defaults": {"agg_time_dimension": "ordered"},
    "entities": [
        {"name": "order", "type": "primary", "expr": "id"},
        {"name": "user", "type": "foreign", "expr": "customer_id"},
    ],
    "dimensions": [DAY, {"name": "shipped", "type": "categorical", "expr": "shipped_date is not null"}],
}
IN_OSLO = "{{ Dimension('user__city') }} = 'Oslo' and {{ Entity('user') }} is not null"


def metric(name, kind, where=None, **parameters):
    filters = where and {"where_filters": [{"where_sql_template": where}]}
    return {"name": name, "type": kind, "filter": filters, "type_params": parameters}


def simple(name, where=None, agg="sum", expr="1"):
    return metric(name, "simple", where, expr=expr, metric_aggregation_params={"semantic_model": "orders", "agg": agg})


def derived(name, expr, *inputs):
    return metric(name, "derived", expr=expr, metrics=[{"name": each} for each in inputs])


def project(spec="newer", *more):
    def counting(name, where=None):
        return simple(name, where) if spec == "newer" else metric(name, "simple", where, measure={"name": "one"})

    base = (
        {"cumulative_type_params": {"metric": {"name": "orders"}}} if spec == "newer" else {"measure": {"name": "one"}}
    )
    measures = [{"name": "one", "agg": "sum", "expr": 1}] if spec == "older" else []
    metrics = [
        metric("oslo_share", "ratio", numerator={"name": "orders", "filter": IN_OSLO}, denominator={"name": "orders"}),
        counting("orders") | {"label": "Baskets", "description": "All orders"},
        counting("oslo_orders", IN_OSLO),
        derived("other_orders", "orders - oslo_orders", "orders", "oslo_orders"),
        metric("orders_so_far", "cumulative", **base),
        *more,
    ]
    return copy.deepcopy({"semantic_models": [CUSTOMERS, ORDERS | {"measures": measures}], "metrics": metrics})


def as_manifest(semantic, version=12):
    sections = {name: {f"{name}.{each['name']}": each for each in listed} for name, listed in semantic.items()}
    metadata = {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/manifest/v{version}.json"}
    return {"metadata": metadata, "nodes": {}, **sections}


def as_file(manifest):
    return io.BytesIO(json.dumps(manifest).encode())


def upload(world, manifest, **options):
    body = {"manifest": as_file(manifest), "apply": True, **options}
    return client_of(world.root).post(f"/api/v1/sources/{world.source.pk}/dbt", body).json()


def listed(plan, action):
    return {entry["subject"]: entry["text"] for entry in plan["entries"] if entry["action"] == action}


def figures(world, *metrics, **query):
    Grant.objects.get_or_create(user=world.root.user, source=world.source)
    answer = client_of(world.root).post("/api/v1/metrics/query", {"metric": metrics, **query}, format="json").json()
    assert "rows" in answer, answer
    return [[*row[: -len(metrics)], *map(float, row[-len(metrics) :])] for row in answer["rows"]]


def check_figures(world):
    assert figures(world, "Baskets", "oslo_orders", "other_orders", "oslo_share", "orders_so_far") == [
        [2, 1, 1, 0.5, 2]
    ]
    assert figures(world, "orders", group_by=["user__city"], grain="year") == [
        ["2024-01-01", "Oslo", 1],
        ["2025-01-01", "Bergen", 1],
    ]


@pytest.mark.parametrize(
    ("spec", "form"), [("older", dict), ("older", as_manifest), ("newer", dict), ("newer", as_manifest)]
)
def test_either_file_in_either_spec_gives_metrics_that_answer(bakery, spec, form):
    plan = upload(bakery, form(project(spec)))
    assert (listed(plan, "skip"), plan["saved"]) == ({}, plan["counts"]["add"])
    check_figures(bakery)
    assert upload(bakery, form(project(spec)))["saved"] == 0


@pytest.mark.slow
def test_a_project_imports_into_mysql_whose_database_has_another_name(db, tmp_path, mysql):
    workspace = {
        "sources": [{"name": "bakery", "url": mysql.create(BAKERY)}],
        "users": [{"name": "root", "role": "admin"}],
    }
    world = apply_workspace(workspace, tmp_path)
    world.source = Source.objects.get()
    assert listed(upload(world, project("older")), "skip") == {}
    check_figures(world)


def test_a_preview_saves_nothing_and_says_what_the_import_does(bakery, client):
    records, manifest = (
        AuditRecord.objects.filter(event__startswith="object_"),
        project("newer", simple("bad", expr="gone")),
    )
    before, preview = records.count(), upload(bakery, manifest, apply=False)
    assert records.count() == before
    assert not any(model.objects.exists() for model in (Metric, Dimension, Join, DbtDefinition))
    client.force_login(bakery.root.user)
    page = client.post(f"/admin/quick-start/{bakery.source.pk}/dbt/", {"manifest": as_file(manifest)})
    assert "Metric: SUM(1)" in page.text
    assert upload(bakery, project(), previewed=preview["fingerprint"])["code"] == "conflict"
    assert not Metric.objects.exists()
    assert upload(bakery, manifest, previewed=preview["fingerprint"])["entries"] == preview["entries"]


def test_what_is_not_imported_is_listed_with_its_reason_and_stops_nothing_else(bakery):
    manifest = project(
        "newer",
        {"name": "shapeless", "type": "simple", "type_params": []},
        simple("misspelt", expr="gone"),
        simple("worded", expr="status"),
        simple("lost", "{{ Dimension('user__planet') }} = 'Mars'"),
        derived("doubled", "misspelt * 2", "misspelt"),
        simple("rendered", "{{ env_var('HOME') }} = 'x'"),
        derived("hen", "egg", "egg"),
        derived("egg", "hen", "hen"),
        simple("orders", agg="max"),
        simple("x" * 101),
        simple("nul\0"),
        7,
    )
    manifest["semantic_models"][0]["dimensions"].append({"name": "listed", "expr": []})
    manifest["semantic_models"].append({"name": "far", "node_relation": {"alias": "far"}})
    reasons = {
        "shapeless": "malformed (type_params",
        "#17": "malformed",
        "customers.listed": "malformed (expr",
        "far": "has no table far",
        "misspelt": "orders has no column named gone",
        "worded": "status",
        "lost": "user__planet",
        "doubled": "built on misspelt",
        "rendered": "Jinja other than",
        "egg": "hen → egg → hen",
        "hen": "built on egg",
        "orders": "defines it twice",
        "x" * 101: "at most 100 characters",
        "nul\0": "NUL",
        "weekly": "saved query",
    }
    skipped = listed(upload(bakery, manifest | {"saved_queries": [{"name": "weekly"}]}), "skip")
    assert skipped.keys() == reasons.keys()
    assert {name: skipped[name] for name, reason in reasons.items() if reason not in skipped[name]} == {}
    check_figures(bakery)


def test_a_malformed_node_stops_nothing_else(bakery):
    nodes = {"model.a": {"name": 1}, "model.b": {"resource_type": "model", "name": "orders", "description": "Baskets"}}
    assert list(listed(upload(bakery, as_manifest({}) | {"nodes": nodes}), "skip")) == ["model.a"]
    assert Table.objects.get(name="orders").description == "Baskets"


def test_an_old_manifest_is_called_that(bakery):
    old = as_manifest({"metrics": [{"name": "revenue", "calculation_method": "sum"}]}, version=9)
    assert "too old" in listed(upload(bakery, old), "skip")["revenue"]
    assert upload(bakery, {"nodes": {}, "macros": {}})["code"] == "manifest_too_old"


def edit(bakery, name, **values):
    found = Metric.objects.get(name=name)
    for key, value in values.items():
        setattr(found, key, value)
    curation.save(bakery.root, found)


def test_importing_again_takes_dbts_changes_and_keeps_a_stewards(bakery, tmp_path, monkeypatch):
    upload(bakery, project())
    edit(bakery, "orders", synonyms=["Baskets", "주문"], unit="bags", description="Ours")
    edit(bakery, "oslo_orders", aggregate="COUNT(*)")
    changed = project()
    changed["metrics"][1] = simple("orders", expr="10") | {"label": "Carts", "description": "Tenfold"}
    changed["semantic_models"][0]["dimensions"][0]["expr"] = "upper(city)"
    (tmp_path / "semantic_manifest.json").write_text(json.dumps(changed))
    monkeypatch.setattr("portal.management.commands.dbt.migrate", lambda: None)
    printed = io.StringIO()
    call_command("dbt", tmp_path / "semantic_manifest.json", source="bakery", user="root", apply=True, stdout=printed)
    assert (
        "Changed in dbt: 2\n  customers.user__city  city  →  upper(city)\n  orders  SUM(1)  →  SUM(10)"
        in printed.getvalue()
    )
    orders = Metric.objects.get(name="orders")
    assert (orders.synonyms, orders.unit, orders.description) == (["주문", "Carts"], "bags", "Ours")
    assert Metric.objects.get(name="oslo_orders").aggregate == "COUNT(*)"
    assert sorted(figures(bakery, "주문", group_by=["city"])) == [["BERGEN", 10], ["OSLO", 10]]

    changed["metrics"][2] = simple("oslo_orders", expr="2")
    assert listed(upload(bakery, changed), "replace") == {"orders": "Tenfold", "oslo_orders": "SUM(2)"}
    assert Metric.objects.get(name="oslo_orders").aggregate == "COUNT(*)"
    assert upload(bakery, changed, replace=True)["saved"] == 2


def test_a_stewards_namesake_is_neither_replaced_nor_built_on_without_a_request(bakery):
    curation.save(bakery.root, Metric(name="Orders", table=Table.objects.get(name="order_items"), aggregate="COUNT(*)"))
    assert listed(upload(bakery, project()), "replace").keys() == {
        "orders",
        "oslo_share",
        "other_orders",
        "orders_so_far",
    }
    assert set(Metric.objects.values_list("name", "table__name")) == {
        ("Orders", "order_items"),
        ("oslo_orders", "orders"),
    }
    upload(bakery, project(), replace=True, previewed=upload(bakery, project(), apply=False)["fingerprint"])
    check_figures(bakery)


def test_an_entity_names_the_join_that_is_there(bakery):
    orders, customers = Table.objects.get(name="orders"), Table.objects.get(name="customers")
    curation.save(bakery.root, Join(table=orders, columns=["customer_id"], target=customers, target_columns=["id"]))
    upload(bakery, project())
    assert Join.objects.get().name == "user"


def test_a_filter_on_the_metrics_own_time_takes_its_grain(bakery):
    upload(bakery, project("newer", simple("last_year", "{{ TimeDimension('metric_time', 'year') }} = '2024-01-01'")))
    assert figures(bakery, "last_year") == [[1]]


def test_a_change_outside_the_sql_is_shown(bakery):
    upload(bakery, project())
    changed = project()
    changed["metrics"][1]["type_params"]["fill_nulls_with"] = 0
    assert listed(upload(bakery, changed), "update") == {"orders": "value when empty: 0"}
