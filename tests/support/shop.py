"""A small shop: its data, and a workspace over it."""

import sqlite3
from contextlib import closing

SCRIPT = """
CREATE TABLE customers (
    id INTEGER PRIMARY KEY, name TEXT, region TEXT, email TEXT, audit_note TEXT
);
INSERT INTO customers VALUES
    (1, 'Ada', 'north', 'ada@example.com', 'MARKER-HIDDEN'),
    (2, '김하늘', 'north', 'sky@example.com', 'MARKER-HIDDEN'),
    (3, 'MARKER-FILTERED', 'south', 'south@example.com', 'MARKER-HIDDEN');
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), amount INTEGER, ordered_on DATE
);
INSERT INTO orders VALUES (1, 1, 100, '2024-01-05'), (2, 1, 50, '2024-02-10'), (3, 2, 70, '2024-02-11'),
    (4, 3, 900, '2024-03-01');
CREATE TABLE marker_payroll (id INTEGER PRIMARY KEY, marker_salary INTEGER);
INSERT INTO marker_payroll VALUES (1, 5000);
"""

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
NORTH = "customer_id IN (SELECT id FROM customers WHERE region = :region)"


def sqlite_url(path, script=SCRIPT):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {script}")
    return f"sqlite:///{path}"


def workspace(url):
    """`mina` sees the north, without notes or e-mail addresses; `omar` sees everything; `root` is an admin."""
    return {
        "sources": [{"name": "shop", "url": url}],
        "tables": [{"source": "shop", "table": "customers", "columns": {"name": {"personal": False}}}],
        "users": [
            {"name": "mina", "role": "user", "groups": ["north"], "attributes": {"region": "north"}},
            {"name": "omar", "role": "user", "groups": ["everything"]},
            {"name": "root", "role": "admin"},
        ],
        "grants": [
            {
                "group": "north",
                "source": "shop",
                "table": "customers",
                "hide": ["audit_note"],
                "mask": {"email": "full"},
                "rows": "region = :region",
            },
            {"group": "north", "source": "shop", "table": "orders", "rows": NORTH},
            {"group": "everything", "source": "shop", "table": "*", "reveal": "*"},
        ],
        "metrics": [
            {"name": "sales", "synonyms": ["매출"], "source": "shop", "table": "orders", "aggregate": "SUM(amount)"}
        ],
        "dimensions": [
            {"name": "region", "synonyms": ["지역"], "source": "shop", "table": "customers", "column": "region"}
        ],
    }
