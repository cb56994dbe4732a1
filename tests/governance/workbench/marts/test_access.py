from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.utils import timezone

from catalog.fields import Level
from catalog.models import Column, Source, Table
from governance import approvals, curation
from governance.access.effective import access_of
from governance.approvals import access_requests
from governance.gateway import run_query
from governance.models import Grant, User
from governance.sources.personal_columns import rescan
from governance.sources.services import sync_source
from governance.workbench import exports, marts, pipelines
from portal.transfer.workspace.exporting import export_workspace
from tests.governance.workbench.marts.conftest import SALES, build, code_of, read, refresh, share
from tests.support.jobs import run_jobs

NORTH, ALL = [["north", 220]], [["north", 220], ["south", 900]]


def put(obj, **fields):
    for name, value in fields.items():
        setattr(obj, name, value)
    obj.save()


def column(name):
    return Column.objects.get(table__source__name="shop", name=name)


def test_a_mart_holds_its_owners_rows_and_is_private_until_a_steward_approves(shop):
    pk = build(shop.mina)
    assert read(shop.mina) == NORTH
    asked = marts.request_sharing(shop.mina, pk, groups=["readers"])
    assert [read(each) for each in (shop.reader, shop.omar, shop.stella, shop.root)] == [None] * 4
    assert not marts.visible(shop.reader)

    approvals.approve(shop.stella, asked.pk)
    found = run_query(shop.reader, "@marts", "SELECT * FROM regional_sales")
    assert (found.rows, found.caveats) == (
        NORTH,
        ["A mart that this reads holds only the rows that its owner may see."],
    )
    assert read(shop.omar) is None
    assert marts.show(shop.reader, pk).definition is None

    assert code_of(marts.unshare, shop.reader, pk) == "not_found"
    marts.unshare(shop.stella, pk)
    assert (read(shop.reader), read(shop.mina)) == (None, NORTH)
    assert not access_of(shop.reader).matches(found.fingerprint)


def test_the_reviewer_is_told_what_readers_gain(shop):
    pk = build(shop.omar, "contacts", "SELECT name, upper(email) AS mail, audit_note FROM customers")
    asked = marts.request_sharing(shop.omar, pk, groups=["readers"], users=["mina"], reveal=["mail"])
    review = approvals.review(shop.stella, asked)
    assert "It is made from every row of customers, reading: audit_note, email, name." in review.effects
    assert set(review.warnings) == {
        "Readers see these personal columns unmasked: mail",
        "Its SQL reads unmasked personal data, which the rows that it selects could reveal: customers.email",
        "Data from customers, which they cannot read (for reader)",
        "Data from rows of customers outside their row filter (for mina)",
        "Data from columns of customers that are hidden or masked for them: audit_note, email (for mina)",
    }


def test_level_and_marks_are_inherited_and_only_an_approval_reveals(shop):
    put(column("audit_note"), level=Level.CONFIDENTIAL)
    put(shop.omar.user, clearance=Level.CONFIDENTIAL)
    pk = build(shop.omar, "contacts", "SELECT id, upper(email) AS mail FROM customers WHERE audit_note <> ''")
    first = "SELECT mail FROM contacts WHERE id = 1"
    own = run_query(shop.omar, "@marts", first)
    assert (own.rows, own.level, own.personal) == ([["ADA@EXAMPLE.COM"]], Level.CONFIDENTIAL, [0])

    assert code_of(share, shop, shop.omar, pk) == "not_found"  # above the steward's clearance
    put(shop.stella.user, clearance=Level.CONFIDENTIAL)
    share(shop, shop.omar, pk)
    assert read(shop.reader, first) is None
    put(shop.reader.user, clearance=Level.CONFIDENTIAL)
    assert read(shop.reader, first) == [["***"]]
    share(shop, shop.omar, pk, reveal=["mail"])
    assert read(shop.reader, first) == [["ADA@EXAMPLE.COM"]]


def test_nobody_approves_their_own_mart_even_as_the_only_reviewer(shop):
    User.objects.filter(username="stella").delete()
    shop.root.user.groups.add(Group.objects.get(name="everything"))
    asked = marts.request_sharing(shop.root, build(shop.root), users=["reader"])
    assert code_of(approvals.approve, shop.root, asked.pk) == "own_request"


