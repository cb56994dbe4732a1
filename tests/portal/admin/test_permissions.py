import pytest
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from agent.incidents.models import Service
from agent.models import ChatModel
from agent.models.evaluation import EvaluationRun
from catalog.models import (
    AnalyticPath,
    Calendar,
    Column,
    Dimension,
    Document,
    Entity,
    EntityKind,
    Instructions,
    Join,
    Metric,
    PersonalColumn,
    Source,
    Table,
    Term,
)
from fewshot.models import EvaluationCase, EvaluationSet, Example, ExampleSettings
from governance.actors import Actor, EntryPoint
from governance.approvals.access_requests import request_access
from governance.identity.api_tokens import create_token
from governance.models import ApiToken, ApprovalRequest, AuditRecord, Grant, User
from governance.workbench.models.delivery import Delivery, Notification
from governance.workbench.models.quality import QualityRule
from portal.admin.base import admin_url
from tests.portal.admin.world import column, last_record, table

STEWARDS_READ = [Source, Table, Column, Join, Metric, Dimension, Term, Document, Example, ApprovalRequest, AuditRecord]
STEWARDS_READ += [
    Instructions,
    AnalyticPath,
    EntityKind,
    Entity,
    QualityRule,
    EvaluationSet,
    EvaluationCase,
    EvaluationRun,
]
ADMINS_ONLY = [Calendar, Grant, User, Group, ApiToken, ChatModel, ExampleSettings, Service, Delivery]
KOREAN = {"Accept-Language": "ko"}


def suggestions(client, model, field, **query):
    query |= {"app_label": model._meta.app_label, "model_name": model._meta.model_name, "field_name": field}
    return [found["text"] for found in client.get("/admin/autocomplete/", query).json()["results"]]


def test_these_tests_cover_every_page():
    assert set(admin.site._registry) == {*STEWARDS_READ, *ADMINS_ONLY, PersonalColumn}


def test_a_plain_user_and_a_stranger_get_no_page(world, client):
    client.force_login(world.user.user)
    for visitor in (client, Client()):
        for model in STEWARDS_READ + ADMINS_ONLY:
            assert visitor.get(admin_url(model)).url.startswith("/admin/login/")
        assert visitor.post(admin_url(Source, "sync", world.shop.pk)).url.startswith("/admin/login/")


def test_a_steward_meets_no_name_from_another_source_and_no_url(world, client):
    client.force_login(world.steward.user)
    pages = [admin_url(model) for model in STEWARDS_READ] + [
        "/admin/",
        admin_url(Source, "change", world.shop.pk),
        admin_url(Metric, "add", table=table("payroll_staff").pk),
        admin_url(Table, source=world.payroll.pk),
        admin_url(Metric, "change", world.foreign_metric.pk),
        admin_url(Metric, "history", world.foreign_metric.pk),
        admin_url(AuditRecord, "change", AuditRecord.objects.filter(source_id=world.payroll.pk).first().pk),
    ]
    for url in pages:
        page = client.get(url, follow=True)
        assert (page.status_code, "payroll" in page.text, "shop.db" in page.text) == (200, False, False), url
    assert suggestions(client, Metric, "table") == ["shop: customers", "shop: orders"]
    assert suggestions(client, Dimension, "column", term="payroll") == []
    assert suggestions(client, Grant, "source") == ["shop"]


def test_a_steward_is_refused_what_is_for_admins_and_it_is_recorded(world, client):
    client.force_login(world.steward.user)
    for model in ADMINS_ONLY:
        assert client.get(admin_url(model)).status_code == 403
    assert client.get(admin_url(Grant, "columns", table=table("payroll_staff").pk)).status_code == 403
    token, _ = create_token(world.admin, world.admin.user, "ci")
    for url in (
        *(admin_url(Source, view, world.shop.pk) for view in ("change", "delete", "test", "sync")),
        admin_url(User, "invite", world.admin.user.pk),
        admin_url(ApiToken, "revoke", token.pk),
    ):
        records = AuditRecord.objects.count()
        assert client.post(url, {"post": "yes"}).status_code == 403
        assert (AuditRecord.objects.count(), last_record()[0]) == (records + 1, "request_refused")


def test_a_steward_cannot_write_into_another_source(world, client):
    client.force_login(world.steward.user)
    page = client.post(admin_url(Metric, "add"), {"name": "m", "table": table("payroll_staff").pk, "aggregate": "1"})
    assert list(page.context["adminform"].form.errors) == ["table"]
    both = [world.metric.pk, world.foreign_metric.pk]
    client.post(admin_url(Metric), {"action": "delete_selected", "_selected_action": both, "post": "yes"})
    assert list(Metric.objects.all()) == [world.foreign_metric]
    assert last_record()[0] == "object_deleted"


