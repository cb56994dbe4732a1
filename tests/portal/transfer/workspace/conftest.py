import io
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from django.core.management import call_command

SHOP = """
CREATE TABLE Customers (id INTEGER PRIMARY KEY, name TEXT, Email TEXT, national_id TEXT, region TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER, product_id INTEGER REFERENCES products, amount INTEGER, status TEXT,
    ordered_on DATE
);
INSERT INTO Customers VALUES (1, 'Ara', 'a', 'x', 'north'), (2, 'Bom', 'b', 'y', 'south'), (3, 'Cho', 'c', 'z', 'NO');
"""


@pytest.fixture
def apply(db, tmp_path, monkeypatch):
    """Run `steward apply` on a text, in a folder that holds shop.db, and return what it prints."""
    monkeypatch.setattr("portal.management.commands.apply.migrate", lambda: None)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(SHOP)

    def run(text, *options):
        path, output = tmp_path / "workspace.yaml", io.StringIO()
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        call_command("apply", path, *options, stdout=output)
        return output.getvalue()

    return run


@pytest.fixture
def provider(settings):
    settings.STEWARD_OIDC = SimpleNamespace(issuer="https://login.example.com")
    return settings.STEWARD_OIDC


@pytest.fixture
def shop(apply):
    apply("""
sources: [{name: shop, url: "sqlite:///shop.db"}]
users: [{name: mina, groups: [analysts], attributes: {region: north}}]
""")
