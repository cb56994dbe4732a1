import pytest

from catalog.models import Source
from tests.support.asking import load_workspace
from tests.support.shop import sqlite_url

BAKERY = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT, email TEXT, joined_on DATE);
INSERT INTO customers VALUES (1, 'Ada', 'Oslo', 'ada@example.com', '2023-01-01'), (2, 'Bo', 'Bergen', NULL, NULL);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO products VALUES (1, 'Bun'), (2, 'Pie');
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, status TEXT, order_date DATE, shipped_date DATE);
INSERT INTO orders VALUES (1, 1, 'paid', '2024-01-05', '2025-01-01'), (2, 2, 'paid', '2025-02-10', NULL);
CREATE TABLE order_items (id INTEGER PRIMARY KEY, order_id INT, product_id INT, unit_price INT, quantity INT);
INSERT INTO order_items VALUES (1, 1, 1, 2, 3), (2, 1, 2, 10, 1), (3, 2, 1, 2, 5);
"""


@pytest.fixture
def bakery(db, tmp_path):
    """A source with no foreign keys and no grants. `root` is an admin, and `sam` stewards nothing."""
    workspace = {
        "sources": [{"name": "bakery", "url": sqlite_url(tmp_path / "bakery.db", BAKERY)}],
        "users": [{"name": "root", "role": "admin"}, {"name": "sam", "role": "steward"}],
    }
    world = load_workspace(workspace, tmp_path)
    world.source = Source.objects.get(name="bakery")
    return world
