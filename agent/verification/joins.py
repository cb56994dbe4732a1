"""Finds, from the catalog's keys, where a query's joins repeat the rows that it adds up."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, walk_in_scope

from catalog.info import JoinInfo, TableInfo

Field = tuple[str, str]  # an alias, and one of its columns


def columns_in(node: exp.Expr | None) -> list[exp.Column]:
    return [each for each in walk_in_scope(node) if isinstance(each, exp.Column)] if node else []


def output_of(scope: Scope, column: exp.Column) -> tuple[Scope, exp.Expr] | None:
    """The subquery that a column comes from, and its expression there."""
    inner = scope.sources.get(column.table)
    if not isinstance(inner, Scope) or not isinstance(inner.expression, exp.Query):
        return None
    return next(((inner, each) for each in inner.expression.selects if each.alias_or_name == column.name), None)


class Keys:
    """Works on a query whose columns are qualified and whose names are in lower case."""

    def __init__(self, tables: Mapping[str, TableInfo], joins: Sequence[JoinInfo]) -> None:
        self._tables, self._joins = tables, joins

    def repeated(self, root: Scope) -> Iterator[TableInfo]:
        for scope in root.traverse():
            for call in walk_in_scope(scope.expression):
                summed = isinstance(call, exp.Sum | exp.Avg | exp.Count) and not isinstance(call.this, exp.Distinct)
                if summed and call.this and not call.this.find(exp.AggFunc):
                    columns = _values_in(call.this)
                    if not isinstance(call, exp.Count) or any(self._is_key(scope, each) for each in columns):
                        yield from self._repeated(scope, columns, _grouped(scope))

    def repeats(self, scope: Scope, aliases: Set[str]) -> bool:
        """Whether one row of these can be in several rows of the query's result."""
        if groups := _grouped(scope):
            return not groups <= self._settled(scope, aliases, set())[1]
        return bool(self._many(scope, aliases, set()))

    def in_one_group(self, scope: Scope, counted: Sequence[exp.Expr]) -> bool:
        """Whether each distinct value of these falls into only one of the query's groups."""
        fields = {_field(column) for each in counted for column in _values_in(each)}
        plain = all(isinstance(each, exp.Column | exp.Case) for each in counted)
        group = scope.expression.args.get("group")
        needed = {_field(column) for column in columns_in(group)}
        return plain and needed <= self._settled(scope, set(), fields)[1]

    def _repeated(self, scope: Scope, columns: Sequence[exp.Column], fixed: Set[Field]) -> Iterator[TableInfo]:
        aliases = {column.table for column in columns} & scope.selected_sources.keys()
        if aliases and self._many(scope, aliases, fixed):
            yield from (table for column in columns for table in self._origins(scope, column))
        elif len(aliases) == 1:  # the join may be in a subquery
            found = [inner for column in columns if (inner := output_of(scope, column))]
            if found and not _collapses(subquery := found[0][0]):
                outputs = _outputs(subquery)
                held = {outputs[name] for alias, name in fixed if alias in aliases and name in outputs}
                yield from self._repeated(
                    subquery, [column for _inner, each in found for column in _values_in(each)], held
                )

    def _origins(self, scope: Scope, column: exp.Column) -> Iterator[TableInfo]:
        if table := self._table(scope, column.table):
            yield table
        elif inner := output_of(scope, column):
            tables = [table for each in _values_in(inner[1]) for table in self._origins(inner[0], each)]
            yield from tables or filter(None, (self._table(inner[0], alias) for alias in inner[0].selected_sources))

    def _many(self, scope: Scope, aliases: Set[str], fixed: Set[Field]) -> set[str]:
        """The joined tables that are known to have several rows for one row of `aliases`."""
        settled, known = self._settled(scope, aliases, fixed)
        others = scope.selected_sources.keys() - settled
        several = {alias for alias in others if self._several(scope, alias, known)}
        if (
            unknown := others - several
        ):  # what hangs on a table with no known key is given the same benefit of the doubt
            several -= self._settled(scope, settled | unknown, known)[0]
        return several

    def _settled(self, scope: Scope, aliases: Set[str], fixed: Set[Field]) -> tuple[set[str], set[Field]]:
        """Given one row of each alias and the values of `fixed`, the aliases and columns that follow from them."""
        equalities = list(_equalities(scope))
        mentioned = {_field(column) for column in columns_in(scope.expression)}
        settled, known, size = {*aliases, *_unmatched(scope)}, set(fixed), -1
        while size < (size := len(settled) + len(known)):
            known |= {field for field in mentioned if field[0] in settled or _is_outer(scope, field[0])}
            known |= {field for field, others in equalities if others <= known}
            settled |= {alias for alias in scope.selected_sources if self._unique(scope, alias, _of(alias, known))}
        return settled, known

    def _unique(self, scope: Scope, alias: str, names: Set[str]) -> bool:
        if table := self._table(scope, alias):
            return any(key <= names for key in self._keys(table))
        inner = scope.sources[alias]
        if not isinstance(inner, Scope) or not isinstance(select := inner.expression, exp.Select):
            return False
        if (limit := select.args.get("limit")) and (limit.args.get("count") or limit.expression or limit).name == "1":
            return True
        given = [each.unalias() for each in select.selects if each.alias_or_name in names]
        if select.args.get("distinct"):
            on = select.args["distinct"].args.get("on")
            return all(each.unalias() in given or each.name in names for each in (on or select).expressions)
        settled, known = self._settled(inner, set(), {_field(each) for each in given if isinstance(each, exp.Column)})
        if _collapses(inner):
            groups = select.args["group"].expressions if select.args.get("group") else []
            return all(each in given or {*map(_field, columns_in(each))} <= known for each in groups)
        return settled >= inner.selected_sources.keys()

    def _several(self, scope: Scope, alias: str, known: Set[Field]) -> bool:
        """Of one that is not known to be unique. Where the catalog has no key, nothing is claimed."""
        names = _of(alias, known)
        if table := self._table(scope, alias):
            refers = any(join.table_id == table.id and _lower(join.columns) & names for join in self._joins)
            return refers or bool(self._keys(table))
        inner = scope.sources[alias]
        if not isinstance(inner, Scope) or not isinstance(select := inner.expression, exp.Select):
            return False
        if select.args.get("qualify") or any(e.find(exp.Window) for e in select.selects if e.alias_or_name in names):
            return False  # picks one row by its number
        outputs = _outputs(inner)
        return _collapses(inner) or bool(self._many(inner, set(), {outputs[name] for name in names & outputs.keys()}))

    def _is_key(self, scope: Scope, column: exp.Column) -> bool:
        table = self._table(scope, column.table)
        return bool(table and {column.name} in self._keys(table))

    def _table(self, scope: Scope, alias: str) -> TableInfo | None:
        source = scope.sources.get(alias)
        return self._tables.get(source.name) if isinstance(source, exp.Table) else None

    def _keys(self, table: TableInfo) -> list[set[str]]:
        primary = [column.name for column in table.columns if column.primary_key]
        targets = (join.target_columns for join in self._joins if join.target_id == table.id)
        return [_lower(key) for key in (primary, *targets) if key]


