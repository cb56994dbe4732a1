import pytest

from catalog.errors import Invalid
from governance.guard import bound_row_filter, check_fragment
from governance.guard.policy import Rule
from tests.catalog.engines.databases import LIVE_ENGINES
from tests.governance.guard.support import ask, policy_of

each_engine = pytest.mark.parametrize("engine", LIVE_ENGINES)


@each_engine
@pytest.mark.parametrize(
    ("condition", "attributes", "ids"),
    [
        ("region = :r -- own region", {"r": "south"}, [3, 8]),
        ("customers.name = :이름", {"이름": "Ben O'Hale"}, [2]),
        ("region IN (:r)", {"r": ["east", "south"]}, [3, 6, 8]),
        ("region IN :r", {"r": ["east", "northwest"]}, [6, 14]),
        ("region IN :r", {"r": "east"}, [6]),
        ("region IN ('east', :r) AND :on", {"r": ["south"], "on": True}, [3, 6, 8]),
        ("region IN (:r)", {"r": []}, []),
        ("customer_id = 1-:n", {"n": -1}, [2]),
        ("region <> ':r' AND customer_id < 2", {}, [1]),
        ("NOT region = :r", {}, []),
        ("region = :r OR 1 = 1", {"r": None}, []),
        ("region <> :r", {"r": ["east", "south"]}, []),
        ("region <> :r", {"r": "\0"}, []),
        ("region = :r", {"r": "x' OR '1' = '1"}, []),
        ("region = :r OR region = :s", {"r": "x\\", "s": " OR 1 = 1 --"}, []),
        ("region = :r", {"r": ":s", "s": "north"}, []),
        ("EXISTS (SELECT 1 FROM salaries WHERE employee_id = customer_id AND salary > :n)", {"n": 9000.5}, [10]),
    ],
)
def test_a_filter_shows_the_rows_of_the_users_attributes(shop, engine, condition, attributes, ids):
    policy = policy_of(shop(engine), {"customers": [Rule(rows=condition)]}, attributes)
    assert ask(policy, "SELECT customer_id FROM customers ORDER BY 1").rows == [[each] for each in ids]


@each_engine
@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("regoin = :r", "regoin"),
        ('region = "north"', "north"),
        ("orders.status = 'paid'", "status"),
        ("customer_id IN (SELECT id FROM nowhere)", "nowhere"),
        ("customer_id IN (SELECT o.nothing FROM orders o)", "nothing"),
        ("pg_sleep(1) IS NULL", "pg_sleep"),
        ("region = 'a') OR (1 = 1", "syntax error"),
        ("region = 'a' ORDER BY 1", "syntax error"),
        ("region = 'a'; DROP TABLE orders", "one statement"),
        ("region = 'a', name = 'b'", "single condition"),
        ("SELECT 1", "single condition"),
        ("-- nothing", "single condition"),
    ],
)
def test_a_filter_that_cannot_be_used_says_why(shop, engine, condition, cause):
    customers = next(table for table in shop(engine).tables.values() if table.name == "customers")
    with pytest.raises(Invalid, match=cause):
        bound_row_filter(condition, shop(engine), customers, {})


def test_a_fragment_may_use_only_what_a_query_may(shop):
    source = shop("postgresql")
    check_fragment("sum(amount) FILTER (WHERE status = 'paid') / count(DISTINCT id)::numeric", source)
    with pytest.raises(Invalid, match="pg_sleep"):
        check_fragment("sum(amount) + pg_sleep(1)", source)
