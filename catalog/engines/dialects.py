"""One file per dialect. An engine's adapter names its dialect, which must be listed here."""

from catalog.engines import ENGINES
from catalog.engines.duckdb.dialect import DUCKDB
from catalog.engines.mysql.dialect import MYSQL
from catalog.engines.oracle.dialect import ORACLE
from catalog.engines.postgresql.dialect import POSTGRES
from catalog.engines.sqlite.dialect import SQLITE
from catalog.engines.trino.dialect import TRINO
from catalog.info import SourceInfo
from catalog.sql.dialect import Dialect

DIALECTS = {dialect.name: dialect for dialect in (POSTGRES, SQLITE, DUCKDB, MYSQL, TRINO, ORACLE)}


def dialect_of(source: SourceInfo) -> Dialect:
    return DIALECTS[ENGINES[source.engine].dialect]
