"""An arcade whose games differ in all the ways that an answer must tell apart."""

import pytest

from tests.support.asking import load_workspace
from tests.support.shop import sqlite_url

COLUMNS = "(BASE_DT TEXT, GUID TEXT, AU_FLAG INTEGER, EXPT_USER_YN TEXT)"
SCRIPT = f"""
CREATE TABLE moon_users {COLUMNS};
INSERT INTO moon_users VALUES ('20260715', 'a', 1, 'N'), ('20260715', 'a', 1, 'N'), ('20260715', 'b', 1, 'N'),
    ('20260715', 'staff', 1, 'Y'), ('20260715', 'idle', 0, 'N'), ('20260716', 'a', 1, 'N');
CREATE TABLE tide_users {COLUMNS};
INSERT INTO tide_users VALUES ('2026-07-15', 'a', 0, 'N'), ('2026-07-16', 'a', 1, 'N');
CREATE TABLE ember_users {COLUMNS};
INSERT INTO ember_users VALUES ('20260716', 'a', 1, 'N');
CREATE TABLE plan (amount INTEGER, cost INTEGER, day INTEGER);
INSERT INTO plan VALUES (10, 1, 20260131), (20, 2, 20260201);
CREATE TABLE books (amount INTEGER, cost INTEGER);
INSERT INTO books VALUES (700, 300);
"""


def game(key, name, *aliases, **more):
    entry = {"source": "arcade", "kind": "game", "key": key, "name": name, "aliases": list(aliases)}
    return entry | {"tables": {"user_master": f"{key}_users"}} | more


def metric(name, table, aggregate, **more):
    return {"source": "arcade", "name": name, "table": table, "aggregate": aggregate} | more


def workspace(url):
    """`ana` sees everything; `ben` sees one game, and the plan but not the books."""
    return {
        "sources": [{"name": "arcade", "url": url, "stewards": ["sam"]}],
        "users": [{"name": "ana"}, {"name": "ben"}, {"name": "sam", "role": "steward"}],
        "grants": [
            {"user": user, "source": "arcade", "table": table}
            for user, table in [("ana", "*"), ("sam", "*"), ("ben", "moon_users"), ("ben", "plan")]
        ],
        "metrics": [
            metric("revenue", "books", "SUM(amount)"),
            metric("cost", "books", "SUM(cost)"),
            metric("target", "plan", "SUM(amount)", synonyms=["revenue"], date_column="day", date_format="YYYYMMDD"),
        ],
        "paths": [
            {"source": "arcade", "table": "books", "name": "손익계산서", "aliases": ["P&L"], "default": True},
            {"source": "arcade", "table": "plan", "name": "budget"},
        ],
        "entity_kinds": [{"source": "arcade", "name": "game", "synonyms": ["게임"]}],
        "entities": [
            game("moon", "달토끼", "Moon Rabbit"),
            game("tide", "파도 기사단", "Tide Knights"),
            game("ember", "불씨마을", "Emberton"),
            game("attic", "다락방", "Attic", supported=False, tables={}),
        ],
        "role_metrics": [
            {
                "source": "arcade",
                "kind": "game",
                "role": "user_master",
                "name": "AU",
                "aggregate": "COUNT(DISTINCT GUID)",
                "filter": "AU_FLAG = 1 AND EXPT_USER_YN = 'N'",
                "date_column": "base_dt",
            }
        ],
    }


@pytest.fixture
def arcade(db, tmp_path):
    """A test that fans out needs `transactional_db` too: its tasks read on connections of their own."""
    return load_workspace(workspace(sqlite_url(tmp_path / "arcade.db", SCRIPT)), tmp_path)
