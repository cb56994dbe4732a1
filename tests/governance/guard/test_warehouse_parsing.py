"""Where the guard could read MySQL's or Trino's SQL otherwise than the server does. No server is needed."""

import pytest

from catalog.engines.mysql.adapter import _failure
from catalog.errors import QueryFailed
from catalog.info import ColumnInfo, SourceInfo, TableInfo
from catalog.sql.types import Kind
from governance.guard import guard
from tests.governance.guard.support import open_policy

each_engine = pytest.mark.parametrize("engine", ["mysql", "trino"])


def source(engine):
    schema = {"mysql": "shop", "trino": "hive.shop"}[engine]
    columns = tuple(ColumnInfo(name, "text", Kind.TEXT, True, False) for name in ("email", "surname", "имя"))
    return SourceInfo(1, "test", engine, schema, {1: TableInfo(1, schema, "people", columns, False)})


def quoted_for(engine, sql):
    return sql.replace('"', "`") if engine == "mysql" else sql


@each_engine
@pytest.mark.parametrize(
    "sql",
    [
        'SELECT "emaıl" FROM people',
        'SELECT "ſurname" FROM people',
        'SELECT x FROM (SELECT email AS " x" FROM people) p',
        'SELECT "ασ" FROM (SELECT email AS "ΑΣ" FROM people) p',
        'SELECT (SELECT "ß" FROM (SELECT 1 AS "ẞ") i) FROM (SELECT email AS "ß" FROM people) p',
        f"SELECT {'a' * 255} FROM (SELECT email AS {'a' * 300} FROM people) p",
    ],
    ids=["dotless", "long s", "space", "sigma", "new capital", "cut"],
)
def test_a_column_cannot_be_reached_by_a_name_that_only_the_server_knows_it_by(engine, sql):
    with pytest.raises(QueryFailed, match="Spell them alike"):
        guard(quoted_for(engine, sql), open_policy(source(engine)))


@each_engine
def test_ordinary_letters_match_in_either_case(engine):
    sql = 'SELECT EMAIL AS "전자 우편", "ИМЯ" AS "sıra" FROM people ORDER BY "sıra"'
    guarded = guard(quoted_for(engine, sql), open_policy(source(engine)))
    assert {column.name for _table, column in guarded.columns} == {"email", "имя"}


def test_a_denial_by_mysql_names_neither_stewards_account_nor_its_address():
    error = _failure(1142, "SELECT command denied to user 'steward'@'10.0.0.7' for table 'people'")
    assert error.message == "SELECT command denied for table 'people'"
