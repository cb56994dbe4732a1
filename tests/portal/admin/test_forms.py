import re
from pathlib import Path

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from agent.models import ChatModel, Thread
from catalog.models import Dimension, Metric, Source, Table
from governance.identity.api_tokens import create_token, token_user
from governance.models import ApiToken, AuditRecord, Grant, User
from governance.sources import services as sources
from portal.admin.base import admin_url
from tests.portal.admin.world import SHOP, column, last_record, table
from tests.support.programs import free_port
from tests.support.shop import sqlite_url

PERSON = {"role": "user", "clearance": 1, "is_active": "on"}
MODEL = {"provider": "openai", "name": "m", "ceiling": 1, "priority": 1, "enabled": "on"}


def errors(page):
    return page.context["adminform"].form.errors


def notes(page):
    return [(message.level_tag, str(message)) for message in page.context["messages"]]


def choices(table_name, **chosen):
    return {f"columns-{c.pk}": chosen.get(c.name, "shown") for c in table(table_name).columns.all()}


def inline(prefix, rows):
    counts = {f"{prefix}-TOTAL_FORMS": len(rows), f"{prefix}-INITIAL_FORMS": sum("id" in row for row in rows)}
    return counts | {f"{prefix}-{n}-{name}": value for n, row in enumerate(rows) for name, value in row.items()}


def test_an_empty_installation_gets_a_queryable_source_through_forms_alone(db, client, tmp_path):
    admin = User.objects.create(username="admin", role="admin")
    client.force_login(admin)

    def next_step():
        return client.get("/admin/").context["next_step"].link

    def query():
        body = {"source": "shop", "sql": "SELECT * FROM customers"}
        return client.post("/api/v1/query", body, content_type="application/json").json()

    client.post(next_step(), {"name": "shop", "url": sqlite_url(tmp_path / "shop.db", SHOP), "_save": ""})
    source = Source.objects.get()
    assert admin_url(Source, "sync", source.pk) in client.get(next_step()).text
    page = client.post(admin_url(Source, "sync", source.pk), follow=True)
    assert page.request["PATH_INFO"] == next_step() == f"/admin/quick-start/{source.pk}/"
    assert query()["code"] == "unknown_source"
    metric = {"name": "revenue", "synonyms": "sales, 매출", "table": table("orders").pk, "aggregate": "SUM(amount)"}
    client.post(admin_url(Metric, "add"), metric)
    assert Metric.objects.get().synonyms == ["sales", "매출"]

    client.post(admin_url(Group, "add"), {"name": "analysts"})
    group = Group.objects.get().pk
    terms = {"group": group, "source": source.pk, "table": table("customers").pk, "rows": "region = :region"}
    client.post(next_step(), terms | choices("customers", note="hidden", name="full"))
    page = client.post(next_step(), PERSON | {"username": "mina", "groups": [group], "attributes": "region = north"})
    link = page.context["link"]
    client.post(next_step(), MODEL)
    assert client.get("/admin/").context["steps_done"] == 6

    client.logout()
    assert 'type="password"' in client.get(link, follow=True).text
    client.force_login(User.objects.get(username="mina"))
    assert query()["rows"] == [[1, "***", "north"]]


def test_a_wrong_url_is_an_error_on_its_field_and_is_not_shown_again(world, client):
    for url in ("hush", f"postgresql://me:hush@127.0.0.1:{free_port()}/shop"):
        page = client.post(admin_url(Source, "add"), {"name": "new", "url": url})
        assert list(errors(page)) == ["url"]
        assert "hush" not in page.text
    assert not AuditRecord.objects.filter(details__contains="hush").exists()
    assert Source.objects.count() == 2


def test_a_source_that_is_down_is_a_message_and_an_empty_url_keeps_the_old(world, client):
    (world.folder / "shop.db").unlink()
    for view in ("test", "sync"):
        page = client.post(admin_url(Source, view, world.shop.pk), follow=True)
        assert [level for level, _ in notes(page)] == ["error"]
    client.post(admin_url(Source, "change", world.shop.pk), {"name": "store", "url": ""})
    assert Source.objects.get(name="store").url == world.shop.url


