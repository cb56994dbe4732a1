"""How psycopg turns PostgreSQL's text into Python values, where its own way would fail or lose something."""

import re
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

from catalog.engines.cells import read_text
from catalog.engines.postgresql.introspection import KINDS
from catalog.sql.types import Kind

if TYPE_CHECKING:
    from psycopg import Connection
    from psycopg.adapt import AdaptersMap


@cache
def text_adapters() -> "AdaptersMap":
    """Load from PostgreSQL's own text: psycopg fails on `infinity` and BC dates, and turns a month into 30 days."""
    import psycopg
    from psycopg.adapt import AdaptersMap, Loader
    from psycopg.types.string import TextLoader

    class FromText(Loader):
        def load(self, data: Any) -> Any:
            return read_text(KINDS[psycopg.adapters.types[self.oid].name], bytes(data).decode())

    adapters = AdaptersMap(psycopg.adapters)
    for known in psycopg.adapters.types:
        if KINDS.get(known.name) in (Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.JSON):
            adapters.register_loader(known.oid, FromText)
        elif known.name == "interval" or known.name.endswith("range"):
            adapters.register_loader(known.oid, TextLoader)
    return adapters


def amount_of(text: str, places: int) -> Decimal:
    """PostgreSQL writes `money` as its locale does: -$1,234.50, (1.234,50 €) or ₩1,234."""
    sign = "-" if re.search(r"[-(\N{MINUS SIGN}]", text) else ""
    return Decimal(f"{sign}{re.sub('[^0-9]', '', text)}e-{places}")


def read_money_as_numbers(connection: "Connection") -> None:
    from psycopg.adapt import Loader

    [(places,)] = connection.execute("SELECT pg_catalog.scale('0'::pg_catalog.money::numeric)")

    class Money(Loader):
        def load(self, data: Any) -> Decimal:
            return amount_of(bytes(data).decode(), places)

    connection.adapters.register_loader("money", Money)
