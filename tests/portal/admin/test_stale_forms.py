import pytest
from django.contrib import admin
from django.contrib.auth.models import Group

from catalog.models import Column, Dimension, Metric, Source, Table, ValueName
from governance.models import Grant, User
from governance.sources import services as sources
from governance.workbench import pipelines
from portal.admin.base import admin_url
from portal.admin.curated import CuratedAdmin, CuratedInline
from tests.portal.admin.world import SHOP, column, table
from tests.support.forms import form_on
from tests.support.shop import sqlite_url


def opened(client, obj):
    url = admin_url(type(obj), "change", obj.pk)
    return url, form_on(client.get(url))


def told(page):
    assert page.status_code == 200
    return " ".join(page.context["adminform"].form.non_field_errors())


def test_an_older_form_does_not_reactivate_a_user(world, client):
    url, older = opened(client, world.user.user)
    client.post(url, {name: value for name, value in older.items() if name != "is_active"})

    for _attempt in range(2):  # the second is a reload
        page = client.post(url, older | {"email": "new@example.com"})
        assert "Active is now “No”." in told(page)
        assert User.objects.filter(username="user", is_active=False, email="").exists()

    assert client.post(url, form_on(page)).status_code == 302
    assert User.objects.filter(username="user", is_active=False, email="new@example.com").exists()


def test_a_field_that_both_changed_keeps_what_was_typed_and_tells_the_other_value(world, client):
    url, older = opened(client, world.metric)
    client.post(url, older | {"aggregate": "SUM(amount) * 2", "description": "<b>net</b>"})
    page = client.post(url, older | {"aggregate": "SUM(amount) * 3"})
    assert "“SUM(amount) * 2”. You changed it too" in told(page)
    assert "<b>net</b>" not in page.text
    assert Metric.objects.get(name="revenue").aggregate == "SUM(amount) * 2"
    client.post(url, form_on(page))
    assert Metric.objects.filter(aggregate="SUM(amount) * 3", description="<b>net</b>").exists()


def test_a_double_click_is_no_conflict(world, client):
    url, form = opened(client, world.metric)
    assert [client.post(url, form | {"description": "a\r\nb"}).status_code for _click in range(2)] == [302, 302]


def test_a_form_that_came_back_with_an_error_still_notices(world, client):
    url, form = opened(client, world.metric)
    again = form_on(client.post(url, form | {"aggregate": "SUM(nothing)"}))
    Metric.objects.update(description="newer")
    assert "“newer”" in told(client.post(url, again | {"aggregate": "SUM(id)"}))


def test_an_older_grant_does_not_unhide_a_column(world, client):
    grant = Grant.objects.create(group=world.group, source=world.shop, table=table("customers"))
    url, older = opened(client, grant)
    Grant.objects.filter(pk=grant.pk).update(hide=["note"])
    page = client.post(url, older | {f"columns-{column('customers', 'name').pk}": "full"})
    assert "note is now “Hidden”" in told(page)
    client.post(url, form_on(page))
    grant.refresh_from_db()
    assert (grant.hide, grant.mask) == (["note"], {"name": "full"})


def test_a_change_from_the_other_side_of_a_relation_counts(world, client):
    world.group.user_set.add(world.user.user)
    url, older = opened(client, world.group)
    world.user.user.groups.set([])
    world.steward.user.groups.set([world.group])
    page = client.post(url, older | {"name": "renamed"})
    assert "Members is now “steward”" in told(page)
    client.post(url, form_on(page))
    assert [user.username for user in Group.objects.get(name="renamed").user_set.all()] == ["steward"]


def test_an_inline_row_is_not_undone_though_it_has_moved_to_another_page(world, client, monkeypatch):
    monkeypatch.setattr(CuratedInline, "per_page", 2)
    url, older = opened(client, table("customers"))
    Column.objects.filter(pk=column("customers", "name").pk).update(level=3, position=9)
    page = client.post(url, older | {"columns-0-description": "the key"})
    assert "customers.name, Security level is now “Restricted”" in told(page)
    assert client.post(url, form_on(page)).status_code == 302
    assert (column("customers", "id").description, column("customers", "name").level) == ("the key", 3)


