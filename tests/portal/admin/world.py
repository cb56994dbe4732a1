"""Two synced sources and one person of each role, for the tests of curation and its two doors."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

from django.contrib.auth.models import Group

from catalog.models import Column, Dimension, Metric, Source, Table, ValueName
from governance import curation
from governance.actors import Actor, EntryPoint
from governance.models import AuditRecord, Grant, User
from governance.sources.services import sync_source

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region TEXT, note TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers, amount INTEGER, day DATE);
INSERT INTO customers VALUES (1, 'Mina', 'north', 'late payer'), (2, 'Joon', 'south', NULL);
INSERT INTO orders VALUES (1, 1, 30, '2025-01-02'), (2, 2, 50, '2025-01-03');
"""
# Every name in the second source holds the word "payroll", which its neighbour's steward must never meet.
PAYROLL = """
CREATE TABLE payroll_staff (payroll_id INTEGER PRIMARY KEY, payroll_boss INTEGER REFERENCES payroll_staff);
"""


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return f"sqlite:///{path}"


def table(name):
    return Table.objects.get(name=name)


def column(table_name, name):
    return Column.objects.get(table__name=table_name, name=name)


def last_record():
    record = AuditRecord.objects.first()
    return record.event, json.loads(record.details)


def build_world(folder):
    world = SimpleNamespace(folder=folder, group=Group.objects.create(name="analysts"))
    for role in ("admin", "steward", "user"):
        setattr(world, role, Actor(User.objects.create_user(username=role, role=role), EntryPoint.ADMIN))
    for name, script, stewards in (("shop", SHOP, [world.steward.user]), ("payroll", PAYROLL, [])):
        source = Source(name=name, url=database(folder / f"{name}.db", script))
        sync_source(world.admin, curation.save(world.admin, source, relations={"stewards": stewards}))
        setattr(world, name, source)
    Column.objects.filter(name="name").update(personal="cleared")
    world.metric = Metric.objects.create(name="revenue", table=table("orders"), aggregate="SUM(amount)")
    world.dimension = Dimension.objects.create(name="region", column=column("customers", "region"))
    world.value = ValueName.objects.create(dimension=world.dimension, value="north", names=["북부"])
    world.foreign_metric = Metric.objects.create(
        name="payroll size", table=table("payroll_staff"), aggregate="COUNT(*)"
    )
    boss = Dimension.objects.create(name="payroll boss", column=column("payroll_staff", "payroll_boss"))
    ValueName.objects.create(dimension=boss, value="payroll chief")
    world.grant = Grant.objects.create(group=world.group, source=world.payroll, table=table("payroll_staff"))
    return world
