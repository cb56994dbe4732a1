"""One file per dialect. An engine's adapter names its dialect, which must be listed here."""

from catalog.engines import ENGINES
from catalog.info import SourceInfo
from governance.guard.dialects.base import Dialect
from governance.guard.dialects.duckdb import DUCKDB
from governance.guard.dialects.mysql import MYSQL
from governance.guard.dialects.oracle import ORACLE
from governance.guard.dialects.postgres import POSTGRES
from governance.guard.dialects.sqlite import SQLITE
from governance.guard.dialects.trino import TRINO

DIALECTS = {dialect.name: dialect for dialect in (POSTGRES, SQLITE, DUCKDB, MYSQL, TRINO, ORACLE)}


def dialect_of(source: SourceInfo) -> Dialect:
    return DIALECTS[ENGINES[source.engine].dialect]
