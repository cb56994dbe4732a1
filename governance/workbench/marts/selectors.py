"""Who knows of which mart, and how much of it."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from catalog import snapshot
from catalog.errors import NotFound, Refused
from catalog.info import ColumnInfo, SourceInfo
from catalog.models.schema import MART_STORE
from governance.access import Clearance, access_of, granted_access
from governance.access.clearance import stewarded_by
from governance.access.mart_exposure import Lapse, columns_read, is_partial, lapse, reads_masks
from governance.access.mart_masks import Masks, shown_masks
from governance.access.marts import BuiltMart, store_of
from governance.access.quoting import Redactor
from governance.actors import Actor
from governance.guard.policy import Policy
from governance.models import ApprovalRequest
from governance.workbench import pipelines
from governance.workbench.marts.increments import moment
from governance.workbench.models.jobs import UNFINISHED, Job
from governance.workbench.models.marts import Cause, Mart, Upload

REFRESH = "mart_refresh"


class State(models.TextChoices):
    UNBUILT = "unbuilt", gettext_lazy("Not built yet")
    OPEN = "open", gettext_lazy("Ready")
    CLOSED = "closed", pgettext_lazy("a mart", "Closed")


def _inspected(actor: Actor) -> Q:
    return Q(owner=actor.user.pk) | stewarded_by(actor)


def inspectable(actor: Actor) -> QuerySet[Mart]:
    """Those whose SQL and inputs the actor may know: as the owner, or as a steward of the inputs."""
    return Mart.objects.filter(_inspected(actor))


def visible(actor: Actor) -> QuerySet[Mart]:
    """Also those that are shared with the actor, who must not be told their `sql` or `source`."""
    shared = Mart.objects.filter(Q(users__in=[actor.user.pk]) | Q(groups__user__in=[actor.user.pk]))
    cleared = Q(Clearance.to_read(actor).covering(), pk__in=shared.values("pk"))
    return Mart.objects.filter(_inspected(actor) | cleared).select_related("owner", "source")


@dataclass(frozen=True)
class MartView:
    """A mart as one person may know it. Entry points show this, and never the `Mart`."""

    id: int
    name: str
    description: str
    owner: str
    level: int
    state: State
    shared: bool
    mine: bool
    incremental: bool
    uploaded: bool
    refreshed_at: datetime | None
    rebuilt_at: datetime | None
    closed_because: str
    # For those who can query it now.
    columns: Sequence[ColumnInfo] = ()
    masks: Masks = field(default_factory=dict)
    rows: int | None = None
    changed_rows: int | None = None
    watermark: Any = None
    # For its owner, and the stewards of its inputs.
    definition: Mart | None = None
    pipeline: pipelines.Pipeline | None = None

    @property
    def readable(self) -> bool:
        return bool(self.columns)

    @property
    def refreshing(self) -> bool:
        return self.pipeline is not None and self.pipeline.running

    @property
    def newest_change(self) -> datetime | None:
        return moment(self.watermark)

    @property
    def lag_seconds(self) -> float | None:
        return (timezone.now() - self.newest_change).total_seconds() if self.newest_change else None


def show(actor: Actor, pk: int) -> MartView:
    if found := describe(actor, visible(actor).filter(pk=pk)):
        return found[0]
    raise no_such_mart()


def no_such_mart() -> NotFound:
    return NotFound(_("No such mart is available to you."))


def describe(actor: Actor, marts: Iterable[Mart]) -> list[MartView]:
    """`marts` are some of `visible(actor)`. The number of queries does not depend on theirs."""
    found = list(marts)
    store = access_of(actor).policies.get(MART_STORE)
    closed = _closed(found)
    followed = {pipeline.subject.key: pipeline for pipeline in pipelines.list_pipelines(actor, REFRESH)}
    redactor, views = Redactor(actor), []
    for mart in found:
        pipeline = followed.get(str(mart.pk))
        view = MartView(
            **{name: getattr(mart, name) for name in _PLAIN},
            owner=mart.owner.username,
            state=_state(mart, closed),
            closed_because=str(closed[mart.pk].label) if mart.pk in closed and mart.refreshed_at else "",
            mine=mart.owner_id == actor.user.pk,
            definition=_definition(redactor, mart) if pipeline else None,
            pipeline=pipeline,
            **(_contents(mart, store) if store and mart.table_id in store.tables else {}),
        )
        views.append(view)
    return views


_PLAIN = ("id", "name", "description", "level", "shared", "incremental", "uploaded", "refreshed_at", "rebuilt_at")


def _definition(redactor: Redactor, mart: Mart) -> Mart:
    """A steward gets the constants of its SQL only if their own grants show its inputs in full."""
    if mart.owner_id == redactor.actor.user.pk or mart.uploaded:
        return mart
    shown = copy.copy(mart)
    shown.sql = redactor.sql(mart.sql, redactor.source(mart.source_id))
    return shown


def _contents(mart: Mart, store: Policy) -> dict[str, Any]:
    seen = store.tables[mart.table_id or 0]
    watermark = None if mart.change_column in seen.masked else mart.watermark
    counts = {"rows": mart.rows, "changed_rows": mart.changed_rows}
    return {"columns": seen.columns, "masks": shown_masks(store, seen.table.id), "watermark": watermark, **counts}


def states_of(marts: Sequence[Mart]) -> dict[int, State]:
    closed = _closed(marts)
    return {mart.pk: _state(mart, closed) for mart in marts}


def _state(mart: Mart, closed: Mapping[int, Cause]) -> State:
    if mart.pk not in closed:
        return State.OPEN
    return State.CLOSED if mart.refreshed_at else State.UNBUILT


def _closed(marts: Sequence[Mart]) -> dict[int, Cause]:
    """Those that nobody can read, each with the cause."""
    stored = store_of(snapshot.current())
    unlisted = {mart.pk: Cause(mart.closed_for or Cause.REBUILD) for mart in marts if not (stored and mart.table_id)}
    return unlisted | lapses([mart for mart in marts if mart.pk not in unlisted])


def lapses(marts: Sequence[Mart]) -> dict[int, Cause]:
    """Of these built marts, those that no longer hold what their owner sees, each with the cause."""
    owners, found = granted_access({mart.owner_id for mart in marts}), {}
    for mart in marts:
        if mart.owner_id not in owners:
            found[mart.pk] = Cause.INACTIVE
        elif how := lapse(mart.exposure, owners[mart.owner_id].policies.get(mart.source.name)):
            found[mart.pk] = _cause(mart, how, snapshot.current().sources.get(mart.source.name))
    return found


def _cause(mart: Mart, how: Lapse, source: SourceInfo | None) -> Cause:
    """A drop or a new level takes away the owner's access too, but says more."""
    levels = [0]
    for pk, read in mart.exposure["inputs"].items():
        table = source.tables.get(int(pk)) if source else None
        if table is None or not columns_read(read) <= table.column_named.keys():
            return Cause.DROPPED
        levels += [table.level, *(table.column_named[name].level for name in columns_read(read))]
    return Cause(how) if max(levels) == mart.exposure["level"] else Cause.MARKS


