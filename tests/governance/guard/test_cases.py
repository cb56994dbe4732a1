import re
import sqlite3
from contextlib import closing

import pytest

from catalog.cancellation import Cancellation
from catalog.engines import dialect_of, engine_for
from catalog.engines.duckdb.functions import SYNTAX as DUCKDB_SYNTAX
from catalog.engines.postgresql.functions import RECENT_FUNCTIONS
from catalog.engines.postgresql.functions import SYNTAX as POSTGRES_SYNTAX
from catalog.errors import Invalid, QueryFailed, Refused, StewardError
from catalog.sql.tokens import MAX_DEPTH, MAX_LENGTH
from governance.guard import guard
from tests.catalog.engines.databases import LIMITS, LIVE_ENGINES, run
from tests.governance.guard.support import as_promised, ask, load_cases, open_policy


def cases(name):
    found = load_cases(name)
    ids = [f"{title}-{engine}" for engine, title, _ in found]
    return pytest.mark.parametrize(("engine", "case"), [(engine, case) for engine, _, case in found], ids=ids)


@cases("traps.toml")
def test_a_trap_is_refused_or_gives_the_restricted_rows(analyst, engine, case):
    if "rows" in case:
        rows = ask(analyst(engine), case["sql"]).rows
        assert as_promised(case["sql"], rows) == as_promised(case["sql"], case["rows"])
    elif case["refused"] == "engine":
        query = guard(case["sql"], analyst(engine)).query
        with pytest.raises(QueryFailed):
            engine_for(analyst(engine).source.url).run(query, LIMITS, Cancellation())
    else:
        with pytest.raises(StewardError) as error:
            guard(case["sql"], analyst(engine))
        assert error.value.code in case["refused"].split()


@cases("meaning.toml")
def test_the_guard_changes_neither_names_nor_rows(shop, engine, case):
    guarded, direct = ask(open_policy(shop(engine)), case["sql"]), run(shop(engine).url, case["sql"])
    assert guarded.columns == direct.columns
    assert as_promised(case["sql"], guarded.rows) == as_promised(case["sql"], direct.rows)


@pytest.mark.parametrize("engine", LIVE_ENGINES)
def test_an_ungranted_table_looks_like_one_that_does_not_exist(analyst, engine):
    messages = set()
    for name in ("salaries", "celeries"):
        with pytest.raises(Refused) as error:
            guard(f"SELECT * FROM {name}", analyst(engine))
        messages.add((error.value.code, error.value.message.replace(name, "")))
    assert len(messages) == 1


@pytest.mark.parametrize(
    ("sql", "code", "limit"),
    [
        ("SELECT " + "1, " * MAX_LENGTH, "sql_too_long", MAX_LENGTH),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "sql_too_deep", MAX_DEPTH),
        ("SELECT " + "NOT " * 5000 + "true", "sql_too_deep", MAX_DEPTH),
        ("SELECT " + "CASE WHEN true THEN " * 1000 + "1" + " END" * 1000, "sql_too_deep", MAX_DEPTH),
        ("SELECT 1 FROM products" + " JOIN products" * 40 + " ON", "sql_too_deep", MAX_DEPTH),
    ],
    ids=["long", "parentheses", "negations", "cases", "backtracking"],
)
def test_sql_past_a_limit_is_refused_with_the_limit(analyst, sql, code, limit):
    with pytest.raises(Invalid, match=str(limit)) as error:
        guard(sql, analyst("duckdb"))
    assert error.value.code == code


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + "abs(" * MAX_DEPTH + "1" + ")" * MAX_DEPTH,
        "SELECT * FROM (" * MAX_DEPTH + "SELECT 1" + ") t" * MAX_DEPTH,
        "SELECT " + "(SELECT " * MAX_DEPTH + "1" + ")" * MAX_DEPTH,
        "SELECT 1 FROM orders WHERE " + " OR ".join(["order_id = 1"] * 1200),
        " UNION ".join(["SELECT 1 FROM orders"] * 1100),
        "SELECT 1 FROM products" + " JOIN products" * 6,
    ],
    ids=["calls", "tables", "subqueries", "or", "union", "joins"],
)
def test_sql_within_the_limits_passes(analyst, sql):
    assert guard(sql, analyst("sqlite")).query


def test_columns_that_double_at_each_level_are_refused(analyst):
    steps = ", ".join(f"t{n + 1} AS (SELECT *, * FROM t{n})" for n in range(60))
    with pytest.raises(QueryFailed, match="2000 columns"):
        guard(f"WITH t0 AS (SELECT 1), {steps} SELECT 1", analyst("sqlite"))


GRAMMAR = {"all", "any", "cast", "coalesce", "exists", "nullif", "trim"}


def test_postgresqls_list_holds_only_its_own_functions_and_none_with_an_effect(shop):
    source = shop("postgresql")
    allowed = dialect_of(source).functions
    sql = "SELECT json_object_agg(proname, provolatile) FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace"
    [[volatility]] = run(source.url, sql).rows
    assert allowed - volatility.keys() <= GRAMMAR | POSTGRES_SYNTAX | RECENT_FUNCTIONS
    volatile = {name for name in allowed - RECENT_FUNCTIONS if volatility.get(name) == "v"}
    assert volatile == {"clock_timestamp", "gen_random_uuid", "random", "timeofday"}


def test_duckdbs_list_holds_only_its_own_functions_and_none_with_an_effect(shop):
    source = shop("duckdb")
    allowed = dialect_of(source).functions
    [[names, volatile]] = run(
        source.url,
        "SELECT list(lower(function_name)), list(function_name) FILTER (stability = 'VOLATILE')"
        " FROM duckdb_functions()",
    ).rows
    assert allowed - set(names) <= GRAMMAR | DUCKDB_SYNTAX
    assert allowed & set(volatile) == {"error", "gen_random_uuid", "random", "uuid", "uuidv4", "uuidv7"}


def test_sqlites_list_holds_all_its_functions_but_those_about_the_connection_or_an_index(shop):
    with closing(sqlite3.connect(":memory:")) as connection:
        names = {name for (name,) in connection.execute("SELECT name FROM pragma_function_list WHERE builtin")}
    left_out = names - dialect_of(shop("sqlite")).functions
    expected = r"->>?|current_\w+|sqlite_\w+|(total_)?changes|last_insert_rowid|load_extension|subtype|unknown"
    assert [name for name in left_out if not re.fullmatch(expected, name)] == []
