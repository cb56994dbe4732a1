"""Alerts in the lineage graph, and in the review of schema changes."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.errors import StewardError
from catalog.info import SourceInfo
from governance.access import Access
from governance.actors import Actor
from governance.metrics.queries import check_runnable
from governance.runtime.links import Link
from governance.workbench.boards.questions import open_access_to
from governance.workbench.delivery import alerts, checks
from governance.workbench.lineage import Dependent, Kind, Trace, register_kind, trace_sql
from governance.workbench.models.delivery import Alert


def _trace(access: Access, alert: Alert) -> Trace:
    if not (query := checks.query_of(access, alert)):
        return Trace()
    try:
        return trace_sql(check_runnable(access, query, timezone.localdate()).sql, query.source)
    except StewardError:
        return Trace()


def _traces(source: SourceInfo) -> Iterator[tuple[int, Trace]]:
    access = open_access_to(source)
    for alert in Alert.objects.filter(source=source.id).select_related("source"):
        yield alert.pk, _trace(access, alert)


def _owned(actor: Actor) -> QuerySet[Alert]:
    return Alert.objects.filter(owner=actor.user.pk)


def _link(pk: int) -> str:
    return Link.ALERTS.to()


def _shown(actor: Actor, access: Access) -> Iterator[Dependent]:
    for each in alerts.visible(actor):
        yield Dependent(
            each.pk, each.name, _trace(access, each), _link(each.pk), has_values=True, owner=each.owner.username
        )


def register() -> None:
    register_kind(Kind("alert", _("Alert"), Alert, _traces, _owned, _link, _shown, private=True, quotes_values=True))
