import json

import pytest

from agent.tool_registry import TOOLS, ToolContext
from catalog.errors import StewardError
from governance.access.effective import access_of
from tests.agent.nlq.store import NATIONS, totals

pytestmark = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def call(actor, **arguments):
    tool = TOOLS["query_metric"]
    return tool.function(ToolContext(actor, access_of(actor)), **tool.validate(arguments))


def test_the_tool_groups_filters_and_ranks(asker):
    result = call(
        asker(),
        metric="Sales",
        group_by=["nation"],
        filters=["region=아시아", "region = europe", "shelf=2/1"],
        start_date="2024-03-01",
        top=1,
    )
    sums = totals(
        lambda order: NATIONS[order.nation_id][0],
        lambda order: order.nation_id in (1, 2) and (order.aisle, order.slot) == (2, 1) and str(order.at) > "2024-03",
    )
    assert result.rows == [list(max(sums.items(), key=lambda pair: pair[1]))]


def test_the_end_date_is_included(asker):
    result = call(asker(), metric="stamped sales", grain="year", end_date="2024-02-29")
    sums = totals(lambda order: f"{order.at.year}-01-01", lambda order: str(order.at) < "2024-03")
    assert dict(result.rows) == sums


def test_an_error_names_the_valid_choices(asker):
    actor = asker()
    for arguments, complaint in [
        ({"metric": "profit"}, "odd sales, orders"),
        ({"group_by": ["colour"]}, "aisle, nation, payment, region, shelf"),
        ({"filters": ["region=Asai"]}, "ASIA, EUROPE"),
        ({"filters": ["region"]}, "dimension=value"),
        ({"filters": ["aisle=nowhere"]}, "not a value that aisle can hold"),
        ({"start_date": "2024-02-30"}, "start_date"),
        ({"start_date": "2024-02-02", "end_date": "2024-02-01"}, "before start_date"),
        ({"top": 1, "bottom": 1}, "not both"),
        ({"top": 1}, "what to rank"),
        ({"source": "other"}, "No source named other"),
    ]:
        with pytest.raises(StewardError, match=complaint):
            call(actor, **{"metric": "sales"} | arguments)


def test_the_tool_keeps_to_what_the_user_may_see(asker):
    with pytest.raises(StewardError) as refusal:
        call(asker(regions={"rows": "id = 1"}), metric="sales", filters=["region=Asai"])
    assert "EUROPE" not in refusal.value.message
    with pytest.raises(StewardError, match="name is masked for you"):
        call(asker(regions={"mask": {"name": "full"}}), metric="sales", group_by=["region"])


def test_the_schema_is_flat(store_url):
    assert not {"$ref", "$defs", "anyOf"} & set(json.dumps(TOOLS["query_metric"].schema).split('"'))