def test_inline_rows_that_were_deleted_or_added_meanwhile_stay_so_unless_edited(world, client):
    for value in ("south", "west"):
        ValueName.objects.create(dimension=world.dimension, value=value, names=[f"{value}ern"])
    url, older = opened(client, world.dimension)
    rows = next(name for name in older if name.endswith("-TOTAL_FORMS")).removesuffix("-TOTAL_FORMS")
    ValueName.objects.filter(value__in=["north", "south"]).delete()
    ValueName.objects.create(dimension=world.dimension, value="east", names=["동부"])
    page = client.post(url, older | {f"{rows}-1-names": "남부", f"{rows}-2-names": "서부"})
    assert "“north” has been deleted. Value names: “south” has been deleted. You changed it" in told(page)
    assert client.post(url, form_on(page)).status_code == 302
    stored = ValueName.objects.filter(dimension=world.dimension).values_list("value", "names")
    assert dict(stored) == {"east": ["동부"], "south": ["남부"], "west": ["서부"]}


def test_an_edit_made_while_a_source_connects_is_not_undone(world, transactional_db, client, monkeypatch):
    url, form = opened(client, world.shop)
    connect = sources._connect_if_new

    def slowly(source):
        Source.objects.filter(pk=source.pk).update(description="newer")
        connect(source)

    monkeypatch.setattr(sources, "_connect_if_new", slowly)
    assert "“newer”" in told(client.post(url, form | {"url": sqlite_url(world.folder / "other.db", SHOP)}))
    assert Source.objects.get(name="shop").description == "newer"


def test_an_untouched_form_saves_and_every_editable_page_is_covered(world, client):
    for model in (User, Group, Source, Table, Column, Metric, Dimension, Grant):
        assert client.post(*opened(client, model.objects.order_by("pk").first())).status_code == 302
    request = client.get("/admin/").wsgi_request
    for page in admin.site._registry.values():
        assert isinstance(page, CuratedAdmin) or not page.has_change_permission(request)
        assert not page.list_editable  # such a list would need the comparison too


@pytest.mark.parametrize("damaged", ["{", "[1]", "3"])
def test_a_damaged_form_saves_nothing(world, client, damaged):
    url, form = opened(client, world.metric)
    assert "arrived damaged" in client.post(url, form | {"_seen": damaged, "name": "other"}, follow=True).text
    assert Metric.objects.filter(name="revenue").exists()


def test_an_older_page_does_not_undo_a_schedule(world, client):
    pipeline = f"sync:{world.shop.pk}"
    older = form_on(client.get(url := f"/pipelines/{pipeline}"))
    pipelines.set_schedule(world.admin, pipeline, "hourly")
    page = client.post(url, older | {"when": "daily 06:30"})
    assert "Schedule is now “hourly”" in page.text
    assert pipelines.get_pipeline(world.admin, pipeline).when == "hourly"
    client.post(url, form_on(page))
    assert pipelines.get_pipeline(world.admin, pipeline).when == "daily 06:30"


def test_a_saved_query_is_changed_only_if_it_is_as_expected(world, client):
    def send(method, url, **body):
        return getattr(client, method)(url, body, content_type="application/json")

    Grant.objects.create(user=world.admin.user, source=world.shop)
    url = "/api/v1/saved-queries"
    url += f"/{send('post', url, name='q', source='shop', sql='SELECT 1').json()['id']}"
    read = {"source": "shop", "sql": "SELECT 1"}
    assert send("patch", url, name="renamed").status_code == 200
    assert [send("patch", url, sql="SELECT 2", expected=read).status_code for _click in range(2)] == [200, 200]
    refused = send("patch", url, sql="SELECT 3", expected=read)
    assert (refused.status_code, refused.json()["code"]) == (409, "edit_conflict")
    assert client.get(url).json()["sql"] == "SELECT 2"
