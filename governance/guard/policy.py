"""What one user may see of one source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from catalog.info import ColumnInfo, SourceInfo, TableInfo

Attribute = str | int | float | bool | list[str | int | float]


@dataclass(frozen=True)
class Rule:
    """What one grant shows of one table. Columns are named exactly as the catalog spells them."""

    hidden: frozenset[str] = frozenset()
    masks: Mapping[str, str] = field(default_factory=dict)  # column -> "full" or "partial"
    rows: str = ""  # a SQL condition on the stored data, in which `:name` is the user's attribute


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
        return frozenset(name for name in marked if any(name not in {*r.hidden, *r.masks} for r in self.rules))

    @cached_property
    def filtered(self) -> bool:
        return all(rule.rows for rule in self.rules)

    def _clear_throughout(self, column: str) -> bool:
        clear_rows = {rule.rows for rule in self.rules if column not in rule.hidden and column not in rule.masks}
        return "" in clear_rows or all(rule.rows in clear_rows for rule in self.rules)


@dataclass(frozen=True, eq=False)
class Policy:
    source: SourceInfo  # all of it: a row filter may read tables that the user cannot
    tables: Mapping[int, TablePolicy]  # the granted ones, by id
    attributes: Mapping[str, Attribute]
