"""Workspace files: sources, users, grants and what is curated, as YAML."""

from portal.transfer.workspace.applying import Outcome, apply_plan, dry_run_plan, plan_file
from portal.transfer.workspace.parser import read_workspace

__all__ = ["Outcome", "apply_plan", "dry_run_plan", "plan_file", "read_workspace"]
