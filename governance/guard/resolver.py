"""Walks a query as its engine would, to find the stored tables that it reads and where its values come from."""

from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from catalog.info import TableInfo
from catalog.sql.dialect import words
from catalog.sql.tokens import syntax_error, too_deep
from governance.guard.checks import unknown_table
from governance.guard.columns import Columns
from governance.guard.scopes import Cte, Output, Reference, Relation, Scope, Source, check_width
from governance.guard.statement import QUERIES, Statement
from governance.guard.values import Values, called

Tables = Mapping[tuple[str, ...], TableInfo]  # by the parts of each name that a query may give one

MAX_SELECTED = 2000  # columns, unless its tables have more: `SELECT *, *` doubles them at each level

# In FROM, these name their one column after their alias.
PLAIN_SERIES = words(
    "generate_series generate_subscripts json_object_keys jsonb_object_keys regexp_split_to_table unnest"
)


class Resolver:
    def __init__(self, statement: Statement, tables: Tables) -> None:
        self.statement, self.dialect, self.tables = statement, statement.dialect, tables
        self.columns = Columns(statement)
        self.references: list[Reference] = []
        self.resolved: set[int] = set()  # the tokens at which a table or a CTE is named
        self._stored_columns = 0
        self.values = Values(self.columns, self._query, self._table)
        try:
            self.result = self._query(statement.tree, Scope({}))
        except RecursionError:
            raise too_deep() from None
        self.columns.link_strays()

    # Queries

    def _query(self, node: exp.Expr, outer: Scope, cte: Cte | None = None) -> Relation:
        """`cte` is the one that this query defines, if it may refer to itself."""
        scope = Scope(self._with(node, outer), outer, node)
        if isinstance(node, exp.Select):
            relation = self._select(node, scope)
        elif isinstance(node, exp.SetOperation):
            relation = self._set_operation(node, scope, cte)
        elif isinstance(node, exp.Subquery) and isinstance(node.this, QUERIES):
            relation = self._query(node.this, scope, cte)
        elif isinstance(node, exp.Values):
            rows = [[self.values.read(cell, scope) for cell in row.expressions or [row]] for row in node.expressions]
            relation = Relation(
                [Output(None, [o for cell in column for o in cell]) for column in zip(*rows, strict=False)]
            )
        elif isinstance(node, exp.Pivot) and node.this:
            self._item(node.this, scope)
            relation = self._pivot(node, scope)
        else:
            raise syntax_error(self.statement.text)
        scope.outputs = relation.outputs
        self.columns.register(relation.outputs)
        self.values.clauses(node, scope)
        return relation

    def _with(self, node: exp.Expr, outer: Scope) -> Mapping[str, Cte]:
        clause = node.args.get("with_")
        if not clause:
            return outer.ctes
        sees, recursive = self.dialect.cte_sees, bool(clause.args.get("recursive"))
        sees_all = sees == "all" or (sees == "all_if_recursive" and recursive)
        visible, own = dict(outer.ctes), []
        for each in clause.expressions:
            sees_itself = recursive or sees_all or (sees == "itself_if_listed" and bool(each.alias_column_names))
            own.append(Cte(each, Scope(visible if sees_all else dict(visible), outer), sees_itself))
            visible[self._alias(each)] = own[-1]
        for cte in own:
            self._cte(cte)
        return visible

    def _cte(self, cte: Cte) -> Relation:
        if not cte.started:
            cte.started = True
            cte.relation = self._listed(self._query(cte.node.this, cte.scope, cte if cte.recursive else None), cte.node)
        return cte.relation or Relation.unknown([])  # it needs itself to start with, which the engine will reject

    def _set_operation(self, node: exp.SetOperation, scope: Scope, cte: Cte | None) -> Relation:
        steps = [node]  # a loop, because a long UNION is a deep tree
        while isinstance(left := steps[-1].this, exp.SetOperation) and not left.args.get("with_"):
            steps.append(left)
        first = self._query(steps[-1].this, scope)
        by_name = any(step.args.get("by_name") for step in steps)
        relation = Relation([Output(o.name, [o]) for o in first.outputs], first.exact)
        if by_name:
            relation = Relation([*relation.outputs, Output(None)], exact=False)
        if cte:
            cte.relation = self._listed(relation, cte.node)
        for step in reversed(steps):
            seen = scope
            # Where a CTE does not see itself throughout, its name means the stored table up to the last UNION.
            if cte and step is node and isinstance(node, exp.Union) and not by_name and not node.args.get("with_"):
                seen = replace(scope, ctes={**scope.ctes, self._alias(cte.node): cte})
            other = self._query(step.expression, seen)
            aligned = relation.exact and other.exact and len(other.outputs) == len(relation.outputs)
            for place, output in enumerate(relation.outputs):
                output.parents += [other.outputs[place]] if aligned else other.outputs
            if step.args.get("distinct"):
                self.values.steer(relation.outputs)
        return relation

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        clause = node.args.get("from_")
        if node.args.get("joins") and not clause:
            raise syntax_error("JOIN")
        star = self._joined(self._item(clause.this, scope) if clause else Relation([]), node, scope, 0)
        exact, limit = True, max(MAX_SELECTED, self._stored_columns)
        for projection in node.expressions:
            part = self.values.projection(projection, star, scope)
            scope.outputs += part.outputs
            check_width(scope.outputs, limit)
            exact &= part.exact
        return Relation(scope.outputs, exact)

    # FROM clauses

    def _joined(self, left: Relation, node: exp.Expr, scope: Scope, first: int) -> Relation:
        """Add the node's joins to `left`, whose sources start at `first`. Return what `*` would show."""
        done: list[Output] = []
        exact = left.exact
        for join in node.args.get("joins") or []:
            if self.dialect.comma_joins_last and not any(value for key, value in join.args.items() if key != "this"):
                done, left, first = done + left.outputs, Relation([]), len(scope.sources)
            if join.side == "FULL" and not self.dialect.full_joins:
                raise syntax_error("FULL JOIN")
            right = self._item(join.this, scope)
            exact &= right.exact
            for key, condition in join.args.items():
                if key != "this" and isinstance(condition, exp.Expr):
                    self.values.steer(self.values.read(condition, scope.seeing(scope.sources[first:])))
            left = self._merged(join, left, right)
            if join.args.get("pivots"):
                left, exact = self._pivoted(join, scope, first), False
        return Relation(done + left.outputs, exact)

    def _merged(self, join: exp.Join, left: Relation, right: Relation) -> Relation:
        names = [self.values.name(each) or self.statement.fold(each) for each in join.args.get("using") or []]
        if join.method == "NATURAL":
            names = [output.name for output in left.outputs if output.name and right.named(output.name)]
        shared = {name: Output(name, left.named(name) + right.named(name)) for name in names}
        self.values.steer(list(shared.values()))
        if join.kind in ("SEMI", "ANTI"):
            return left
        rest = [output for output in right.outputs if output.name not in shared]
        if self.dialect.using_columns_first:
            return Relation([*shared.values(), *(o for o in left.outputs if o.name not in shared), *rest])
        return Relation([shared.get(output.name or "", output) for output in left.outputs] + rest)

    def _item(self, node: exp.Expr, scope: Scope) -> Relation:
        """Add an item of a FROM clause to the scope, with whatever is joined to it. Return what `*` would show."""
        first, alias, inner = len(scope.sources), self._alias(node), node.this
        if isinstance(node, exp.Subquery) and (not isinstance(inner, QUERIES) or _is_item(inner)):
            relation = self._item(inner, scope)  # a join in parentheses
            if alias:
                scope.sources[first:] = [Source(alias, relation := self._listed(relation, node))]
        else:
            source = self._source(node, scope)
            relation = self._listed(source.relation, node)
            scope.sources.append(Source(alias or source.alias, relation, source.reference))
        self.columns.register(relation.outputs)
        if node.args.get("pivots"):
            relation = self._pivoted(node, scope, first)
        return self._joined(relation, node, scope, first)

    def _source(self, node: exp.Expr, scope: Scope) -> Source:
        if isinstance(node, exp.Table) and not node.args.get("rows_from") and not isinstance(node.this, exp.Func):
            return self._table(node, scope, scope.select)
        if isinstance(node, exp.Lateral) and isinstance(node.this, QUERIES):
            return Source("", self._query(node.this, scope))
        if isinstance(node, QUERIES):
            return Source("", self._query(node, scope if self.dialect.implicit_lateral else scope.seeing([])))
        calls = [node] if isinstance(node, exp.Unnest) else node.args.get("rows_from") or [node.this]
        if not all(isinstance(call, exp.Expr) for call in calls):
            raise syntax_error("FROM")
        relation = Relation.unknown([output for call in calls for output in self.values.read(call, scope)])
        name, alias = called(calls[0]), node.args.get("alias")
        if name in PLAIN_SERIES and alias and not alias.columns:
            relation = Relation([*relation.outputs, Output(self._alias(node), relation.outputs[:1])], exact=False)
        return Source(name, relation)

    def _table(self, node: exp.Table | exp.Column, scope: Scope, select: exp.Expr | None) -> Source:
        parts = node.parts
        if not parts:
            raise syntax_error(self.statement.text)
        tokens = [self.statement.token_of(part) for part in parts]
        *schema, name = map(self.statement.fold, parts)
        self.resolved.add(self.statement.place_of(parts[0]))
        if not schema and tokens[0].kind == "word" and name == self.dialect.no_table:
            return Source(name, Relation([]))
        if all(token.is_name for token in tokens):
            if not schema and name in scope.ctes:
                return Source(name, self._cte(scope.ctes[name]))
            spellings = [[part.name for part in parts]] * self.dialect.tables_keep_case + [[*schema, name]]
            if table := next(filter(None, (self.tables.get(tuple(each)) for each in spellings)), None):
                self.references.append(Reference(table, node, select))
                self._stored_columns += len(table.columns)
                outputs = [Output(self.dialect.fold(column.name), origin=(table, column)) for column in table.columns]
                return Source(name, Relation(outputs), self.references[-1])
        raise unknown_table(self.statement.text[tokens[0].start : tokens[-1].end])

    def _pivoted(self, node: exp.Expr, scope: Scope, first: int) -> Relation:
        for pivot in node.args["pivots"]:
            relation = self._listed(self._pivot(pivot, scope.seeing(scope.sources[first:])), pivot)
            scope.sources[first:] = [Source(self._alias(pivot), relation)]
        return relation

    def _pivot(self, node: exp.Pivot, scope: Scope) -> Relation:
        if any(each.args.get("field") for each in node.args.get("fields") or []):
            raise syntax_error("IN")  # IN followed by a name lists the values of a stored enum
        read = [output for source in scope.sources for output in self.columns.read(source)]
        self.values.computed += read
        parts = [part for part in node.iter_expressions() if part.arg_key not in ("this", "with_", "alias")]
        return Relation.unknown(read + [output for part in parts for output in self.values.read(part, scope)])

    def _alias(self, node: exp.Expr) -> str:
        alias = node.args.get("alias")
        name = alias.this if isinstance(alias, exp.TableAlias) else alias
        return self.statement.fold(name) if name else ""

    def _listed(self, relation: Relation, node: exp.Expr) -> Relation:
        """Apply the column list of the node's alias."""
        alias = node.args.get("alias")
        names = [*(alias.columns if isinstance(alias, exp.TableAlias) else ())]
        if isinstance(ordinality := node.args.get("offset"), exp.Identifier):  # sqlglot moves the last of unnest's here
            names.append(ordinality)
        return relation.renamed([self.statement.fold(n.this if isinstance(n, exp.ColumnDef) else n) for n in names])


def _is_item(node: exp.Expr) -> bool:
    """Whether what looks like a query in parentheses is an item of a FROM clause, as in `((SELECT 1) a JOIN b)`."""
    while isinstance(node, exp.Subquery | exp.Values):
        if node.args.get("joins") or isinstance(node.this, exp.Table):
            return True
        node = node.this
    return False
