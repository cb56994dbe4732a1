from catalog.models import Metric, Table
from tests.portal.entry_points.test_mcp import call, token_of, worker  # noqa: F401


def test_a_client_is_told_where_the_data_ends_only_if_it_may_see_values(shop, settings):
    orders = Table.objects.get(name="orders")
    day = orders.columns.get(name="ordered_on")
    Metric.objects.create(name="tickets", table=orders, aggregate="COUNT(*)", date_column=day)
    token, arguments = token_of(shop.omar), {"metric": "tickets", "period": "last year"}
    assert "The data ends on" in call(token, "query_metric", **arguments).text
    settings.STEWARD_SEND_VALUES = False
    assert "The data ends on" not in call(token, "query_metric", **arguments).text
