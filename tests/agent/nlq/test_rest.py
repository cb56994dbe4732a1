"""The metric query and the list of records, over REST."""

import pytest
from rest_framework.test import APIClient

from governance.identity.api_tokens import create_token
from tests.agent.nlq.store import NATIONS, totals

pytestmark = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def post(actor, body, path="query"):
    client = APIClient(headers={"Authorization": f"Bearer {create_token(actor, actor.user, 'test')[1]}"})
    return client.post(f"/api/v1/metrics/{path}", body, format="json")


def test_a_result_has_roles_formats_and_its_query(asker):
    body = {"metric": ["sales", "sales / orders"], "group_by": ["nation"], "grain": "year", "top": None}
    found = post(actor := asker(), body).json()
    assert [column["role"] for column in found["columns"]] == ["time", "dimension", "metric", "metric"]
    assert found["columns"][2]["format"]["style"] == "number"
    sums = totals(lambda order: order.at.year, lambda order: order.nation_id == 1)
    assert {int(row[0][:4]): row[2] for row in found["rows"] if row[1] == NATIONS[1][0]} == sums
    assert post(actor, found["query"]).json()["rows"] == found["rows"]


def test_records_that_lack_a_metric_are_listed(asker):
    body = {"list": "nation", "without": "orders", "start_date": "2024-01-01"}
    assert post(asker(), body, "records").json()["rows"] == [["Laos"]]


def test_bad_input_is_a_clear_400(asker):
    actor = asker()
    for body, complaint in [
        ({"metric": "sale"}, "sales"),
        ({"metric": []}, "metric"),
        ({"metric": 5}, "metric"),
        ({"metric": "/"}, "metric"),
        ({"metric": ["sales"] * 21}, "at most"),
        ({"colour": 1}, "colour"),
        ({"group_by": ["nations"]}, "nation"),
        ({"grain": "hour"}, "grain"),
        ({"start_date": 0}, "start_date"),
        ({"top": True}, "top"),
        ({"period": "soon"}, "last 7 days"),
        ({"compare": "previous_year"}, "start date"),
        ({"compare": "later"}, "previous_year"),
        ({"filters": ["sales>x"]}, "number"),
        ({"filters": ["=", "not "]}, "dimension"),
        ({"filters": ["aisle>1e999999"]}, "aisle"),
        ({"grain": "day", "fill": True, "start_date": "1000-01-01", "end_date": "8000-01-01"}, "calendar"),
        ({"per": ["region"], "top": 1, "group_by": ["nation"]}, "per"),
    ]:
        answer = post(actor, {"metric": "sales"} | body)
        assert (answer.status_code, complaint in answer.json().get("message", "")) == (400, True), (body, answer.json())
    assert post(actor, ["sales"]).status_code == 400
    assert post(actor, {"list": "colour"}, "records").status_code == 400
