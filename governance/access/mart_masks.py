"""The masks that a user sees. A mart keeps the masked values that its owner saw, whatever its readers' policy."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from catalog import snapshot
from catalog.engines import dialect_of
from catalog.errors import StewardError
from catalog.info import SourceInfo, TableInfo, derived
from catalog.models.schema import MART_STORE
from governance.access.mart_exposure import Input, columns_read
from governance.access.marts import BuiltMart, built_marts, store_of
from governance.guard import Guarded
from governance.guard.filters import index_tables
from governance.guard.policy import CLEAR, FULL, PARTIAL, SOME_ROWS, Policy, Rule, TablePolicy, openness
from governance.guard.resolver import Resolver
from governance.guard.statement import parse

Masks = Mapping[str, str]  # by column; those in the clear are left out


def shown_masks(policy: Policy, table_id: int) -> Masks:
    """Describe a table's masks by this. It has no part in enforcing them."""
    seen = policy.tables[table_id]
    applied = {name: _applied(seen, name) for name in seen.masked}
    stored = stored_masks(policy.source).get(table_id, {})
    return {
        name: min(applied.get(name, CLEAR), stored.get(name, CLEAR), key=openness)
        for name in applied.keys() | stored.keys()
    }


@derived(maxsize=16)
def stored_masks(source: SourceInfo) -> Mapping[int, Masks]:
    """By table id, how the columns of the store's marts were masked when they were built. Other sources have none."""
    if source.name != MART_STORE:
        return {}
    catalog = snapshot.current()
    marts = (mart for mart in built_marts(catalog) if mart.masked and mart.input_source in catalog.sources)
    return {mart.table_id: _traced(mart, catalog.sources[mart.input_source]) for mart in marts}


def in_the_clear(table_id: int | None, columns: Iterable[str]) -> list[str]:
    """Those of a mart's columns that hold a value which was not masked."""
    store = store_of(snapshot.current())
    return _clear(stored_masks(store).get(table_id or 0, {}) if store else {}, columns)


def read_in_the_clear(guarded: Guarded, source: SourceInfo) -> dict[str, list[str]]:
    """By table, the personal columns that a query reads, less those of marts that hold only masked values."""
    marts = stored_masks(source)
    stored = {source.short_name(source.tables[pk]): marts[pk] for pk in guarded.tables if pk in marts}
    read = {table: _clear(stored.get(table, {}), columns) for table, columns in guarded.personal_read.items()}
    return {table: columns for table, columns in read.items() if columns}


def _clear(stored: Masks, columns: Iterable[str]) -> list[str]:
    return [name for name in columns if stored.get(name) not in (FULL, PARTIAL)]


def _applied(seen: TablePolicy, column: str) -> str:
    if column not in seen.masked:
        return ""
    masks = {rule.masks.get(column) for rule in seen.rules if column not in rule.hidden}
    return SOME_ROWS if None in masks else PARTIAL if PARTIAL in masks else FULL


def _traced(mart: BuiltMart, source: SourceInfo) -> Masks:
    inputs = {int(pk): read for pk, read in mart.exposure["inputs"].items()}
    seen = {pk: _as_read(source.tables[pk], inputs[pk]) for pk in inputs.keys() & source.tables.keys()}
    dialect, names = dialect_of(source), mart.exposure["columns"]
    try:
        result = Resolver(parse(mart.sql, dialect), index_tables(source, (each.table for each in seen.values()))).result
    except StewardError:  # an input has left the source, which closes the mart
        return {}
    masks = {}
    for name, origins in zip(names, result.origins_by_place(list(map(dialect.fold, names))), strict=True):
        met = [(column, _applied(seen[table.id], column.name)) for table, column in origins]
        if (kinds := {mask for _column, mask in met}) - {""}:
            some = SOME_ROWS in kinds or any(column.personal_mask and not mask for column, mask in met)
            masks[name] = SOME_ROWS if some else FULL if kinds == {FULL} else PARTIAL
    return masks


def _as_read(table: TableInfo, read: Input) -> TablePolicy:
    """The owner's policy at the time of the build, on the columns that the mart reads."""
    names = columns_read(read)
    rules = (
        Rule(
            hidden=frozenset(names - opening["columns"].keys()),
            masks={name: mask for name, mask in opening["columns"].items() if mask != CLEAR},
            rows=opening["rows"],
        )
        for opening in read["openings"]
    )
    return TablePolicy(replace(table, columns=tuple(c for c in table.columns if c.name in names)), tuple(rules))
