"""What each sync changed, what that broke, and its review. docs/catalog.md describes it."""

from catalog.sync import schema_changed
from governance.metrics.checks import checked
from governance.workbench import jobs
from governance.workbench.schema_changes import failed_checks, metrics
from governance.workbench.schema_changes.selectors import Broken, Impact, Viewer, causes_of, count_unreviewed
from governance.workbench.schema_changes.services import Decision, record_changes, review, settle

__all__ = ["Broken", "Decision", "Impact", "Viewer", "causes_of", "count_unreviewed", "register", "review", "settle"]


def register() -> None:
    metrics.register_kinds()
    schema_changed.connect(record_changes)
    checked.connect(failed_checks.record_findings)
    jobs.register(failed_checks.JOB, failed_checks.finish_checks)
