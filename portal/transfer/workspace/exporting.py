"""Writes the workspace as a file that `apply` reads back."""

from collections.abc import Callable, Iterator
from typing import Any

import yaml

from fewshot.models import ExampleSettings
from governance import audit
from governance.actors import Actor, require_role
from governance.curation.resources import SECTIONS
from governance.models import Role
from governance.workbench.quality.resources import QUALITY_RULE
from portal.transfer.workspace import access, boards, curated, delivery, operations
from portal.transfer.workspace.run import Entries, Export

EXPORTERS: dict[str, Callable[[Export], Entries | dict[str, str] | float]] = {
    "sources": access.export_sources,
    "users": access.export_users,
    "grants": access.export_grants,
    "calendar": curated.export_calendar,
    "tables": curated.export_tables,
    "joins": curated.Joins().export,
    **{resource.section: curated.Section(resource).export for resource in SECTIONS},
    "examples": curated.Examples().export,
    "example_threshold": lambda export: ExampleSettings.current().threshold,
    "services": operations.export_services,
    "quality_rules": curated.Section(QUALITY_RULE).export,
    "boards": boards.export_boards,
    "prices": operations.export_prices,
    "retention": operations.export_retention,
    "schedules": operations.export_schedules,
    "subscriptions": delivery.export_subscriptions,
    "alerts": delivery.export_alerts,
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
