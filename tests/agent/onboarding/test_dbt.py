import io
import json

import pytest
from django.core.exceptions import ValidationError
from django.core.management import call_command

from agent.onboarding import dbt
from catalog.errors import Invalid, Refused
from catalog.models import Column, Join, Table
from governance import curation
from governance.models import AuditRecord
from governance.workbench.models.quality import QualityRule
from tests.support.asking import client_of


def model(name, **more):
    return {"resource_type": "model", "name": name, "schema": "dev", **more}


def generic(name, on, column, config=None, **arguments):
    kwargs = {"column_name": column, "model": f"{{{{ get_where_subquery({on}) }}}}", **arguments}
    test = {"name": name, "kwargs": kwargs}
    return {"resource_type": "test", "name": f"{name}_{column}", "test_metadata": test, "config": config or {}}


ORDERS, PEOPLE = "ref('orders')", "ref('people')"
KEY = {"type": "foreign_key", "to": "source('raw', 'goods')", "to_columns": ["id"]}
NODES = [
    model("orders", description="One basket", columns={"STATUS": {"description": "상태"}, "gone": {}}),
    model("people", alias="Customers", description="Who buys"),
    model("order_items", columns={"product_id": {"constraints": [KEY]}}),
    model("products", config={"materialized": "ephemeral"}, description="Never built"),
    generic("relationships", ORDERS, "customer_id", arguments={"to": PEOPLE, "field": "id"}),
    generic("relationships", ORDERS, "status", to=PEOPLE, field="city"),
    generic("accepted_values", "source('raw', 'goods')", "name", values=["Bun", "Pie"]),
    generic("not_null", ORDERS, "shipped_date", {"where": "status = 'sent'"}),
    generic("unique", PEOPLE, "email"),
    generic("is_even", PEOPLE, "id"),
]
RAW = {"resource_type": "source", "source_name": "raw", "schema": "main"}
FRESH = {"loaded_at_field": "order_date", "freshness": {"warn_after": {"count": 2, "period": "day"}}}
MANIFEST = json.dumps(
    {
        "metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"},
        "nodes": {f"node.{number}": node for number, node in enumerate(NODES)},
        "sources": {"source.a": RAW | {"name": "goods", "identifier": "products"}},
        "disabled": {"model.old": [model("old")]},
    }
).encode()


def upload(bakery, data=MANIFEST, **options):
    body = {"manifest": io.BytesIO(data), **options}
    return client_of(bakery.root).post(f"/api/v1/sources/{bakery.source.pk}/dbt", body).json()


def test_the_preview_says_what_is_left_out_and_importing_twice_changes_nothing(bakery):
    preview = upload(bakery)
    assert {entry["subject"]: entry["text"] for entry in preview["entries"] if entry["action"] == "skip"} == {
        "orders.gone": "orders has no column named gone.",
        "products": "products is ephemeral, so it has no table.",
        "old": "It is disabled in dbt.",
        "not_null_shipped_date": "It covers only some rows, and a quality rule covers all.",
        "is_even_id": "No quality rule does what the test is_even does.",
        "orders(status) → customers(city)": (
            "It becomes no join, as its target is neither a primary key nor tested as unique."
        ),
    }
    assert not QualityRule.objects.exists()

    assert upload(bakery, apply=True, previewed=preview["fingerprint"])["saved"] == 10
    assert Column.objects.get(name="status").description == "상태"
    assert {(join.columns[0], join.target.name) for join in Join.objects.all()} == {
        ("customer_id", "customers"),
        ("product_id", "products"),
    }
    assert {
        (rule.column.name, rule.kind, *rule.values) for rule in QualityRule.objects.filter(owner=bakery.root.user)
    } == {
        ("customer_id", "reference"),
        ("product_id", "reference"),
        ("status", "reference"),
        ("email", "unique"),
        ("name", "accepted_values", "Bun", "Pie"),
    }
    records = AuditRecord.objects.filter(event__startswith="object_").count()
    assert upload(bakery, apply=True, replace=True)["saved"] == 0
    assert AuditRecord.objects.filter(event__startswith="object_").count() == records


