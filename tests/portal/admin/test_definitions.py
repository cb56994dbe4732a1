"""The forms of metrics and dimensions, and their REST twins."""

import pytest

from catalog import snapshot
from catalog.info import Calendar
from catalog.models import Dimension, Entity, EntityKind, EntityTable, Metric
from governance import audit
from governance.models import Grant
from portal.admin.base import admin_url
from tests.portal.admin.world import column, table
from tests.support.forms import form_on


@pytest.fixture
def steward(world, client):
    client.force_login(world.steward.user)
    Metric.objects.filter(name="revenue").update(date_column=column("orders", "day"))
    return world.steward.user


def previewed(client, model, pk="", **values):
    return client.post(admin_url(model, "preview", id=pk), values)


def rows(page):
    return [rows for _preview, rows in page.context["previews"]]


def test_a_preview_runs_under_the_stewards_own_grants_and_saves_nothing(world, client, steward):
    values = {"formula": "revenue * 2", "source": world.shop.pk, "format_style": "currency", "currency": "USD"}
    page = previewed(client, Metric, **values)
    assert rows(page) == [[], []]
    assert "only its SQL is shown" in page.text
    assert "SUM(" in page.text

    Grant.objects.create(user=steward, source=world.shop, table=table("orders"), rows="id = 1", hide=["customer_id"])
    assert rows(previewed(client, Metric, **values)) == [[["$60.00"]], [["January 2025", "$60.00"]]]
    size = {"table": table("orders").pk, "expression": "CASE WHEN amount > 40 THEN 'large' ELSE '<i>small' END"}
    page = previewed(client, Dimension, **size)
    assert (rows(page), "<i>" in page.text) == ([[["<i>small"]]], False)
    for hidden in (column("orders", "customer_id"), column("customers", "region")):
        assert rows(previewed(client, Dimension, column=hidden.pk)) == [[]]
    edited = {"name": "revenue", "table": table("orders").pk, "aggregate": "MAX(amount) + 1"}
    assert rows(previewed(client, Metric, world.metric.pk, **edited)) == [[["31"]]]
    assert list(world.shop.metrics.values_list("aggregate", flat=True)) == ["SUM(amount)"]


def test_a_preview_names_faults_and_nothing_of_another_source(world, client, steward):
    assert "<b>Formula:</b> revenu does not" in previewed(client, Metric, formula="revenu", source=world.shop.pk).text
    for page in (
        previewed(client, Metric, formula="nope", source=world.payroll.pk),
        previewed(client, Metric, table=table("payroll_staff").pk, aggregate="COUNT(*)"),
        previewed(client, Metric, world.foreign_metric.pk),
    ):
        assert "payroll" not in page.text


def test_a_formula_is_saved_from_the_form_and_protects_its_input(world, client, steward):
    sent = form_on(client.get(admin_url(Metric, "add")), "formula") | {"name": "half", "formula": "revenue / 2"}
    assert client.post(admin_url(Metric, "add"), sent).status_code == 302
    half = Metric.objects.get(name="half")
    assert "revenue / 2" in client.get(admin_url(Metric, "change", half.pk)).text
    assert "break half" in client.post(admin_url(Metric, "delete", world.metric.pk), {"post": "yes"}, follow=True).text
    client.post(
        admin_url(Metric), {"action": "delete_selected", "post": "yes", "_selected_action": [half.pk, world.metric.pk]}
    )
    assert not world.shop.metrics.exists()


def test_rest_takes_formulas_expressions_and_the_calendar(world, client):
    client.force_login(world.admin.user)

    def send(method, path, **body):
        return getattr(client, method)(f"/api/v1/{path}", body, content_type="application/json")

    made = send("post", "metrics", name="half", source=world.shop.pk, formula="revenue / 2", decimals=1).json()
    assert (made["table"], made["format_style"], made["decimals"]) == (None, "number", 1)
    assert (
        send("post", "metrics", name="n", table=table("orders").pk, aggregate="COUNT(*)").json()["source"]
        == world.shop.pk
    )
    assert send("post", "metrics", name="nowhere", formula="revenue").status_code == 400
    assert send("post", "dimensions", name="big", table=table("orders").pk, expression="amount > 40").status_code == 201
    assert send("delete", f"metrics/{world.metric.pk}").status_code == 409
    assert send("patch", "calendar", week_start=8).status_code == 400
    assert send("patch", "calendar", week_start=7).json() == {"fiscal_year_start": 1, "week_start": 7}
    assert snapshot.current().sources["shop"].calendar == Calendar(1, 7)
    client.force_login(world.steward.user)
    assert send("patch", "calendar", week_start=1).status_code == 403


def test_a_folded_role_metric_keeps_its_address_and_its_history(world, client, steward, monkeypatch):
    kind = EntityKind.objects.create(source=world.shop, name="store")
    EntityTable.objects.create(
        entity=Entity.objects.create(kind=kind, key="w", name="W"), role="r", table=table("orders")
    )
    metric = Metric.objects.create(name="m", kind=kind, role="r", aggregate="COUNT(*)", role_metric_id=world.metric.pk)
    with monkeypatch.context() as patch:
        patch.setattr(Metric._meta, "model_name", "rolemetric")
        audit.record(
            world.steward, audit.Event.OBJECT_CHANGED, world.metric, source_id=world.shop.pk, reason="Long ago"
        )
    assert "Long ago" in client.get(admin_url(Metric, "history", metric.pk)).text
    assert "Long ago" not in client.get(admin_url(Metric, "history", world.metric.pk)).text
    sent = client.patch(
        f"/api/v1/role-metrics/{world.metric.pk}", {"date_column": "day"}, content_type="application/json"
    )
    assert (sent.json()["id"], sent.json()["date_column"]) == (metric.pk, "day")
    assert [each["name"] for each in client.get("/api/v1/role-metrics").json()["results"]] == ["m"]
