"""Finds the tables and columns that a view reads. If that is unclear, it returns all that the view might read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, find_all_in_scope, traverse_scope

from catalog.engines.base import FoundTable, Schema
from catalog.sync import Name
from governance.access.policies import mentions

Place = tuple[Name, str]  # a table, and a column of it or ""
Links = set[tuple[str, Place]]  # a column of the view, or "" for its choice of rows, and what that comes from
_Named = Mapping[str, list[FoundTable]]


def read_views(schema: Schema, dialect: str) -> dict[Name, Links]:
    named, holding = defaultdict(list), defaultdict(list)
    for table in schema.tables:
        for name in {table.name, *(name for _schema, name in table.partitions)}:
            named[name.lower()].append(table)
        for column in () if table.is_view else table.columns:
            holding[column.name.lower()].append(table)
    return {
        (view.schema, view.name): _read(view, named, dialect) if view.definition else _guess(view, holding)
        for view in schema.tables
        if view.is_view
    }


def _read(view: FoundTable, named: _Named, dialect: str) -> Links:
    try:
        return _trace(view, named, dialect)
    except (SqlglotError, LookupError, ValueError, RecursionError):
        tables = [t for name in named if mentions(view.definition, name) for t in named[name] if t is not view]
        reads = [(_name(table), column.name) for table in tables for column in table.columns]
        return {("", (_name(table), "")) for table in tables} | {(c.name, r) for c in view.columns for r in reads}


def _guess(view: FoundTable, holding: _Named) -> Links:
    """The source keeps the definition to itself, so a column is taken for every other of its name."""
    links: Links = set()
    shared: dict[Name, int] = defaultdict(int)
    for column in view.columns:
        for table in holding.get(column.name.lower(), ()):
            links |= {(column.name, read) for read in _columns_named(table, column.name.lower())}
            shared[_name(table)] += 1
    return links | {("", (name, "")) for name, count in shared.items() if 2 * count > len(view.columns)}


def _trace(view: FoundTable, named: _Named, dialect: str) -> Links:
    tree = sqlglot.parse_one(view.definition, dialect)
    query = tree.expression if isinstance(tree, exp.Create) else tree
    if not isinstance(query, exp.Query):
        raise LookupError(view.name)
    for identifier in query.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    for column in query.find_all(exp.Column):
        column.set("db", None)
        column.set("catalog", None)
    tables = _number_tables(query, view, named)
    layout = {key: {c.name.lower(): "unknown" for t in alike for c in t.columns} for key, alike in tables.items()}
    query = qualify(query, schema=dict(layout))
    whole_rows = (star for star in query.find_all(exp.Star) if not isinstance(star.parent, exp.Count))
    if any(whole_rows) or query.find(exp.TableColumn, exp.Columns, exp.Pivot, exp.PositionalColumn):
        raise LookupError(view.name)
    scopes = traverse_scope(query)
    tracer = _Tracer(
        tables, {id(c): scope for scope in scopes for c in find_all_in_scope(scope.expression, exp.Column)}
    )
    links = {("", (_name(table), "")) for alike in tables.values() for table in alike}
    for place, output in enumerate(view.columns):
        links |= {(output.name, read) for read in tracer.output(query, place)}
    for clause in query.find_all(exp.Where, exp.Having, exp.Qualify, exp.Join):
        if condition := clause.args.get("on" if isinstance(clause, exp.Join) else "this"):
            links |= {("", read) for read in tracer.reads(condition)}
    return links


def _number_tables(query: exp.Query, view: FoundTable, named: _Named) -> dict[str, list[FoundTable]]:
    """Give each table a name with no schema. Return what each such name may stand for."""
    tables: dict[str, list[FoundTable]] = {}
    for scope in traverse_scope(query):
        for node in scope.tables:
            if node.name not in named or (not node.db and node.name in scope.cte_sources):
                continue
            schema = node.db or view.schema.lower().rpartition(".")[2]
            alike = [table for table in named[node.name] if table is not view]
            key = f"table {len(tables)}"
            tables[key] = [table for table in alike if table.schema.lower().rpartition(".")[2] == schema] or alike
            alias = node.args.get("alias") or exp.TableAlias(this=exp.to_identifier(node.name))
            for part, value in {"this": exp.to_identifier(key), "db": None, "catalog": None, "alias": alias}.items():
                node.set(part, value)
    return tables


@dataclass(frozen=True)
class _Tracer:
    tables: _Named
    scopes: Mapping[int, Scope]  # of each column, by its id()

    def output(self, query: exp.Expr, place: int) -> Iterator[Place]:
        query = query.unnest()
        if isinstance(query, exp.SetOperation) and not query.args.get("by_name"):
            yield from self.output(query.left, place)
            yield from self.output(query.right, place)
        else:
            yield from self.reads(query.selects[place] if isinstance(query, exp.Select) else query)

    def reads(self, expression: exp.Expr) -> Iterator[Place]:
        for column in expression.find_all(exp.Column):
            counted = column.parent.parent if isinstance(column.parent, exp.Distinct) else column.parent
            if column.table and not isinstance(counted, exp.Count):  # with no table, it names an output
                yield from self._resolve(column)

    def _resolve(self, column: exp.Column) -> Iterator[Place]:
        scope = self.scopes[id(column)]
        while column.table not in scope.sources and scope.parent:
            scope = scope.parent
        source = scope.sources[column.table]
        if isinstance(source, Scope) and isinstance(source.expression, exp.Select | exp.SetOperation):
            yield from self.output(source.expression, source.expression.named_selects.index(column.name))
        elif isinstance(source, exp.Table) and source.name in self.tables:
            if source.alias_column_names:
                raise LookupError(column.name)
            for table in self.tables[source.name]:
                yield from _columns_named(table, column.name)
        else:  # a function, whose rows come from its arguments
            yield from self.reads(source.expression if isinstance(source, Scope) else source)


def _columns_named(table: FoundTable, name: str) -> list[Place]:
    return [(_name(table), column.name) for column in table.columns if column.name.lower() == name]


def _name(table: FoundTable) -> Name:
    return table.schema, table.name
