"""The parts of a dbt manifest that Steward reads. All else, such as compiled SQL and macros, is passed over."""

import json
import re
from collections import defaultdict
from functools import cached_property
from typing import IO, Any

from django.utils.translation import gettext as _
from pydantic import BaseModel, Field, ValidationError

from catalog.errors import Invalid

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
