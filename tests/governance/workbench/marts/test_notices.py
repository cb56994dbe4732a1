"""What closes a mart, what is given as the reason, and who is told."""

from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import Group
from django.db import connection
from django.urls import reverse

from catalog.fields import Level
from catalog.models import Source, Table
from governance import approvals, curation
from governance.access.effective import access_of
from governance.gateway import run_query
from governance.models import User
from governance.sources.services import sync_source
from governance.workbench import marts
from governance.workbench.marts.services import rebuild_all
from governance.workbench.models.marts import Cause, Mart, MartNotice
from tests.governance.workbench.marts.conftest import SALES, build, read, refresh, share
from tests.governance.workbench.marts.test_access import ALL, CHANGES, column, put
from tests.support.jobs import run_jobs


def alter(shop, script):
    shop.run(script)
    sync_source(shop.root, Source.objects.get(name="shop"))


def told():
    marts.close_lapsed()
    return dict(MartNotice.objects.values_list("user__username", "cause"))


UNRELATED = {
    "added": lambda shop: alter(shop, "ALTER TABLE orders ADD COLUMN coupon TEXT"),
    "dropped": lambda shop: alter(shop, "ALTER TABLE orders DROP COLUMN ordered_on"),
    "marked": lambda shop: put(column("audit_note"), personal="confirmed"),
    "restricted": lambda shop: put(column("audit_note"), level=Level.RESTRICTED),
    "idle grant": lambda shop: shop.omar.user.groups.add(Group.objects.get(name="north")),
}


@pytest.mark.parametrize("change", UNRELATED)
def test_a_change_to_what_it_does_not_read_leaves_it_as_it_is(shop, change):
    pk = build(shop.omar)
    share(shop, shop.omar, pk)
    stored = run_query(shop.reader, "@marts", "SELECT * FROM regional_sales").fingerprint
    asked = marts.request_sharing(shop.omar, pk, groups=["readers"], users=["mina"])
    UNRELATED[change](shop)
    assert (told(), read(shop.reader), marts.show(shop.omar, pk).state) == ({}, ALL, "open")
    refresh(shop.omar, pk)
    assert read(shop.reader) == ALL
    if change != "idle grant":
        assert access_of(shop.reader).matches(stored)
        approvals.approve(shop.stella, asked.pk)


def test_readers_keep_a_mart_whose_star_brings_a_column_and_get_that_only_once_approved(shop, client):
    pk = build(shop.omar, "all_orders", "SELECT * FROM orders")
    share(shop, shop.omar, pk)
    first = "SELECT * FROM all_orders WHERE id = 1"
    alter(shop, "ALTER TABLE orders ADD COLUMN coupon TEXT DEFAULT 'NEW'")
    for _refresh in range(2):
        refresh(shop.omar, pk)
        assert (told(), read(shop.reader, first)) == ({}, [[1, 1, 100, "2024-01-05"]])
    assert read(shop.omar, first)[0][-1] == "NEW"
    for actor, named in [(shop.omar, True), (shop.reader, False)]:
        client.force_login(actor.user)
        page = client.get(reverse("mart", args=[pk])).text
        assert ("approved again: coupon" in page, "coupon" in page) == (named, named)
    share(shop, shop.omar, pk)
    assert read(shop.reader, first)[0][-1] == "NEW"


def test_a_new_column_that_takes_an_approved_name_ends_the_sharing(shop):
    pk = build(shop.omar, "joined", "SELECT * FROM orders o JOIN customers c ON c.id = o.customer_id")
    share(shop, shop.omar, pk)
    alter(shop, "ALTER TABLE orders ADD COLUMN region TEXT")
    refresh(shop.omar, pk)
    assert told() == {"omar": "wider", "reader": "wider"}
    share(shop, shop.omar, pk)
    assert told() == {}


def test_readers_keep_a_mart_that_loses_a_column_which_was_revealed_to_them(shop):
    pk = build(shop.omar, "people", "SELECT * FROM customers")
    share(shop, shop.omar, pk, reveal=["email"])
    alter(shop, "ALTER TABLE customers DROP COLUMN email")
    refresh(shop.omar, pk)
    assert read(shop.reader, "SELECT count(*) FROM people") == [[3]]


CAUSES = {"deactivated": Cause.INACTIVE, "level": Cause.MARKS}


