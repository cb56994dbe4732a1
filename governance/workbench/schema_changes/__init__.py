"""What each sync changed, what that broke, and its review. docs/catalog.md describes it."""

from catalog.sync import schema_changed
from governance.workbench.schema_changes import metrics
from governance.workbench.schema_changes.selectors import Broken, Impact, Viewer, causes_of, count_unreviewed
from governance.workbench.schema_changes.services import Decision, record_changes, review, settle

__all__ = ["Broken", "Decision", "Impact", "Viewer", "causes_of", "count_unreviewed", "register", "review", "settle"]


def register() -> None:
    metrics.register_kinds()
    schema_changed.connect(record_changes)
