from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db import connection
from django.utils import timezone

from agent.models import ChatModel
from catalog.errors import Conflict, NotFound, Refused, Unavailable
from catalog.fields import Level
from catalog.models import Dimension, Join, Metric, Source, Table
from governance import curation
from governance.curation.grants import closed_grants
from governance.models import AuditRecord, Grant, User
from governance.sources import services as sources
from tests.portal.admin.world import SHOP, build_world, column, last_record, table
from tests.support.shop import sqlite_url


@pytest.fixture
def world(db, tmp_path):
    return build_world(tmp_path)


def faults(actor, obj):
    records = AuditRecord.objects.count()
    with pytest.raises(ValidationError) as raised:
        curation.save(actor, obj)
    assert AuditRecord.objects.count() == records
    return set(raised.value.message_dict)


def test_a_change_is_audited_with_before_and_after_and_no_change_is_not(world):
    orders = table("orders")
    orders.description, orders.level = "One row a sale", 2
    curation.save(world.steward, orders)
    records = AuditRecord.objects.count()
    curation.save(world.steward, orders)
    curation.save(world.admin, world.shop, relations={"stewards": [world.steward.user]})
    assert AuditRecord.objects.count() == records
    assert last_record() == (
        "object_changed",
        {
            "before": {"description": "", "level": "internal"},
            "after": {"description": "One row a sale", "level": "confidential"},
        },
    )
    assert AuditRecord.objects.first().source_id == world.shop.pk


def test_secrets_are_audited_only_as_changed(world):
    world.shop.url = sqlite_url(world.folder / "moved.db", SHOP)
    curation.save(world.admin, world.shop)
    assert last_record()[1] == {"before": {}, "after": {"url": "changed"}}
    world.user.user.set_password("correct horse")
    curation.save(world.admin, world.user.user)
    assert last_record()[1] == {"before": {}, "after": {"password": "changed"}}
    curation.delete(world.admin, curation.save(world.admin, ChatModel(provider="openai", name="m", api_key="sk-x1")))
    assert not AuditRecord.objects.filter(details__regex="sk-x1|[.]db|md5").exists()


def test_a_steward_edits_only_within_their_sources(world):
    assert list(curation.editable(world.steward, Metric)) == [world.metric]
    assert not curation.editable(world.user, Metric)
    with pytest.raises(NotFound):
        curation.delete(world.steward, world.foreign_metric)
    world.foreign_metric.table = table("orders")
    with pytest.raises(NotFound):
        curation.save(world.steward, world.foreign_metric)
    world.metric.table, world.metric.aggregate = table("payroll_staff"), "COUNT(*)"
    with pytest.raises(Refused):
        curation.save(world.steward, world.metric)


def test_only_admins_edit_sources_grants_people_and_models(world):
    model = ChatModel.objects.create(provider="openai", name="m")
    for obj in (world.shop, world.grant, world.steward.user, world.group, model):
        assert not curation.editable(world.steward, type(obj))
        for service in (curation.save, curation.delete):
            with pytest.raises(Refused):
                service(world.steward, obj)
    for service in (sources.check_source, sources.sync_source):
        with pytest.raises(Refused):
            service(world.steward, world.shop)


def test_what_sync_owns_cannot_be_written(world):
    orders = table("orders")
    orders.name = "renamed"
    assert curation.save(world.admin, orders).name == "orders"
    with pytest.raises(Refused):
        curation.delete(world.admin, orders)
    with pytest.raises(Refused):
        curation.save(world.admin, Table(source=world.shop, schema="main", name="sqlite_master"))


def test_the_last_active_admin_stays(world):
    User.objects.create(username="former", role="admin", is_active=False)
    for name, value in {"role": "steward", "is_active": False}.items():
        admin = User.objects.get(username="admin")
        setattr(admin, name, value)
        assert faults(world.admin, admin) == {name}
    with pytest.raises(Conflict):
        curation.delete(world.admin, world.admin.user)
    curation.save(world.admin, User(username="second", role="admin"))
    curation.delete(world.admin, world.admin.user)
    assert not User.objects.filter(username="admin").exists()


def test_relations_are_replaced_and_audited(world):
    relations = {"groups": [world.group], "stewarded_sources": [world.payroll]}
    curation.save(world.admin, world.steward.user, relations=relations)
    assert list(world.steward.stewarded_sources()) == [world.payroll]
    assert last_record()[1] == {
        "before": {"groups": [], "stewarded_sources": ["shop"]},
        "after": {"groups": ["analysts"], "stewarded_sources": ["payroll"]},
    }


def test_grants_must_fit_their_table(world):
    cases = [
        ({"hide": ["nope"]}, "hide"),
        ({"hide": "note"}, "hide"),
        ({"hide": ["id", "name", "region", "note"]}, "hide"),
        ({"mask": {"nope": "full"}}, "mask"),
        ({"mask": {"note": "half"}}, "mask"),
        ({"mask": ["note"]}, "mask"),
        ({"reveal": ["nope"]}, "reveal"),
        ({"rows": "nope = 1"}, "rows"),
        ({"rows": "region = "}, "rows"),
        ({"table": table("payroll_staff")}, "table"),
        ({"table": None, "hide": ["note"]}, "hide"),
        ({"table": None, "mask": {"note": "full"}}, "mask"),
        ({"table": None, "reveal": ["note"]}, "reveal"),
        ({"table": None, "rows": "1 = 1"}, "rows"),
        ({"group": None}, "__all__"),
        ({"user": world.user.user}, "__all__"),
    ]
    sound = {"group": world.group, "source": world.shop, "table": table("customers")}
    assert [faults(world.admin, Grant(**sound | change)) for change, _ in cases] == [{field} for _, field in cases]
    curation.save(world.admin, Grant(**sound, hide=None, mask={"name": "partial"}, rows="region = :region"))