def test_buttons_need_a_post_with_its_csrf_token(world):
    client = Client(enforce_csrf_checks=True)
    client.force_login(world.admin.user)
    records = AuditRecord.objects.count()
    for url in (admin_url(Source, "sync", world.shop.pk), admin_url(User, "invite", world.user.user.pk)):
        assert (client.get(url).status_code, client.post(url).status_code) == (405, 403)
    assert [record.event for record in AuditRecord.objects.filter(number__gt=records)] == ["request_refused"] * 2


def test_nobody_edits_the_audit_trail(world, client):
    for view in ("change", "delete"):
        assert client.post(admin_url(AuditRecord, view, 1), {"post": "yes"}).status_code == 403


def test_autocomplete_narrows_to_the_chosen_source_or_table(world, client):
    assert suggestions(client, Grant, "table", source=world.payroll.pk) == ["payroll: payroll_staff"]
    assert suggestions(client, Join, "target", table=table("orders").pk) == ["shop: customers", "shop: orders"]
    region = column("customers", "region").pk
    assert suggestions(client, Dimension, "key_column", column=region, term="id") == ["shop: customers.id"]


@pytest.mark.parametrize("typed", ["customers.region", "shop: customers.reg", "main.customers.region"])
def test_a_column_is_found_as_it_is_written(world, client, typed):
    assert suggestions(client, Dimension, "column", term=typed) == ["shop: customers.region"]
    listed = client.get("/admin/catalog/personalcolumn/", {"q": typed}).context["cl"].result_list
    assert list(listed) == [column("customers", "region")]


def add_rows(world, n):
    source = Source.objects.create(name=f"s{n}", url="sqlite:////absent", engine="sqlite")
    made = Table.objects.create(source=source, schema="main", name="t")
    key = Column.objects.create(table=made, name="id", position=1)
    user, group = User.objects.create(username=f"u{n}"), Group.objects.create(name=f"g{n}")
    user.groups.add(group)
    Join.objects.create(table=made, columns=["id"], target=made, target_columns=["id"])
    Metric.objects.create(name="m", table=made, aggregate="COUNT(*)")
    Dimension.objects.create(name="d", column=key)
    AnalyticPath.objects.create(name="p", table=made)
    kind = EntityKind.objects.create(source=source, name="k")
    Entity.objects.create(kind=kind, key="e", name="e").tables.create(role="r", table=made)
    Metric.objects.create(kind=kind, role="r", name="m", aggregate="COUNT(*)")
    Grant.objects.create(user=user, source=source, table=made, hide=["gone"])
    Term.objects.create(name="t", definition="d", source=source)
    Example.objects.create(source=source, question="q", sql="SELECT id FROM t")
    Instructions.objects.create(source=source, text="t")
    Document.objects.create(title="t", text="d", source=source)
    request_access(Actor(user, EntryPoint.PAGE), "shop", "orders", "To count them.")
    ChatModel.objects.create(provider="openai", name="m")
    create_token(world.admin, user, "t")
    QualityRule.objects.create(column=key, kind="unique", owner=user)
    cases = EvaluationSet.objects.create(name=f"e{n}")
    for writer in (world.admin.user, user):  # the admin has no grant here, so only their own case opens
        cases.cases.create(source=source, question=f"q{writer.pk}", gold_sql=["SELECT id FROM t"], written_by=writer)
    run = cases.runs.create(name=cases.name, user=user, started_by=world.admin.user)
    run.results.create(source=source, question="q", level=0)
    Service.objects.create(name=f"v{n}", repository="/absent")
    Notification.objects.create(user=user, kind="alert", key="k", title="t").deliveries.create(channel="email")


@pytest.mark.slow
@pytest.mark.parametrize("model", STEWARDS_READ + ADMINS_ONLY)
def test_a_longer_list_takes_no_more_queries_and_its_rows_open(world, client, model):
    assert client.get(admin_url(model), follow=True, headers=KOREAN).status_code == 200
    counts = []
    for n in range(2):
        add_rows(world, n)
        client.get(admin_url(model), follow=True, headers=KOREAN)  # reads the changed catalog, once for all pages
        with CaptureQueriesContext(connection) as queries:
            assert client.get(admin_url(model), follow=True).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert client.get(admin_url(model, "change", model.objects.first().pk)).status_code == 200
