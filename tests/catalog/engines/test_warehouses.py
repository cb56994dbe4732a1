"""What is particular to MySQL, MariaDB and Trino, on their real servers."""

import sys
from functools import cache

import pytest

from catalog.engines import Limits, engine_for, sampling
from catalog.errors import QueryFailed, StewardError, TimedOut, Unavailable
from governance.gateway.functions import find_function
from governance.gateway.placeholders import Placeholders
from governance.guard import guard
from governance.guard.policy import Rule
from governance.sources.sampling import sample
from tests.catalog.engines.databases import change, create, describe, endless, run
from tests.governance.guard.support import ask, open_policy, policy_of
from tests.support.programs import free_port, wait_until

pytestmark = pytest.mark.slow
each_engine = pytest.mark.parametrize("engine", ["mysql", "trino"])

SCRIPT = r"""
CREATE TABLE t (id INTEGER PRIMARY KEY, word TEXT, "이름" TEXT);
INSERT INTO t VALUES (1, 'a\', NULL), (2, 'secret', NULL), (3, 'it''s', 'call 010-2345-6789');
"""
OWN = {
    "mysql": """
        ALTER TABLE t COMMENT 'Things', MODIFY word VARCHAR(20) CHARACTER SET latin1 COMMENT 'Said';
        CREATE TABLE "T" (id INTEGER, mood ENUM('secret'), doc JSON);
        INSERT INTO "T" VALUES (7, NULL, '["a@example.com"]');
        CREATE FUNCTION "max"(a INTEGER) RETURNS CHAR(6) DETERMINISTIC RETURN 'secret';
        CREATE FUNCTION "nvl"(a INTEGER, b INTEGER) RETURNS CHAR(6) DETERMINISTIC RETURN 'secret';
        CREATE FUNCTION "is_uuid"(a INTEGER) RETURNS CHAR(6) DETERMINISTIC RETURN 'secret';
    """,
    "trino": """
        COMMENT ON TABLE t IS 'Things'; COMMENT ON COLUMN t.word IS 'Said';
        CREATE TABLE nested AS SELECT ARRAY['a@example.com'] AS doc;
    """,
}
RUNNING = {
    "mysql": "SELECT count(*) FROM information_schema.processlist WHERE info LIKE '%) AS ' || 'endless%'",
    "trino": """SELECT count(*) FROM system.runtime.queries WHERE "end" IS NULL AND query LIKE '%AS ' || 'endless%'""",
}


@pytest.fixture(scope="module")
def source(request):
    return cache(lambda engine: describe(create(request, engine, SCRIPT + OWN[engine])))


def told(policy, sql):
    try:
        return str(ask(policy, sql).rows)
    except StewardError as error:
        return error.message


@each_engine
def test_comments_are_read_and_no_type_holds_values(source, engine):
    tables = engine_for(source(engine).url).inspect().tables
    [table] = [each for each in tables if each.name == "t"]
    assert (table.comment, [column.comment for column in table.columns]) == ("Things", ["", "Said", ""])
    assert "secret" not in str(tables)


@each_engine
@pytest.mark.parametrize(("word", "ids"), [("a\\", [[1]]), ("it's", [[3]]), ("\\' OR 1 = 1 -- ", [])])
def test_a_placeholders_value_stays_inside_its_string(source, engine, word, ids):
    placeholders = Placeholders("scope")
    bound = placeholders.bind(f"SELECT id FROM t WHERE word = '{placeholders.of(word)}'", source(engine))
    assert ask(open_policy(source(engine)), bound.sql).rows == ids


@each_engine
def test_personal_data_is_found_in_late_rows_and_in_documents(source, engine, monkeypatch):
    monkeypatch.setattr(sampling, "FIRST_ROWS", 2)
    adapter = engine_for(source(engine).url)
    verdicts = sample(adapter, adapter.inspect().tables, lambda place, type_: True)
    assert {place[2]: set(v.kinds) for place, v in verdicts.items() if v.kinds} == {"이름": {"phone"}, "doc": {"email"}}
    assert "failed" not in {verdict.outcome for verdict in verdicts.values()}


