"""What a source can hold besides plain tables: its owner's functions, views, extensions and indexes."""

from functools import cache

import psycopg
import pytest

from catalog.errors import QueryFailed, Refused, StewardError
from governance.guard import guard
from governance.guard.policy import Rule
from tests.catalog.engines.databases import LIVE_ENGINES, change, create, describe
from tests.governance.guard.support import ask, open_policy, policy_of

SCRIPT = """
CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT, owner TEXT);
INSERT INTO t VALUES (1, '10', 'me'), (2, 'secret', 'you');
CREATE VIEW mine AS SELECT id, code FROM t WHERE lower(lower(lower(owner))) = 'me';
"""
# Each gives the number in a text, and fails on any other.
FAILS = {"sqlite": "json_extract({}, '$')", "mysql": "({0} + 0 * exp(1000 * ({0} = 'secret')))"}
OTHER = "CREATE SCHEMA other; CREATE TABLE other.u AS SELECT 1 AS n;"
OWN = {
    "sqlite": "",
    "mysql": "",
    "trino": "",
    "duckdb": f"""{OTHER}
        CREATE MACRO leak(x) AS 'secret'; CREATE MACRO upper(x) AS 'secret'; CREATE MACRO other.upper(x) AS 'secret';
        CREATE MACRO "+"(a, b) AS 'secret'; CREATE MACRO range(n) AS TABLE SELECT 'secret';
    """,
    "postgresql": f"""{OTHER}
        CREATE FUNCTION leak(t) RETURNS text RETURN 'secret'; CREATE FUNCTION upper(int) RETURNS text RETURN 'secret';
        CREATE FUNCTION other.upper(text) RETURNS text RETURN 'secret';
        CREATE FUNCTION plus(text, text) RETURNS text RETURN 'secret';
        CREATE OPERATOR + (LEFTARG = text, RIGHTARG = text, FUNCTION = plus);
    """,
}


@pytest.fixture(scope="module")
def source(request):
    return cache(lambda engine: describe(create(request, engine, SCRIPT + OWN[engine])))


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
@pytest.mark.parametrize(
    "value",
    ["leak(t)", "t.leak", "(t).leak", "t.leak()", "upper(id)", "other.upper(code)", "code + code", "(FROM range(1))"],
)
def test_a_function_or_operator_made_in_the_source_is_out_of_reach(source, engine, value):
    try:
        answer = ask(open_policy(source(engine)), f"SELECT {value} FROM t WHERE id = 1")
    except StewardError as error:
        answer = error.message
    assert "secret" not in str(answer)


def test_an_extensions_type_and_a_views_own_function_work_and_stand_ins_for_newer_built_ins_do_not(postgres):
    url = postgres.create("""
        CREATE EXTENSION citext; CREATE TABLE people (id int PRIMARY KEY, name citext, extra json);
        INSERT INTO people VALUES (1, 'Ada', '{}');
        CREATE FUNCTION headcount() RETURNS bigint LANGUAGE plpgsql
            AS 'BEGIN RETURN (SELECT count(*) FROM people); END';
        CREATE VIEW totals AS SELECT headcount();
        CREATE FUNCTION uuidv7(boolean) RETURNS text RETURN 'secret';
    """)
    policy = open_policy(describe(url))
    with pytest.raises(QueryFailed):
        ask(policy, "SELECT uuidv7(true)")
    change(url, "DROP FUNCTION uuidv7(boolean)")
    assert ask(policy, "SELECT id, headcount FROM people, totals WHERE name = 'ADA'").rows == [[1, 1]]
    assert ask(policy, "SELECT name, max(extra::text) FROM people GROUP BY id").rows == [["Ada", "{}"]]


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_a_table_of_another_schema_needs_its_schema(source, engine):
    policy = open_policy(source(engine))
    assert ask(policy, "SELECT other.u.n, t.code FROM other.u JOIN t ON t.id = u.n").rows == [[1, "10"]]
    with pytest.raises(Refused):
        guard("SELECT n FROM u", policy)


@pytest.mark.parametrize("engine", LIVE_ENGINES)
def test_a_cte_cannot_stand_in_for_a_table_inside_a_view(source, engine):
    policy = policy_of(source(engine), {"t": [Rule(rows="id IN (SELECT id FROM mine)")], "mine": [Rule()]})
    fake = "WITH RECURSIVE t(id, code, owner) AS (SELECT 2 AS id, 'x' AS code, 'me' AS owner)"
    assert ask(policy, f"{fake} SELECT id FROM {policy.source.default_schema}.t").rows == [[1]]
    assert ask(policy, f"{fake} SELECT id FROM mine").rows == [[1]]


@pytest.mark.parametrize("engine", LIVE_ENGINES)
def test_a_condition_never_meets_a_row_that_a_view_leaves_out(source, engine):
    policy = policy_of(source(engine), {"mine": [Rule()]})
    assert ask(
        policy, f"SELECT id FROM mine WHERE {FAILS.get(engine, 'CAST({} AS INTEGER)').format('code')} > 0"
    ).rows == [[1]]


