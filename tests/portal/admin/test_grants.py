from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from governance import approvals
from governance.approvals.access_requests import request_access
from governance.curation.grants import statuses
from governance.models import ApprovalRequest, Grant
from portal.admin.base import admin_url
from tests.portal.admin.test_forms import choices, errors, notes
from tests.portal.admin.world import table
from tests.support import shop
from tests.support.asking import apply_workspace, client_of

NORTH = "region = 'north'"


def grant(world, holder="user", of="customers", **terms):
    held = {"user": world.user.user} if holder == "user" else {"group": world.group}
    return Grant.objects.create(source=world.shop, table=of and table(of), **held, **terms)


def form(world, **changes):
    given = {"user": world.user.user.pk, "source": world.shop.pk, "table": table("customers").pk}
    return given | choices("customers") | changes


def test_saving_the_form_twice_makes_one_grant_and_no_error(world, client):
    answers = [client.post(admin_url(Grant, "add"), form(world, rows=NORTH)) for _ in range(2)]
    assert [answer.status_code for answer in answers] == [302, 302]
    assert world.shop.grants.count() == 1


def test_rest_refuses_a_second_grant_of_the_same_access_whenever_it_expires(world):
    api, body = client_of(world.admin), {"user": world.user.user.pk, "source": world.shop.pk, "table": None}
    bodies = [body | {"expires_at": "2020-01-01T00:00Z"}, body, body, body | {"expires_at": "2999-01-01T00:00Z"}]
    assert [api.post("/api/v1/grants", each, format="json").status_code for each in bodies] == [201, 201, 400, 400]


def test_a_workspace_file_keeps_the_longest_of_its_copies(db, tmp_path):
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))
    entry = {"user": "root", "source": "shop", "table": "orders"}
    workspace["grants"] += [entry | {"expires": "2999-01-01"}, entry, entry]
    apply_workspace(workspace, tmp_path)
    kept = Grant.objects.get(user__username="root")
    Grant.objects.create(user=kept.user, source=kept.source, table=kept.table)
    apply_workspace(workspace, tmp_path)
    assert list(Grant.objects.filter(user=kept.user).values_list("pk", "expires_at")) == [(kept.pk, None)]


def test_stored_copies_are_merged_and_near_copies_are_marked(world, client):
    first, _copy = grant(world, hide=["name", "note"]), grant(world, hide=["note", "name"])
    brief = grant(world, hide=["name", "note"], expires_at=timezone.now() + timedelta(1))
    import_module("governance.migrations.0006_merge_copied_grants").merge(apps, None)
    assert {pk: each.state for pk, each in statuses(world.shop.grants.all()).items()} == {
        first.pk: "duplicate",
        brief.pk: "duplicate",
    }
    page = client.post(admin_url(Grant, "delete", first.pk), {"post": "yes"}, follow=True)
    assert any(level == "warning" and "still open" in text for level, text in notes(page))


@pytest.mark.parametrize(
    ("holder", "limits", "other", "state"),
    [
        ("user", {"rows": NORTH}, {}, "overridden"),
        ("user", {"hide": ["note"]}, {"holder": "group"}, "overridden"),
        ("user", {"mask": {"name": "full"}}, {"holder": "group", "of": None}, "overridden"),
        ("group", {"rows": NORTH}, {"holder": "group"}, "overridden"),
        ("group", {"rows": NORTH}, {}, "partly_overridden"),
        ("user", {"rows": NORTH, "hide": ["note"]}, {"hide": ["note"]}, "partly_overridden"),
        ("user", {"hide": ["note"]}, {"hide": ["name"]}, "overridden"),
        ("user", {"hide": ["note"]}, {"rows": NORTH}, "partly_overridden"),
        ("user", {"rows": NORTH}, {"rows": "region = 'south'"}, "in_force"),
        ("user", {"rows": NORTH}, {"of": "orders"}, "in_force"),
        ("user", {"rows": NORTH}, {"expires_at": timezone.now()}, "in_force"),
        ("user", {"rows": NORTH}, {"hide": ["gone"]}, "in_force"),
    ],
)
def test_a_restriction_is_in_force_only_if_no_other_grant_lifts_it(world, client, holder, limits, other, state):
    world.group.user_set.set([world.user.user, world.steward.user])
    restricted, wider = grant(world, holder, **limits), grant(world, **other)
    told = client_of(world.admin).get(f"/api/v1/grants/{restricted.pk}").json()
    assert (told["state"], str(wider) in told["state_reason"]) == (state, state != "in_force")
    assert restricted in client.get(admin_url(Grant, state=state)).context["cl"].result_list


@pytest.mark.parametrize("open_first", [True, False])
def test_saving_warns_of_an_override_in_either_order(world, client, open_first):
    world.group.user_set.add(world.user.user)
    grant(world, "group", rows="" if open_first else NORTH)
    page = client.post(admin_url(Grant, "add"), form(world, rows=NORTH if open_first else ""), follow=True)
    assert any(level == "warning" and "analysts → shop: customers" in text for level, text in notes(page))


def test_an_emptied_table_is_not_a_grant_of_the_whole_source(world, client):
    stored = grant(world, hide=["note"])
    moved = {"user": world.user.user.pk, "source": world.payroll.pk, "table": ""}
    change = admin_url(Grant, "change", stored.pk)
    assert "table" in errors(client.post(change, moved))
    assert "table" in errors(client.post(admin_url(Grant, "add"), moved | {"extent": "table"}))
    assert client.post(change, moved | {"extent": "source"}).status_code == 302


def test_the_list_shows_when_each_expires(world, client):
    ends = grant(world, expires_at=timezone.now() + timedelta(3)).expires_at
    page = client.get(admin_url(Grant)).text
    assert (f"{timezone.localtime(ends):%Y-%m-%d %H:%M}" in page, "Never" in page) == (True, True)


def test_an_approved_request_tells_what_was_granted_but_not_the_filter(world):
    asked = request_access(world.user, "shop", "*", "For a report.")
    done = approvals.approve(world.admin, asked.pk, options={"table": "customers", "rows": NORTH, "days": 3})
    title = "Access to shop.customers (some rows only) for 3 days"
    told = client_of(world.user).get(f"/api/v1/approvals/{asked.pk}")
    assert (told.json()["title"], title in done.outcome_text(), "north" in told.text) == (title, True, False)

    ApprovalRequest.objects.update(subject="shop", before={}, after={"source": "shop", "table": "*", "days": 3})
    import_module("governance.migrations.0005_granted_access_requests").restate(apps, None)
    assert str(ApprovalRequest.objects.get()) == title


def test_approving_the_same_access_again_extends_the_grant_and_never_shortens_it(world):
    for days, left in [(3, 3), (30, 30), (5, 30)]:
        approvals.approve(world.admin, request_access(world.user, "shop", "orders", "Again.", days).pk)
        assert round((world.shop.grants.get().expires_at - timezone.now()) / timedelta(1)) == left
