import csv
import io
from datetime import UTC, datetime, timedelta
from unittest import mock

from asgiref.sync import async_to_sync
from django.utils import timezone

from catalog.fields import Level
from catalog.models import Document, Table
from governance import audit, curation
from governance.compliance import audit_trail
from governance.models import AuditRecord, Grant
from portal.admin.base import admin_url
from portal.admin.trail import AuditRecordAdmin, NearPages
from tests.portal.admin.world import column, last_record, table
from tests.support.asking import client_of


@async_to_sync
async def rows_of(response):
    text = b"".join([chunk async for chunk in response]).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def test_a_steward_reads_their_own_records_and_their_sources_and_a_user_none(world):
    steward = client_of(world.steward)
    found = steward.get("/api/v1/audit").json()["results"]
    assert {(r["actor"], r["source_id"]) for r in found} == {("steward", None), ("admin", world.shop.pk)}
    foreign = AuditRecord.objects.filter(source_id=world.payroll.pk).first()
    assert steward.get(f"/api/v1/audit/{foreign.pk}").status_code == 404
    assert client_of(world.user).get("/api/v1/audit").status_code == 403


def test_rest_filters_and_pages(world):
    admin = client_of(world.admin)

    def names(**query):
        return [record["object_name"] for record in admin.get("/api/v1/audit", query).json()["results"]]

    assert names(event="source_synced", actor="admin", door="admin", since="2020-01-01") == ["payroll", "shop"]
    assert names(event="source_synced", after=0, page_size=1) == ["shop"]
    assert (names(search="payroll_staff"), names(until="2020-01-01")) == (["payroll"], [])
    assert admin.get("/api/v1/audit", {"since": "soon"}).status_code == 400


def test_the_export_follows_the_filters_is_recorded_and_holds_no_formula(world, client, monkeypatch):
    monkeypatch.setattr("governance.audit.trail.BATCH", 2)
    world.group.name = "=1+1"
    audit.record(world.admin, audit.Event.SOURCE_SYNCED, world.group)
    today = str(timezone.localdate())
    filters = {"event": "source_synced", "actor": "admin", "door": "", "at_from": today, "at_to": today}
    assert len(client.get(admin_url(AuditRecord, **filters)).context["cl"].result_list) == 3
    response = client.get(admin_url(AuditRecord, "export", **filters))
    assert last_record() == ("trail_exported", {"filters": filters})
    assert [row["object_name"] for row in rows_of(response)] == ["shop", "payroll", "'=1+1"]
    assert client.get(admin_url(AuditRecord, "export", at_to="soon")).status_code == 302
    client.force_login(world.steward.user)
    assert {row["object_name"] for row in rows_of(client.get(admin_url(AuditRecord, "export")))} == {"shop"}


def test_a_long_trail_is_counted_only_some_pages_ahead_and_can_be_paged_to_its_end(world, client, monkeypatch):
    monkeypatch.setattr(AuditRecordAdmin, "list_per_page", 1)
    monkeypatch.setattr(NearPages, "AHEAD", 3)
    total = AuditRecord.objects.count()
    first, last = client.get(admin_url(AuditRecord)), client.get(admin_url(AuditRecord, p=total))
    assert (first.context["cl"].result_count, "- 3+" in first.text) == (3, True)
    assert (last.context["cl"].result_count, f"- {total}+" in last.text) == (total, False)
    assert [record.number for record in last.context["cl"].result_list] == [1]


def test_the_day_filter_takes_whole_days_of_the_workspaces_time_zone(world, client, settings):
    settings.TIME_ZONE = "Asia/Seoul"
    midnight, tick = datetime(2020, 3, 1, 15, tzinfo=UTC), timedelta(microseconds=1)
    for at in (midnight - tick, midnight, midnight + timedelta(1) - tick, midnight + timedelta(1)):
        with mock.patch("django.utils.timezone.now", return_value=at):
            audit.record(world.admin, audit.Event.QUERY_RUN)
    listed = client.get(admin_url(AuditRecord, at_from="2020-03-02", at_to="2020-03-02")).context["cl"].result_list
    assert [record.at for record in listed] == [midnight + timedelta(1) - tick, midnight]
    assert client.get(admin_url(AuditRecord, at_from="0001-01-01")).status_code == 302


def test_a_tables_history_shows_before_and_after_of_its_columns_too(world, client):
    for name, of in (("note", "customers"), ("amount", "orders")):
        changed = column(of, name)
        changed.description = f"<b>{name}</b>"
        curation.save(world.steward, changed)
    history = admin_url(Table, "history", table("customers").pk)
    assert history in client.get(admin_url(Table, "change", table("customers").pk)).text
    page = client.get(history).text
    assert ("&lt;b&gt;note" in page, "amount" in page) == (True, False)
    client.force_login(world.steward.user)
    assert client.get(admin_url(Grant, "history", world.grant.pk)).status_code == 403


def test_each_403_is_recorded_once_with_its_actor_door_and_request(world, client):
    autocomplete = "/admin/autocomplete/?app_label=governance&model_name=grant&field_name=user"
    for visitor, url, door in [
        (world.user, "/admin/login/", "admin"),
        (world.steward, autocomplete, "admin"),
        (world.steward, admin_url(Grant), "admin"),
        (world.steward, "/api/v1/grants", "rest"),
    ]:
        client.force_login(visitor.user)
        before = AuditRecord.objects.count()
        assert client.get(url).status_code == 403
        record = AuditRecord.objects.get(number__gt=before)
        assert (record.event, record.actor, record.door) == ("request_refused", visitor.user.username, door)
        assert len(record.request_id) == 32


def test_a_documents_earlier_records_are_hidden_from_a_steward_once_it_is(world):
    document = curation.save(world.admin, Document(title="Plans", text="MARKER", source=world.shop))
    assert audit_trail.visible_records(world.steward).filter(details__contains="MARKER").exists()
    document.level = Level.RESTRICTED
    curation.save(world.admin, document)
    assert not audit_trail.visible_records(world.steward).filter(details__contains="MARKER").exists()
