"""Reads select lists and expressions: which columns they use, and which of those their values derive from."""

from collections.abc import Callable

from sqlglot import exp

from catalog.sql.dialect import lower, words
from governance.guard.columns import Columns
from governance.guard.scopes import Output, Relation, Scope, Source
from governance.guard.statement import QUERIES

COUNTS = words("approx_count_distinct count count_if countif")
STRUCTURE = words("alias expression expressions from_ joins pivots this with_")  # the parts that are not plain values


class Values:
    def __init__(
        self,
        columns: Columns,
        query: Callable[[exp.Expr, Scope], Relation],
        table: Callable[[exp.Column, Scope, None], Source],
    ) -> None:
        """`query` and `table` resolve the subqueries and tables that an expression holds."""
        self.columns, self.statement, self.dialect = columns, columns.statement, columns.dialect
        self._query, self._table = query, table
        self.shown: list[Output] = []  # passed on as they are by some select list
        self.computed: list[Output] = []  # used in any other way
        self.steering: list[Output] = []  # of those, the ones that pick, match, group, order or count rows

    def projection(self, node: exp.Expr, star: Relation, scope: Scope) -> Relation:
        value = node.unalias()
        if isinstance(value, exp.Star):
            for each in scope.sources:
                self.columns.read(each)
            return self._star(value, star, scope)
        if isinstance(value, exp.Column) and isinstance(value.this, exp.Star):
            source, found = scope.source(self.statement.fold(value.parts[-2])), self.columns.resolve(value, scope)
            return self._star(value.this, source.relation if source else Relation.unknown(found), scope)
        if isinstance(value, exp.Column):
            parents = self.columns.resolve(value, scope)
            self.shown += parents
        else:
            parents = self.read(value, scope)
            if any(map(self._expands, value.walk(prune=lambda part: isinstance(part, QUERIES)))):
                return Relation.unknown(parents)
        return Relation([Output(self.name(node), parents)])

    def _star(self, node: exp.Star, relation: Relation, scope: Scope) -> Relation:
        outputs, exact = relation.outputs, relation.exact
        excluded = node.args.get("except_") or []
        if any(len(getattr(column, "parts", ())) != 1 for column in excluded) or node.args.get("ilike"):
            outputs, exact = [*outputs, Output(None, outputs)], False
        else:
            names = {self.name(column) for column in excluded}
            outputs = [output for output in outputs if output.name is None or output.name not in names]
        for change in node.args.get("replace") or []:
            new = Output(self.name(change), self.read(change.unalias(), scope))
            outputs = [new if output.name == new.name else output for output in outputs] + ([] if exact else [new])
        for change in node.args.get("rename") or []:
            old = self.name(change.this)
            outputs = [Output(self.name(change), [o]) if o.name == old else o for o in outputs]
        self.shown += outputs
        return Relation(outputs, exact)

    def _expands(self, node: exp.Expr) -> bool:
        """Whether it can turn one item of a select list into several columns."""
        if isinstance(node, exp.Anonymous | exp.Unnest):
            return self.dialect.dot_calls == "method" and called(node) in ("columns", "unnest")
        if isinstance(node, exp.Column) and node.is_star and self.dialect.dot_calls == "field":
            return not isinstance(node.parent, exp.Anonymous)  # as an argument, `t.*` is the row
        if isinstance(node, exp.Star) and isinstance(node.parent, exp.Column):
            return self.dialect.dot_calls != "field"
        return isinstance(node, exp.Star) and called(node.parent) not in COUNTS

    def name(self, node: exp.Expr) -> str | None:
        if isinstance(node, exp.Alias):
            # A string as an alias has been struck out, like every string.
            alias = node.args["alias"]
            return None if self.statement.token_of(alias).kind == "string" else self.statement.fold(alias)
        if isinstance(node, exp.Column):
            return self.statement.fold(node.this)
        if self.dialect.names_by_text:
            return None
        if isinstance(node, exp.Cast | exp.Paren | exp.Collate | exp.Bracket | exp.Subquery):
            return self.name(node.this)
        return self.name(node.selects[0]) if isinstance(node, exp.Select) and node.selects else None

    def clauses(self, node: exp.Expr, scope: Scope) -> None:
        """Read WHERE, GROUP BY, ORDER BY and the like."""
        for key, clause in node.args.items():
            if not clause or key in STRUCTURE:
                continue
            for part in clause if isinstance(clause, list) else [clause]:
                if isinstance(part, exp.Expr):
                    self.steer(self.read(part, scope))
            if isinstance(clause, exp.Group | exp.Order | exp.Distinct):
                keys = [each.this if isinstance(each, exp.Ordered) else each for each in clause.expressions]
                if not (keys or clause.args.get("on")) or any(lower(each.name) == "all" for each in keys):
                    self.steer(scope.outputs)
                named = {self.name(each) for each in keys if isinstance(each, exp.Column) and not each.table}
                numbered = {each.name for each in keys if isinstance(each, exp.Literal)}
                self.steer([o for n, o in enumerate(scope.outputs, 1) if o.name in named or str(n) in numbered])

    def steer(self, outputs: list[Output]) -> None:
        self.computed += outputs
        self.steering += outputs

    def read(self, root: exp.Expr, scope: Scope) -> list[Output]:
        """Resolve the names in an expression. Return what its value derives from, counts and orderings aside."""
        parents, waiting = [], [(root, True)]
        while waiting:  # a loop, because a long OR is a deep tree
            node, derives = waiting.pop()
            found = self._leaf(node, scope)
            if found is not None:
                self.computed += found
                parents += found if derives else []
                self.steering += [] if derives else found
                if not isinstance(node, exp.Star):
                    continue
            derives = derives and called(node) not in COUNTS
            aside = isinstance(node, exp.Window | exp.Filter)
            waiting += [(part, derives and not (aside and part is not node.this)) for part in node.iter_expressions()]
        return parents

    def _leaf(self, node: exp.Expr, scope: Scope) -> list[Output] | None:
        """Return the columns that the node stands for, or None if that is up to its parts."""
        if isinstance(node, exp.Column):
            if node.arg_key == "field" and self.dialect.in_takes_table:
                return self._table(node, scope, None).relation.outputs
            return self.columns.resolve(node, scope)
        if node.arg_key == "kind" and isinstance(node.parent, exp.DataType):  # a type's name
            return []
        if isinstance(node, QUERIES):
            outputs = self._query(node, scope).outputs
            return [] if isinstance(node.parent, exp.Exists) else outputs
        if isinstance(node, exp.Identifier):  # a lambda's parameter, or a column that the parser took for one
            return self.columns.unqualified(self.statement.fold(node), scope)
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
            return self._dot(node, scope)
        if isinstance(node, exp.Star) and (isinstance(node.parent, exp.Dot) or called(node.parent) == "count"):
            return []
        if isinstance(node, exp.Star | exp.PositionalColumn) or called(node) == "columns":
            every = [output for source in scope.sources for output in self.columns.read(source)]
            return every + [output for part in node.expressions for output in self.read(part, scope)]
        return None

    def _dot(self, node: exp.Dot, scope: Scope) -> list[Output]:
        """Resolve `(value).name`. A row's alias means the row only if no column has that name."""
        value, name = node.this.unnest(), self.statement.fold(node.expression)
        parents = self.read(node.this, scope)
        is_bare = isinstance(value, exp.Column) and not value.table
        source = scope.source(self.statement.fold(value.this)) if is_bare else None
        is_row = source is not None and source.relation.exact and parents == source.relation.outputs
        return self.columns.field(source if is_row else None, name, node) or parents


def called(node: exp.Expr | None) -> str:
    return lower(node.name) if isinstance(node, exp.Anonymous) else node.key if isinstance(node, exp.Func) else ""
