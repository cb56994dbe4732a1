import pytest

from catalog.engines.postgresql.loaders import amount_of
from tests.catalog.engines.databases import create, run


def test_money_is_a_decimal_in_a_result(request):
    found = run(create(request, "postgresql"), "SELECT (-1234.5)::money, ARRAY[0.05::money], NULL::money")
    assert (found.columns[0].type, found.rows) == ("decimal", [["-1234.50", ["0.05"], None]])


@pytest.mark.parametrize(
    ("text", "places", "amount"), [("(1.234,50 €)", 2, "-1234.50"), ("₩1,234", 0, "1234"), ("د.ك. 1.234-", 3, "-1.234")]
)
def test_money_is_read_in_any_locale(text, places, amount):
    assert str(amount_of(text, places)) == amount
