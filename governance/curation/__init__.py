"""Every change to what admins and stewards curate goes through here, from any entry point."""

from governance.curation.batches import batch
from governance.curation.registry import Relation, Rule, editable, reading_role, register, related, rule_for, visible
from governance.curation.services import as_invalid, delete, lock, save, save_all

__all__ = [
    "Relation",
    "Rule",
    "as_invalid",
    "batch",
    "delete",
    "editable",
    "lock",
    "reading_role",
    "register",
    "related",
    "rule_for",
    "save",
    "save_all",
    "visible",
]
