from governance import approvals
from governance.workbench import marts
from governance.workbench.models.marts import Mart
from tests.governance.workbench.marts.conftest import build
from tests.support.forms import form_on


def test_an_older_form_does_not_bring_back_a_marts_old_sql(shop, client):
    client.force_login(shop.omar.user)
    pk = build(shop.omar)
    older = form_on(client.get(url := f"/marts/{pk}/edit"))
    marts.change_mart(shop.omar, pk, sql="SELECT id\nFROM orders")
    page = client.post(url, older | {"description": "Mine."})
    assert "SQL is now “SELECT id\nFROM orders”" in page.text
    assert Mart.objects.get().description == ""
    client.post(url, form_on(page))
    assert Mart.objects.values_list("sql", "description").get() == ("SELECT id\nFROM orders", "Mine.")


def test_an_older_form_does_not_replace_a_newer_request_to_share(shop, client):
    client.force_login(shop.omar.user)
    pk = build(shop.omar)
    older = form_on(client.get(url := f"/marts/{pk}"))
    marts.request_sharing(shop.omar, pk, groups=["readers"])
    page = client.post(url, older | {"users": "mina"})
    assert "Groups is now “readers”" in page.text
    client.post(url, form_on(page))
    assert approvals.mine(shop.omar).get(status="pending").payload == {
        "groups": ["readers"],
        "users": ["mina"],
        "reveal": [],
    }
