"""Finds the table and the column of a source that a dbt node names."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from django.utils.translation import gettext as _

from agent.quickstart.dbt.manifest import Manifest, Node, unquoted
from catalog.errors import NotFound
from catalog.models import Column, Source, Table

Named = TypeVar("Named", Table, Column)


class Matcher:
    def __init__(self, source: Source, manifest: Manifest) -> None:
        self._nodes = manifest.relations
        self._tables: dict[str, list[Table]] = defaultdict(list)
        for table in source.tables.filter(present=True):
            self._tables[table.name.casefold()].append(table)
        self._schemas = {table.schema.casefold() for tables in self._tables.values() for table in tables}
        self._places: dict[str, set[tuple[str, str]]] = defaultdict(set)  # table name -> each database and schema
        for node in self._nodes.values():
            if not _why_unbuilt(node):
                self._places[node.table_name.casefold()].add(((node.database or "").casefold(), _schema(node)))
        named = {table.pk: table for name in self._places for table in self._tables.get(name, ())}
        self._columns: dict[int, list[Column]] = defaultdict(list)
        for column in Column.objects.filter(table__in=list(named), present=True):
            column.table = named[column.table_id]
            self._columns[column.table_id].append(column)

    def table(self, key: str | None) -> Table:
        """A manifest from a developer's schema fits too, where the table's name alone leaves no doubt."""
        node = self._nodes.get(key or "")
        if node is None:
            raise NotFound(_("It refers to something that is not a model, seed, snapshot or source of this manifest."))
        if reason := _why_unbuilt(node):
            raise NotFound(reason)
        name, schema = node.table_name, _schema(node)
        tables, places = self._tables.get(name.casefold(), []), self._places[name.casefold()]
        if schema in self._schemas or len(places) > 1:
            tables = [table for table in tables if table.schema.casefold() == schema]
        details = {"table": ".".join(filter(None, [node.schema_name, name]))}
        if sum(schema == other for _database, other in places) > 1:
            raise NotFound(_("The manifest has %(table)s in several databases.") % details)
        if found := _one(tables, name):
            return found
        raise NotFound(_("The source has no table %(table)s. If it is new, sync the source.") % details)

    def column(self, table: Table, name: str) -> Column:
        if found := _one(self._columns[table.pk], unquoted(name)):
            return found
        raise NotFound(_("%(table)s has no column named %(column)s.") % {"table": table.short_name, "column": name})

    def primary_key(self, table: Table) -> frozenset[str]:
        return frozenset(column.name for column in self._columns[table.pk] if column.primary_key)


def _schema(node: Node) -> str:
    return unquoted(node.schema_name or "").casefold()


def _why_unbuilt(node: Node) -> str:
    if node.config.enabled is False:
        return _("It is disabled in dbt.")
    if node.config.materialized == "ephemeral":
        return _("%(model)s is ephemeral, so it has no table.") % {"model": node.label}
    return ""


def _one(things: Sequence[Named], name: str) -> Named | None:
    """The exact spelling wins. Otherwise case is ignored, as an engine does for a name without quotes."""
    alike = [thing for thing in things if thing.name.casefold() == name.casefold()]
    found = [thing for thing in alike if thing.name == name] or alike
    return found[0] if len(found) == 1 else None
