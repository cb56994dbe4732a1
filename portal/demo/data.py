"""The CRM and the games, in SQLite. Each day has its own seed, so adding days never changes the earlier ones."""

import sqlite3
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