@pytest.mark.django_db(transaction=True)
def test_credentials_are_in_no_file_or_page_and_no_transaction_waits_on_a_source(world, client, postgres, monkeypatch):
    held = []
    for name in ("engine_for", "read_schema"):
        real = getattr(sources, name)
        monkeypatch.setattr(sources, name, lambda url, real=real: held.append(connection.in_atomic_block) or real(url))
    url = postgres.create("CREATE TABLE t (id int)").replace("postgres@", "postgres:hushword@")
    pages = [client.post(admin_url(Source, "add"), {"name": "pg", "url": url, "_save": ""}, follow=True)]
    source = Source.objects.get(name="pg")
    pages += [client.post(admin_url(Source, view, source.pk), follow=True) for view in ("test", "sync")]
    pages += [client.post(admin_url(ChatModel, "add"), MODEL | {"api_key": "hushword", "_save": ""}, follow=True)]
    pages += [client.get(url) for url in (admin_url(Source), "/api/v1/sources", "/api/v1/models")]
    assert (source.url, source.tables.count(), ChatModel.objects.get().api_key) == (url, 1, "hushword")
    assert set(held) == {False}
    file = Path(connection.settings_dict["NAME"])
    stored = [path.read_bytes() for path in file.parent.glob(f"{file.name}*")]
    assert not any(b"hushword" in content for content in [*stored, *(page.content for page in pages)])


def test_a_grant_shows_no_column_that_its_author_did_not_see(world, client):
    terms = {"group": world.group.pk, "source": world.shop.pk, "table": table("customers").pk}
    page = client.post(admin_url(Grant, "add"), terms | choices("orders"))
    assert list(errors(page)) == ["columns"]
    assert f'name="columns-{column("customers", "note").pk}"' in page.text
    page = client.post(admin_url(Grant, "add"), terms | choices("customers", note="hidden") | {"rows": "nope = 1"})
    assert list(errors(page)) == ["rows"]
    assert page.text.count('value="hidden" checked') == 1


def test_saving_a_grant_as_it_is_shown_changes_nothing(world, client):
    terms = {
        "hide": ["note", "id"],
        "mask": {"name": "partial"},
        "reveal": ["region", "*"],
        "rows": "id > 0\nAND 1 = 1",
    }
    grant = Grant.objects.create(group=world.group, source=world.shop, table=table("customers"), **terms)
    url, records = admin_url(Grant, "change", grant.pk), AuditRecord.objects.count()
    shown = dict(re.findall(r'name="(columns-\d+)" value="(\w+)" checked', client.get(url).text))
    form = {"group": grant.group_id, "source": grant.source_id, "table": grant.table_id, "reveal_all": "on"}
    assert client.post(url, form | shown | {"rows": "id > 0\r\nAND 1 = 1"}).status_code == 302
    assert AuditRecord.objects.count() == records


def test_a_grant_that_a_sync_closed_is_flagged(world, client):
    grant = Grant.objects.create(group=world.group, source=world.shop, table=table("customers"), hide=["note"])
    sqlite_url(world.folder / "shop.db", "ALTER TABLE customers RENAME note TO memo")
    assert "warning" in dict(notes(client.post(admin_url(Source, "sync", world.shop.pk), follow=True)))
    page = client.get(admin_url(Grant, state="closed"))
    assert list(page.context["cl"].result_list) == [grant]
    assert "customers has no column named note." in page.text


def test_inline_changes_are_audited_one_by_one(world, client):
    client.force_login(world.steward.user)
    rows = [{"id": column("orders", "amount").pk, "description": "In won", "level": 3}]
    client.post(admin_url(Table, "change", table("orders").pk), {"level": 1} | inline("columns", rows))
    assert last_record()[1]["after"] == {"description": "In won", "level": "restricted"}
    rows = [{"id": world.value.pk, "value": "north", "DELETE": "on"}, {"value": "south", "names": "남부, the south"}]
    form = {"name": "region", "column": world.dimension.column_id} | inline("values", rows)
    client.post(admin_url(Dimension, "change", world.dimension.pk), form)
    assert list(world.dimension.values.values_list("value", "names")) == [("south", ["남부", "the south"])]
    assert [record.event for record in AuditRecord.objects.all()[:2]] == ["object_created", "object_deleted"]


