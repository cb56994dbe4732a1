"""What the guard reports about a query: levels, caveats and personal data."""

from dataclasses import replace
from functools import cache

import pytest

from catalog.fields import Level
from governance.guard import guard
from governance.guard.policy import Rule
from tests.catalog.engines.databases import run
from tests.governance.guard.support import load_cases, policy_of

CASES = load_cases("personal.toml")


@pytest.fixture(scope="module")
def policy(shop):
    """`customers.name` is personal, restricted and clear; `customers.email` is personal and masked."""
    marks = {"name": {"personal_mask": "full", "level": Level.RESTRICTED}, "email": {"personal_mask": "full"}}

    def make(engine):
        tables = {
            pk: replace(table, columns=tuple(replace(c, **marks.get(c.name, {})) for c in table.columns))
            for pk, table in shop(engine).tables.items()
        }
        hidden = frozenset({"national_id", "phone", "LoyaltyTier", "signup_date", "referred_by", "audit_note"})
        rules = {"customers": [Rule(hidden, {"email": "full"}, "region = 'north'")], "orders": [Rule()]}
        return policy_of(replace(shop(engine), tables=tables), rules)

    return cache(make)


@pytest.mark.parametrize(("engine", "title", "case"), CASES, ids=[f"{title}-{engine}" for engine, title, _ in CASES])
def test_outputs_that_carry_personal_data_are_known(policy, engine, title, case):
    guarded = guard(case["sql"], policy(engine))
    names = [column.name for column in run(policy(engine).source.url, guarded.query.sql).columns]
    assert sorted(guarded.personal_outputs(names)) == case["personal"]
    assert guarded.level == Level.RESTRICTED or not case["personal"]


@pytest.mark.parametrize(
    ("sql", "level"),
    [
        ("SELECT 1", Level.PUBLIC),
        ("SELECT count(*), max(region) FROM customers", Level.INTERNAL),
        ("SELECT * EXCLUDE (name) FROM customers", Level.INTERNAL),
        ("SELECT count(*) FROM customers WHERE name LIKE 'A%'", Level.RESTRICTED),
        ("SELECT count(*) FROM customers a JOIN customers b USING (name)", Level.RESTRICTED),
        ("SELECT count(*) FROM customers NATURAL JOIN (SELECT 'Ada' AS name)", Level.RESTRICTED),
        ("SELECT count(DISTINCT c) FROM customers c", Level.RESTRICTED),
        ("SELECT count(*) FROM customers WHERE #2 = 'Ada'", Level.RESTRICTED),
        ("SELECT rank() OVER w FROM customers WINDOW w AS (ORDER BY name)", Level.RESTRICTED),
    ],
)
def test_the_level_is_the_highest_among_all_that_is_read(policy, sql, level):
    assert guard(sql, policy("duckdb")).level == level


@pytest.mark.parametrize(
    ("sql", "use"),
    [
        ("SELECT name FROM (SELECT * FROM customers) c", None),
        ("SELECT 1 FROM orders WHERE EXISTS (SELECT * FROM customers)", None),
        ("SELECT * FROM customers ORDER BY 1", "shown"),
        ("WITH c AS (SELECT email AS e FROM customers) SELECT e FROM c", "shown"),
        ("WITH c AS (SELECT email AS e FROM customers) SELECT 1 FROM c WHERE e LIKE 'a%'", "computed"),
        ("SELECT email, count(*) FROM customers GROUP BY 1", "computed"),
        ("SELECT email AS region FROM customers ORDER BY region", "computed"),
        ("SELECT DISTINCT email FROM customers", "computed"),
        ("SELECT count(DISTINCT email) FROM customers", "computed"),
        ("SELECT 1 FROM customers a JOIN customers b USING (email)", "computed"),
    ],
)
def test_a_masked_column_is_reported_by_how_it_is_used(policy, sql, use):
    guarded = guard(sql, policy("sqlite"))
    expected = {"shown": (), "computed": (), use: ("customers.email",)}
    assert (guarded.masked_shown, guarded.masked_computed) == (expected["shown"], expected["computed"])


def test_the_tables_read_and_those_under_a_filter_are_reported(policy):
    guarded = guard("SELECT 1 FROM orders WHERE customer_id IN (SELECT customer_id FROM customers)", policy("sqlite"))
    assert (guarded.tables, guarded.filtered) == (policy("sqlite").tables.keys(), ("customers",))
