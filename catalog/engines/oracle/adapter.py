"""Oracle 19c and later, through python-oracledb's thin mode. It has not been verified on a live server."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import (
    Builtin,
    Cursor,
    ForeignKey,
    FoundColumn,
    FoundTable,
    GuardedQuery,
    Limits,
    PlanStep,
    Schema,
    SelectAIAction,
    Spelling,
    quote_text,
)
from catalog.engines.oracle.dialect import DATES, DIALECT, SHORT_TEXT
from catalog.engines.oracle.functions import MANUAL, OTHER_FUNCTIONS, PURE_FUNCTIONS
from catalog.engines.oracle.session import Session, open_session, sys_refused
from catalog.engines.oracle.types import declared_kind
from catalog.engines.servers import CATALOG_LIMITS, read_url, require_driver
from catalog.engines.supervision import ServerEngine, catalog_call, check_call, explain_call
from catalog.errors import Invalid, QueryFailed
from catalog.sql.types import Kind

# DDL would commit its way out of the read-only transaction, and runs even when it is only parsed.
QUERY = re.compile(r"[\s(]*(?:select\b(?!\s+ai\b)|with\b(?!\s+(?:function|procedure)\b))", re.IGNORECASE)

SCHEMAS = "SELECT username FROM sys.all_users WHERE oracle_maintained = 'N' AND username IN ({})"
TABLES = """
SELECT t.owner, t.name, t.kind, c.comments FROM (
  SELECT owner, table_name AS name, 'TABLE' AS kind FROM sys.all_tables
  WHERE dropped = 'NO' AND nested = 'NO' AND secondary = 'N' AND temporary = 'N' AND NVL(iot_type, 'IOT') = 'IOT'
  UNION ALL
  SELECT owner, object_name, 'VIEW' FROM sys.all_objects WHERE object_type = 'VIEW' AND status = 'VALID'
) t LEFT JOIN sys.all_tab_comments c ON c.owner = t.owner AND c.table_name = t.name
WHERE t.owner IN ({}) AND t.name NOT LIKE 'MLOG$%' ORDER BY 1, 2
"""
COLUMNS = """
SELECT t.owner, t.table_name, t.column_name, t.data_type, t.data_scale, t.nullable, c.comments
FROM sys.all_tab_columns t
LEFT JOIN sys.all_col_comments c ON c.owner = t.owner AND c.table_name = t.table_name AND c.column_name = t.column_name
WHERE t.owner IN ({}) AND t.data_type_owner IS NULL AND t.column_id IS NOT NULL ORDER BY t.column_id
"""
KEYS = """
SELECT k.owner, k.table_name, k.constraint_name, k.constraint_type, r.owner, r.table_name, c.column_name, r.column_name
FROM sys.all_constraints k
JOIN sys.all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
LEFT JOIN sys.all_cons_columns r
  ON r.owner = k.r_owner AND r.constraint_name = k.r_constraint_name AND r.position = c.position
