from django.db import connection
from django.test.utils import CaptureQueriesContext

from catalog.models import Column
from governance import approvals
from governance.gateway.placeholders import _PLACEHOLDER
from governance.workbench import marts
from tests.governance.workbench.marts.conftest import SALES, build, read, share
from tests.support.asking import ask, client_of, command, confirm, tool_outputs
from tests.support.jobs import run_jobs
from tests.support.model_server import call

INCREMENTAL = {"sql": "SELECT id, ordered_on FROM orders", "key_columns": ["id"], "change_column": "ordered_on"}


def test_rest_makes_shares_changes_and_deletes_a_mart(shop):
    omar, reader = client_of(shop.omar), client_of(shop.reader)
    body = {"name": "copied", "source": "shop", "schedule": "daily", **INCREMENTAL}
    made = omar.post("/api/v1/marts", body, format="json")
    assert (made.status_code, made.data["state"], made.data["schedule"]) == (201, "unbuilt", "daily 03:00")
    assert omar.post("/api/v1/marts", body, format="json").data["code"] == "name_taken"
    run_jobs()
    url = f"/api/v1/marts/{made.data['id']}"
    assert reader.get(url).status_code == 404

    asked = omar.post(f"{url}/sharing", {"groups": ["readers"]}, format="json")
    approvals.approve(shop.stella, asked.data["id"])
    assert omar.get(f"{url}/sharing").data == {"groups": ["readers"], "users": [], "reveal": []}
    (seen,) = reader.get("/api/v1/marts").data["results"]
    assert (seen["rows"], seen["watermark"], seen["definition"], seen["schedule"]) == (4, "2024-03-01", None, None)
    assert seen["lag_seconds"] > 0
    assert [reader.post(f"{url}/refresh").status_code, reader.delete(url).status_code] == [403, 403]
    assert omar.post(f"{url}/refresh", {"full": True}, format="json").status_code == 202

    changed = omar.patch(url, {"sql": "SELECT * FROM orders"}, format="json").data
    assert (changed["state"], changed["shared"]) == ("closed", False)
    assert (omar.delete(url).status_code, omar.get(url).status_code) == (204, 404)


def test_a_models_placeholder_becomes_its_value_on_the_card_and_the_list_keeps_sql_from_the_model(shop, model):
    shop.run("UPDATE customers SET name = 'O''Hara' WHERE id = 1")
    name = Column.objects.get(name="name")
    name.personal = Column.Personal.CONFIRMED
    name.save()

    def make(request):
        stand_in = _PLACEHOLDER.search(tool_outputs(request)[-1])[0]
        sql = f"SELECT id FROM customers WHERE name = '{stand_in}' -- only {stand_in}"
        return call("create_data_mart", name="chosen", sql=sql, schedule="daily")

    def unquoted(request):
        stand_in = _PLACEHOLDER.search(tool_outputs(request)[-1])[0]
        return call("save_query", name="chosen", sql=f"SELECT id FROM customers WHERE name = {stand_in}")

    first = call("run_select_query", sql="SELECT name FROM customers WHERE id = 1")
    model.script(first, unquoted, make, "It is on its way.")
    waiting = ask(shop.omar, "make a data mart of the first customer")
    assert waiting["actions"][0]["tool"] == "create_data_mart"
    assert waiting["actions"][0]["arguments"]["sql"] == "SELECT id FROM customers WHERE name = 'O''Hara'"
    assert not marts.visible(shop.omar)
    confirm(shop.omar, waiting)
    run_jobs()
    assert read(shop.omar, "SELECT * FROM chosen") == [[1]]

    listed = str(command(shop.omar, "list_marts"))
    assert "Every day at 03:00" in listed
    assert "Hara" not in listed
    assert "chosen" not in str(command(shop.mina, "list_marts"))


def test_pages_show_each_person_their_part_in_a_fixed_number_of_queries(shop, client):
    def opened(actor, url):
        client.force_login(actor.user)
        return client.get(url)

    def queries(url):
        opened(shop.reader, url)
        with CaptureQueriesContext(connection) as made:
            client.get(url)
        return len(made)

    assert "no marts yet" in opened(shop.omar, "/marts").text
    pk = build(shop.omar, "copied", **INCREMENTAL)
    assert opened(shop.reader, f"/marts/{pk}").status_code == 404
    share(shop, shop.omar, pk)
    for actor, sees_sql, sees_watermark in ((shop.omar, 1, 1), (shop.stella, 1, 0), (shop.reader, 0, 1)):
        assert ("FROM orders" in opened(actor, f"/marts/{pk}").text) == sees_sql
        assert ("2024-03-01" in client.get("/marts/cdc").text) == sees_watermark
    assert client.get(f"/marts/{pk}/edit").status_code == 403

    few = [queries("/marts"), queries("/marts/cdc")]
    share(shop, shop.mina, build(shop.mina, "more", **INCREMENTAL))
    assert [queries("/marts"), queries("/marts/cdc")] == few


def test_a_form_keeps_what_was_typed_and_saving_it_unchanged_keeps_the_approval(shop, client):
    client.force_login(shop.omar.user)
    typed = {"name": "regional_sales", "source": "shop", "sql": SALES.replace(" FROM", "\r\nFROM")}
    refused = client.post("/marts/new", typed | {"schedule": "often"}).text
    assert "That is no schedule" in refused
    assert "GROUP BY c.region" in refused
    url = client.post("/marts/new", typed).url
    run_jobs()
    client.post(url, {"groups": "readers, north"})
    approvals.approve(shop.stella, approvals.mine(shop.omar).get().pk)
    client.post(f"{url}/edit", typed | {"description": "By region."})
    assert read(shop.reader) == [["north", 220], ["south", 900]]
    client.post(f"{url}/unshare")
    assert read(shop.reader) is None
