"""Data marts: a query's result, kept as a table that can be asked about. docs/marts.md has the rules."""

from django.db.models.signals import pre_delete
from django.utils.translation import gettext_lazy

from governance import approvals, mart_access
from governance.workbench import jobs, pipelines
from governance.workbench.marts import building, changes, closing, reading, sharing
from governance.workbench.marts.changes import change_mart, create_mart, delete_mart, refresh_mart
from governance.workbench.marts.closing import close_lapsed
from governance.workbench.marts.locking import pending
from governance.workbench.marts.notices import dismiss_notice, notices_for
from governance.workbench.marts.reading import REFRESH, MartView, State, describe, inspectable, show, visible
from governance.workbench.marts.sharing import readers, request_sharing, unshare
from governance.workbench.models.marts import Mart

__all__ = [
    "REFRESH",
    "MartView",
    "State",
    "change_mart",
    "close_lapsed",
    "create_mart",
    "delete_mart",
    "describe",
    "dismiss_notice",
    "inspectable",
    "notices_for",
    "pending",
    "readers",
    "refresh_mart",
    "register",
    "request_sharing",
    "show",
    "unshare",
    "visible",
]


def register() -> None:
    kind = pipelines.Kind(REFRESH, gettext_lazy("Mart refresh"), reading.subjects)
    pipelines.register(kind, building.refresh_job)
    jobs.register(changes.SWEEP, building.sweep_job)
    approvals.register(sharing.KIND)
    mart_access.loaders.append(reading.built)
    pre_delete.connect(changes.clear_away, Mart)
    closing.watch_policies()
