"""What a name can mean at one place in a query."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sqlglot import exp

from catalog.info import ColumnInfo, TableInfo
from governance.guard.lineage import Output, Relation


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
