"""The parts of a dbt manifest that Steward reads. All else, such as compiled SQL and macros, is passed over."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import IO, Any, TypeVar

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, ValidationError

from catalog.errors import Invalid, NotFound
from catalog.models import Column, Source, Table

MAX_MEGABYTES = 100
RELATIONS = ("model", "seed", "snapshot", "source")
_CALL = re.compile(r"\b(ref|source)\s*\(([^()]*)\)")
_ARGUMENT = re.compile(r"""(?:(\w+)\s*=\s*)?['"]?([^'",\s]+)['"]?""")


class Constraint(BaseModel):
    type: str
    columns: list[str] | None = None
    to: str | None = None
    to_columns: list[str] | None = None
    expression: str | None = None


class NodeColumn(BaseModel):
    description: str | None = None
    constraints: list[Constraint] | None = None


class Age(BaseModel):
    count: int | None = None
    period: str | None = None


class Freshness(BaseModel):
    warn_after: Age | None = None
    error_after: Age | None = None
    filter: str | None = None


class Config(BaseModel):
    enabled: bool | None = True
    materialized: str | None = None
    where: str | None = None
    error_if: str | None = None
    warn_if: str | None = None
    freshness: Freshness | None = None
    loaded_at_field: str | None = None


class TestMetadata(BaseModel):
    name: str
    namespace: str | None = None
    kwargs: dict[str, Any] = {}

    @property
    def arguments(self) -> dict[str, Any]:
        nested = self.kwargs.get("arguments")
        return self.kwargs | nested if isinstance(nested, dict) else self.kwargs


class Dependencies(BaseModel):
    nodes: list[str] = []


class Node(BaseModel):
    resource_type: str
    name: str
    package_name: str | None = None
    source_name: str | None = None
    version: str | int | float | None = None
    latest_version: str | int | float | None = None
    database: str | None = None
    schema_name: str | None = Field(None, alias="schema")
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    description: str | None = None
    columns: dict[str, NodeColumn] = {}
    constraints: list[Constraint] | None = None
    config: Config = Config()
    freshness: Freshness | None = None
    loaded_at_field: str | None = None
    test_metadata: TestMetadata | None = None
    column_name: str | None = None
    attached_node: str | None = None
    depends_on: Dependencies = Dependencies()

    @property
    def table_name(self) -> str:
        return unquoted(self.identifier or self.alias or self.name)

    @property
    def label(self) -> str:
        return ".".join(filter(None, [self.source_name, self.name, f"v{self.version}" if self.version else ""]))


class Metadata(BaseModel):
    dbt_schema_version: str = Field(pattern="/manifest/")


class Manifest(BaseModel):
    metadata: Metadata
    nodes: dict[str, Node]
    sources: dict[str, Node] = {}
    disabled: dict[str, list[Node]] | None = None

    @cached_property
    def relations(self) -> dict[str, Node]:
        return {key: node for key, node in (self.nodes | self.sources).items() if node.resource_type in RELATIONS}

    @cached_property
    def _named(self) -> dict[str, list[str]]:
        named = defaultdict(list)
        for key, node in self.relations.items():
            for name in {node.name, _plain(node.relation_name or ""), _plain(f"{node.schema_name}.{node.table_name}")}:
                named[name].append(key)
        return named

    def resolve(self, reference: object, among: list[str]) -> str | None:
        """Return the id of what a `ref(…)`, a `source(…)` or a table's full name refers to, preferring `among`."""
        call = _CALL.search(str(reference))
        if call is None:
            return next(iter(self._named.get(_plain(str(reference)), [])), None) if reference else None
        arguments = _ARGUMENT.findall(call[2])
        *owner, name = [value for keyword, value in arguments if not keyword] or [""]
        version = next((value for keyword, value in arguments if keyword in ("v", "version")), None)

        def fits(node: Node) -> bool:
            if call[1] == "source":
                return owner == [node.source_name]
            wanted = version or str(node.latest_version)
            return not node.source_name and owner in ([], [node.package_name]) and str(node.version) == wanted

        found = [key for key in self._named.get(name, []) if fits(self.relations[key])]
        found = [key for key in found if key in among] or found
        return found[0] if len(found) == 1 else None


def unquoted(name: str) -> str:
    return name.strip().strip('"`')


def _plain(relation: str) -> str:
    return re.sub(r'["`\s]', "", relation).casefold()


def read_manifest(file: IO[bytes]) -> Manifest:
    data = file.read(MAX_MEGABYTES * 2**20 + 1)
    if len(data) > MAX_MEGABYTES * 2**20:
        message = _("A manifest can have at most %(limit)d MB. Remove its macros and docs, which are not read.")
        raise Invalid(message % {"limit": MAX_MEGABYTES}, code="file_too_large")
    try:
        return Manifest.model_validate_json(data.decode(json.detect_encoding(data)))
    except UnicodeError as error:
        fault = str(error)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")
    message = _("This is not a dbt manifest (%(fault)s). Run dbt parse, and use the file target/manifest.json.")
    raise Invalid(message % {"fault": fault[:300]}, code="not_a_manifest")


# Finds the table and the column of a source that a dbt node names.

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
