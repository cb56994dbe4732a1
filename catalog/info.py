"""The catalog as plain, immutable values: what the guard, the search and the certified reader work on.

They compare by identity, so whatever is derived from one can be cached for as long as it lives.

Those caches are emptied with the snapshot, or they would keep it alive.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeVar, cast

from catalog.fields import Level
from catalog.sql.types import Kind, OwnType

NO_TABLE = 0


@dataclass(frozen=True, eq=False)
class ColumnInfo:
    name: str
    type: str = ""
    kind: Kind = Kind.OTHER
    nullable: bool = True
    primary_key: bool = False
    description: str = ""
    level: int = Level.PUBLIC  # its own; the table's applies as well
    personal_mask: str = ""  # "full" or "partial" if the column holds personal data
    date_layouts: tuple[str, ...] = ()  # how it stores dates as text or numbers, once that has been checked
    grain: str = ""  # of a sheet's dates: the period that each one is the first day of


@dataclass(frozen=True, eq=False)
class SheetInfo:
    """The rows of a small uploaded sheet, by column. The guard writes them into the queries that read it."""

    cells: Mapping[str, Sequence[str | None]] = field(repr=False)
    kinds: Mapping[str, Kind]
    grains: Mapping[str, str]  # of the columns of dates
    formats: "Mapping[str, Format]"  # of the columns that were written with % or a currency


@dataclass(frozen=True, eq=False)
class TableInfo:
    id: int
    schema: str
    name: str
    columns: tuple[ColumnInfo, ...]
    is_view: bool = False
    description: str = ""
    level: int = Level.INTERNAL
    hide_from_assistant: bool = False
    sheet: SheetInfo | None = None  # if it is no table of the source, but an upload that is set among them

    @cached_property
    def column_named(self) -> Mapping[str, ColumnInfo]:
        return {column.name: column for column in self.columns}

    def find_column(self, name: str) -> ColumnInfo | None:
        alike = (column for column in self.columns if column.name.casefold() == name.casefold())
        return self.column_named.get(name) or next(alike, None)


@dataclass(frozen=True, eq=False)
class JoinInfo:
    """Many-to-one, from `table_id` to `target_id`."""

    table_id: int
    columns: tuple[str, ...]
    target_id: int
    target_columns: tuple[str, ...]
    name: str = ""
    repeats: bool = False  # the target's key was found to repeat, so the join would count rows twice
    backward: bool = False  # one-to-many, into a bridge table: only in a route, and never in the catalog


@dataclass(frozen=True)
class Format:
    """How a figure is shown. Values stay exact."""

    style: str = "number"  # or "currency", or "percent" for a fraction that is shown as one
    currency: str = ""  # ISO 4217
    decimals: int | None = None
    unit: str = ""
    compact: bool = False  # as 1.2M, or 120만


@dataclass(frozen=True)
class Calendar:
    fiscal_year_start: int = 1  # a month
    week_start: int = 1  # Monday is 1


@dataclass(frozen=True, eq=False)
class MetricInfo:
    """An aggregate over a table's rows, or else a formula over other metrics."""

    id: int
    name: str
    table_id: int = NO_TABLE
    aggregate: str = ""
    filter: str = ""
    date_column: str = ""
    date_table_id: int | None = None  # if the date is on a table that this one joins to, as a line's is on its invoice
    synonyms: tuple[str, ...] = ()
    description: str = ""
    formula: str = ""
    balance: str = ""  # "first" or "last": only the rows of that date in a period count
    balance_per: tuple[str, ...] = ()  # columns; each of their values has its own first or last date
    empty_value: int | None = None  # the figure where there are no rows
    every_period: bool = False  # a period with no rows has a row too
    format: Format = Format()
    input_only: bool = False  # other metrics are built on it, and it is not offered by itself
    role: str = ""  # with `kind`, in place of a table: it is computed on each entity's table in this logical role
    kind: "EntityKindInfo | None" = None
    ratio: "tuple[MetricInfo, MetricInfo] | None" = None  # of one that a query makes up, as `a / b`
    uploaded: bool = False  # it is a column of a sheet, and no steward defined it
    target_of: int | None = None  # the id of the metric that such a column is named after

    @property
    def date(self) -> tuple[int, str]:
        """The date's table id and column."""
        return self.date_table_id or self.table_id, self.date_column

    @property
    def definition(self) -> str:
        """In one line, for a person or a model to read."""
        balance = f", on the {self.balance} date of a period" if self.balance else ""
        per = f" for each {', '.join(self.balance_per)}" if self.balance_per else ""
        return " WHERE ".join(filter(None, [self.formula or self.aggregate, self.filter])) + balance + per


