"""Imports descriptions, relationships and tests from a dbt manifest.json."""

from agent.quickstart.dbt.importing import import_manifest, preview_manifest
from agent.quickstart.dbt.manifest import MAX_MEGABYTES, Manifest, read_manifest
from agent.quickstart.dbt.plans import Action, Entry, Plan

__all__ = [
    "MAX_MEGABYTES",
    "Action",
    "Entry",
    "Manifest",
    "Plan",
    "import_manifest",
    "preview_manifest",
    "read_manifest",
]
