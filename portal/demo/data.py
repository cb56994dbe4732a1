"""The demo's databases: a CRM and two games in SQLite, and a small TPC-H in DuckDB.

In the SQLite databases each day has its own seed, so adding days never changes the earlier ones.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, timedelta
from pathlib import Path
from random import Random

MARKETING_START = date(2025, 1, 1)
GAMES_START = date(2026, 7, 1)
CUSTOMERS = 500
FAMILY_NAMES = "김김김이이박박최정강조윤장임한오서신"
GIVEN_NAMES = ["민준", "서연", "도윤", "지우", "하준", "서윤", "지호", "수아", "현우", "지민", "예준", "은서"]
CITIES = {"서울": 9, "부산": 4, "인천": 3, "대구": 3, "대전": 2, "광주": 2, "제주": 1}
GRADES = {"VIP": 1, "GOLD": 3, "SILVER": 6, "BASIC": 10}
# Daily impressions, click rate, and won per click.
CHANNELS = {
    "search": (42_000, 0.034, 620),
    "social": (88_000, 0.012, 480),
    "banner": (150_000, 0.004, 350),
    "email": (16_000, 0.028, 90),
    "kakao": (30_000, 0.022, 260),
}
PLAYERS = {"kazena_user_master": 240, "starlight_user_master": 150, "dungeon_user_master": 90}


def generate_crm(path: Path, today: date) -> None:
    """Make the database, or add the days that it lacks."""
    with _transaction(path) as database:
        database.execute(
            """CREATE TABLE IF NOT EXISTS members (member_id INTEGER PRIMARY KEY, name TEXT, phone TEXT, email TEXT,
            resident_number TEXT, city TEXT, grade TEXT, joined_on DATE, marketing_consent INTEGER)"""
        )
        database.execute(
            """CREATE TABLE IF NOT EXISTS marketing_daily (day DATE, channel TEXT, impressions INTEGER, clicks INTEGER,
            conversions INTEGER, spend INTEGER, PRIMARY KEY (day, channel))"""
        )
        members = map(_member, range(1, CUSTOMERS + 1))
        database.executemany("INSERT OR IGNORE INTO members VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", members)
        for day in _missing_days(database, "marketing_daily", "day", MARKETING_START, today):
            database.executemany("INSERT INTO marketing_daily VALUES (?, ?, ?, ?, ?, ?)", _marketing(day))


def generate_games(path: Path, today: date) -> None:
    """Make the database, or add the days that it lacks. A day's rows arrive once it is over."""
    with _transaction(path) as database:
        for table, count in PLAYERS.items():
            database.execute(
                f"""CREATE TABLE IF NOT EXISTS {table} (BASE_DT DATE, GUID TEXT, AU_FLAG INTEGER, EXPT_USER_YN TEXT,
                PRIMARY KEY (BASE_DT, GUID)) WITHOUT ROWID"""
            )
            random = Random(table)
            players = [(str(uuid.UUID(int=random.getrandbits(128), version=4)), random.random()) for _ in range(count)]
            for day in _missing_days(database, table, "BASE_DT", GAMES_START, today - timedelta(days=1)):
                database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", _activity(table, players, day))


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        yield database


def _missing_days(database: sqlite3.Connection, table: str, column: str, first: date, last: date) -> list[date]:
    (latest,) = database.execute(f"SELECT MAX({column}) FROM {table}").fetchone()
    start = date.fromisoformat(latest) + timedelta(days=1) if latest else first
    return [start + timedelta(days=offset) for offset in range((last - start).days + 1)]


def _member(number: int) -> tuple[int | str, ...]:
    random = Random(f"member {number}")
    born = date(1960, 1, 1) + timedelta(days=random.randrange(16_000))
    sex_and_century = random.choice("12" if born.year < 2000 else "34")
    return (
        number,
        random.choice(FAMILY_NAMES) + random.choice(GIVEN_NAMES),
        f"010-0{random.randrange(1000):03}-{random.randrange(10_000):04}",
        f"member{number:03}@example.com",
        f"{born:%y%m%d}-{sex_and_century}{random.randrange(10**6):06}",
        random.choices(list(CITIES), list(CITIES.values()))[0],
        random.choices(list(GRADES), list(GRADES.values()))[0],
        str(MARKETING_START + timedelta(days=random.randrange(540))),
        int(random.random() < 0.7),
    )


