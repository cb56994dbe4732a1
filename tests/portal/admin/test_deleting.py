import pytest
from django.apps import apps
from django.utils import timezone

from agent.incidents.models import Incident, Service
from agent.models import Thread
from catalog.models import Source
from fewshot.models import EvaluationCase, EvaluationSet
from governance.models import User
from governance.workbench import pipelines
from governance.workbench.models.marts import Mart
from governance.workbench.models.queries import SavedQuery
from portal.admin import deleting
from portal.admin.base import admin_url


@pytest.fixture
def owned(world):
    user = world.user.user
    Mart.objects.create(name="weekly_sales", owner=user, source=world.shop, sql="SELECT 1").groups.add(world.group)
    SavedQuery.objects.create(name="private plan", owner=user, source=world.shop, sql="SELECT 1")
    Thread.objects.create(user=user, title="private thought")


def confirmation(client, obj):
    page = client.get(admin_url(type(obj), "delete", obj.pk))
    return page.text, dict(page.context["model_count"])


def test_deleting_a_user_names_their_marts_and_only_counts_what_is_private(world, owned, client):
    text, counts = confirmation(client, world.user.user)
    assert counts == {"users": 1, "data marts": 1, "shares of data marts": 1, "saved queries": 1, "threads": 1}
    assert "weekly_sales" in text
    assert "private" not in text.split('id="content"')[1]


def test_deleting_several_lists_the_same(world, owned, client):
    page = client.post(admin_url(User), {"action": "delete_selected", "_selected_action": [world.user.user.pk]})
    assert "weekly_sales" in page.text
    assert dict(page.context["model_count"])["saved queries"] == 1


def test_deleting_a_source_lists_its_marts_queries_and_schedules(world, owned, client):
    pipelines.set_schedule(world.admin, f"sync:{world.shop.pk}", "hourly")
    text, counts = confirmation(client, Source.objects.get(name="shop"))
    assert counts.items() >= {"data marts": 1, "saved queries": 1, "metrics": 1, "tables": 2}.items()
    assert counts["pipeline schedules"] >= 1
    assert "revenue" in text
    assert "private plan" not in text


def test_deleting_a_group_counts_the_shares_that_end(world, owned, client):
    assert confirmation(client, world.group)[1] == {"groups": 1, "grants": 1, "shares of data marts": 1}


def test_deleting_a_service_lists_its_incidents(world, client):
    service = Service.objects.create(name="billing")
    Incident.objects.create(service=service, title="KeyError in checkout", last_seen=timezone.now())
    text, counts = confirmation(client, service)
    assert counts["incidents"] == 1
    assert str(Incident.objects.get()) in text


def test_a_steward_is_not_told_the_names_in_another_source(world, client):
    cases = EvaluationSet.objects.create(name="mixed")
    for source in (world.shop, world.payroll):
        EvaluationCase.objects.create(set=cases, source=source, question=f"{source.name} size?")
    client.force_login(world.steward.user)
    text, counts = confirmation(client, cases)
    assert counts["evaluation cases"] == 2
    assert "payroll" not in text


def test_the_tables_of_kinds_name_real_models():
    labels = {model._meta.label for model in apps.get_models(include_auto_created=True)}
    assert labels >= deleting.UNLISTED | deleting.TITLES.keys()