@dataclass(frozen=True, eq=False)
class DimensionInfo:
    id: int
    name: str
    table_id: int
    column: str  # empty if it has an expression
    key_column: str = ""
    synonyms: tuple[str, ...] = ()
    description: str = ""
    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # stored value -> its names
    expression: str = ""
    via: tuple[str, ...] = ()  # the joins or tables on the way to it, where there are several ways
    exact: bool = False  # case and outer spaces tell its values apart
    spelling_varies: bool = False  # one value was found stored in several ways, such as "Seoul" and "seoul "
    grain: str = ""  # if its values are dates: the period that they are grouped into
    # The rest are for dimensions that a query makes up.
    kind: "EntityKindInfo | None" = None  # its members are the entities of this kind
    stand_ins: "Mapping[int, DimensionInfo]" = field(default_factory=dict)  # by fact table: what this name means there


@dataclass(frozen=True, eq=False)
class TermInfo:
    id: int
    name: str
    definition: str
    synonyms: tuple[str, ...] = ()
    source: str = ""  # its name; a term with none is for everyone
    tables: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # each as table.column
    condition: str = ""
    reads: Mapping[int, frozenset[str]] = field(default_factory=dict)  # table id -> columns linked or in the condition
    owner: str = ""
    level: int = Level.INTERNAL


@dataclass(frozen=True, eq=False)
class EntityKindInfo:
    id: int
    name: str
    synonyms: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class DocumentInfo:
    id: int
    slug: str
    title: str
    description: str
    text: str
    source: str  # its name; a document with none is for everyone
    level: int


@dataclass(frozen=True, eq=False)
class EntityInfo:
    """A thing that has tables of its own, such as a game."""

    key: str
    name: str
    aliases: tuple[str, ...] = ()
    supported: bool = True
    tables: Mapping[str, int] = field(default_factory=dict)  # logical role -> table id
    kind: EntityKindInfo | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.aliases, self.key


@dataclass(frozen=True, eq=False)
class PathInfo:
    id: int
    name: str
    table_id: int
    aliases: tuple[str, ...] = ()
    description: str = ""
    is_default: bool = False


@dataclass(frozen=True, eq=False)
class HoldInfo:
    """A table, or a column of it, may hold another's data. These are the holds that bear on grants."""

    table_id: int
    table: str
    column: str
    origin_table_id: int
    origin_column: str
    binds_grants: bool
    closes_grants: bool


@dataclass(frozen=True, eq=False)
class SourceInfo:
    id: int
    name: str
    engine: str  # a key of catalog.engines.ENGINES
    default_schema: str
    tables: Mapping[int, TableInfo]
    joins: tuple[JoinInfo, ...] = ()
    metrics: tuple[MetricInfo, ...] = ()
    dimensions: tuple[DimensionInfo, ...] = ()
    description: str = ""
    url: str = field(default="", repr=False)
    entities: tuple[EntityInfo, ...] = ()
    role_metrics: tuple[MetricInfo, ...] = ()
    paths: tuple[PathInfo, ...] = ()
    select_ai_profile: str = ""
    instructions: str = ""  # a steward's, for the model
    functions: tuple[str, ...] = ()  # its own, that an admin has allowed
    types: tuple[OwnType, ...] = ()
    holds: tuple[HoldInfo, ...] = ()
    calendar: Calendar = Calendar()
    complete_joins: frozenset[JoinInfo] = frozenset()  # they are certain to find a row for every row

    def short_name(self, table: TableInfo) -> str:
        return table.name if table.schema == self.default_schema else f"{table.schema}.{table.name}"

    def find_table(self, name: str) -> TableInfo | None:
        """By `table` or `schema.table`. The exact spelling wins; otherwise case is ignored, if that leaves only one."""
        alike = self._spellings.get(name.casefold(), [])
        found = [table for spelling, table in alike if spelling == name] or [table for _, table in alike]
        return found[0] if len(found) == 1 else None

    @cached_property
    def all_metrics(self) -> tuple[MetricInfo, ...]:
        """With those that are computed for each entity."""
        return self.metrics + self.role_metrics

    @cached_property
    def offered_metrics(self) -> tuple[MetricInfo, ...]:
        """Without those that exist only for formulas to be built on."""
        return tuple(each for each in self.all_metrics if not each.input_only)

    def has_table_named(self, name: str) -> bool:
        """In any schema, and in any case."""
        return name.casefold() in self._bare_names

    @cached_property
    def _bare_names(self) -> frozenset[str]:
        return frozenset(table.name.casefold() for table in self.tables.values())

    @cached_property
    def _spellings(self) -> Mapping[str, list[tuple[str, TableInfo]]]:
        spellings: dict[str, list[tuple[str, TableInfo]]] = {}
        for table in self.tables.values():
            for name in {self.short_name(table), f"{table.schema}.{table.name}"}:
                spellings.setdefault(name.casefold(), []).append((name, table))
        return spellings


Function = TypeVar("Function", bound=Callable[..., Any])

_clearers: list[Callable[[], None]] = []


def derived(maxsize: int) -> Callable[[Function], Function]:
    """`lru_cache`, for a function whose arguments belong to a snapshot."""

    def cache(function: Function) -> Function:
        cached = lru_cache(maxsize)(function)
        _clearers.append(cached.cache_clear)
        return cast(Function, cached)

    return cache


def forget() -> None:
    for clear in _clearers:
        clear()
