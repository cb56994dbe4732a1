"""Trino, through its client's requests. A schema is named with its catalog: `catalog.schema`."""

import json
import re
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import (
    Builtin,
    Cursor,
    FoundColumn,
    FoundTable,
    GuardedQuery,
    Limits,
    PlanStep,
    ResultColumn,
    Schema,
    Spelling,
    quote_name,
    quote_text,
    timed_out,
)
from catalog.engines.servers import (
    CATALOG_LIMITS,
    CONNECT_SECONDS,
    ServerFull,
    connecting,
    read_url,
    require_driver,
    unreachable,
)
from catalog.engines.supervision import ServerEngine, catalog_call, check_call, explain_call
from catalog.engines.trino.dialect import DATES, DIALECT
from catalog.engines.trino.functions import MANUAL
from catalog.engines.trino.types import kind_of, read_value, subtype_of
from catalog.errors import DataError, Invalid, QueryFailed, StewardError, Unavailable
from catalog.sql.types import NUMERIC, Kind

REQUEST_SECONDS = 30  # a coordinator answers within about one, with or without rows
GONE = {"SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "NO_NODES_AVAILABLE", "CATALOG_NOT_FOUND"}

TABLES = """
SELECT t.table_schem, t.table_name, t.table_type = 'VIEW', coalesce(c.comment, '')
FROM (SELECT * FROM system.jdbc.tables WHERE table_cat = {catalog} AND table_schem {schemas}) AS t
LEFT JOIN (SELECT * FROM system.metadata.table_comments WHERE catalog_name = {catalog} AND schema_name {schemas}) AS c
  ON c.schema_name = t.table_schem AND c.table_name = t.table_name
ORDER BY 1, 2
"""
VIEWS = """
SELECT table_schema, table_name, view_definition FROM {catalog}.information_schema.views WHERE table_schema {schemas}
"""
COLUMNS = """
SELECT table_schem, table_name, column_name, type_name, is_nullable <> 'NO', coalesce(remarks, '')
FROM system.jdbc.columns WHERE table_cat = {catalog} AND table_schem {schemas} ORDER BY ordinal_position
"""


class Trino(ServerEngine):
    schemes = ("trino",)
    label = "Trino"
    dialect = DIALECT
    manual = MANUAL
    dates = DATES
    spelling = Spelling(
        bare_name=r"[A-Za-z_][A-Za-z0-9_]*",
        has_catalogs=True,
        real="1e0",
        cast_to_text="CAST({} AS VARCHAR)",
        other_casts_to_text={Kind.JSON: "json_format(CAST({} AS JSON))", Kind.BYTES: "to_hex({})"},
        casts_from_text={
            **dict.fromkeys(NUMERIC, "DECIMAL {}"),
            Kind.DATE: "DATE {}",
            Kind.TIME: "TIME {}",
            Kind.TIMESTAMP: "CAST(replace({}, 'T', ' ') AS TIMESTAMP(12))",
            Kind.TIMESTAMPTZ: "from_iso8601_timestamp_nanos(replace({}, ' ', 'T'))",
        },
    )
    holds_pattern = "regexp_like({value}, {pattern})"
    searched_columns = 10  # all the rows pass through one node
    prompt_notes = (
        "Put names that are not ASCII in double quotes. A string is never read as a date or a number: write"
        " DATE '2024-01-31'. Use date_trunc('month', x), date_format(x, '%Y-%m'), x - INTERVAL '7' DAY and"
        " CAST(x AS VARCHAR). Dividing integers drops the remainder. GROUP BY cannot use an alias. There is no ILIKE."
    )

    def __init__(self, url: str) -> None:
        self._address = read_url(url, "trino://user:password@host:port/catalog/schema", ("also", "ssl_ca"))
        if max(self._address.user + self._address.password) > "\xff":
            raise Invalid(_("Trino takes only Latin-1 characters in a user's name and password."), code="invalid_url")
        self.location = self._address.location
        self._catalog, self._schema = (part.lower() for part in self._address.path)
        super().__init__()

    @check_call
    def check(self, cancellation: Cancellation) -> None:
        try:
            self._read(f"SHOW TABLES FROM {quote_name(self._catalog)}.{quote_name(self._schema)} LIKE ''", cancellation)
        except QueryFailed as error:
            raise unreachable(self.label, error.message) from None

    @catalog_call
    def inspect(self, cancellation: Cancellation) -> Schema:
        default, tables = f"{self._catalog}.{self._schema}", {}
        for place in [default, *self._address.listed("also")]:
            catalog, _dot, only = place.lower().partition(".")
            schemas = f"= {quote_text(only)}" if only else "<> 'information_schema'"
            wanted, found = {"catalog": quote_text(catalog), "schemas": schemas}, {}
            views = self._read(VIEWS.format(catalog=quote_name(catalog), schemas=schemas), cancellation)
            definitions = {(schema, name): sql for schema, name, sql in views}
            for schema, name, is_view, comment in self._read(TABLES.format(**wanted), cancellation):
                sql = definitions.get((schema, name)) or ""
                found[catalog, schema, name] = FoundTable(f"{catalog}.{schema}", name, is_view, comment, definition=sql)
            for schema, name, column, type_, nullable, comment in self._read(COLUMNS.format(**wanted), cancellation):
                if table := found.get((catalog, schema, name)):
                    table.columns.append(FoundColumn(column, type_, kind_of(type_), nullable, False, comment))
            tables.update(found)
        return Schema(default, [table for table in tables.values() if table.columns])

    @catalog_call
    def builtins(self, cancellation: Cancellation) -> list[Builtin]:
        listed = self._read("SHOW FUNCTIONS", cancellation)
        return [Builtin(name, kind, arguments, returns) for name, returns, arguments, kind, *_rest in listed]

    @contextmanager
    def execute(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Iterator[Cursor]:
        with (
            self._transaction(limits, cancellation, in_schema=query.has_bare_tables) as request,
            closing(_pages(request, query.sql, limits, cancellation)) as pages,
        ):
            first = next(page for page in pages if page.columns or not page.next_uri)
            described = first.columns or []
            columns = [ResultColumn(each["name"], kind_of(each["type"])) for each in described]
            rows = (
                [read_value(column["typeSignature"], value) for column, value in zip(described, row, strict=True)]
                for page in chain([first], pages)
                for row in page.rows
            )
            yield Cursor(rows, lambda: columns, lambda: dict(enumerate(subtype_of(each["type"]) for each in described)))

    @explain_call
    def explain(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        planning = replace(query, sql=f"EXPLAIN (TYPE LOGICAL, FORMAT JSON) {query.sql}")
        with self.execute(planning, limits, cancellation) as cursor:
            [[plan]] = filter(None, cursor.rows)
        return list(_steps(json.loads(plan), 0))

    def search_sql(self, rows: str, columns: Sequence[str], tests: Sequence[Callable[[str], str]], most: int) -> str:
        """In one pass, because Trino reads a CTE anew wherever it is named. The aggregate keeps only `most` values."""
        kept = (f"approx_most_frequent({most}, v, {most}) FILTER (WHERE {test('v')})" for test in tests)
        found = " || ".join(f"coalesce(map_keys({each}), ARRAY[])" for each in kept)
        cells = f"{rows} CROSS JOIN UNNEST(ARRAY[{', '.join(columns)}]) WITH ORDINALITY AS cells (v, place)"
        grouped = f"SELECT place, {found} AS found FROM {cells} GROUP BY place"
        return f"SELECT place - 1, v FROM ({grouped}) CROSS JOIN UNNEST(found) AS kept (v)"

    def _read(self, sql: str, cancellation: Cancellation) -> list[list[Any]]:
        with self.execute(GuardedQuery(sql), CATALOG_LIMITS, cancellation) as cursor:
            return [list(row) for row in cursor.rows if row]

    @contextmanager
    def _transaction(self, limits: Limits, cancellation: Cancellation, *, in_schema: bool) -> Iterator[Any]:
        """Yield a request in a read-only transaction. Outside a schema, no bare name can mean a table."""
        require_driver("trino", "trino")
        from requests.exceptions import InvalidSchema
        from trino import auth, client, exceptions

        address = self._address
        secure = bool(address.password) or address.port in (None, 443) or "ssl_ca" in address.options
        session = client.ClientSession(
            user=address.user,
            catalog=self._catalog if in_schema else None,
            schema=self._schema if in_schema else None,
            source="steward",
            properties={"query_max_run_time": f"{int(limits.timeout * 1000) + 1000}ms"},  # in case this process dies
            transaction_id="NONE",
            timezone=settings.TIME_ZONE,
            encoding=[],  # rows come from the coordinator itself, and not from a store that it points to
        )
        with client.TrinoRequest.http.Session() as http:
            if authority := address.options.get("ssl_ca"):  # REQUESTS_CA_BUNDLE would outrank http.verify
                http.request = partial(http.request, verify=authority)  # type: ignore[method-assign]
            if secure:
                del http.adapters["http://"]  # each answer names the next address, and the password goes there too
            http.hooks["response"].append(lambda response, **_options: _join_transaction(session, response))
            request = client.TrinoRequest(
                address.host,
                address.port or 443,
                session,
                http,
                http_scheme="https" if secure else "http",
                auth=auth.BasicAuthentication(address.user, address.password) if address.password else None,
                request_timeout=(CONNECT_SECONDS, REQUEST_SECONDS),
            )
            lost = (exceptions.Error, exceptions.HttpError, OSError, json.JSONDecodeError)
            try:
                with connecting(self.label, *lost):
                    list(_pages(request, "START TRANSACTION READ ONLY", limits, cancellation))
                yield request
            except exceptions.TrinoQueryError as error:
                raise _failure(error, limits) from None
            except InvalidSchema:
                message = _("Trino points to an address without TLS. Set http-server.process-forwarded=true in it.")
                raise Unavailable(message) from None
            except lost as error:
                cancellation.check()
                raise unreachable(self.label, str(error)[:300]) from None
            finally:
                if session.transaction_id != "NONE":
                    with suppress(*lost, StewardError):  # it expires anyway
                        list(_pages(request, "ROLLBACK", Limits(0, CONNECT_SECONDS), Cancellation()))


def _join_transaction(session: Any, response: Any) -> None:
    session.transaction_id = response.headers.get("X-Trino-Started-Transaction-Id", session.transaction_id)


def _pages(request: Any, sql: str, limits: Limits, cancellation: Cancellation) -> Generator[Any, None, None]:
    """Yield each of the coordinator's answers. A query that is left before its last one is cancelled."""
    deadline = time.monotonic() + limits.timeout
    page = request.process(request.post(sql))
    try:
        yield page
        while page.next_uri:
            cancellation.check()
            if time.monotonic() >= deadline:
                raise timed_out(limits)
            page = request.process(request.get(page.next_uri))
            yield page
    finally:
        if page.next_uri:
            with suppress(OSError):
                request.delete(page.next_uri)


def _failure(error: Any, limits: Limits) -> StewardError:
    if error.error_name == "EXCEEDED_TIME_LIMIT":
        return timed_out(limits)
    text = re.sub(r"^line \d+:\d+: ", "", error.message or "")  # a place in the rewritten query
    if error.error_name == "QUERY_QUEUE_FULL":
        return ServerFull(text)
    if error.error_name in GONE:
        return unreachable(Trino.label, text)
    if error.error_type in ("INTERNAL_ERROR", "EXTERNAL"):  # these may quote the plan, or a row before any filter
        message = _("Trino failed with %(kind)s. An admin can find the cause under its query %(query)s.")
        return QueryFailed(message % {"kind": error.error_name, "query": error.query_id})
    # Only what is found before the query runs has a place.
    return QueryFailed(text) if text != error.message else DataError(text, kind=error.error_name)


def _steps(node: dict[str, Any], depth: int) -> Iterator[PlanStep]:
    table = re.match(r"[^:]*:[^.:]*[.:]([^:$]*)", node["descriptor"].get("table", ""))
    rows = node["estimates"][-1]["outputRowCount"] if node["estimates"] else None
    yield PlanStep(depth, node["name"], table[1] if table else "", rows=round(rows) if type(rows) is float else None)
    for child in node["children"]:
        yield from _steps(child, depth + 1)
