import pytest

from catalog.models import Column, PersonalColumn
from portal.admin.base import admin_url
from tests.portal.admin.world import column, last_record
from tests.support.asking import client_of, command, confirm
from tests.support.shop import sqlite_url


@pytest.fixture
def world(world, client):
    sqlite_url(world.folder / "shop.db", "UPDATE customers SET note = 'call 010-2345-6789'")
    Column.objects.filter(name="payroll_boss").update(personal="flagged")
    client.force_login(world.steward.user)
    return world


def ruling(name):
    found = column("customers", name)
    return found.personal, found.personal_mask


def test_apply_flags_what_it_syncs(shop):
    assert list(Column.objects.filter(personal="flagged").values_list("name", flat=True)) == ["email"]


def test_a_steward_rescans_and_rules_in_admin_within_their_sources(world, client):
    def listed(**query):
        page = client.get(admin_url(PersonalColumn, **query))
        assert "payroll" not in page.text
        return [found.name for found in page.context["cl"].result_list]

    assert listed() == ["name"]
    client.post(admin_url(PersonalColumn, "rescan"), {"source": world.shop.pk})
    assert (listed(), listed(q="region")) == (["note", "name"], ["region"])
    rule = admin_url(PersonalColumn, "rule", column("customers", "name").pk)
    assert client.post(rule, {"ruling": "partial", "filters": "q=name"}).url == admin_url(PersonalColumn, q="name")
    assert (ruling("name"), listed()) == (("confirmed", "partial"), ["note", "name"])  # what waits comes first
    assert last_record()[1]["after"] == {"personal": "confirmed", "personal_mask": "partial"}
    foreign = column("payroll_staff", "payroll_boss")
    chosen = [column("customers", "note").pk, column("customers", "name").pk, foreign.pk]
    client.post(admin_url(PersonalColumn), {"action": "clear", "_selected_action": chosen})
    client.post(admin_url(PersonalColumn, "rule", foreign.pk), {"ruling": "cleared"})
    assert [Column.objects.get(pk=pk).personal for pk in chosen] == ["cleared", "cleared", "flagged"]


def test_rest_scans_lists_and_rules_on_all_or_none(world):
    steward, url = client_of(world.steward), "/api/v1/personal-data"
    scanned = steward.post(f"{url}/scan", {"source": world.shop.pk}, format="json")
    assert scanned.json() == {"sampled": 3, "flagged": ["customers.note"], "failed": []}
    assert steward.post(f"{url}/scan", {"source": world.payroll.pk}, format="json").status_code == 404
    (found,) = steward.get(url, {"personal": "flagged"}).json()["results"]
    assert (found["full_name"], found["personal_kinds"]) == ("shop: customers.note", ["phone"])
    both = {"columns": [found["id"], column("payroll_staff", "payroll_boss").pk], "personal": False}
    assert (steward.post(f"{url}/rulings", both, format="json").status_code, ruling("note")[0]) == (404, "flagged")
    steward.post(f"{url}/rulings", {"columns": [found["id"]], "personal": True, "mask": "partial"}, format="json")
    assert ruling("note") == ("confirmed", "partial")
    user = client_of(world.user)
    assert (user.get(url).status_code, user.post(f"{url}/rulings", both, format="json").status_code) == (403, 403)


def test_the_tool_scans_once_confirmed_and_only_a_stewards_own_source(world):
    waiting = command(world.steward, "scan_pii", source="shop", table="Customers")
    assert ruling("note")[0] == "no"
    assert "Newly flagged: 1" in confirm(world.steward, waiting)["text"]
    assert ruling("note")[0] == "flagged"
    assert "not the steward" in confirm(world.steward, command(world.steward, "scan_pii", source="payroll"))["text"]
