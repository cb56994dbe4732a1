"""Writes the workspace as a file that `apply` reads back. A new section is a function and a line in `EXPORTERS`."""

from collections.abc import Callable, Iterator
from typing import Any

import yaml

from governance import audit
from governance.actors import Actor, require_role
from governance.models import Role
from portal.transfer.workspace.exporting import access, catalog, knowledge, operations, services
from portal.transfer.workspace.exporting.entries import Entry, Export

EXPORTERS: dict[str, Callable[[Export], Iterator[Entry] | float]] = {
    "sources": access.sources,
    "users": access.users,
    "grants": access.grants,
    "tables": catalog.tables,
    "joins": catalog.joins,
    "metrics": catalog.metrics,
    "dimensions": catalog.dimensions,
    "paths": catalog.paths,
    "entity_kinds": catalog.entity_kinds,
    "entities": catalog.entities,
    "role_metrics": catalog.role_metrics,
    "glossary": knowledge.glossary,
    "documents": knowledge.documents,
    "examples": knowledge.examples,
    "example_threshold": knowledge.example_threshold,
    "services": services.services,
    "quality_rules": operations.quality_rules,
    "prices": operations.prices,
    "retention": operations.retention,
    "schedules": operations.schedules,
}


class _Dumper(yaml.SafeDumper):
    """Writes short lists on one line and long texts as blocks, as a person would."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        flat = not any(isinstance(item, dict) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flat)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(str, _Dumper.represent_str)


def export_workspace(actor: Actor) -> tuple[str, list[str]]:
    """Return the file, and notes on the variables that it needs and on what it leaves out."""
    require_role(actor, Role.ADMIN)
    export = Export()
    made = {name: exporter(export) for name, exporter in EXPORTERS.items()}
    sections = {name: list(value) if isinstance(value, Iterator) else value for name, value in made.items()}
    text = "\n".join(
        yaml.dump({name: entries}, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)
        for name, entries in sections.items()
    )
    audit.record(actor, audit.Event.WORKSPACE_EXPORTED, characters=len(text))
    return text, export.notes
