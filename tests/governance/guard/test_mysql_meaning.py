"""What a MySQL user writes means what it means on their server, or is refused with the reason."""

from contextlib import closing, contextmanager
from importlib import import_module
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from catalog.errors import Invalid, QueryFailed, Refused, StewardError
from catalog.info import ColumnInfo, MetricInfo, SourceInfo, TableInfo
from catalog.models import Metric, Revision, Source, Table
from catalog.semantic.dependencies import metric_reads
from catalog.sql.types import Kind
from governance.gateway import run_query
from governance.gateway.placeholders import Placeholders
from governance.guard import bound_row_filter, guard
from governance.guard.policy import Rule
from governance.models import Grant
from tests.catalog.engines.databases import describe
from tests.governance.guard.support import ask, open_policy, policy_of
from tests.governance.workbench.quality.conftest import add_rule, check, findings, promote
from tests.support import asking

SCRIPT = r"""
CREATE TABLE sales (id INTEGER PRIMARY KEY, region TEXT, owner TEXT, code TEXT, amount INTEGER, tag CHAR(3));
INSERT INTO sales VALUES (1, 'north', 'owner', 'a_1', 1, 'x'), (2, 'east', 'CORP\dana', 'a\_1', 10, ''),
  (3, 'south', 'it''s', 'ab1', 100, 'x');
"""
COLUMNS = tuple(ColumnInfo(name, "text", Kind.TEXT) for name in ("region", "owner", "code", "amount"))
SALES = TableInfo(1, "shop", "sales", COLUMNS)
SHOP = SourceInfo(1, "shop", "mysql", "shop", {1: SALES})
AMBIGUOUS = {
    "region = 'north' || region = 'east'": "Write OR",
    "region = 'north'||/* or */region = 'east'": "Write OR",
    "region IN (SELECT region || 'x' FROM sales)": "Write OR",
    r"code NOT REGEXP '\\d'": "backslash",
    r"code REGEXP '\d'": "backslash",
    r"code LIKE 'a\_1'": "backslash",
    r"owner = 'it\'s'": "backslash",
    r"owner <> N'CORP\\dana'": "backslash",
    'owner = "owner"': "backticks",
    'region <> "south"': "backticks",
    "\"region\" <> 'south'": "backticks",
    "trim('x' FROM \"owner\") = owner": "backticks",
    'region = "a.b" /* "t".x */': "backticks",
    'amount > DATE "2024-01-01"': "backticks",
}
MODES = [None, "", "ANSI", "NO_BACKSLASH_ESCAPES", "HIGH_NOT_PRECEDENCE,PAD_CHAR_TO_FULL_LENGTH", "ALLOW_INVALID_DATES"]
CONDITIONS = [
    "region = 'north' OR region = 'east'",
    "region = 'north' && amount = 1",
    "id = 1 XOR id < 3 AND amount = 10",
    "NOT id BETWEEN 2 AND 3",
    "!(id = 1)",
    "owner = 'it''s' # || \"it's\"\n",
    "region <> '|| \"' -- \\\n",
    "`owner` = 'owner'",
    "'a_1' LIKE code",
    "code LIKE 'a!_1' ESCAPE '!'",
    "code REGEXP '_[0-9]'",
    "owner = CONCAT('CORP', CHAR(92 USING utf8mb4), 'dana')",
    "char_length(tag) = 3",
    "DATE('2024-02-30') IS NULL",
    "str_to_date('2024-02', '%Y-%m') IS NULL",
    "id - -1 = 2",
]


@pytest.mark.parametrize(("condition", "reason"), AMBIGUOUS.items())
def test_sql_that_hangs_on_the_servers_mode_is_refused_with_the_reason(condition, reason):
    with pytest.raises(QueryFailed, match=reason):
        guard(f"SELECT 1 FROM sales WHERE {condition}", open_policy(SHOP))
    with pytest.raises(Invalid, match=reason):
        bound_row_filter(condition, SHOP, SALES, {})
    for parts in (("SUM(amount)", condition), (f"SUM(CASE WHEN {condition} THEN amount END)", "")):
        with pytest.raises(Invalid, match=reason):
            metric_reads(MetricInfo(1, "sales", 1, *parts), SHOP)


@pytest.mark.parametrize(
    "sql",
    ['SELECT "region" FROM sales', 'SELECT region AS "r" FROM sales ORDER BY "r"', "SELECT 'a' \"b\" FROM sales"],
)
def test_double_quotes_where_a_string_could_stand_are_refused(sql):
    with pytest.raises(QueryFailed, match="backticks"):
        guard(sql, open_policy(SHOP))


@pytest.mark.parametrize(
    "sql",
    ['SELECT region AS "Region" FROM sales', 'SELECT "region" FROM "sales"', 'SELECT s."region" FROM sales s'],
)
def test_double_quotes_that_can_only_make_names_pass(sql):
    assert [column.name for _table, column in guard(sql, open_policy(SHOP)).columns] == ["region"]


@pytest.mark.parametrize("aggregate", ['SUM("amount")', 'AVG("amount")', 'SUM("amount" * "code")'])
def test_the_quick_starts_metrics_pass(aggregate):
    metric_reads(MetricInfo(1, "sales", 1, aggregate), SHOP)


