import pytest

from catalog.models import Entity, EntityKind, EntityTable, Source, Table
from tests.support import shop
from tests.support.asking import apply_workspace, load_workspace

GAMES = """
CREATE TABLE kz_users (GUID TEXT, BASE_DT DATE, AU_FLAG INTEGER, SERVER TEXT);
CREATE TABLE "Moon users" (GUID TEXT, BASE_DT DATE, AU_FLAG INTEGER, SERVER TEXT);
CREATE TABLE old_users (GUID TEXT, BASE_DT DATE);
INSERT INTO kz_users VALUES ('a', '2026-07-15', 1, 'eu'), ('b', '2026-07-15', 1, 'eu');
INSERT INTO "Moon users" VALUES ('c', '2026-07-15', 1, 'us');
"""
AVERAGE = {
    "source": "shop",
    "question": "What is the average order amount?",
    "sql": "SELECT ROUND(AVG(amount), 2) AS average FROM orders",
    "note": "Rounded to cents.",
}


@pytest.fixture
def team(db, tmp_path):
    """The shop with one approved example, and games. `sana` and `theo` steward both; `luna` sees only one game."""
    workspace = shop.workspace(shop.sqlite_url(tmp_path / "shop.db"))
    workspace["sources"].append({"name": "games", "url": shop.sqlite_url(tmp_path / "games.db", GAMES)})
    for source in workspace["sources"]:
        source["stewards"] = ["sana", "theo"]
    workspace["users"] += [
        {"name": "sana", "role": "steward", "groups": ["north"], "attributes": {"region": "north"}},
        {"name": "theo", "role": "steward", "groups": ["everything"]},
        {"name": "luna"},
    ]
    workspace["grants"] += [
        {"group": "everything", "source": "games", "table": "*"},
        {"user": "luna", "source": "games", "table": "Moon users"},
    ]
    return load_workspace(workspace | {"examples": [AVERAGE]}, tmp_path)


@pytest.fixture
def games(team):
    kind = EntityKind.objects.create(source=Source.objects.get(name="games"), name="game")
    for key, name, aliases, table in (
        ("kz", "Kazena", ["카제나"], "kz_users"),
        ("moon", "Moonfall", [], "Moon users"),
        ("old", "Oldtown", [], "old_users"),
    ):
        entity = Entity.objects.create(kind=kind, key=key, name=name, aliases=aliases)
        EntityTable.objects.create(entity=entity, role="user_master", table=Table.objects.get(name=table))


@pytest.fixture
def approved(tmp_path):
    def add(question, sql, source="shop", **more):
        apply_workspace({"examples": [{"source": source, "question": question, "sql": sql, **more}]}, tmp_path)

    return add