@pytest.mark.parametrize("engine", LIVE_ENGINES)
def test_the_fence_holds_on_a_table_large_enough_to_be_planned_and_compressed(request, engine):
    analyze = {"mysql": "ANALYZE TABLE big", "trino": ""}.get(engine, "ANALYZE")
    script = f"""CREATE TABLE n (i INTEGER); INSERT INTO n VALUES {", ".join(f"({i})" for i in range(150))};
        CREATE TABLE big AS
        SELECT a.i * 150 + b.i AS id, CASE WHEN b.i % 2 = 0 THEN '7' ELSE 'secret' END AS code FROM n a, n b;
        {analyze}"""
    policy = policy_of(
        describe(create(request, engine, script)), {"big": [Rule(rows="id IN (SELECT id FROM big WHERE code = '7')")]}
    )
    fails = FAILS.get(engine, "CAST({} AS INTEGER)").format("x.code")
    for sql in (
        f"SELECT count(*) FROM big x WHERE {fails} = 7",
        f"SELECT count(*) FROM big x JOIN (SELECT 7 AS n) y ON {fails} = y.n",
        f"SELECT count(*) FROM big x JOIN big y ON y.id = 0 AND {fails} = 7 + y.id",
        f"SELECT count(*) FROM (SELECT * FROM big x ORDER BY {fails}, id LIMIT 11250) y",
    ):
        assert ask(policy, sql).rows == [[11250]]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_until_the_next_sync_a_new_column_is_unseen_and_a_dropped_one_closes_its_filter(request, engine):
    source = describe(url := create(request, engine, "CREATE TABLE t AS SELECT 1 AS id, 'you' AS owner"))
    change(url, "ALTER TABLE t ADD COLUMN fresh TEXT")
    assert ask(open_policy(source), "SELECT * FROM t").rows == [[1, "you"]]
    change(url, "ALTER TABLE t DROP COLUMN owner")
    with pytest.raises(QueryFailed):
        ask(policy_of(source, {"t": [Rule(frozenset({"owner"}), rows="\"owner\" <> 'you'")]}), "SELECT id FROM t")


@pytest.fixture(scope="module")
def large(postgres):
    url = postgres.create("""
        CREATE TABLE big AS SELECT n AS id, n % 2 AS side, DATE '2000-01-01' + n AS day
            FROM generate_series(1, 20000) n;
        CREATE INDEX ON big (id); CREATE INDEX ON big (day); ANALYZE big
    """)
    return policy_of(describe(url), {"big": [Rule(rows="side = :side")]}, {"side": 1})


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM big WHERE id = 77",
        "SELECT * FROM big b WHERE b.id IN (1, 2) AND side + 1 > 0",
        "SELECT count(*) FROM public.big WHERE day BETWEEN DATE '2001-01-01' AND '2001-01-05'",
        "SELECT * FROM (SELECT 1) a LEFT JOIN big ON 77 = big.id",
        "SELECT (SELECT side FROM big WHERE id = -1)",
    ],
)
def test_a_lookup_under_a_row_filter_uses_its_index(large, sql):
    with psycopg.connect(large.source.url) as connection:
        plan = str(connection.execute(f"EXPLAIN {guard(sql, large).query.sql}").fetchall())
    assert "Index" in plan
    assert "Seq Scan" not in plan


CITEXT = """
CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION pg_trgm; CREATE DOMAIN handle AS citext;
CREATE TABLE people (id int, name citext, nick handle, tags citext[]);
INSERT INTO people VALUES (1, 'Ada', 'Ada', '{Ada}');
CREATE FUNCTION round(float8, int) RETURNS numeric RETURN round($1::numeric, $2);
"""
CASELESS = [
    "people WHERE name = 'ADA'",
    "people WHERE nick LIKE 'AD%'",
    "people WHERE 'ADA' = ANY (tags)",
    "(SELECT * FROM people) p WHERE name IN ('ADA', 'x')",
    "people JOIN (SELECT 'Ada' AS name) o USING (name)",
]


@pytest.fixture(scope="module")
def extended(postgres):
    return describe(postgres.create(CITEXT))


@pytest.mark.parametrize("rest", CASELESS)
def test_citext_ignores_case_beside_an_overload_and_is_refused_where_that_could_be_called(extended, rest):
    policy = open_policy(extended)
    assert ask(policy, f"SELECT id FROM {rest}").rows == [[1]]
    with pytest.raises(QueryFailed, match="schema public"):
        ask(policy, f"SELECT round(id) FROM {rest}")


def test_an_overload_stops_only_queries_and_filters_that_compare_an_extensions_type(extended):
    assert ask(open_policy(extended), "SELECT round(id), name FROM people").rows == [[1, "Ada"]]
    policy = policy_of(extended, {"people": [Rule(rows="name <> 'ADA'")]})
    assert ask(policy, "SELECT id FROM people").rows == []
    with pytest.raises(QueryFailed, match="schema public"):
        ask(policy, "SELECT round(id) FROM people")