def _marketing(day: date) -> Iterator[tuple[int | str, ...]]:
    random = Random(f"marketing {day}")
    for channel, (reach, click_rate, price) in CHANNELS.items():
        impressions = round(reach * random.uniform(0.8, 1.2) * (0.75 if day.weekday() >= 5 else 1))
        clicks = round(impressions * click_rate * random.uniform(0.85, 1.15))
        yield str(day), channel, impressions, clicks, round(clicks * random.uniform(0.02, 0.05)), clicks * price


def _activity(table: str, players: list[tuple[str, float]], day: date) -> Iterator[tuple[int | str, ...]]:
    random = Random(f"{table} {day}")
    for number, (guid, keenness) in enumerate(players):
        active = random.random() < keenness + (0.1 if day.weekday() >= 5 else 0)
        yield str(day), guid, int(active), "Y" if number % 25 == 0 else "N"


SCALE = "0.01"
MONEY = "DECIMAL(15, 2)"
TABLES = {
    "region": "r_regionkey INTEGER PRIMARY KEY, r_name TEXT, r_comment TEXT",
    "nation": "n_nationkey INTEGER PRIMARY KEY, n_name TEXT, n_regionkey INTEGER, n_comment TEXT",
    "supplier": f"""s_suppkey INTEGER PRIMARY KEY, s_name TEXT, s_address TEXT, s_nationkey INTEGER, s_phone TEXT,
        s_acctbal {MONEY}, s_comment TEXT""",
    "customer": f"""c_custkey INTEGER PRIMARY KEY, c_name TEXT, c_address TEXT, c_nationkey INTEGER, c_phone TEXT,
        c_acctbal {MONEY}, c_mktsegment TEXT, c_comment TEXT""",
    "part": f"""p_partkey INTEGER PRIMARY KEY, p_name TEXT, p_mfgr TEXT, p_brand TEXT, p_type TEXT, p_size INTEGER,
        p_container TEXT, p_retailprice {MONEY}, p_comment TEXT""",
    "partsupp": f"""ps_partkey INTEGER, ps_suppkey INTEGER, ps_availqty INTEGER, ps_supplycost {MONEY},
        ps_comment TEXT, PRIMARY KEY (ps_partkey, ps_suppkey)""",
    "orders": f"""o_orderkey INTEGER PRIMARY KEY, o_custkey INTEGER, o_orderstatus TEXT, o_totalprice {MONEY},
        o_orderdate DATE, o_orderpriority TEXT, o_clerk TEXT, o_shippriority INTEGER, o_comment TEXT""",
    "lineitem": f"""l_orderkey INTEGER, l_partkey INTEGER, l_suppkey INTEGER, l_linenumber INTEGER, l_quantity INTEGER,
        l_extendedprice {MONEY}, l_discount {MONEY}, l_tax {MONEY}, l_returnflag TEXT, l_linestatus TEXT,
        l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE, l_shipinstruct TEXT, l_shipmode TEXT, l_comment TEXT,
        PRIMARY KEY (l_orderkey, l_linenumber)""",
}


def generate(path: Path) -> None:
    """Make the database unless it is there. It appears whole or not at all."""
    if path.exists():
        return
    import duckdb  # 40 MB, which a later start may never need

    # The environment need not be activated, so its programs may not be on PATH.
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    program = shutil.which("tpchgen-cli", path=folders) or "tpchgen-cli"
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        subprocess.run([program, "csv", "--quiet", "--scale-factor", SCALE, "--output-dir", scratch], check=True)
        draft = Path(scratch, path.name)
        with duckdb.connect(draft) as database:
            for table, columns in TABLES.items():
                database.execute(f"CREATE TABLE {table} ({columns})")
                rows = str(Path(scratch, f"{table}.csv"))
                database.execute(f"INSERT INTO {table} FROM read_csv(?, header = true, all_varchar = true)", [rows])
        draft.replace(path)
