"""Two synced sources and one person of each role, for the tests of curation and its two entry points."""

import json
from types import SimpleNamespace

from django.contrib.auth.models import Group

from catalog.models import Column, Dimension, Metric, Source, Table, ValueName
from governance import curation
from governance.actors import Actor, EntryPoint
from governance.models import AuditRecord, Grant, User
from governance.sources.services import sync_source
from tests.support.shop import sqlite_url
from tests.support.snapshots import build_once

ROLES = ("admin", "steward", "user")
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


def table(name):
    return Table.objects.get(name=name)


def column(table_name, name):
    return Column.objects.get(table__name=table_name, name=name)


def last_record():
    record = AuditRecord.objects.first()
    return record.event, json.loads(record.details)


def build_world(folder):
    urls = {name: sqlite_url(folder / f"{name}.db", script) for name, script in (("shop", SHOP), ("payroll", PAYROLL))}
    build_once("world", folder, lambda: _fill(urls))
    return SimpleNamespace(
        **{user.username: Actor(user, EntryPoint.ADMIN) for user in User.objects.filter(username__in=ROLES)},
        **{name: Source.objects.get(name=name) for name in urls},
        folder=folder,
        group=Group.objects.get(name="analysts"),
        metric=Metric.objects.get(name="revenue"),
        dimension=Dimension.objects.get(name="region"),
        value=ValueName.objects.get(value="north"),
        foreign_metric=Metric.objects.get(name="payroll size"),
        grant=Grant.objects.get(table__name="payroll_staff"),
    )


def _fill(urls):
    group = Group.objects.create(name="analysts")
    users = {role: User.objects.create_user(username=role, role=role) for role in ROLES}
    admin = Actor(users["admin"], EntryPoint.ADMIN)
    for name, stewards in (("shop", [users["steward"]]), ("payroll", [])):
        sync_source(admin, curation.save(admin, Source(name=name, url=urls[name]), relations={"stewards": stewards}))
    Column.objects.filter(name="name").update(personal="cleared")
    Metric.objects.create(name="revenue", table=table("orders"), aggregate="SUM(amount)")
    region = Dimension.objects.create(name="region", column=column("customers", "region"))
    ValueName.objects.create(dimension=region, value="north", names=["북부"])
    staff = table("payroll_staff")
    Metric.objects.create(name="payroll size", table=staff, aggregate="COUNT(*)")
    boss = Dimension.objects.create(name="payroll boss", column=column("payroll_staff", "payroll_boss"))
    ValueName.objects.create(dimension=boss, value="payroll chief")
    Grant.objects.create(group=group, source=staff.source, table=staff)
