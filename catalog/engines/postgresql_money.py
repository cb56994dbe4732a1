"""PostgreSQL writes `money` as its locale does: -$1,234.50, (1.234,50 €) or ₩1,234."""

import re
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psycopg import Connection


def amount_of(text: str, places: int) -> Decimal:
    sign = "-" if re.search(r"[-(\N{MINUS SIGN}]", text) else ""
    return Decimal(f"{sign}{re.sub('[^0-9]', '', text)}e-{places}")


def read_money_as_numbers(connection: "Connection") -> None:
    from psycopg.adapt import Loader

    [(places,)] = connection.execute("SELECT pg_catalog.scale('0'::pg_catalog.money::numeric)")

    class Money(Loader):
        def load(self, data: Any) -> Decimal:
            return amount_of(bytes(data).decode(), places)

    connection.adapters.register_loader("money", Money)