@pytest.mark.parametrize("change", CHANGES)
def test_a_closed_mart_gives_its_true_reason(shop, change):
    pk, cause = build(shop.mina), CAUSES.get(change, Cause.ACCESS)  # a mark masks the column for her
    share(shop, shop.mina, pk)
    CHANGES[change](shop.mina.user)
    assert marts.show(shop.reader, pk).closed_because == cause.label
    assert told() == {"mina": cause, "reader": cause}
    assert marts.show(shop.reader, pk).closed_because == cause.label


def readers_group():
    return Group.objects.get(name="readers")


def both(cause):
    return {"omar": cause, "reader": cause}


ENDINGS = {
    "by its owner": (lambda shop, pk: marts.unshare(shop.omar, pk), {"reader": "asked"}),
    "by a steward": (lambda shop, pk: marts.unshare(shop.stella, pk), both("asked")),
    "new SQL": (lambda shop, pk: marts.change_mart(shop.omar, pk, sql=SALES.replace("sum", "max")), both("sql")),
    "other readers": (
        lambda shop, pk: approvals.approve(shop.stella, marts.request_sharing(shop.omar, pk, users=["mina"]).pk),
        {"reader": "replaced"},
    ),
    "left the group": (lambda shop, pk: shop.reader.user.groups.clear(), {"reader": "left_group"}),
    "clearance": (
        lambda shop, pk: put(shop.reader.user, clearance=Level.PUBLIC),
        {"reader": "clearance", "omar": "readers_barred"},
    ),
    "group deleted": (lambda shop, pk: curation.delete(shop.root, readers_group()), both("no_readers")),
    "deleted": (lambda shop, pk: marts.delete_mart(shop.root, pk), both("deleted")),
    "owner deleted": (lambda shop, pk: User.objects.filter(username="omar").delete(), {"reader": "owner_deleted"}),
    "source deleted": (lambda shop, pk: Source.objects.get(name="shop").delete(), both("source_deleted")),
    "input dropped": (lambda shop, pk: alter(shop, "ALTER TABLE orders DROP COLUMN amount"), both("dropped")),
    "input marked": (lambda shop, pk: put(column("amount"), personal="confirmed"), both("marks")),
    "store rebuilt": (lambda shop, pk: rebuild_all(shop.root), both("rebuild")),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_whoever_loses_a_mart_is_told_why(shop, ending):
    pk, (end, expected) = build(shop.omar), ENDINGS[ending]
    share(shop, shop.omar, pk)
    end(shop, pk)
    assert read(shop.reader) is None
    assert told() == expected
    assert MartNotice.objects.count() == len(expected)


def test_a_rebuild_above_a_readers_clearance_is_told_and_reopening_ends_the_notice_of_closing(shop):
    put(shop.omar.user, clearance=Level.CONFIDENTIAL)
    pk = build(shop.omar)
    share(shop, shop.omar, pk)
    rebuild_all(shop.root)
    run_jobs()
    assert told() == {}
    put(Table.objects.get(name="orders"), level=Level.CONFIDENTIAL)
    refresh(shop.omar, pk)
    assert told() == {"reader": "clearance", "omar": "readers_barred"}


def test_readers_from_before_the_upgrade_are_told_too(shop):
    share(shop, shop.omar, build(shop.omar), users=["mina"])
    Mart.objects.update(reader_ids=[], named_count=0)
    import_module("governance.workbench.migrations.0003_mart_notices").note_readers(apps, connection.schema_editor())
    readers_group().delete()
    assert told() == {"reader": "left_group", "omar": "reader_deleted"}


def test_a_notice_shows_until_its_user_dismisses_it(shop, client):
    pk = build(shop.omar)
    share(shop, shop.omar, pk)
    marts.unshare(shop.stella, pk)
    client.force_login(shop.reader.user)
    assert "Notices about your marts" in client.get("/catalog").text
    assert "The mart regional_sales is no longer shared." in client.get("/marts").text
    (notice,) = client.get("/api/v1/marts/notices").json()["results"]
    assert (notice["cause"], notice["by"], notice["text"][-20:]) == ("asked", "stella", "It was made private.")
    for each in MartNotice.objects.all():
        assert client.post(f"/marts/notices/{each.pk}").status_code == 302
    assert told() == {"omar": "asked"}
    client.force_login(shop.omar.user)
    assert "It was made private." in client.get(f"/marts/{pk}").text
    assert client.delete(f"/api/v1/marts/notices/{MartNotice.objects.get().pk}").status_code == 204
    assert told() == {}
