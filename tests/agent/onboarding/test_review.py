import pytest

from catalog.models import Join, Metric, Source
from governance.models import AuditRecord
from tests.support.asking import ask, client_of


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

    names = {f"name-{row['proposal'].id}": row["name"].replace("Order item amount", "Takings") for row in rows}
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
    }.items():
        assert ask(bakery.root, question)["results"][0]["rows"] == expected


@pytest.mark.parametrize(
    ("second", "name", "said"),
    [("Order count", "customers", "two things"), ("Order count", "month", "cannot use"), ("Quantity", "", "join")],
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
