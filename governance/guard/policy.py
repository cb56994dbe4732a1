"""What one user may see of one source."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property

from catalog.info import ColumnInfo, SourceInfo, TableInfo

Attribute = str | int | float | bool | list[str | int | float]

# How a column is shown, from the strictest to the most open. FULL and PARTIAL are masks. SOME_ROWS is for several rules
# together: the value is clear in some rows and masked in others.
TREATMENTS = HIDDEN, FULL, PARTIAL, SOME_ROWS, CLEAR = "hidden", "full", "partial", "some_rows", "clear"
openness = TREATMENTS.index


class Restriction(Flag):
    """What keeps a user from seeing every value of some columns. It is false if nothing does."""

    NONE = 0
    HIDDEN = auto()  # the table, or one of the columns
    FILTERED = auto()
    MASKED = auto()


@dataclass(frozen=True)
class Rule:
    """What one grant shows of one table. Columns are named exactly as the catalog spells them."""

    hidden: frozenset[str] = frozenset()
    masks: Mapping[str, str] = field(default_factory=dict)  # column -> "full" or "partial"
    rows: str = ""  # a SQL condition on the stored data, in which `:name` is the user's attribute

    def treatment(self, column: str) -> str:
        return HIDDEN if column in self.hidden else self.masks.get(column, CLEAR)


@dataclass(frozen=True, eq=False)
class TablePolicy:
    """A table with all its columns, and the rules that add up, cell by cell, to what the user sees."""

    table: TableInfo
    rules: tuple[Rule, ...]

    @cached_property
    def columns(self) -> tuple[ColumnInfo, ...]:
        """Those that exist for this user."""
        return tuple(c for c in self.table.columns if any(c.name not in rule.hidden for rule in self.rules))

    @cached_property
    def masked(self) -> frozenset[str]:
        """Columns in which the user may meet a value that is masked, or withheld as NULL."""
        return frozenset(column.name for column in self.columns if not self._clear_throughout(column.name))

    @cached_property
    def personal(self) -> frozenset[str]:
        """Columns of personal data that some rule shows in the clear."""
        marked = (column.name for column in self.table.columns if column.personal_mask)
        return frozenset(name for name in marked if any(r.treatment(name) == CLEAR for r in self.rules))

    @cached_property
    def filtered(self) -> bool:
        return all(rule.rows for rule in self.rules)

    def restriction(self, columns: Iterable[str] | None = None) -> Restriction:
        """On these columns, or else on all the table's."""
        names = set(self.table.column_named if columns is None else columns)
        found = Restriction.FILTERED if self.filtered else Restriction.NONE
        if not names <= self._names:
            found |= Restriction.HIDDEN
        return found | Restriction.MASKED if names & self.masked else found

    def shows_in_full(self, columns: Iterable[str] | None = None) -> bool:
        """Whether the user sees every row of these columns, or else of all the table's, unmasked."""
        return not self.restriction(columns)

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(column.name for column in self.columns)

    def _clear_throughout(self, column: str) -> bool:
        clear_rows = {rule.rows for rule in self.rules if rule.treatment(column) == CLEAR}
        return "" in clear_rows or all(rule.rows in clear_rows for rule in self.rules)


@dataclass(frozen=True, eq=False)
class Policy:
    source: SourceInfo  # all of it: a row filter may read tables that the user cannot
    tables: Mapping[int, TablePolicy]  # the granted ones, by id
    attributes: Mapping[str, Attribute]
