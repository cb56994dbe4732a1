"""Imports descriptions, relationships, tests and metrics from a dbt manifest."""

from agent.onboarding.dbt.entries import Action, Entry
from agent.onboarding.dbt.manifest import MAX_MEGABYTES, Manifest, read_manifest
from agent.onboarding.dbt.plans import Plan, import_manifest, preview_manifest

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