def _values_in(node: exp.Expr) -> list[exp.Column]:
    """The columns whose values it carries. Those of a CASE's conditions only choose."""
    conditions = (exp.Predicate, exp.Query)
    inside = node.walk(prune=lambda each: isinstance(each, conditions) or _is_condition(each))
    return [each for each in inside if isinstance(each, exp.Column) and not _is_condition(each)]


def _is_condition(node: exp.Expr) -> bool:
    return node.arg_key == "this" and isinstance(node.parent, exp.If | exp.Case)


def _equalities(scope: Scope) -> Iterator[tuple[Field, set[Field]]]:
    """Each column that the joins or the filter set equal to something, with the columns of that something."""
    clauses = scope.expression.args
    conditions = [join.args.get("on") for join in clauses.get("joins") or []]
    for part in (part for condition in [*conditions, clauses.get("where")] for part in _conjuncts(condition)):
        if isinstance(part, exp.EQ | exp.NullSafeEQ):
            for side, other in ((part.left, part.right), (part.right, part.left)):
                if len(columns := columns_in(side)) == 1:
                    yield _field(columns[0]), {*map(_field, columns_in(other))}


def _is_outer(scope: Scope, alias: str) -> bool:
    return bool(alias) and alias not in scope.selected_sources


def _unmatched(scope: Scope) -> set[str]:
    """The aliases of anti-joins, which add no row."""
    clauses = scope.expression.args
    joins = clauses.get("joins") or []
    joined = {_field(column) for join in joins for column in columns_in(join.args.get("on"))}
    tests = (
        each for each in _conjuncts(clauses.get("where")) if isinstance(each, exp.Is) and not each.args.get("negate")
    )
    nulls = {
        _field(test.this)
        for test in tests
        if isinstance(test.this, exp.Column) and isinstance(test.expression, exp.Null)
    }
    return {alias for alias, _name in joined & nulls}


def _conjuncts(condition: exp.Expr | None) -> Iterator[exp.Expr]:
    if condition:
        yield from condition.walk(prune=lambda each: not isinstance(each, exp.Where | exp.And | exp.Paren))


def _grouped(scope: Scope) -> set[Field]:
    group = scope.expression.args.get("group")
    return {_field(each) for each in group.expressions if isinstance(each, exp.Column)} if group else set()


def _collapses(scope: Scope) -> bool:
    select = scope.expression
    if not isinstance(select, exp.Select) or select.args.get("group") or select.args.get("distinct"):
        return True
    calls = (each for output in select.selects for each in walk_in_scope(output) if isinstance(each, exp.AggFunc))
    return any(not call.find_ancestor(exp.Window) for call in calls)


def _outputs(scope: Scope) -> dict[str, Field]:
    selects = scope.expression.selects  # type: ignore[attr-defined]
    return {each.alias_or_name: _field(column) for each in selects if isinstance(column := each.unalias(), exp.Column)}


def _field(column: exp.Column) -> Field:
    return column.table, column.name


def _of(alias: str, fields: Iterable[Field]) -> set[str]:
    return {name for owner, name in fields if owner == alias}


def _lower(names: Iterable[str]) -> set[str]:
    return {name.lower() for name in names}
