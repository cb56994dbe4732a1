"""Made-up data of a hotel group. The questions beside it are model-written and model-labelled."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from random import Random

SCHEMA = """
CREATE TABLE hotels(id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE room_types(id INTEGER PRIMARY KEY, name TEXT, list_rate REAL);
CREATE TABLE guests(id INTEGER PRIMARY KEY, full_name TEXT, nationality TEXT, loyalty_tier TEXT);
CREATE TABLE bookings(
    id INTEGER PRIMARY KEY, hotel_id INTEGER REFERENCES hotels(id), room_type_id INTEGER REFERENCES room_types(id),
    guest_id INTEGER REFERENCES guests(id), check_in DATE, nights INTEGER, room_charge REAL, commission REAL,
    channel TEXT, purpose TEXT, status TEXT);
CREATE TABLE service_charges(
    id INTEGER PRIMARY KEY, booking_id INTEGER REFERENCES bookings(id), charged_on DATE, service TEXT, amount REAL);
CREATE TABLE reviews(id INTEGER PRIMARY KEY, booking_id INTEGER REFERENCES bookings(id), posted_on DATE, score INTEGER);
CREATE TABLE work_orders(
    id INTEGER PRIMARY KEY, hotel_id INTEGER REFERENCES hotels(id), reported_on DATE, trade TEXT, cost REAL);
"""
HOTELS = {
    "Aurora Grand": "Seoul",
    "Maple Court": "Seoul",
    "Harbor Light": "Busan",
    "Coral Bay": "Jeju",
    "Stonewall Lodge": "Jeju",
    "Pine Crest": "Gangneung",
    "Lotus Garden": "Gyeongju",
    "Marina Point": "Busan",
}
RATES = {"Standard": 110, "Deluxe": 165, "Family": 210, "Suite": 380}
FIRST_NAMES = "Alex Bora Chen Dara Emi Finn Grace Hana Ivan Jun Kai Lea Milo Nora Owen"
LAST_NAMES = "Kim Sato Wang Miller Weber Park Lopez Lin Moreau Choi Evans Ito"
NATIONS = {"South Korea": 8, "Japan": 4, "China": 4, "United States": 3, "Taiwan": 2, "Germany": 1, "France": 1}
CHANNELS = {"Website": 5, "Online Travel Agency": 7, "Phone": 2, "Walk-in": 1, "Corporate": 2}
COMMISSIONS = {"Online Travel Agency": 0.16, "Corporate": 0.05}
FIRST_DAY, LAST_DAY = date(2023, 1, 1), date(2025, 12, 31)


def make(path: Path) -> None:
    random = Random(2025)

    def weighted(**weights: int) -> str:
        return random.choices(list(weights), list(weights.values()))[0]

    def day(last: date) -> date:
        return FIRST_DAY + timedelta(int(((last - FIRST_DAY).days + 1) * random.random() ** 0.88))

    def add(table: str, *row: object) -> int | None:
        return database.execute(f"INSERT INTO {table} VALUES (NULL{', ?' * len(row)})", row).lastrowid

    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        for table, rows in (("hotels", HOTELS), ("room_types", RATES)):
            for row in rows.items():
                add(table, *row)
        for names in product(FIRST_NAMES.split(), LAST_NAMES.split()):
            add("guests", " ".join(names), weighted(**NATIONS), weighted(Basic=5, Silver=3, Gold=2, Platinum=1))
        for _ in range(3600):
            arrival, nights = day(LAST_DAY - timedelta(1)), random.choice([1, 1, 2, 2, 3, 4, 6])
            room = random.choices([1, 2, 3, 4], [5, 4, 2, 1])[0]
            charge = round(nights * list(RATES.values())[room - 1] * random.uniform(0.8, 1.35), 2)
            channel, status = weighted(**CHANNELS), weighted(stayed=84, cancelled=12, no_show=4)
            hotel, guest = random.choices(range(1, 9), [9, 6, 7, 8, 3, 4, 3, 5])[0], random.randint(1, 180)
            stay = str(arrival), nights, charge, round(charge * COMMISSIONS.get(channel, 0), 2)
            purpose = weighted(Leisure=6, Business=3, Wedding=1)
            booking = add("bookings", hotel, room, guest, *stay, channel, purpose, status)
            if status != "stayed":
                continue
            for _ in range(random.choice([0, 0, 1, 2])):
                service = weighted(Restaurant=6, Spa=2, Parking=3, Laundry=1, Minibar=2)
                add("service_charges", booking, str(arrival), service, round(random.uniform(8, 140), 2))
            if random.random() < 0.4:
                posted = min(LAST_DAY, arrival + timedelta(nights + 1))
                add("reviews", booking, str(posted), random.choice([1, 2, 3, 4, 4, 4, 5, 5, 5]))
        for _ in range(600):
            hotel, reported = random.randint(1, 8), day(LAST_DAY)
            trade = weighted(Plumbing=4, Electrical=3, HVAC=3, Elevator=1, Furniture=2)
            add("work_orders", hotel, str(reported), trade, round(random.uniform(30, 900), 2))
