"""The store's rows, as Python values to compute expected results from, and as SQL for every engine."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

REGIONS = {1: "ASIA", 2: "EUROPE", 3: "AFRICA"}
NATIONS = {1: ("Korea", 1), 2: ("France", 2), 3: ("Congo", 3), 4: ("Congo", 3), 5: ("Côte d'Ivoire", 3), 6: ("Laos", 1)}


class Order(NamedTuple):
    id: int
    nation_id: int | None
    amount: int | None
    paid: bool
    aisle: int
    slot: int
    at: datetime


# Every 31 hours from before a new year to past a leap day and two quarters, so on every weekday and at every hour.
_TIMES = [datetime.fromisoformat("2023-12-20") + timedelta(hours=31 * n) for n in range(160)]
_TIMES += map(datetime.fromisoformat, ["2024-02-29 23:59:59", "2024-03-01", "2024-03-31 23:59:59", "2024-04-01"])
ORDERS = [
    Order(n, n % 6 or None, n * 37 % 1000, n % 3 == 0, n // 7 % 2 + 1, n % 5 % 2, at) for n, at in enumerate(_TIMES, 1)
] + [Order(999, 6, None, False, 1, 0, _TIMES[0])]


def totals(key, keep=lambda order: True):
    sums = defaultdict(int)
    for order in filter(keep, ORDERS):
        if order.amount is not None:
            sums[key(order)] += order.amount
    return dict(sums)


def _insert(table, rows):
    def literal(value):
        if isinstance(value, str):
            return "'" + value.replace("'", "''") + "'"
        return "NULL" if value is None else str(value)

    return f"INSERT INTO {table} VALUES " + ", ".join(f"({', '.join(map(literal, row))})" for row in rows) + ";"


SCRIPT = f"""
CREATE TABLE regions (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE nations (id INTEGER PRIMARY KEY, name TEXT, region_id INTEGER);
CREATE TABLE shelves (aisle INTEGER, slot INTEGER, label TEXT, PRIMARY KEY (aisle, slot));
CREATE TABLE "order" (
    id INTEGER PRIMARY KEY, nation_id INTEGER, amount INTEGER, paid BOOLEAN, aisle INTEGER, slot INTEGER,
    day DATE, stamp TIMESTAMP, written TEXT, moment TIMESTAMPTZ
);
{_insert("regions", REGIONS.items())}
{_insert("nations", [(pk, *nation) for pk, nation in NATIONS.items()])}
{_insert("shelves", [(aisle, slot, f"{aisle}/{slot}") for aisle in (1, 2) for slot in (0, 1)])}
{_insert('"order"', [(*o[:-1], str(o.at.date()), str(o.at), str(o.at), f"{o.at}+00:00") for o in ORDERS])}
"""
