"""Resolves the names of columns. Where the engine could go two ways, a value derives from both."""

import re
from collections import defaultdict
from collections.abc import Collection

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.errors import QueryFailed, Refused
from catalog.sql.tokens import Edit
from governance.guard.scopes import Output, Scope, Source
from governance.guard.statement import Statement

# Names that PostgreSQL gives to columns by itself, besides those of functions and types.
MADE_UP_NAME = re.compile(r"case|column\d+|key|ordinality|value|\?column\?")


class Columns:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.dialect = statement.dialect
        self.schema_prefixes: list[Edit] = []  # take `public.` off `public.orders.id`
        self.missing: list[exp.Column] = []
        self.asked: list[tuple[exp.Column, list[str], Scope]] = []  # each with its folded names, less any schema
        self.named: list[Output] = []  # asked for by name, rather than by `*`
        self._fields: dict[str, exp.Expr] = {}  # names after a dot that are a composite value's fields, or else calls
        self._strays: dict[str, Output] = {}
        self._all: dict[str | None, list[Output]] = defaultdict(list)

    def register(self, outputs: list[Output]) -> None:
        for output in outputs:
            self._all[output.name].append(output)

    def link_strays(self) -> None:
        """A name that was not in scope, as we read it, derives from every column of that name in the query."""
        for name, stray in self._strays.items():
            stray.parents = self._all[name]

    def resolve(self, node: exp.Column, scope: Scope) -> list[Output]:
        names = [self.statement.fold(part) for part in node.parts]
        if len(names) > 2:
            del names[: self._drop_schema(node, names, scope)]
        self.asked.append((node, names, scope))
        if len(names) == 1:
            found = self.unqualified(names[0], scope, node)
        elif source := scope.source(names[0]):
            found = self.read(source) if node.is_star else self.field(source, names[1], node)
        elif self.dialect.dot_calls == "field":
            raise self._no_such_column(node)
        else:
            found = self.unqualified(names[0], scope)  # a field of a struct
        if len(names) > 2 and self.dialect.dot_calls == "field":
            raise self._no_such_column(node)
        if found:
            self.named += [] if node.is_star else found
            return found
        self.missing.append(node)
        return [self._strays.setdefault(names[-1], Output(None))]

    def unqualified(self, name: str, scope: Scope, node: exp.Column | None = None) -> list[Output]:
        maybe: list[Output] = []
        for each in scope.outwards():
            matches = [(source, output) for source in each.sources for output in source.relation.named(name)]
            # Several matches are an error or a USING column, which is the first one unless a join keeps the right.
            is_first = len(each.sources) == 1 or not _keeps_right(each.select)
            doubtful = [s for s, _o in matches if not s.relation.exact] if matches and is_first else each.sources
            maybe += [output for source in doubtful for output in source.relation.unnamed()]
            if matches:
                self._note(*matches[0], node if len(matches) == 1 or is_first else None)
                return maybe + [output for _source, output in matches]
            maybe += [output for output in each.outputs if output.name == name]
        if whole_row := scope.source(name):
            return maybe + self.read(whole_row)
        if not any(output.name == name for output in maybe):
            self._refuse_system_column(name)
        return maybe

    def field(self, source: Source | None, name: str, node: exp.Expr) -> list[Output]:
        """Resolve `source.name`, or `(value).name` if there is no source."""
        found = source.relation.named(name) if source else []
        if source and found:
            self._note(source, found[0], node)
            return found if source.relation.exact else found + source.relation.unnamed()
        self._refuse_system_column(name)
        if self.dialect.dot_calls != "field":
            return source.relation.unnamed() if source else []
        # With no such column this is a call of the function `name`, so the name must be harmless as one.
        if name not in self.dialect.functions | (self.dialect.types or set()) and not MADE_UP_NAME.fullmatch(name):
            if source and source.relation.exact:
                raise self._no_such_column(node)
            self._fields.setdefault(name, node)
        return self.read(source) if source else []

    def check_fields(self, known: Collection[str]) -> frozenset[str]:
        """Refuse a field that no type has. Return the others, which the adapter keeps from being read as calls."""
        for name, node in self._fields.items():
            if name not in known:
                raise self._no_such_column(node)
        return frozenset(self._fields)

    def read(self, source: Source) -> list[Output]:
        for output in source.relation.outputs:
            self._note(source, output, None)
        return source.relation.outputs

    def _note(self, source: Source, output: Output, node: exp.Expr | None) -> None:
        if source.reference and output.origin:
            source.reference.used.add(output.origin[1].name)
            if node:
                source.reference.columns[id(node)] = output.origin[1]

    def _drop_schema(self, node: exp.Column, names: list[str], scope: Scope) -> int:
        """Return how many of the first names are the schema of a table, which is two with its catalog."""
        for count in range(1, len(names) - 1):
            source = scope.source(names[count])
            reference = source and source.reference
            schema = reference and not reference.alias and self.dialect.fold(reference.table.schema)
            if schema and ".".join(names[:count]) in (schema, schema.partition(".")[2]):
                first, table = (self.statement.token_of(node.parts[place]) for place in (0, count))
                self.schema_prefixes.append(Edit(first.start, table.start, " "))
                return count
        return 0

    def _refuse_system_column(self, name: str) -> None:
        if name in self.dialect.system_columns:
            message = _("%(column)s is a system column, which cannot be read. Use the table's own key.")
            raise Refused(message % {"column": name}, code="system_column")

    def _no_such_column(self, node: exp.Expr) -> Exception:
        if isinstance(node, exp.Column):
            return no_such_column(node)
        message = _("No type that is available to you has a field named %(field)s. Check the spelling.")
        return Refused(message % {"field": node.name}, code="function_not_allowed")


def no_such_column(node: exp.Column) -> QueryFailed:
    message = _("There is no column %(column)s at this place in the query. Check its name and its table's alias.")
    return QueryFailed(message % {"column": node.sql()})


def _keeps_right(select: exp.Expr | None) -> bool:
    """Whether a USING column here may take the right table's value. With nested joins, assume so."""
    joins = (select.args.get("joins") or []) if select else []
    first = select and select.args.get("from_")
    items = [join.this for join in joins] + ([first.this] if first else [])
    nested = any(item.args.get("joins") or (isinstance(item, exp.Subquery) and not item.alias) for item in items)
    return nested or any(join.side in ("RIGHT", "FULL") for join in joins)