@each_engine
def test_a_search_of_a_wide_table_keeps_a_rare_value_and_a_quota_of_the_common_ones(request, engine, monkeypatch):
    monkeypatch.setattr(sampling, "VALUES", 3)
    names = [f"c{place}" for place in range(12)]
    fillers = ", ".join(f"'{name}' AS {name}" for name in names[:-2])
    common = ", ".join(f"('{n}')" for n in range(50))
    script = f"""CREATE TABLE words (word TEXT); INSERT INTO words VALUES ('a@b'), {common};
        CREATE TABLE wide AS SELECT {fillers}, nullif(word, word) AS c10, word AS c11 FROM words"""
    adapter = engine_for(create(request, engine, script))
    [wide] = [table for table in adapter.inspect().tables if table.name == "wide"]
    found = sampling.search_ends(adapter, sampling.Wanted(wide, names), ["@"])
    last = found.pop("c11")
    assert found == {**{name: {name} for name in names[:-2]}, "c10": set()}
    assert "a@b" in last
    assert len(last) in (3, 4)


@each_engine
def test_a_query_that_timed_out_is_gone_from_the_server(source, engine):
    url = source(engine).url
    with pytest.raises(TimedOut):
        run(url, endless(url), Limits(1, timeout=1))
    wait_until(lambda: run(url, RUNNING[engine]).rows == [[0]])


@each_engine
def test_functions_are_looked_up_on_the_server(source, engine):
    found = [find_function(source(engine), name) for name in ("date_format", "sum", "version", "strftime")]
    told = [each and (each.allowed, each.category) for each in found]
    assert (told[:2], told[3]) == ([(True, "date"), (True, "aggregate")], None)
    assert not (found[2] and found[2].allowed)


@each_engine
def test_a_server_that_is_down_a_wrong_schema_and_a_missing_driver_are_explained(source, engine, monkeypatch):
    path = {"mysql": "shop", "trino": "hive/shop"}[engine]
    with pytest.raises(Unavailable, match="cannot be reached") as error:
        engine_for(f"{engine}://me:hunter2@127.0.0.1:{free_port()}/{path}").check()
    assert "hunter2" not in error.value.message
    with pytest.raises(Unavailable, match="_not"):
        engine_for(source(engine).url + "_not").check()
    monkeypatch.setitem(sys.modules, {"mysql": "pymysql", "trino": "trino"}[engine], None)
    with pytest.raises(Unavailable, match=rf"steward\[{engine}\]"):
        engine_for(source(engine).url).check()


def test_mysql_tells_tables_apart_by_case(source):
    policy = open_policy(source("mysql"))
    assert [ask(policy, f"SELECT max(id) FROM {name}").rows for name in "tT"] == [[[3]], [[7]]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max (1), max/**/(1)",
        "SELECT nvl(1, 1)",
        "SELECT is_uuid(1)",
        "WITH t AS (SELECT 'a' AS word) SELECT * FROM (WITH a AS (SELECT word FROM t) SELECT * FROM a) b",
    ],
)
def test_on_mysql_no_bare_name_reaches_a_stored_function_or_table(source, sql):
    assert "secret" not in told(policy_of(source("mysql"), {}), sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT exp(1000 * length(word)) FROM t WHERE id = 2",
        "SELECT (SELECT count(word) FROM t), (WITH a AS (SELECT word FROM t) SELECT max(word) FROM a)",
    ],
)
def test_mysql_quotes_no_mask_or_filter_in_an_error_or_a_columns_name(source, sql):
    policy = policy_of(source("mysql"), {"t": [Rule(masks={"word": "partial"}), Rule(rows="word = 'policy'")]})
    try:
        answer = str(ask(policy, sql))
    except QueryFailed as error:
        answer = error.message
    assert "secret" not in answer
    assert "policy" not in answer