WHERE k.owner IN ({}) AND k.constraint_type IN ('P', 'R') AND k.status = 'ENABLED' ORDER BY 1, 2, 3, c.position
"""
GENERATE = "SELECT DBMS_CLOUD_AI.GENERATE(prompt => :prompt, profile_name => :profile, action => :action) FROM sys.dual"


class Oracle(ServerEngine):
    schemes = ("oracle",)
    label = "Oracle"
    dialect = DIALECT
    manual = MANUAL
    dates = DATES
    highlighting = {"base": "PLSQL"}
    verified = False
    has_select_ai = True
    spelling = Spelling(
        bare_name=r"[A-Za-z가-힣][A-Za-z0-9_가-힣]*",
        row_limit="FETCH FIRST {} ROWS ONLY",
        filters_aggregates=False,
        has_values=False,
        cast_to_text="TO_CHAR({})",
        other_casts_to_text={Kind.TEXT: "{}", Kind.BYTES: "RAWTOHEX({})", Kind.JSON: "JSON_SERIALIZE({})"},
        casts_from_text={
            Kind.TIMESTAMP: "TO_TIMESTAMP(REPLACE({}, 'T', ' '), 'YYYY-MM-DD HH24:MI:SS.FF')",
            Kind.TIMESTAMPTZ: "TO_UTC_TIMESTAMP_TZ(REPLACE({}, ' ', 'T'))",
        },
    )
    holds_pattern = "REGEXP_LIKE({value}, {pattern})"
    row_address = "ROWID"
    sampled_text = SHORT_TEXT
    prompt_notes = (
        "Write for 19c. Use FETCH FIRST n ROWS ONLY, never LIMIT, and FROM dual where there is no table. '' is NULL."
        " A DATE has a time of day: use TRUNC(x, 'MM'), TO_CHAR(x, 'YYYY-MM'), x - 7 and DATE '2024-01-31'. An alias"
        " works only as a whole key of ORDER BY, and GROUP BY takes no position. There is no BOOLEAN, FILTER, ILIKE,"
        " LATERAL, PIVOT, CONNECT BY, (+) or package."
    )

    def __init__(self, url: str) -> None:
        self._address = read_url(url, "oracle://user:password@host:port/service", ("schema", "also", "tls", "ssl_ca"))
        if self._address.user.strip('" ').upper() == "SYS":
            raise sys_refused()
        if self._address.options.get("tls", "true") != "true":
            raise Invalid(_("Write tls=true in the URL, or leave the option out."), code="invalid_url")
        self.location = self._address.location
        super().__init__()

    @check_call
    def check(self, cancellation: Cancellation) -> None:
        with self._session(CATALOG_LIMITS, cancellation) as session:
            self._schemas(session)

    @catalog_call
    def inspect(self, cancellation: Cancellation) -> Schema:
        with self._session(CATALOG_LIMITS, cancellation) as session:
            schemas = self._schemas(session)
            listed, columns, keys = (session.read(sql.format(_listed(schemas))) for sql in (TABLES, COLUMNS, KEYS))
        tables = {
            (schema, name): FoundTable(schema, name, kind == "VIEW", comment or "")
            for schema, name, kind, comment in listed
        }
        primary = {(schema, name, column) for schema, name, _key, kind, _s, _t, column, _c in keys if kind == "P"}
        for schema, name, column, type_, scale, nullable, comment in columns:
            if (table := tables.get((schema, name))) and (kind := declared_kind(type_, scale)):
                is_key = (schema, name, column) in primary
                table.columns.append(FoundColumn(column, type_, kind, nullable == "Y", is_key, comment or ""))
        tables = {place: table for place, table in tables.items() if table.columns}
        for key, parts in groupby(keys, lambda row: row[:6]):
            if key[:2] in tables and key[4:] in tables:
                own, other = zip(*(part[6:] for part in parts), strict=True)
                tables[key[:2]].foreign_keys.append(ForeignKey(own, key[4:], other))
        return Schema(schemas[0], list(tables.values()))

    def builtins(self) -> list[Builtin]:
        categories = [*PURE_FUNCTIONS.items(), ("other", OTHER_FUNCTIONS)]
        return [Builtin(name, category, "...") for category, names in categories for name in names.split()]

    @contextmanager
    def execute(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Iterator[Cursor]:
        sql = _only_a_query(query)
        with self._session(limits, cancellation) as session:
            yield session.open(sql)

    @explain_call
    def explain(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        """Only check the query. EXPLAIN PLAN inserts its steps into a table, and the transaction is read-only."""
        sql = _only_a_query(query)
        with self._session(limits, cancellation) as session:
            session.describe(sql)
        return []

    def select_ai(
        self, profile: str, action: SelectAIAction, question: str, limits: Limits, cancellation: Cancellation
    ) -> str:
        # An action at the start of a prompt, with or without SELECT AI before it, could override ours.
        prompt = "Question: " + re.sub(r"(?i)(select)\s+(ai)\b", r"\1-\2", question)

        def generate(stop: Cancellation) -> str:
            with self._session(limits, stop) as session:
                return session.read_clob(GENERATE, {"prompt": prompt}, profile=profile, action=action)

        return self._call(generate, limits, cancellation)

    @contextmanager
    def _session(self, limits: Limits, cancellation: Cancellation) -> Iterator[Session]:
        require_driver("oracledb", "oracle")
        with open_session(self._address, limits, cancellation) as session:
            yield session

    def _schemas(self, session: Session) -> list[str]:
        """Return the default schema and the others. None is Oracle's own, so the data dictionary is never a table."""
        default = self._address.options.get("schema", "").upper() or session.user
        wanted = [default, *map(str.upper, self._address.listed("also"))]
        found = {name for (name,) in session.read(SCHEMAS.format(_listed(wanted)))}
        if lacking := [name for name in wanted if name not in found]:
            message = _("The schema %(schema)s does not exist, or is Oracle's own. Name another in the URL.")
            raise Invalid(message % {"schema": lacking[0]}, code="invalid_url")
        return wanted


def _listed(names: list[str]) -> str:
    return ", ".join(map(quote_text, names))


def _only_a_query(query: GuardedQuery) -> str:
    if not QUERY.match(query.sql):
        raise QueryFailed(_("This statement does more than read data. Rewrite it as a plain SELECT."))
    return query.sql.rstrip("; \t\r\n")