def test_upgrading_suspends_the_ambiguous_metrics_of_mysql_sources(db):
    for engine in ("mysql", "postgresql"):
        table = Table.objects.create(source=Source.objects.create(name=engine, engine=engine), name="sales")
        for name, condition in (("plain", "a OR b"), ("bars", "a || b")):
            Metric.objects.create(name=f"{engine} {name}", table=table, aggregate='SUM("amount")', filter=condition)
    then = SimpleNamespace(get_model=lambda app, name: Metric)  # role metrics had a model of their own
    import_module("catalog.migrations.0005_suspend_ambiguous_metrics").suspend(then, None)
    assert [metric.name for metric in Metric.objects.filter(state=Metric.State.SUSPENDED)] == ["mysql bars"]


@pytest.fixture(scope="module")
def source(mysql):
    return describe(mysql.create(SCRIPT))


def directly(url, sql):
    import pymysql

    parts = urlsplit(url)
    with closing(pymysql.connect(host=parts.hostname, port=parts.port, user="root", database=parts.path[1:])) as own:
        cursor = own.cursor()
        cursor.execute(sql)
        return [list(row) for row in cursor]


@contextmanager
def server_in(mode, url):
    [[usual]] = directly(url, "SELECT @@global.sql_mode")
    directly(url, f"SET GLOBAL sql_mode = '{usual if mode is None else mode}'")
    try:
        yield
    finally:
        directly(url, f"SET GLOBAL sql_mode = '{usual}'")


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_query_and_a_row_filter_give_what_the_server_gives(source, mode):
    with server_in(mode, source.url):
        for condition in CONDITIONS:
            sql = f"SELECT id FROM sales WHERE {condition} ORDER BY id"
            fenced, filtered = (policy_of(source, {"sales": [Rule(rows=rows)]}) for rows in ("id > 0", condition))
            found = ask(fenced, sql).rows, ask(filtered, "SELECT id FROM sales ORDER BY id").rows
            assert found == (directly(source.url, sql),) * 2, condition


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["", "NO_BACKSLASH_ESCAPES"])
@pytest.mark.parametrize(("value", "ids"), [("CORP\\dana", [[2]]), ("\\", []), ("\\' OR 1 = 1 -- ", [])])
def test_a_value_with_a_backslash_stays_that_value(source, mode, value, ids):
    placeholders = Placeholders("")
    bound = placeholders.bind(f"SELECT id FROM sales WHERE owner = '{placeholders.of(value)}'", source)
    filtered = policy_of(source, {"sales": [Rule(rows="owner = :me")]}, {"me": value})
    with server_in(mode, source.url):
        assert ask(open_policy(source), bound.sql).rows == ids
        assert ask(filtered, "SELECT id FROM sales").rows == ids


def workspace(url, rows="id < 3", condition="id < 3"):
    on_sales = {"source": "shop", "table": "sales"}
    return {
        "sources": [{"name": "shop", "url": url}],
        "users": [{"name": "mina"}, {"name": "omar"}],
        "grants": [{"user": "mina", **on_sales, "rows": rows}, {"user": "omar", **on_sales, "reveal": "*"}],
        "metrics": [{"name": "revenue", **on_sales, "aggregate": "SUM(amount)", "filter": condition}],
        "dimensions": [{"name": "owner", **on_sales, "column": "owner", "values": {"CORP\\dana": ["Dana"]}}],
    }


@pytest.mark.slow
@pytest.mark.parametrize("part", ["rows", "condition"])
def test_an_ambiguous_filter_is_not_saved(db, source, tmp_path, part):
    with pytest.raises(StewardError, match="Write OR"):
        asking.apply_workspace(workspace(source.url, **{part: "region = 'north' || region = 'east'"}), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("stored", ["region = 'north' || region = 'east'", r"code NOT REGEXP '\\d'", 'owner = "owner"'])
def test_a_stored_ambiguous_filter_fails_closed(db, source, tmp_path, stored):
    people = asking.apply_workspace(workspace(source.url), tmp_path)
    assert asking.ask(people.omar, "revenue")["route"] == "certified"
    Grant.objects.exclude(rows="").update(rows=stored)
    Metric.objects.update(filter=stored)
    Revision.bump()
    with pytest.raises(StewardError) as error:
        run_query(people.mina, "shop", "SELECT id FROM sales")
    assert isinstance(error.value, Refused) or error.value.code == "unknown_source"
    assert asking.ask(people.omar, "revenue")["results"] == []


@pytest.mark.slow
def test_the_sql_that_steward_writes_finds_a_value_with_a_backslash(transactional_db, source, tmp_path):
    omar = asking.apply_workspace(workspace(source.url), tmp_path).omar
    assert str(asking.ask(omar, "revenue for Dana")["results"][0]["rows"][0][-1]) == "10"
    members = asking.command(omar, "get_dimension_members", dimension="owner", contains="p\\d")
    assert members["results"][0]["rows"] == [["CORP\\dana"]]
    add_rule(promote(omar), "sales.owner", "accepted_values", values=["CORP\\dana", "it's"])
    check(omar)
    assert [rule.failing_rows for rule in findings(omar).values()] == [1]