def subjects(actor: Actor) -> list[pipelines.Subject]:
    """Only the owner runs a refresh, as it reads under the grants of whoever does."""
    found = inspectable(actor).values_list("pk", "name", "owner", "level")
    return [pipelines.Subject(str(pk), name, owner == actor.user.pk, level=level) for pk, name, owner, level in found]


def built() -> Iterator[BuiltMart]:
    users, groups = defaultdict(set), defaultdict(set)
    for mart_id, user_id in Mart.users.through.objects.values_list("mart", "user"):
        users[mart_id].add(user_id)
    for mart_id, group_id in Mart.groups.through.objects.values_list("mart", "group"):
        groups[mart_id].add(group_id)
    sheets = {upload.mart_id: upload.sheet() for upload in Upload.objects.filter(built=True, small=True)}
    for mart in Mart.objects.select_related("table", "source"):
        if mart.table:
            yield BuiltMart(
                source_id=mart.table.source_id,
                table_id=mart.table.pk,
                owner_id=mart.owner_id,
                input_source=mart.source.name,
                sql=mart.sql,
                exposure=mart.exposure,
                users=users[mart.pk],
                groups=groups[mart.pk],
                revealed=frozenset(mart.revealed).intersection(mart.exposure["columns"]),  # one may have been dropped
                unapproved=frozenset(mart.unapproved_columns),
                partial=is_partial(mart.exposure),
                masked=reads_masks(mart.exposure),
                sheet=sheets.get(mart.pk),
            )


# Locks a mart together with what is under way on it.

SHARING = "mart_sharing"


def running(pk: int) -> QuerySet[Job]:
    return Job.objects.filter(kind=REFRESH, key=str(pk), status__in=UNFINISHED)


def pending(pk: int) -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(kind=SHARING, object_id=str(pk), status=ApprovalRequest.Status.PENDING)


def lock(among: QuerySet[Mart], pk: int) -> Mart:
    """A worker locks its job before the mart, and a reviewer the request, so everyone takes them in that order."""
    list(running(pk).select_for_update().values("pk"))
    list(pending(pk).select_for_update().values("pk"))
    if mart := among.select_for_update(of=["self"], no_key=True).filter(pk=pk).first():
        return mart
    raise no_such_mart()


def lock_own(actor: Actor, pk: int) -> Mart:
    mart = lock(visible(actor), pk)
    if mart.owner_id != actor.user.pk:
        raise Refused(_("Only the mart's owner can do that."))
    return mart
