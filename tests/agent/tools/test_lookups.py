from catalog.models import Dimension, ValueName
from tests.support.asking import client_of, command


def members(actor, dimension, **arguments):
    turn = command(actor, "get_dimension_members", dimension=dimension, **arguments)
    return turn["error"]["code"] if turn["error"] else [value for (value,) in turn["results"][0]["rows"]]


def test_members_are_read_under_the_askers_grants(shop):
    ValueName.objects.create(dimension=Dimension.objects.get(), value="south", names=["남부"])
    assert members(shop.omar, "지역") == ["north", "south"]
    assert members(shop.mina, "Region") == ["north"]
    assert members(shop.mina, "customers.email") == ["***"]
    assert members(shop.mina, "customers.audit_note") == members(shop.mina, "customers.none") == "unknown_dimension"
    assert members(shop.omar, "CUSTOMERS.Name", contains="aD") == ["Ada"]
    assert members(shop.omar, "orders.amount", contains="00") == [100, 900]
    assert members(shop.omar, "region", contains="%") == members(shop.omar, "region", contains="' OR ''='") == []
    assert members(shop.omar, "region", contains="남부") == ["south"]
    assert "south" not in str(command(shop.mina, "get_dimension_members", dimension="region", contains="남부"))


def test_the_tool_and_the_gateway_both_offer_near_names(shop):
    def answer(name):
        (result,) = command(shop.mina, "lookup_function", name=name)["results"]
        return dict(zip([column["name"] for column in result["columns"]], result["rows"][0], strict=True))

    assert answer("IFNULL()")["signatures"] == "ifnull(value, value)"
    assert answer("sqlite_version")["status"] == "not_allowed"
    assert (answer("nvl")["status"], answer("nvl")["similar"]) == ("not_found", "coalesce")
    refusal = client_of(shop.mina).post("/api/v1/query", {"source": "shop", "sql": "SELECT LEN('a')"}, format="json")
    assert refusal.json()["code"] == "function_not_allowed"
    assert refusal.json()["message"].endswith("work here: length.")
