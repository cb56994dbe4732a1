"""The one way to change what admins and stewards curate, whichever door the change comes through."""

from governance.curation.changes import as_invalid, delete, lock, save, save_all
from governance.curation.rules import Relation, Rule, editable, reading_role, register, related, rule_for, visible

__all__ = [
    "Relation",
    "Rule",
    "as_invalid",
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
