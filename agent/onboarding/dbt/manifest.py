"""The parts of a dbt manifest that Steward reads. All else, such as compiled SQL and macros, is passed over."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, TypeVar

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from agent.onboarding.dbt.semantic_schema import Aggregation, Element, Metric, SemanticModel
from catalog.errors import Invalid, NotFound
from catalog.models import Column, Source, Table

MAX_MEGABYTES = 100
FIRST_WITH_METRICS = 10  # the schema version of dbt 1.6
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


@dataclass
class Manifest:
    """A semantic_manifest.json has no nodes or sources."""

    nodes: dict[str, Node] = field(default_factory=dict)
    sources: dict[str, Node] = field(default_factory=dict)
    semantic_models: list[SemanticModel] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # what cannot be imported into any source, and why

    @property
    def has_definitions(self) -> bool:
        return bool(self.semantic_models or self.metrics)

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
        given = from_json(data.decode(json.detect_encoding(data)))
    except ValueError as error:
        raise _not_a_manifest(str(error)) from None
    if not isinstance(given, dict):
        raise _not_a_manifest(_("it is not a JSON object"))
    parser = _Parser()
    if isinstance(given.get("semantic_models"), list) and "nodes" not in given:
        parser.read_definitions(given)
    elif version := re.search(r"/manifest/v(\d{1,4})", str(_member(given.get("metadata"), "dbt_schema_version"))):
        if not isinstance(given.get("nodes"), dict):
            raise _not_a_manifest(_("it has no nodes"))
        parser.read_nodes(given)
        if int(version[1]) >= FIRST_WITH_METRICS:
            parser.read_definitions(given)
        else:
            for name, _entry in list(_entries(given.get("metrics"))) or [("metrics", None)]:
                parser.skip(name, _too_old())
    elif {"nodes", "macros"} <= given.keys():  # before dbt 0.19, a manifest had no version
        raise Invalid(_too_old(), code="manifest_too_old")
    else:
        raise _not_a_manifest(_("it has neither a manifest's schema version nor semantic models"))
    return parser.manifest


def _not_a_manifest(fault: str) -> Invalid:
    message = _(
        "This is not a dbt manifest (%(fault)s). Run dbt parse, and use target/manifest.json or"
        " target/semantic_manifest.json."
    )
    return Invalid(message % {"fault": fault[:300]}, code="not_a_manifest")


def _too_old() -> str:
    return _("The manifest is too old. To import metrics, run dbt parse with dbt 1.6 or later.")


def _member(given: object, key: str) -> Any:
    return given.get(key) if isinstance(given, dict) else None


def _entries(section: object) -> Iterator[tuple[str, Any]]:
    """Yield each with its name. manifest.json has maps by id where semantic_manifest.json has lists."""
    listed = section if isinstance(section, list) else [section] if section else []
    keyed = section if isinstance(section, dict) else {f"#{place}": each for place, each in enumerate(listed, 1)}
    return ((str(_member(entry, "name") or key), entry) for key, entry in keyed.items())


Parsed = TypeVar("Parsed", bound=BaseModel)


class _Parser:
    """Parses one entry at a time, so that a malformed one does not stop the rest."""

    def __init__(self) -> None:
        self.manifest = Manifest()

    def skip(self, subject: str, reason: str) -> None:
        self.manifest.skipped.append((subject, reason))

    def read_nodes(self, given: dict[str, Any]) -> None:
        for section, nodes in (("nodes", self.manifest.nodes), ("sources", self.manifest.sources)):
            for key, entry in given[section].items() if isinstance(given.get(section), dict) else ():
                if node := self._parse(Node, key, entry):
                    nodes[key] = node
        for key, versions in _entries(given.get("disabled")):
            node = self._parse(Node, key, versions[0]) if isinstance(versions, list) and versions else None
            if node and node.resource_type in (*RELATIONS, "test", "semantic_model", "metric", "saved_query"):
                self.skip(node.label, _("It is disabled in dbt."))

    def read_definitions(self, given: dict[str, Any]) -> None:
        parts: dict[str, type[BaseModel]] = {"entities": Element, "dimensions": Element, "measures": Aggregation}
        for name, entry in _entries(given.get("semantic_models")):
            for section, kind in parts.items():
                if isinstance(listed := _member(entry, section), list):
                    parsed = (self._parse(kind, f"{name}.{own}", each) for own, each in _entries(listed))
                    entry[section] = list(filter(None, parsed))
            if model := self._parse(SemanticModel, name, entry):
                self.manifest.semantic_models.append(model)
        for name, entry in _entries(given.get("metrics")):
            if metric := self._parse(Metric, name, entry):
                self.manifest.metrics.append(metric)
        for name, _entry in _entries(given.get("saved_queries")):
            self.skip(name, _("It is a saved query. Its metrics and dimensions are imported, but it is not."))
        for _name, spine in _entries(_member(given.get("project_configuration"), "time_spines")):
            for name, _entry in _entries(_member(spine, "custom_granularities")):
                self.skip(name, _("It is a custom granularity, and Steward's periods run from a day to a year."))

    def _parse(self, kind: type[Parsed], subject: str, entry: object) -> Parsed | None:
        try:
            return kind.model_validate(entry)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
            fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")
            self.skip(subject, _("Its entry in the manifest is malformed (%(fault)s).") % {"fault": fault[:300]})
            return None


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
        for relation in (model.node_relation for model in manifest.semantic_models if not self._nodes):
            place = relation.database.casefold(), unquoted(relation.schema_name).casefold()
            self._places[unquoted(relation.alias).casefold()].add(place)
        named = {table.pk: table for name in self._places for table in self._tables.get(name, ())}
        self._columns: dict[int, list[Column]] = defaultdict(list)
        for column in Column.objects.filter(table__in=list(named), present=True):
            column.table = named[column.table_id]
            self._columns[column.table_id].append(column)

    def table(self, key: str | None) -> Table:
        node = self._nodes.get(key or "")
        if node is None:
            raise NotFound(_("It refers to something that is not a model, seed, snapshot or source of this manifest."))
        if reason := _why_unbuilt(node):
            raise NotFound(reason)
        return self.table_at(node.schema_name or "", node.table_name)

    def table_at(self, schema_name: str, alias: str) -> Table:
        """A manifest from a developer's schema fits too, where the table's name alone leaves no doubt."""
        name, schema = unquoted(alias), unquoted(schema_name).casefold()
        tables, places = self._tables.get(name.casefold(), []), self._places[name.casefold()]
        if schema in self._schemas or len(places) > 1:
            tables = [table for table in tables if table.schema.casefold() == schema]
        details = {"table": ".".join(filter(None, [schema_name, name]))}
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
