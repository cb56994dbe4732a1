"""A stand-in for python-oracledb's connections, written from its manual. DuckDB runs the SQL, once transpiled.

Every call is bound to the real driver's signature, and errors, types and LOBs are of the real driver's classes.
"""

import inspect
import re
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from types import SimpleNamespace

import duckdb
import oracledb
import sqlglot
from oracledb.errors import _Error
from sqlglot import exp

URL = "oracle://reader:hunter2@localhost/freepdb1?schema=shop"
DICTIONARY = """
CREATE SCHEMA sys;
CREATE TABLE sys.dual AS SELECT 'X' AS dummy;
CREATE VIEW dual AS FROM sys.dual;
CREATE TABLE sys.all_users AS FROM (VALUES ('SHOP', 'N'), ('READER', 'N'), ('SYS', 'Y')) t(username, oracle_maintained);
CREATE TABLE sys.all_tables AS SELECT 'SHOP' AS owner, upper(table_name) AS table_name, 'NO' AS dropped, 'NO' AS nested,
  'N' AS secondary, 'N' AS "temporary", NULL::TEXT AS iot_type FROM duckdb_tables() WHERE schema_name = 'shop';
CREATE TABLE sys.all_objects AS SELECT 'SHOP' AS owner, upper(view_name) AS object_name, 'VIEW' AS object_type,
  'VALID' AS status FROM duckdb_views() WHERE schema_name = 'shop' AND view_name <> 'dual';
CREATE TABLE sys.all_tab_comments (owner TEXT, table_name TEXT, comments TEXT);
CREATE TABLE sys.all_col_comments (owner TEXT, table_name TEXT, column_name TEXT, comments TEXT);
CREATE TABLE sys.all_tab_columns AS SELECT 'SHOP' AS owner, upper(table_name) AS table_name,
  if(column_name = lower(column_name), upper(column_name), column_name) AS column_name,
  CASE data_type WHEN 'VARCHAR' THEN 'VARCHAR2' WHEN 'DATE' THEN 'DATE' WHEN 'BLOB' THEN 'LONG RAW' ELSE 'NUMBER' END
  AS data_type, NULL::TEXT AS data_type_owner, numeric_scale AS data_scale, if(is_nullable, 'Y', 'N') AS nullable,
  column_index AS column_id FROM duckdb_columns() WHERE schema_name = 'shop';
CREATE TABLE sys.all_constraints AS SELECT 'SHOP' AS owner, upper(table_name) AS table_name, 'ENABLED' AS status,
  table_name || constraint_type[1] AS constraint_name, if(constraint_type[1] = 'P', 'P', 'R') AS constraint_type,
  'SHOP' AS r_owner, referenced_table || 'P' AS r_constraint_name, constraint_column_names AS names
  FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY');
CREATE TABLE sys.all_cons_columns AS SELECT owner, table_name, constraint_name, upper(unnest(names)) AS column_name,
  generate_subscripts(names, 1) AS "position" FROM sys.all_constraints;
CREATE MACRO to_char(x) AS x::TEXT;
"""
TYPES = {"VARCHAR": "VARCHAR", "DATE": "DATE", "TIMESTAMP": "TIMESTAMP", "BOOLEAN": "BOOLEAN"}


def error(message):
    code = int(message[4:9]) if message.startswith("ORA-") else 0
    cause = _Error(message, code=code)
    return cause.exc_type(cause)


def column(name, type_, scale=None, is_json=False):
    type_code = getattr(oracledb, f"DB_TYPE_{type_}")
    facts = {"name": name, "type_code": type_code, "scale": scale, "is_json": is_json, "internal_size": None}
    assert all(hasattr(oracledb.FetchInfo, fact) for fact in facts)
    return SimpleNamespace(**facts)


class Lob(oracledb.LOB):
    def __init__(self, value):
        self.value, self.was_read = value, False

    def __del__(self):
        pass

    def size(self):
        return len(self.value)

    def read(self):
        self.was_read = True
        return self.value


class Server:
    """`answers` maps a part of a statement to its columns and rows, or to an error."""

    def __init__(self, script=""):
        self.database = duckdb.connect(config={"threads": 1})
        self.database.execute(f"CREATE SCHEMA shop; USE shop; {script}; {DICTIONARY}")
        self.reset()

    def reset(self):
        self.answers, self.connections, self.statements, self.timeouts = {}, [], [], []
        self.user, self.version, self.charset, self.on_fetch = "READER", "19.22.0.0.0", "utf-8", lambda: None
        return self

    def connect(self, **parameters):
        oracledb.ConnectParams(**parameters)
        self.connections.append(Connection(self, parameters))
        return self.connections[-1]

    def generates(self, text):
        self.answers["DBMS_CLOUD_AI"] = ([column("TEXT", "CLOB")], [(text and Lob(text),)])

    @property
    def generated(self):
        return [parameters for sql, parameters in self.statements if "DBMS_CLOUD_AI" in sql]

    def answer(self, sql, parameters):
        if sql.rstrip().endswith(";"):
            raise error("ORA-00933: SQL command not properly ended")
        for part, answer in self.answers.items():
            if part in sql:
                if isinstance(answer, Exception):
                    raise answer
                return answer
        if sql.startswith(("SELECT USER ", "SELECT :letters ")):
            echo = parameters.get("letters", self.user).encode(self.charset, "replace").decode(self.charset)
            return [column("X", "VARCHAR")], [(echo,)]
        try:
            found = self.database.execute(as_duckdb(sql))
        except duckdb.BinderException as cause:
            raise error(f"ORA-00904: {cause}") from None
        described = [column(name, TYPES.get(str(type_), "NUMBER")) for name, type_, *_rest in found.description]
        return described, [tuple(map(_as_fetched, row)) for row in found.fetchall()]


