"""Resolves a glossary term's links against a source as one user sees it, so hidden names count as unknown."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.info import ColumnInfo, SourceInfo, TableInfo, TermInfo
from catalog.models import Term
from catalog.semantic.expressions import condition_columns


def describe_term(term: Term, source: SourceInfo | None) -> TermInfo:
    """Raise `ValidationError` if a link or the condition does not fit the source."""
    tables: dict[str, None] = {}
    columns: dict[str, None] = {}
    reads: dict[int, set[str]] = {}
    if source:
        for name in term.tables:
            table = _table(source, name, "tables")
            tables[source.short_name(table)] = None
            reads[table.id] = set()
        for name in term.columns:
            table, column = _column(source, name)
            columns[f"{source.short_name(table)}.{column.name}"] = None
            reads.setdefault(table.id, set()).add(column.name)
        if term.condition:
            for table_id, name in _condition_columns(term.condition, source, [source.tables[pk] for pk in reads]):
                reads[table_id].add(name)
    return TermInfo(
        id=term.pk,
        name=term.name,
        definition=term.definition,
        synonyms=tuple(term.synonyms),
        source=source.name if source else "",
        tables=tuple(tables),
        columns=tuple(columns),
        condition=term.condition,
        reads={table_id: frozenset(names) for table_id, names in reads.items()},
        owner=term.owner,
        level=term.level,
    )


def _table(source: SourceInfo, name: str, field: str) -> TableInfo:
    if table := source.find_table(name):
        return table
    raise ValidationError({field: _("No table named %(table)s is available to you.") % {"table": name}})


def _column(source: SourceInfo, name: str) -> tuple[TableInfo, ColumnInfo]:
    # A schema, a table and a column can each have a dot in its name, so every dot may be the divide.
    divides = [(name[:at], name[at + 1 :]) for at, character in enumerate(name) if character == "."]
    if not divides:
        raise ValidationError({"columns": _("Write %(column)s with its table, as table.column.") % {"column": name}})
    for table_name, column_name in divides:
        if (table := source.find_table(table_name)) and (column := table.find_column(column_name)):
            return table, column
    raise ValidationError({"columns": _("No column named %(column)s is available to you.") % {"column": name}})


def _condition_columns(condition: str, source: SourceInfo, tables: list[TableInfo]) -> set[tuple[int, str]]:
    if not tables:
        raise ValidationError({"tables": _("Link the tables that the condition reads.")})
    try:
        return condition_columns(condition, source, tables)
    except Invalid as error:
        raise ValidationError({"condition": error.message}) from error