@pytest.mark.parametrize("whole_first", [True, False])
def test_a_restriction_that_a_whole_source_grant_would_cancel_is_rejected(world, whole_first):
    whole = Grant(group=world.group, source=world.shop, reveal=["*"])
    restricted = Grant(group=world.group, source=world.shop, table=table("customers"), hide=["note"])
    first, second = (whole, restricted) if whole_first else (restricted, whole)
    curation.save(world.admin, first)
    assert faults(world.admin, second) == {"table"}
    second.group = Group.objects.create(name="others")
    curation.save(world.admin, second)
    first.expires_at = timezone.now() - timedelta(days=1)
    curation.save(world.admin, first)
    second.group = world.group
    curation.save(world.admin, second)


def test_a_sync_closes_a_grant_whose_column_was_renamed(world):
    grant = Grant(group=world.group, source=world.shop, table=table("customers"), hide=["note"])
    curation.save(world.admin, grant)
    sqlite_url(world.folder / "shop.db", "ALTER TABLE customers RENAME note TO memo")
    sources.sync_source(world.admin, world.shop)
    assert closed_grants(Grant.objects.all()) == {grant.pk: "customers has no column named note."}


def test_joins_metrics_dimensions_attributes_and_models_are_validated(world):
    orders, customers = table("orders"), table("customers")

    def join(columns, target_columns, target=customers):
        return Join(table=orders, columns=columns, target=target, target_columns=target_columns)

    def metric(aggregate="SUM(amount)", **fields):
        return Metric(name="m", table=orders, aggregate=aggregate, **fields)

    cases = [
        (join(["id"], ["payroll_id"], table("payroll_staff")), "target"),
        (join(["nope"], ["id"]), "columns"),
        (join([], []), "columns"),
        (join(["id"], ["id", "name"]), "target_columns"),
        (join(["customer_id"], ["id"]), "__all__"),
        (metric("amount"), "aggregate"),
        (metric("SUM(nope)"), "aggregate"),
        (metric("SUM(no_such_function(amount))"), "aggregate"),
        (metric(filter="id IN (SELECT id FROM customers)"), "filter"),
        (metric(date_column=column("orders", "amount")), "date_column"),
        (
            Metric(name="m", table=table("customers"), aggregate="COUNT(*)", date_column=column("orders", "id")),
            "date_column",
        ),
        (Metric(name="m", aggregate="COUNT(*)"), "table"),
        (Dimension(name="d", column=column("customers", "name"), key_column=column("orders", "id")), "key_column"),
        (ChatModel(provider="openai", name="m", base_url="http://me:secret@localhost/v1"), "base_url"),
        *(
            (User(username="new", attributes=attributes), "attributes")
            for attributes in (["a"], {"a": {"b": 1}}, {"a": [[1]]}, {"a": None}, {"a b": 1}, {"a": float("nan")})
        ),
    ]
    assert [faults(world.admin, obj) for obj, _ in cases] == [{field} for _, field in cases]


def test_an_edited_foreign_key_survives_a_sync(world):
    join = Join.objects.get(table=table("orders"))
    join.columns = ["id"]
    curation.save(world.steward, join)
    sources.sync_source(world.admin, world.shop)
    assert Join.objects.get(pk=join.pk).columns == ["id"]


def test_a_url_that_cannot_be_used_is_not_saved(world, monkeypatch):
    monkeypatch.setenv("SHOP", str(world.folder / "shop.db"))
    own = f"sqlite:///{connection.settings_dict['NAME']}"
    for url in ("", "nonsense", "ftp://127.0.0.1/x", f"sqlite:///{world.folder}/absent.db", "sqlite:///${SHOP}", own):
        assert faults(world.admin, Source(name="new", url=url)) == {"url"}
        world.shop.url = url
        assert faults(world.admin, world.shop) == {"url"}


def test_a_relative_path_is_stored_absolute(world, monkeypatch):
    monkeypatch.chdir(world.folder)
    curation.save(world.admin, Source(name="new", url="sqlite:///shop.db"))
    assert Source.objects.get(name="new").url == f"sqlite:///{world.folder}/shop.db"


def test_a_source_that_is_down_is_reported_audited_and_still_editable(world):
    (world.folder / "shop.db").unlink()
    for service, event in ((sources.check_source, "source_tested"), (sources.sync_source, "source_synced")):
        with pytest.raises(Unavailable):
            service(world.admin, world.shop)
        assert (last_record()[0], last_record()[1]["ok"]) == (event, False)
    assert table("orders").present
    world.shop.description = "Moving house"
    curation.save(world.admin, world.shop)


def test_a_steward_cannot_lower_a_level_that_is_above_their_clearance(world):
    for obj, lower in ((table("orders"), Level.INTERNAL), (column("customers", "note"), None)):
        obj.level = Level.RESTRICTED
        curation.save(world.steward, obj)
        obj.description = "Still theirs to describe."
        curation.save(world.steward, obj)
        obj.level = lower
        assert faults(world.steward, obj) == {"level"}
        curation.save(world.admin, obj)
