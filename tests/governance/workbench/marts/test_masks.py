"""A mart that was built from masked values is never said to be in the clear."""

import pytest

from governance import approvals, compliance
from governance.compliance.periods import Period
from governance.models import Grant
from governance.workbench import marts
from governance.workbench.browsing import Browser
from tests.governance.workbench.marts.conftest import build, read, share
from tests.support.asking import command


@pytest.fixture
def contacts(shop):
    Grant.objects.filter(table__name="customers").update(mask={"email": "full", "region": "partial"})
    return build(shop.mina, "contacts", "SELECT id, region, upper(email) AS mail FROM customers")


def test_its_page_and_the_catalog_show_the_masks_that_it_was_built_under(shop, contacts, client):
    share(shop, shop.mina, contacts, reveal=["mail"])
    masks = {"region": "partial", "mail": "full"}
    for actor in (shop.mina, shop.reader):
        assert read(actor, "SELECT DISTINCT mail FROM contacts") == [["***"]]
        columns = Browser(actor, "@marts").details("contacts").columns
        assert {each.name: each.mask for each in columns} == masks | {"id": ""}
        client.force_login(actor.user)
        assert client.get(f"/api/v1/marts/{contacts}").json()["masks"] == masks
        offered = client.get("/api/v1/editor/columns?source=@marts&table=contacts").json()["columns"]
        assert [each["name"] for each in offered if each["masked"]] == list(masks)
        assert "Masked for you" in client.get(f"/marts/{contacts}").text
    assert marts.readers(shop.mina, contacts)["reveal"] == []


def test_the_reviewer_and_compliance_are_told_that_it_stays_masked(shop, contacts):
    asked = marts.request_sharing(shop.mina, contacts, groups=["readers"], reveal=["mail"])
    assert "These personal columns stay masked for readers: mail." in approvals.review(shop.stella, asked).effects
    approvals.approve(shop.stella, asked.pk)
    read(shop.reader, "SELECT mail FROM contacts")
    report = compliance.view_report(shop.stella, Period.of(None, None), search="@marts")
    assert {(row.user, row.sees) for row in report.rows("access")} == {("mina", "full"), ("reader", "full")}
    assert report.rows("reads") == []


def test_its_owner_is_shown_what_readers_get_masked(shop, client):
    pk = build(shop.omar, "contacts", "SELECT id, email FROM customers")
    client.force_login(shop.omar.user)
    for reveal, masked in (([], True), (["email"], False)):
        share(shop, shop.omar, pk, reveal=reveal)
        assert ("Masked for its readers" in client.get(f"/marts/{pk}").text) == masked


def test_the_tools_say_that_it_is_masked(shop, contacts):
    assert "['@marts', 'contacts', 'mail', 'masked']" in str(command(shop.mina, "get_pii_columns"))
    assert "['@marts', 'contacts', 3, 'mail, region'" in str(command(shop.mina, "get_access_policies"))