@cache
def as_duckdb(sql):
    """Fail on what Oracle 19c is documented to reject, and DuckDB would let pass."""
    tree = sqlglot.parse_one(sql, "oracle")
    for alias in tree.find_all(exp.TableAlias):
        if not isinstance(alias.parent, exp.CTE):
            assert not re.search(r"\bAS\s*$", sql[: alias.this.meta["start"]], re.I), "AS before a table's alias"
        elif not alias.columns:
            read = {table.name.upper() for table in alias.parent.this.find_all(exp.Table)}
            assert alias.name.upper() not in read, "a CTE has the name of its table"
    assert not tree.find(exp.Limit)
    for text in list(tree.find_all(exp.Literal)):
        if text.is_string and not text.name:
            text.replace(exp.null())
    for trim in list(tree.find_all(exp.Trim)):
        trim.replace(exp.func("nullif", trim.copy(), exp.Literal.string("")))
    for call in list(tree.find_all(exp.ToChar)):
        if call.args.get("format") == exp.Literal.string("YYYY-MM-DD"):
            call.replace(exp.cast(exp.cast(call.this.copy(), "date"), "text"))
    for with_ in tree.find_all(exp.With):
        with_.set("recursive", any(cte.alias_column_names for cte in with_.expressions))
    return tree.sql("duckdb").replace("ROWNUM > 0", "TRUE")


def _as_fetched(value):
    if type(value) is date:
        return datetime.combine(value, time())
    return Decimal(str(value)) if type(value) in (int, float) else value


class Checked:
    """Has only what `real` has, and takes only the arguments that it takes."""

    def __setattr__(self, name, value):
        assert name.startswith("_") or isinstance(getattr(self.real, name), property), name
        super().__setattr__(name, value)

    def __getattribute__(self, name):
        found = super().__getattribute__(name)
        if name.startswith("_") or not inspect.ismethod(found):
            return found

        def checked(*arguments, **keywords):
            signature = inspect.signature(getattr(self.real, name))
            signature.bind(self, *arguments, **keywords)
            assert name == "setinputsizes" or keywords.keys() <= signature.parameters.keys()
            return found(*arguments, **keywords)

        return checked


class Connection(Checked):
    real = oracledb.Connection

    def __init__(self, server, parameters):
        self._server, self._parameters, self._read_only, self._broken, self._open = (
            server,
            parameters,
            False,
            False,
            True,
        )
        self.version, self.call_timeout = server.version, 0

    def cursor(self):
        return Cursor(self)

    def cancel(self):
        self._broken = True

    def close(self):
        self._open = False


class Cursor(Checked):
    real = oracledb.Cursor

    def __init__(self, connection):
        self._connection, self._server, self._sizes = connection, connection._server, {}

    def setinputsizes(self, **sizes):
        self._sizes = sizes

    def parse(self, statement):
        self._round_trip()
        self.description = self._server.answer(statement, {})[0]

    def execute(self, statement, parameters, fetch_lobs=None, fetch_decimals=None):
        self._round_trip()
        self._server.statements.append((statement, parameters))
        assert parameters.keys() == set(re.findall(r":(\w+)", re.sub("'[^']*'", "", statement)))
        assert all(len(value.encode()) <= 4000 or name in self._sizes for name, value in parameters.items())
        if statement == "SET TRANSACTION READ ONLY":
            self._connection._read_only = True
        elif not statement.startswith("ALTER SESSION"):
            assert self._connection._read_only, "it must be the first statement of its transaction"
            self.description, rows = self._server.answer(statement, parameters)
            inexact = (tuple(float(v) if isinstance(v, Decimal) else v for v in row) for row in rows)
            self._rows = list(rows if fetch_decimals else inexact)

    def fetchmany(self):
        self._server.on_fetch()
        self._round_trip()
        rows, self._rows = self._rows[: self.arraysize], self._rows[self.arraysize :]
        return rows

    def _round_trip(self):
        self._server.timeouts.append(self._connection.call_timeout)
        if self._connection._broken:
            raise error("ORA-01013: user requested cancel of current operation")
