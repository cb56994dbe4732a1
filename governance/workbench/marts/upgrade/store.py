"""Each mart keeps its rows, its readers and its entry in the catalog, so answers that read it stay open too."""

import re
import sqlite3
import uuid
from contextlib import closing
from functools import partial
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import transaction

from catalog.engines.base import BATCH_ROWS, quote_name
from catalog.engines.cells import cell
from catalog.errors import StewardError
from catalog.models.schema import MART_STORE
from catalog.sql.types import Kind
from governance.access.marts import OLD_FILE
from governance.workbench.marts.shapes import Shape
from governance.workbench.marts.stores.duckdb import DuckDBStore
from governance.workbench.marts.upgrade.queries import translate

_MONEY = re.compile(r"-?\$[\d,]+\.\d\d")  # as PostgreSQL wrote it


def move_marts(apps: Any, editor: Any) -> None:
    """It reads no source, and leaves the old file as it is, so it can be run again after a failure."""
    source = apps.get_model("catalog", "Source").objects.filter(name=MART_STORE, engine="sqlite").first()
    if source is None:
        return
    path = settings.STEWARD_HOME / OLD_FILE
    try:
        with closing(sqlite3.connect(path if path.exists() else ":memory:")) as old:
            stored = {name for (name,) in old.execute("SELECT name FROM sqlite_master")}
            source.tables.exclude(name__in=stored).delete()  # which closes those marts until they are refreshed
            for table in source.tables.all():
                _move(old, table)
    except (sqlite3.Error, StewardError) as error:
        raise CommandError(
            f"The marts in {path} could not be moved to the new store, and are as they were: {error}. Free some disk"
            " space, or restore the file. To go on without it, move it away: each mart is then closed until refreshed."
        ) from error
    source.engine = DuckDBStore.engine
    source.save(update_fields=["engine"])
    apps.get_model("catalog", "Revision").objects.update(token=uuid.uuid4())
    saved = apps.get_model("workbench", "SavedQuery").objects.filter(source=source)
    for pk, sql in list(saved.values_list("pk", "sql")):
        saved.filter(pk=pk).update(sql=translate(sql))


def remove_old_file(apps: Any, editor: Any) -> None:
    """Or a deleted mart's rows would live on in it. On PostgreSQL the move commits with the rest of the upgrade."""
    if apps.get_model("catalog", "Source").objects.filter(name=MART_STORE, engine=DuckDBStore.engine).exists():
        for suffix in ("", "-wal", "-shm"):
            transaction.on_commit(partial((settings.STEWARD_HOME / f"{OLD_FILE}{suffix}").unlink, missing_ok=True))


def _move(old: sqlite3.Connection, table: Any) -> None:
    listed = {column.name: column for column in table.columns.all()}
    name = quote_name(table.name)
    names = [column[0] for column in old.execute(f"SELECT * FROM {name} LIMIT 0").description]
    if set(names) != set(listed):  # a worker died between its two commits
        table.delete()
        return
    kinds = [Kind(listed[each].kind) for each in names]
    money = [
        kind is Kind.OTHER and _is_money(old, name, quote_name(each)) for each, kind in zip(names, kinds, strict=True)
    ]
    shapes = list(map(Shape.hinted, kinds))
    with DuckDBStore.open() as store:
        store.begin_staging(names)
        found = old.execute(f"SELECT * FROM {name}")
        while batch := found.fetchmany(BATCH_ROWS):
            rows = [list(map(_cell, row, money)) for row in batch]
            for shape, cells in zip(shapes, zip(*rows, strict=True), strict=True):
                shape.see(cells)
            # JSON is text already.
            store.stage(rows, [Kind.TEXT if kind is Kind.JSON else kind for kind in kinds])
        layout = {
            each: Kind.DECIMAL if is_money else _kind(store, each, kind, shape)
            for each, kind, shape, is_money in zip(names, kinds, shapes, money, strict=True)
        }
        store.lock(table.name)
        store.replace(table.name, layout)
        store.commit()
        for each, kind in layout.items():
            fields = {"type": store.type_of(each, kind), "kind": kind.value, "comment": store.caveat(each, kind)}
            table.columns.filter(name=each).update(**fields)


def _is_money(old: sqlite3.Connection, table: str, column: str) -> bool:
    values = f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"
    with closing(old.execute(values)) as found:
        return all(_MONEY.fullmatch(str(value)) for (value,) in found) and bool(old.execute(values).fetchone())


def _cell(value: Any, is_money: bool) -> Any:
    return re.sub("[$,]", "", value) if is_money and value else cell(value)


def _kind(store: DuckDBStore, column: str, listed: Kind, shape: Shape) -> Kind:
    """SQLite took any value in any column, such as MySQL's zero date. Such a column is kept as text."""
    if listed is Kind.DECIMAL:
        return shape.kind  # a float, if SQLite has rounded it to one
    return listed if store.holds(column, listed) else Kind.TEXT
