import pytest

from catalog.models import Join, Metric, Source
from governance.models import AuditRecord
from tests.support.asking import ask, client_of, load_workspace
from tests.support.shop import sqlite_url


def offered(bakery):
    tables = client_of(bakery.root).get(f"/api/v1/sources/{bakery.source.pk}/proposals").json()["results"]
    return {each["name"] or each["definition"]: each["id"] for table in tables for each in table["proposals"]}


def accept(bakery, *chosen):
    body = {"proposals": list(chosen)}
    return client_of(bakery.root).post(f"/api/v1/sources/{bakery.source.pk}/proposals", body, format="json")


def test_an_admin_goes_from_the_first_sync_to_a_certified_answer(bakery, client):
    Source.objects.update(synced_at=None)
    client.force_login(bakery.root.user)
    page = client.post(f"/admin/catalog/source/{bakery.source.pk}/sync/", follow=True)
    address = page.request["PATH_INFO"]
    rows = [row for _kind, _title, rows in page.context["groups"] for row in rows]
    assert not Metric.objects.exists()

    names = {f"name-{row['proposal'].id}": row["name"].replace("Revenue", "Takings") for row in rows}
    page = client.post(address, names, follow=True)
    assert page.context["proposed"] == 0
    assert AuditRecord.objects.filter(event="object_created", door="admin").count() == len(rows)
    assert "Let me read this source" in page.text

    questions = client.post(address, {"grant": "1"}, follow=True).context["trial"].questions
    assert {ask(bakery.root, question, source="bakery")["route"] for question in questions} == {"certified"}
    assert client.post(address, {"ask": questions[0]}).url.startswith("/ai/chat?thread=")
    for question, expected in {
        "takings by product in 2024": [["Pie", 10], ["Bun", 6]],
        "how many orders in 2025": [[1]],
        "상품별 수량": [["Bun", 8], ["Pie", 1]],
        "도시별 매출": [["Oslo", 16], ["Bergen", 10]],
        "average order value": [[13]],
        "how many customers": [[2]],
        "products sold in 2025": [[5]],
        "new customers in 2023": [[1]],
    }.items():
        assert ask(bakery.root, question)["results"][0]["rows"] == expected


@pytest.mark.parametrize(
    ("second", "name", "said"),
    [("Order count", "customers", "two things"), ("Order count", "month", "cannot use"), ("Units sold", "", "join")],
)
def test_one_bad_choice_saves_nothing(bakery, second, name, said):
    ids = offered(bakery)
    good = [{"id": ids["orders(customer_id) → customers(id)"]}, {"id": ids["Customer count"], "name": "Customers"}]
    assert said in accept(bakery, *good, {"id": ids[second], "name": name}).json()["message"]
    assert not Join.objects.exists()
    assert not Metric.objects.exists()


def test_what_exists_is_not_proposed_again_and_the_rest_keeps_its_names(bakery):
    ids = offered(bakery)
    chosen = {"id": ids.pop("Order count"), "name": "Baskets"}
    assert accept(bakery, chosen).status_code == 200
    assert offered(bakery) == ids
    assert accept(bakery, chosen).status_code == 409


def test_another_sources_steward_learns_nothing(bakery, client):
    client.force_login(bakery.sam.user)
    pk, rest = bakery.source.pk, client_of(bakery.sam)
    answers = [client.get(f"/admin/quick-start/{pk}/{tail}") for tail in ("", "dbt/")]
    answers += [rest.get(f"/api/v1/sources/{pk}/{tail}") for tail in ("proposals", "questions")]
    answers += [rest.post(f"/api/v1/sources/{pk}/{tail}") for tail in ("proposals", "dbt")]
    assert {(answer.status_code, "bakery" in answer.text) for answer in answers} == {(404, False)}


def test_a_korean_reader_gets_korean_names_with_english_synonyms(bakery):
    english = offered(bakery)
    client, address = client_of(bakery.root), f"/api/v1/sources/{bakery.source.pk}/proposals"
    chosen = {"proposals": [{"id": english["Order count"]}]}
    assert client.post(address, chosen, format="json", headers={"Accept-Language": "ko"}).status_code == 200
    assert list(Metric.objects.values_list("name", "synonyms")) == [("주문 수", ["order count", "orders", "주문 건수"])]


def test_a_head_count_and_new_arrivals_are_proposed_apart(bakery):
    assert accept(bakery, {"id": offered(bakery)["New customers"]}).status_code == 200
    assert {"Customer count", "New customers"} & {*offered(bakery)} == {"Customer count"}


def accept_defaults(tmp_path, script):
    workspace = {
        "sources": [{"name": "shop", "url": sqlite_url(tmp_path / "shop.db", script)}],
        "users": [{"name": "root", "role": "admin"}],
        "grants": [{"user": "root", "source": "shop", "table": "*", "reveal": "*"}],
    }
    world = load_workspace(workspace, tmp_path)
    world.source = Source.objects.get()
    tables = client_of(world.root).get(f"/api/v1/sources/{world.source.pk}/proposals").json()["results"]
    return world.root, accept(world, *({"id": p["id"]} for table in tables for p in table["proposals"] if p["ticked"]))


SALES = """
CREATE TABLE employees (id INTEGER PRIMARY KEY, first_name TEXT, last_name TEXT);
INSERT INTO employees VALUES (1, 'Ada', 'Park'), (2, 'Bo', NULL);
CREATE TABLE sales (id INTEGER PRIMARY KEY, seller_id INT REFERENCES employees (id),
                    packer_id INT REFERENCES employees (id), price REAL, quantity INT, discount REAL);
INSERT INTO sales VALUES (1, 1, 2, 10, 2, %s), (2, 2, 2, 5, 1, NULL);
"""


def test_the_defaults_give_discounted_revenue_by_each_role(db, tmp_path):
    root, _accepted = accept_defaults(tmp_path, SALES % 0.25)
    assert ask(root, "sales by seller")["results"][0]["rows"] == [["Ada Park", 15], ["Bo", 5]]
    assert ask(root, "revenue by packer")["results"][0]["rows"] == [["Bo", 20]]


def test_a_discount_that_is_no_fraction_is_refused(db, tmp_path):
    _root, refused = accept_defaults(tmp_path, SALES % 25)
    assert "outside 0 to 1" in refused.json()["message"]
    assert not Metric.objects.exists()
