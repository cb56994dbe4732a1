"""Data marts: a query's result, kept as a table that can be asked about. docs/marts.md has the rules."""

from django.db.models.signals import pre_delete
from django.utils.translation import gettext_lazy

from governance import approvals
from governance.access import marts
from governance.workbench import jobs, pipelines
from governance.workbench.marts import building, selectors, sharing
from governance.workbench.marts import services as changes
from governance.workbench.marts.notices import dismiss_notice, notices_for
from governance.workbench.marts.selectors import REFRESH, MartView, State, describe, inspectable, pending, show, visible
from governance.workbench.marts.services import change_mart, close_lapsed, create_mart, delete_mart, refresh_mart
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
    kind = pipelines.Kind(REFRESH, gettext_lazy("Mart refresh"), selectors.subjects)
    pipelines.register(kind, building.refresh_job)
    jobs.register(changes.SWEEP, building.sweep_job)
    approvals.register(sharing.KIND)
    marts.loaders.append(selectors.built)
    pre_delete.connect(changes.clear_away, Mart)
    changes.watch_policies()
