"""What a name can mean at one place in a query, and which stored columns its values come from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.errors import QueryFailed
from catalog.info import ColumnInfo, TableInfo

MAX_JOINED = 32_767  # columns of the tables in one FROM clause; PostgreSQL has the same limit

Origin = tuple[TableInfo, ColumnInfo]


@dataclass(eq=False, slots=True)
class Output:
    """A column of a table or of a subquery."""

    name: str | None  # folded; None where the engine makes one up
    parents: list["Output"] = field(default_factory=list)
    origin: Origin | None = None


@dataclass(frozen=True, eq=False)
class Relation:
    outputs: list[Output]
    exact: bool = True  # one output per column, in order; otherwise an unnamed one stands for any number of columns

    def __post_init__(self) -> None:
        check_width(self.outputs, MAX_JOINED)

    @classmethod
    def unknown(cls, parents: list[Output]) -> "Relation":
        return cls([Output(None, parents)], exact=False)

    def named(self, name: str) -> list[Output]:
        return list(self._by_name.get(name, ()))

    @cached_property
    def _by_name(self) -> dict[str | None, list[Output]]:
        found: dict[str | None, list[Output]] = {}
        for output in self.outputs:
            found.setdefault(output.name, []).append(output)
        return found

    def unnamed(self) -> list[Output]:
        """Those that may go by a name that we do not know. Engines also rename the second of two namesakes."""
        return list(self._unnamed)

    @cached_property
    def _unnamed(self) -> list[Output]:
        return [output for output in self.outputs if output.name is None or self._by_name[output.name][0] is not output]

    def origins_by_place(self, names: Sequence[str]) -> list[set[Origin]]:
        """Given the folded names of the columns that it gave, return the stored columns that each may carry."""
        if self.exact and len(self.outputs) == len(names):
            return [origins([output]) for output in self.outputs]
        return [origins((self.named(name) or self.outputs) + self.unnamed()) for name in names]

    def renamed(self, names: Sequence[str]) -> "Relation":
        """Apply a column list, as in `t(a, b)`."""
        if not names:
            return self
        if not self.exact:
            return Relation([Output(name, self.outputs) for name in (*names, None)], exact=False)
        first = [Output(name, [output]) for name, output in zip(names, self.outputs, strict=False)]
        return Relation(first + self.outputs[len(names) :])


def check_width(outputs: Sequence[Output], limit: int) -> None:
    if len(outputs) > limit:
        raise QueryFailed(_("The query has more than %(limit)d columns. Select fewer.") % {"limit": limit})


def origins(outputs: Iterable[Output]) -> set[Origin]:
    seen, waiting = set(), list(outputs)
    while waiting:
        output = waiting.pop()
        if output not in seen:
            seen.add(output)
            waiting += output.parents
    return {output.origin for output in seen if output.origin}


@dataclass(eq=False)
class Reference:
    """One mention of a stored table."""

    table: TableInfo
    node: exp.Table | exp.Column  # a Column in `x IN table`
    select: exp.Expr | None  # the query whose FROM clause it is in
    columns: dict[int, ColumnInfo] = field(default_factory=dict)  # by id of a Column node that can mean only this
    used: set[str] = field(default_factory=set)  # the names of the columns that the query reads from it

    @property
    def alias(self) -> exp.Identifier | None:
        alias = self.node.args.get("alias")
        return alias and alias.this


@dataclass(eq=False)
class Source:
    """An item of a FROM clause."""

    alias: str
    relation: Relation
    reference: Reference | None = None  # if the outputs are a stored table's own columns


@dataclass(eq=False)
class Cte:
    node: exp.CTE
    scope: "Scope"  # of its body
    recursive: bool
    relation: Relation | None = None
    started: bool = False


@dataclass(eq=False)
class Scope:
    ctes: Mapping[str, Cte]
    outer: "Scope | None" = None
    select: exp.Expr | None = None
    sources: list[Source] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)  # the select list so far, whose aliases are names too

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def source(self, alias: str) -> Source | None:
        return next((s for scope in self.outwards() for s in scope.sources if s.alias == alias), None)

    def seeing(self, sources: list[Source]) -> "Scope":
        return Scope(self.ctes, self.outer, self.select, sources)