def test_the_last_admin_is_kept_with_a_message_and_a_bulk_delete_is_all_or_nothing(world, client):
    page = client.post(admin_url(User, "change", world.admin.user.pk), PERSON | {"username": "admin"})
    assert list(errors(page)) == ["role"]
    chosen = [User.objects.create(username="aaron").pk, world.admin.user.pk]
    form = {"action": "delete_selected", "_selected_action": chosen, "post": "yes"}
    page = client.post(admin_url(User), form, follow=True)
    assert notes(page) == [("error", "This is the last active admin. Make someone else an admin first.")]
    assert User.objects.filter(pk__in=chosen).count() == 2


def test_deleting_takes_dependants_along_and_names_no_thread(world, client):
    Thread.objects.create(user=world.user.user, title="my private question")
    for obj in (world.user.user, world.group, world.shop):
        url = admin_url(type(obj), "delete", obj.pk)
        assert "private question" not in client.get(url).text
        client.post(url, {"post": "yes"})
        assert not type(obj).objects.filter(pk=obj.pk).exists()
    assert last_record()[1]["removed"]["catalog.Table"] == 2
    assert not Thread.objects.exists()


def test_the_delete_page_counts_each_dependant_once(world, client):
    counts = client.get(admin_url(Source, "delete", world.payroll.pk)).context["model_count"]
    assert {str(name): count for name, count in counts} == {
        "value names": 1,
        **dict.fromkeys(["sources", "tables", "joins", "metrics", "dimensions", "grants", "pipeline schedules"], 1),
        "columns": 2,
    }


def test_a_korean_synonym_can_be_searched(world, client):
    Dimension.objects.filter(name="region").update(synonyms=["지역"])
    assert list(client.get(admin_url(Dimension, q="지역")).context["cl"].result_list) == [world.dimension]


def test_a_revoked_token_stops_working(world, client):
    token, secret = create_token(world.admin, world.user.user, "ci")
    client.post(admin_url(ApiToken, "revoke", token.pk))
    assert (token_user(secret), last_record()[0]) == (None, "token_revoked")


def test_a_model_keeps_its_key_only_at_its_address(world, client):
    url = admin_url(ChatModel, "change", ChatModel.objects.create(provider="openai", name="m", api_key="sk-1").pk)
    for change, key in [
        ({"name": "n"}, "sk-1"),
        ({"base_url": "http://127.0.0.1/v1"}, ""),
        ({"provider": "google", "api_key": "sk-2"}, "sk-2"),
        ({"provider": "anthropic"}, ""),
    ]:
        client.post(url, MODEL | change)
        assert ChatModel.objects.get().api_key == key


def test_the_models_page_says_which_is_in_use_and_tests_it(world, client, model):
    assert "In use: openai:scripted, from the variable STEWARD_MODEL" in client.get(admin_url(ChatModel)).text
    added = ChatModel.objects.create(provider="openai", name="mine", base_url=model.url)
    assert "In use: openai:mine, from this list" in client.get(admin_url(ChatModel)).text
    assert [level for level, _ in notes(client.post(admin_url(ChatModel, "test", added.pk), follow=True))] == ["error"]
    assert model.requests[0]["model"] == "mine"


def test_the_delete_button_is_one_translated_phrase(world, client):
    page = client.get(admin_url(Source, "change", Source.objects.first().pk), headers={"Accept-Language": "ko"})
    assert re.findall(r'/delete/"[^>]*>\s*([^<]*?)\s*<', page.text) == ["데이터 소스 삭제"]


def test_korean_pages_show_times_on_the_24_hour_clock(world, client):
    Source.objects.update(synced_at="2024-03-05T20:44:00Z")
    assert "2024-03-05 20:44" in client.get("/admin/catalog/source/", headers={"Accept-Language": "ko"}).text