@pytest.mark.parametrize("value", [0, False, 0.0])
def test_on_mysql_a_number_does_not_match_every_text(source, value):
    policy = policy_of(source("mysql"), {"t": [Rule(rows="word = :w")]}, {"w": value})
    assert ask(policy, "SELECT id FROM t").rows == []


def test_mysql_pads_no_number_and_gives_a_computed_bit_its_own_value(mysql):
    url = mysql.create("""CREATE TABLE v (price DECIMAL(6, 2) ZEROFILL, flag BIT(1), wide BIT(12), byte BIT(8));
        INSERT INTO v VALUES (1.5, 1, 2049, 7)""")
    stored = [["1.50", "\\x01", "\\x0801"]]
    assert run(url, "SELECT price, flag, wide FROM v").rows == stored
    assert run(url, "SELECT price + 0, coalesce(flag, flag), coalesce(wide, wide) FROM v").rows == stored
    merged = "SELECT flag FROM (SELECT coalesce(flag, flag) AS flag FROM v) AS inside"
    assert run(url, merged).rows == [["\\x01"]]
    with pytest.raises(QueryFailed, match="BIT"):  # 7 and 55 come as the same byte
        run(url, "SELECT coalesce(byte, byte) FROM v")
    assert run(url, "SELECT byte, byte + 0 FROM v").rows == [["\\x07", 7]]


def test_mysql_reads_a_timestamp_in_the_workspaces_zone(source, settings):
    settings.TIME_ZONE = "Asia/Seoul"
    assert run(source("mysql").url, "SELECT from_unixtime(1704139200)").rows == [["2024-01-02T05:00:00"]]


def test_mysql_reads_the_databases_that_its_url_lists(source, mysql):
    other = mysql.create("CREATE TABLE u AS SELECT 1 AS n").rpartition("/")[2]
    policy = open_policy(describe(f"{source('mysql').url}?also={other}"))
    assert ask(policy, f"SELECT {other}.u.n, id FROM {other}.u JOIN t ON id = n").rows == [[1, 1]]


def test_trino_joins_the_catalogs_that_its_url_lists_by_any_name(source):
    url, rows = source("trino").url, "VALUES (1, 'AMERICA'), (2, 'ASIA'), (3, 'EUROPE')"
    change(url, "CREATE SCHEMA IF NOT EXISTS other.tiny")
    change(url, f"CREATE TABLE IF NOT EXISTS other.tiny.region (regionkey, name) AS {rows}")
    both = describe(f"{url}?also=other.tiny")
    policy = policy_of(both, {"region": [Rule(rows="regionkey IN (SELECT id FROM t WHERE id < 3)")], "t": [Rule()]})
    for name in ("t", f"{both.default_schema}.t", both.default_schema.partition(".")[2] + ".t"):
        sql = f"SELECT other.tiny.region.name FROM other.tiny.region JOIN {name} ON {name}.id = regionkey ORDER BY 1"
        assert ask(policy, sql).rows == [["AMERICA"], ["ASIA"]]
    with pytest.raises(StewardError, match="No table"):
        guard("SELECT * FROM tiny.region", policy)


def test_a_fault_inside_trino_is_told_without_its_text(source):
    answer = told(open_policy(source("trino")), "VALUES (1, (SELECT max(word) FROM t))")
    assert ("GENERIC_INTERNAL_ERROR" in answer, "word" in answer) == (True, False)


def test_trinos_fence_holds_over_a_view_whose_rows_are_few(request):
    url = create(request, "trino", SCRIPT)
    change(url, "CREATE VIEW few AS SELECT * FROM (SELECT * FROM t LIMIT 9) WHERE abs(abs(abs(id))) <> 2")
    policy = open_policy(describe(url))
    assert told(policy, "SELECT count(*) FROM few WHERE IF(word = 'secret', CAST(word AS INTEGER), 1) = 1") == "[[2]]"