CHANGES = {
    "revoked": lambda mina: Grant.objects.filter(table__name="orders").delete(),
    "expired": lambda mina: Grant.objects.update(expires_at=timezone.now() - timedelta(seconds=1)),
    "attribute": lambda mina: User.objects.filter(pk=mina.pk).update(attributes={"region": "south"}),
    "clearance": lambda mina: put(mina, clearance=Level.PUBLIC),
    "group": lambda mina: mina.groups.clear(),
    "deactivated": lambda mina: put(mina, is_active=False),
    "level": lambda mina: put(Table.objects.get(name="orders"), level=Level.CONFIDENTIAL),
    "mark": lambda mina: put(column("amount"), personal=Column.Personal.CONFIRMED),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_owners_policy_closes_it_for_everyone(shop, change):
    pk = build(shop.mina)
    share(shop, shop.mina, pk)
    stored = run_query(shop.reader, "@marts", "SELECT * FROM regional_sales").fingerprint
    CHANGES[change](shop.mina.user)
    assert read(shop.reader) is None
    assert not access_of(shop.reader).matches(stored)
    assert marts.show(shop.stella, pk).state == "closed"
    assert change == "deactivated" or read(shop.mina) is None


def test_undoing_the_change_reopens_neither_the_mart_nor_an_export_of_it(shop, django_capture_on_commit_callbacks):
    pk = build(shop.mina)
    share(shop, shop.mina, pk)
    export = exports.start_export(shop.reader, "@marts", "SELECT * FROM regional_sales", "csv")
    run_jobs()
    north = Group.objects.get(name="north")
    with django_capture_on_commit_callbacks(execute=True):  # nobody saw this one
        shop.mina.user.groups.clear()
        shop.mina.user.groups.add(north)
    assert read(shop.reader) == NORTH

    for groups in ([], [north]):
        with django_capture_on_commit_callbacks(execute=True):
            shop.mina.user.groups.set(groups)
        assert (read(shop.mina), read(shop.reader), marts.show(shop.mina, pk).state) == (None, None, "closed")
    refresh(shop.mina, pk)
    assert read(shop.reader) == NORTH
    assert code_of(exports.download, shop.reader, export.pk) == "result_withheld"

    CHANGES["expired"](shop.mina.user)
    marts.close_lapsed()
    Grant.objects.update(expires_at=None)
    assert read(shop.reader) is None


def test_a_rebuild_keeps_its_approval_only_if_it_gives_no_more(shop):
    pk = build(shop.omar)
    share(shop, shop.omar, pk)
    stored = run_query(shop.reader, "@marts", "SELECT * FROM regional_sales").fingerprint
    north, everything = Group.objects.get(name="north"), Group.objects.get(name="everything")
    shop.omar.user.groups.set([north])
    put(shop.omar.user, attributes={"region": "north"})
    refresh(shop.omar, pk)
    assert read(shop.reader) == NORTH
    assert not access_of(shop.reader).matches(stored)

    share(shop, shop.omar, pk)
    asked = marts.request_sharing(shop.omar, pk, users=["stella"])
    shop.omar.user.groups.set([everything])
    assert code_of(approvals.approve, shop.root, asked.pk) == "mart_closed"
    refresh(shop.omar, pk)
    assert (read(shop.omar), read(shop.reader)) == (ALL, None)
    assert code_of(approvals.approve, shop.root, asked.pk) == "already_decided"


def test_new_sql_closes_it_and_needs_a_new_approval_but_a_refresh_does_not(shop):
    pk = build(shop.omar)
    share(shop, shop.omar, pk)
    stored = run_query(shop.reader, "@marts", "SELECT * FROM regional_sales").fingerprint
    marts.change_mart(shop.omar, pk, sql=SALES, description="Sales by region.", schedule="daily")
    refresh(shop.omar, pk)
    assert access_of(shop.reader).matches(stored)

    marts.change_mart(shop.omar, pk, sql=SALES.replace("sum", "max"))
    assert (read(shop.omar), read(shop.reader)) == (None, None)
    run_jobs()
    assert (read(shop.omar), read(shop.reader)) == ([["north", 100], ["south", 900]], None)


def test_there_is_no_way_to_a_mart_around_its_rules(shop, tmp_path):
    pk = build(shop.omar, description="By region.")
    store = Source.objects.get(name="@marts")
    table, root, user = store.tables.get(), shop.root, shop.reader.user
    Grant.objects.create(user=user, source=store, reveal=["*"])
    Grant.objects.create(user=user, source=store, table=table)
    assert read(shop.reader) is None
    Grant.objects.filter(source=store).delete()

    assert code_of(curation.save, root, Grant(user=user, source=store)) == "managed_source"
    asked = access_requests.request_access(shop.reader, "@marts", "regional_sales", "Curious.")
    assert code_of(approvals.approve, root, asked.pk) == "managed_source"
    for edited in (store, table, table.columns.first()):
        assert code_of(curation.save, root, edited) == "not_found"
    assert code_of(curation.delete, root, store) == "not_found"
    assert {code_of(each, root, store) for each in (sync_source, rescan)} == {"managed_source"}
    (tmp_path / "link.db").symlink_to(next(tmp_path.glob("mart-*.duckdb")))
    with pytest.raises(ValidationError, match="keeps its marts"):
        curation.save(root, Source(name="copy", url=f"duckdb:///{tmp_path}/link.db"))
    assert "@marts" not in export_workspace(root)[0]
    assert [each.id for each in pipelines.list_pipelines(root) if each.subject.name == "@marts"] == []

    assert code_of(marts.create_mart, shop.omar, "again", "@marts", "SELECT * FROM regional_sales") == "mart_on_mart"
    assert code_of(pipelines.run_now, root, f"mart_refresh:{pk}") == "forbidden"
    assert code_of(marts.change_mart, root, pk, sql="SELECT 1 FROM orders") == "forbidden"


def test_access_stays_one_query_unless_it_has_to_check_another_owner(shop, django_assert_num_queries):
    share(shop, shop.omar, build(shop.omar))
    access_of(shop.mina)
    for actor, queries in ((shop.mina, 1), (shop.omar, 1), (shop.reader, 2)):
        with django_assert_num_queries(queries):
            access_of(actor)
