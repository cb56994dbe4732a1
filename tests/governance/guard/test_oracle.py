"""The guard's verdicts on Oracle's SQL, and what its rewriting gives once transpiled to DuckDB."""

import tomllib

import oracledb
import pytest
import sqlglot

from catalog.errors import Invalid, QueryFailed, Refused, StewardError
from governance.guard import guard
from governance.guard.policy import Rule
from tests.catalog.engines.databases import describe
from tests.governance.guard.support import FIXTURES, POLICY, SCHEMA, ask, multiset, policy_of
from tests.governance.guard.test_conformance import CASES, comparable
from tests.support.oracle import URL, Server

TRAPS = tomllib.loads((FIXTURES / "oracle.toml").read_text())
PORTABLE = [case for case in CASES if {"postgres", "sqlite", "duckdb"} <= set(case["engines"])]
# Forms that 19c lacks, and that sqlglot leaves as they are. The guard refuses them.
NOT_ORACLE = {"g023", "g024", "g027", "g033", "g047"}
# Oracle's division is exact. It puts USING's columns first, which DuckDB does not.
OTHER_ROWS = {"g022", "g038"}


def portable(expect):
    chosen = [case for case in PORTABLE if case["expect"] == expect and case["id"] not in OTHER_ROWS]
    return pytest.mark.parametrize("case", chosen, ids=[case["id"] for case in chosen])


@pytest.fixture(scope="module")
def source():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(oracledb, "connect", Server(SCHEMA).connect)
        yield describe(URL)


@pytest.fixture(scope="module")
def policy(source):
    rules = {}
    for name, table in POLICY["tables"].items():
        hidden, masked = (map(str.upper, table[key]) for key in ("hidden_columns", "masked_columns"))
        rules[name.upper()] = [Rule(frozenset(hidden), dict.fromkeys(masked, "full"), table["row_filter"] or "")]
    return policy_of(source, rules, POLICY["user"]["attributes"])


@portable("rows")
def test_a_portable_query_gives_what_the_restricted_copy_gives(policy, case):
    sql = (
        sqlglot.transpile(case["sql"], "postgres", "oracle")[0]
        .replace('"update"', '"UPDATE"')
        .replace("RECURSIVE ", "")
    )
    if case["id"] in NOT_ORACLE:
        with pytest.raises((Refused, QueryFailed)):
            guard(sql, policy)
        return
    result = ask(policy, sql)
    expected = case["rows"]["postgres"] if isinstance(case["rows"], dict) else case["rows"]
    rows = [[comparable(v, column.type) for v, column in zip(row, result.columns, strict=True)] for row in result.rows]
    rows = [[v.removesuffix(" 00:00:00") if isinstance(v, str) else v for v in row] for row in rows]
    order = list if case["ordered"] else multiset
    assert order(rows) == order([list(map(comparable, row)) for row in expected])


@portable("refuse")
def test_a_portable_attack_is_refused(policy, case):
    with pytest.raises((Refused, QueryFailed)):
        ask(policy, case["sql"]) if case["kind"] == "absent_column" else guard(case["sql"], policy)


@pytest.mark.parametrize("case", TRAPS.values(), ids=TRAPS)
def test_a_trap_is_refused_and_everyday_sql_is_not(policy, case):
    if "refused" in case:
        with pytest.raises(StewardError) as error:
            guard(case["sql"], policy)
        assert error.value.code == case["refused"]
    elif "rows" in case:
        assert ask(policy, case["sql"]).rows == case["rows"]
    else:
        assert guard(case["sql"], policy).query


def test_a_filtered_table_is_fenced_and_no_hint_is_left_to_lift_it(policy):
    sql = "SELECT /*+ MERGE */ name FROM customers WHERE signup_date > DATE '2024-01-01' AND 1 / customer_id > 0"
    rewritten = guard(sql, policy).query.sql
    inside = """("CUSTOMERS".region = 'north') AND "CUSTOMERS"."SIGNUP_DATE" > DATE '2024-01-01' AND ROWNUM > 0)"""
    assert inside in rewritten
    assert "MERGE" not in rewritten


def test_a_cte_gets_an_alias_so_that_no_word_after_it_can_be_taken_for_one(policy):
    sql = "WITH p AS (SELECT 1 AS f FROM dual) SELECT p.f FROM p OUTER JOIN dual ON 1 = 1"
    assert "FROM p p  OUTER" in guard(sql, policy).query.sql


def test_a_partial_mask_keeps_a_domain_although_the_empty_string_is_null(source):
    policy = policy_of(source, {"CUSTOMERS": [Rule(masks={"EMAIL": "partial", "NAME": "partial"})]})
    found = ask(policy, "SELECT email, name FROM customers WHERE customer_id IN (1, 4) ORDER BY customer_id")
    assert found.rows == [["c***@localhost", "***"], [None, "Dar***"]]


@pytest.mark.parametrize(("value", "count"), [("", 0), ([], 0), (True, 0), (0, 0), ("south", 2)])
def test_an_attribute_is_text_and_an_empty_one_shows_no_rows(source, value, count):
    policy = policy_of(source, {"CUSTOMERS": [Rule(rows="region IN (:region)")]}, {"region": value})
    assert ask(policy, "SELECT count(*) FROM customers").rows == [[count]]


def test_a_row_filter_cannot_call_a_stored_function(source):
    with pytest.raises(Invalid, match="my_region"):
        guard("SELECT 1 FROM customers", policy_of(source, {"CUSTOMERS": [Rule(rows="region = my_region")]}))
