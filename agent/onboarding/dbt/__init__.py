"""Imports descriptions, relationships and tests from a dbt manifest.json."""

from agent.onboarding.dbt.manifest import MAX_MEGABYTES, Manifest, read_manifest
from agent.onboarding.dbt.plans import Action, Entry, Plan, import_manifest, preview_manifest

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
