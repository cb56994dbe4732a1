"""The shared store: one schema of a PostgreSQL database. Cells are staged as text, and cast on the way in."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, Self

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.engines import engine_for
from catalog.engines.postgresql import DEFAULTS
from catalog.errors import Invalid, StewardError
from catalog.kinds import Kind
from governance.mart_store import SCHEMA
from governance.workbench.marts.stores.base import STAGED, Store, as_json, unwritable

_COLUMNS = """
SELECT attname, typname FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


class PostgreSQLStore(Store):
    engine = "postgresql"
    schema = SCHEMA
    staged_type = "text"
    types = {kind: kind.value for kind in Kind} | {
        Kind.INTEGER: "int8",
        Kind.DECIMAL: "numeric",
        Kind.FLOAT: "float8",
        Kind.BOOLEAN: "bool",
        Kind.BYTES: "bytea",
        Kind.JSON: "jsonb",
        Kind.OTHER: "text",
    }

    @classmethod
    @contextmanager
    def open(cls, url: str) -> Iterator[Self]:
        import psycopg

        try:
            engine_for(url).check()  # it refuses Steward's own database
        except StewardError as error:
            raise unwritable(error.code) from None
        parameters: dict[str, Any] = DEFAULTS | psycopg.conninfo.conninfo_to_dict(url) | {"client_encoding": "UTF8"}
        try:
            with closing(psycopg.connect(**parameters, autocommit=True, prepare_threshold=None)) as connection:
                connection.execute(f"SET statement_timeout = {int(settings.STEWARD_JOB_TIMEOUT * 1000)}")
                store = cls(connection)
                store._make_schema()
                yield store
        except psycopg.DataError as error:
            message = _("The mart store cannot hold one of the values (%(cause)s). Cast or clean it in the SQL.")
            raise Invalid(message % {"cause": type(error).__name__}, code="unstorable_value") from None
        except psycopg.Error as error:
            raise unwritable(type(error).__name__) from None

    def _make_schema(self) -> None:
        self.lock("")
        # IF NOT EXISTS would need the right to create one, even where an admin has made it.
        if not self._connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [SCHEMA]).rowcount:
            self._run(f"CREATE SCHEMA {SCHEMA}")
        self.commit()

    def stage(self, columns: Mapping[str, Sequence[Any]], kinds: Sequence[Kind]) -> None:
        written = [
            [
                as_json(cell) if cell is not None and (kind is Kind.JSON or isinstance(cell, list | dict)) else cell
                for cell in cells
            ]
            for cells, kind in zip(columns.values(), kinds, strict=True)
        ]
        with self._connection.cursor().copy(f"COPY {STAGED} FROM STDIN") as copy:
            for row in zip(*written, strict=True):
                copy.write_row(row)

    def lock(self, name: str) -> None:
        self._run("BEGIN")
        self._connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [self._table(name)])

    def names(self) -> list[str]:
        listed = self._connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [SCHEMA])
        return [name for (name,) in listed]

    def _stored_types(self, name: str) -> list[tuple[str, str]]:
        return list(self._connection.execute(_COLUMNS, [self._table(name)]))

    def _typed(self, column: str, kind: Kind) -> str:
        return f"CAST({column} AS {self.types[kind]})"
