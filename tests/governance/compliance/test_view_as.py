from django.utils import timezone

from catalog.fields import Level
from catalog.models import Column, Table
from governance.models import AuditRecord, Grant, User
from portal.admin.base import admin_url
from tests.support.asking import client_of


def url_of(actor):
    return f"/api/v1/users/{actor.user.pk}/view-as"


def test_it_gives_each_columns_state_and_cause_the_bound_filter_and_the_grant(shop):
    Column.objects.filter(name="name").update(personal="confirmed", personal_mask="partial")
    key = Column.objects.get(table__name="customers", name="id")
    key.level = Level.RESTRICTED
    key.save()
    root = client_of(shop.root)
    (customers,) = root.get(url_of(shop.mina), {"search": "CUST"}).json()["tables"]
    (opening,) = customers["grants"]
    assert opening["grant"] == Grant.objects.get(table__name="customers").pk
    assert opening["rows"].endswith("= 'north'")
    assert [tuple(column.values()) for column in opening["columns"]] == [
        ("id", "hidden", "clearance"),
        ("name", "partial", "personal_data"),
        ("region", "clear", ""),
        ("email", "full", "grant"),
        ("audit_note", "hidden", "grant"),
    ]
    record = AuditRecord.objects.first()
    assert (record.event, record.actor, record.object_name) == ("access_viewed", "root", "mina")
    User.objects.filter(username="mina").update(attributes={})
    assert root.get(url_of(shop.mina)).json()["tables"][0]["grants"][0]["lacks_attribute"]


def test_it_says_why_a_grant_shows_nothing(shop):
    Grant.objects.filter(table__name="orders").update(expires_at=timezone.now())
    Grant.objects.filter(table__name="customers").update(hide=["renamed"])
    payroll = Table.objects.get(name="marker_payroll")
    payroll.level = Level.RESTRICTED
    payroll.save()
    Grant.objects.create(user=shop.mina.user, source=payroll.source, table=payroll)
    view = client_of(shop.root).get(url_of(shop.mina)).json()
    assert (view["tables"], [idle["state"] for idle in view["idle_grants"]]) == ([], ["closed", "expired", "clearance"])


def test_it_rewrites_or_refuses_a_query_without_touching_the_source(shop, tmp_path, client):
    (tmp_path / "shop.db").unlink()
    root = client_of(shop.root)

    def rewrite(sql):
        return root.post(url_of(shop.mina), {"source": "shop", "sql": sql}, format="json").json()

    found = rewrite("SELECT email FROM customers")
    assert ("'north'" in found["sql"], found["filtered"], found["masked"]) == (True, ["customers"], ["customers.email"])
    assert rewrite("SELECT * FROM marker_payroll")["code"] == "unknown_table"
    client.force_login(shop.root.user)
    page = client.post(admin_url(User, "view_as", shop.mina.user.pk)).url
    source = Table.objects.first().source_id
    assert "&#x27;***&#x27;" in client.post(page, {"source": source, "sql": "SELECT email FROM customers"}).text
    assert not AuditRecord.objects.filter(event__startswith="query").exists()


def test_only_admins_may(shop, client):
    shop.omar.user.role = "steward"
    shop.omar.user.save()
    assert client_of(shop.omar).get(url_of(shop.mina)).status_code == 403
    client.force_login(shop.omar.user)
    assert client.get(admin_url(User, "access", shop.mina.user.pk)).status_code == 403
