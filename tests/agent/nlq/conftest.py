"""One small store on each engine, curated and granted as an admin would."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

from catalog.engines import engine_name
from catalog.models import Column, Dimension, Join, Metric, Source
from catalog.sync import read_schema, store_schema
from governance.actors import Actor, EntryPoint
from governance.models import Grant, User
from tests.agent.nlq.store import SCRIPT


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgresql", "mysql", "trino"])
def store_url(request, tmp_path_factory):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").create(SCRIPT)
    if request.param == "mysql":
        script = SCRIPT.replace("TIMESTAMPTZ", "TIMESTAMP NULL").replace("+00:00'", "'")
        return request.getfixturevalue("mysql").create(script)
    if request.param == "trino":
        return request.getfixturevalue("trino").create(SCRIPT.replace("TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"))
    path = tmp_path_factory.mktemp("certified") / f"store.{request.param}"
    if request.param == "sqlite":
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(SCRIPT)
    else:
        with duckdb.connect(path) as connection:
            connection.execute(SCRIPT)
    return f"{request.param}:///{path}"


@pytest.fixture(scope="session")
def schema(store_url):
    return read_schema(store_url)


@pytest.fixture
def store(db, store_url, schema):
    source = Source.objects.create(name="store", url=store_url, engine=engine_name(store_url))
    store_schema(source, schema)
    tables = {table.name: table for table in source.tables.all()}

    def column(name):
        table, _, name = name.partition(".")
        return Column.objects.get(table=tables[table], name=name)

    for table, columns, target, keys in [
        ("order", ["nation_id"], "nations", ["id"]),
        ("nations", ["region_id"], "regions", ["id"]),
        ("order", ["aisle", "slot"], "shelves", ["aisle", "slot"]),
    ]:
        Join.objects.create(table=tables[table], columns=columns, target=tables[target], target_columns=keys)
    for name, synonyms, aggregate, condition, day in [
        ("sales", ["매출"], "SUM(amount)", "", "day"),
        ("orders", [], "COUNT(*)", "", "day"),
        ("odd sales", [], "SUM(amount) -- why", "id % 2 = 1 OR amount > 900", "day"),
        ("paid share", [], "100 * COUNT(*) FILTER (WHERE paid) / NULLIF(COUNT(*), 0)", "aisle = 1", "day"),
        ("remainders", [], "CASE WHEN (COUNT(*) > 0) THEN (SUM(mod(Amount / 2.0, 2))) END", "paid", "day"),
        ("stamped sales", [], "SUM(amount)", "", "stamp"),
        ("written sales", [], "SUM(amount)", "", "written"),
        ("zoned sales", [], "SUM(amount)", "", "moment"),
    ]:
        if source.engine == "mysql":
            aggregate = aggregate.replace("COUNT(*) FILTER (WHERE paid)", "COUNT(CASE WHEN paid THEN 1 END)")
        Metric.objects.create(
            name=name,
            synonyms=synonyms,
            table=tables["order"],
            aggregate=aggregate,
            filter=condition,
            date_column=column(f"order.{day}"),
        )
    for name, shown, key, values in [
        ("region", "regions.name", "", {"ASIA": ["아시아"], "EUROPE": []}),
        ("nation", "nations.name", "nations.id", {"Côte d'Ivoire": []}),
        ("shelf", "shelves.label", "", {}),
        ("aisle", "order.aisle", "", {"1": ["front"], "2": ["back"], "x": ["nowhere"]}),
        ("payment", "order.paid", "", {"true": ["settled"]}),
    ]:
        dimension = Dimension.objects.create(name=name, column=column(shown), key_column=column(key) if key else None)
        for value, names in values.items():
            dimension.values.create(value=value, names=names)
    return source


@pytest.fixture
def asker(store):
    """Makes an actor who may read every table, with the given restrictions on some."""

    def make(**restrictions):
        user = User.objects.create(username=f"user{User.objects.count()}")
        for table in store.tables.all():
            Grant.objects.create(user=user, source=store, table=table, reveal=["*"], **restrictions.get(table.name, {}))
        return Actor(user, EntryPoint.REST)

    return make
