import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from drf_spectacular.generators import SchemaGenerator
from rest_framework.test import APIClient

from agent.models import ChatModel
from governance.identity.api_tokens import create_token
from governance.models import AuditRecord, Grant, User
from tests.portal.admin.world import SHOP, build_world, column, last_record, table
from tests.support.shop import sqlite_url

CATALOG = ["sources", "tables", "columns", "joins", "metrics", "dimensions", "value-names"]
ADMINS_ONLY = ["grants", "users", "groups", "models"]


@pytest.fixture
def world(db, tmp_path):
    return build_world(tmp_path)


def api(actor):
    client = APIClient(headers={"Authorization": f"Bearer {create_token(actor, actor.user, 'test')[1]}"})
    return lambda method, path, **body: getattr(client, method)(f"/api/v1/{path}", body or None, format="json")


@pytest.mark.parametrize(
    ("role", "readable"), [("user", []), ("steward", CATALOG), ("admin", CATALOG + ADMINS_ONLY)], ids=str
)
def test_each_role_lists_only_its_own(world, role, readable):
    call = api(getattr(world, role))
    for name in CATALOG + ADMINS_ONLY:
        response = call("get", name)
        assert response.status_code == (200 if name in readable else 403), name
        assert (b"payroll" in response.content) == (role == "admin" and name in CATALOG), name


def test_a_steward_writes_only_within_their_source(world):
    call = api(world.steward)
    changed = call("patch", f"columns/{column('orders', 'amount').pk}", description="In won", level="restricted")
    assert (changed.json()["description"], changed.json()["level"]) == ("In won", "restricted")
    assert call("delete", f"metrics/{world.foreign_metric.pk}").status_code == 404
    assert call("post", "metrics", name="m", table=table("payroll_staff").pk, aggregate="COUNT(*)").status_code == 400
    assert call("post", "sources", name="payroll", url="x").status_code == 403
    assert call("post", f"sources/{world.shop.pk}/sync").status_code == 403
    assert last_record()[0] == "request_refused"
    assert call("delete", f"metrics/{world.metric.pk}").status_code == 204
    assert (last_record()[0], AuditRecord.objects.first().door) == ("object_deleted", "rest")


def test_a_source_is_connected_granted_and_queried_through_rest_alone(world):
    call = api(world.admin)
    created = call("post", "sources", name="copy", url=sqlite_url(world.folder / "hush.db", SHOP))
    source = created.json()["id"]
    assert call("post", f"sources/{source}/test").json() == {"message": "Connected to copy."}
    assert call("post", f"sources/{source}/sync").status_code == 200
    [customers] = call("get", f"tables?source={source}&search=cust").json()["results"]
    user = call("post", "users", username="mina", groups=[world.group.pk], attributes={"region": "north"}).json()
    assert (user["groups"], user["clearance"]) == ([world.group.pk], "internal")
    assert "/invitation/" in call("post", f"users/{user['id']}/invitation").json()["link"]
    terms = {"hide": ["note"], "mask": {"name": "full"}, "rows": "id = 1"}
    granted = call("post", "grants", user=world.admin.user.pk, source=source, table=customers["id"], **terms)
    assert granted.status_code == 201
    assert call("post", "query", source="copy", sql="SELECT * FROM customers").json()["rows"] == [[1, "***", "north"]]
    assert b"hush" not in created.content + call("get", "sources").content


def test_bad_input_names_its_field_and_saves_nothing(world):
    call = api(world.admin)
    grant = {"group": world.group.pk, "source": world.shop.pk, "table": table("customers").pk}
    for path, body, word in [
        ("grants", grant | {"hide": ["nope"]}, "nope"),
        ("grants", grant | {"masks": {"name": "full"}}, "masks"),
        ("grants", grant | {"table": 10**30}, "table"),
        ("grants", grant | {"table": True}, "table"),
        ("grants", {"group": world.group.pk, "source": world.shop.pk}, "table"),
        ("users", {"username": "x", "attributes": {"a": {"b": 1}}}, "attribute"),
        ("users", {"username": "x", "groups": [999]}, "groups"),
        ("users", {"username": "x", "clearance": "cosmic"}, "clearance"),
        ("sources", {"name": "x", "url": "nonsense"}, "url"),
    ]:
        response = call("post", path, **body)
        assert (response.status_code, word in response.json()["message"]) == (400, True), response.json()
    assert call("get", "tables?source=x").status_code == 400
    assert call("delete", f"users/{world.admin.user.pk}").json()["code"] == "last_admin"
    assert Grant.objects.count() == 1


def test_a_source_that_is_down_is_a_502(world):
    (world.folder / "shop.db").unlink()
    assert api(world.admin)("post", f"sources/{world.shop.pk}/test").status_code == 502


def test_a_key_is_write_only_and_never_follows_to_another_address(world):
    call = api(world.admin)
    created = call("post", "models", provider="openai", name="m", api_key="sk-hush")
    path = f"models/{created.json()['id']}"
    assert b"hush" not in created.content + call("patch", path, name="n").content + call("get", "models").content
    assert ChatModel.objects.get().api_key == "sk-hush"
    call("patch", path, base_url="http://127.0.0.1/v1")
    assert ChatModel.objects.get().api_key == ""


def test_listing_more_users_takes_no_more_queries(world):
    call = api(world.admin)
    call("get", "users")
    with CaptureQueriesContext(connection) as few:
        call("get", "users")
    expected = len(few)
    world.group.user_set.set(User.objects.bulk_create(User(username=f"u{n}") for n in range(10)))
    with CaptureQueriesContext(connection) as many:
        users = {user["username"]: user for user in call("get", "users").json()["results"]}
    assert len(many) == expected
    assert (users["u3"]["groups"], users["steward"]["stewarded_sources"]) == ([world.group.pk], [world.shop.pk])


def test_openapi_gives_lists_their_types_and_keeps_secrets_out_of_answers():
    schemas = SchemaGenerator().get_schema(public=True)["components"]["schemas"]
    assert schemas["Metric"]["properties"]["synonyms"] == {"type": "array", "items": {"type": "string"}}
    assert schemas["User"]["properties"]["groups"]["items"]["type"] == "integer"
    assert "url" in schemas["SourceRequest"]["properties"]
    assert "url" not in schemas["Source"]["properties"]
    assert "api_key" not in schemas["ChatModel"]["properties"]