def test_curated_text_is_replaced_only_on_request_and_as_previewed(bakery, client):
    orders, stale = Table.objects.filter(name="orders"), upload(bakery)["fingerprint"]
    orders.update(description="Ours")
    assert upload(bakery, apply=True, replace=True, previewed=stale)["code"] == "conflict"
    upload(bakery, apply=True)
    assert orders.get().description == "Ours"

    client.force_login(bakery.root.user)
    address = f"/admin/quick-start/{bakery.source.pk}/dbt/"
    page = client.post(address, {"manifest": io.BytesIO(MANIFEST)})
    assert "<del>Ours</del> <ins>One basket</ins>" in page.text
    client.post(
        address, {"manifest": io.BytesIO(MANIFEST), "previewed": page.context["plan"].fingerprint, "replace": 1}
    )
    assert orders.get().description == "One basket"


def test_changes_past_the_limit_are_counted_and_left_for_the_next_import(bakery, client, monkeypatch):
    monkeypatch.setattr("agent.onboarding.dbt.plans.MAX_CHANGES", 4)
    Table.objects.filter(name="orders").update(description="Ours")
    client.force_login(bakery.root.user)
    address = f"/admin/quick-start/{bakery.source.pk}/dbt/"
    preview = client.post(address, {"manifest": io.BytesIO(MANIFEST)})
    confirmed = {"manifest": io.BytesIO(MANIFEST), "previewed": preview.context["plan"].fingerprint}
    done = client.post(address, confirmed, follow=True)
    assert all("Import the file again for the other 6." in page.text for page in (preview, done))

    imports = [upload(bakery, apply=True) for _ in range(3)]
    assert [(each["saved"], each["postponed"]) for each in imports] == [(4, 2), (1, 0), (0, 0)]
    assert (Join.objects.count(), QualityRule.objects.count()) == (2, 5)
    assert Table.objects.get(name="orders").description == "Ours"


def test_a_failure_midway_saves_nothing(bakery, monkeypatch):
    def clean(join):
        raise ValidationError("No.")

    monkeypatch.setattr(Join, "clean", clean)
    assert upload(bakery, apply=True)["code"] == "invalid"
    assert not Table.objects.exclude(description="").exists()


def test_many_changes_are_each_on_record_and_cost_few_queries(bakery, django_assert_max_num_queries):
    columns = list(Column.objects.select_related("table__source"))
    for column in columns:
        column.description = "New"
    with pytest.raises(Refused):
        curation.save_all(bakery.sam, bakery.source, columns)
    with django_assert_max_num_queries(5 * len(columns) + 5):  # the row, the revision, and three for the trail
        curation.save_all(bakery.root, bakery.source, columns)
    records = AuditRecord.objects.filter(event="object_changed", source_id=bakery.source.pk, details__contains="New")
    assert records.count() == Column.objects.filter(description="New").count() == len(columns)


def test_the_command_imports_a_sources_freshness(bakery, tmp_path, monkeypatch):
    monkeypatch.setattr("portal.management.commands.dbt.migrate", lambda: None)
    manifest = json.loads(MANIFEST) | {"nodes": {}, "sources": {"source.o": RAW | {"name": "orders", "config": FRESH}}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest), encoding="utf-16")
    call_command("dbt", tmp_path / "manifest.json", source="bakery", user="root", apply=True, stdout=io.StringIO())
    assert QualityRule.objects.get(column__name="order_date").max_age_hours == 48


@pytest.mark.parametrize(
    "data", [b"", b"[]", b"\xff{", b"[" * 9999, MANIFEST[:-9], MANIFEST.replace(b"/manifest/", b"/catalog/")], ids=len
)
def test_another_file_is_refused(data):
    with pytest.raises(Invalid, match="not a dbt manifest"):
        dbt.read_manifest(io.BytesIO(data))


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("agent.onboarding.dbt.manifest.MAX_MEGABYTES", 0)
    with pytest.raises(Invalid, match="at most"):
        dbt.read_manifest(io.BytesIO(MANIFEST))
