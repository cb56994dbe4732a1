"""What an owner does with a mart: make it, change it, refresh it, delete it."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.contrib.auth.models import Group
from django.db import IntegrityError, transaction
from django.db.models.signals import m2m_changed, post_delete, post_save
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid
from catalog.models import Column, Source, Table
from catalog.models.schema import MART_STORE
from catalog.text.normalize import compose
from governance import approvals, audit
from governance.access import access_of
from governance.access.marts import require_store, store_url
from governance.actors import Actor, EntryPoint, require_role
from governance.gateway import rate_limit
from governance.guard import guard
from governance.models import Grant, Role, User
from governance.workbench import jobs as workbench_jobs
from governance.workbench import pipelines
from governance.workbench.marts import listing, notices, sharing
from governance.workbench.marts.selectors import REFRESH, lapses, lock, lock_own, pending, running, visible
from governance.workbench.marts.shapes import NAME_BYTES
from governance.workbench.models import jobs
from governance.workbench.models.marts import Cause, Mart

SWEEP = "mart_sweep"
MAX_MARTS = 50  # for each owner
DESCRIPTION_CHARS = 1000
_NAME = re.compile(r"(?!sqlite_|pg_)[^\W\d_]\w*")
_WENT_WITH: dict[type, Cause] = {User: Cause.OWNER_DELETED, Source: Cause.SOURCE_DELETED}
_EDITED = ("description", "sql", "key_columns", "change_column")


def create_mart(
    actor: Actor,
    name: str,
    source: str,
    sql: str,
    *,
    description: str = "",
    schedule: str = "",
    key_columns: Sequence[str] = (),
    change_column: str = "",
) -> Mart:
    """Check all that can be checked without the source, and queue the first build."""
    actor = counted(actor)
    require_store()
    mart = Mart(name=checked_name(actor, name), owner=actor.user, sql=sql, description=description)
    mart.key_columns, mart.change_column = list(key_columns), change_column
    _tidy(mart)
    _check_query(actor, mart, source)
    pipelines.tidy(schedule)
    with transaction.atomic():
        add_mart(actor, mart)
        pipelines.set_schedule(actor, _pipeline(mart), schedule)
        pipelines.run_now(actor, _pipeline(mart))
    return mart


def add_mart(actor: Actor, mart: Mart) -> None:
    """Call it in a transaction."""
    if Mart.objects.filter(owner=actor.user).count() >= MAX_MARTS:
        message = _("You have %(limit)d marts, which is the limit. Delete one first.")
        raise Conflict(message % {"limit": MAX_MARTS}, code="too_many_marts")
    try:
        with transaction.atomic():
            mart.save()
    except IntegrityError:
        message = _("The name %(name)s is taken. Choose another.")
        raise Conflict(message % {"name": mart.name}, code="name_taken") from None
    audit.record(actor, audit.Event.OBJECT_CREATED, mart, source_id=mart.source_id, after=_values(mart))


def change_mart(actor: Actor, pk: int, *, schedule: str | None = None, **fields: Any) -> None:
    """`fields` are some of `_EDITED`. New SQL closes the mart, ends its sharing and starts a build."""
    actor = counted(actor)
    with transaction.atomic():
        mart = lock_own(actor, pk)
        before = _values(mart)
        for name in _EDITED:
            setattr(mart, name, fields.get(name, before[name]))
        _tidy(mart)
        after = {name: value for name, value in _values(mart).items() if value != before[name]}
        redefined = bool(after.keys() - {"description"})
        if not before["sql"] and (redefined or schedule):
            raise Invalid(_("An uploaded table has no SQL or schedule. To change it, upload the file again."))
        if redefined:
            _check_query(actor, mart, mart.source.name)
        if "sql" in after:
            listing.unlist(mart)
            mart.closed_for = Cause.SQL
        if "description" in after and (table := Table.objects.filter(mart=mart).first()):
            table.description = mart.description
            table.save(update_fields=["description"])
        mart.save()
        if "sql" in after:
            sharing.make_private(actor, mart, Cause.SQL)
            approvals.close(actor, pending(pk))
            audit.record(actor, audit.Event.MART_CLOSED, mart, source_id=mart.source_id, cause=Cause.SQL)
        if after:
            was = {name: before[name] for name in after}
            audit.record(actor, audit.Event.OBJECT_CHANGED, mart, source_id=mart.source_id, before=was, after=after)
        if schedule is not None and pipelines.tidy(schedule) != pipelines.get_pipeline(actor, _pipeline(mart)).when:
            pipelines.set_schedule(actor, _pipeline(mart), schedule)
        if redefined:
            start_anew(actor, mart)


def refresh_mart(actor: Actor, pk: int, *, full: bool = False) -> jobs.Job:
    """Return the refresh that is under way, or else a new one. `full` makes an incremental mart write every row."""
    actor = counted(actor)
    with transaction.atomic():
        mart = lock_own(actor, pk)
        if not (full and mart.incremental):
            return pipelines.run_now(actor, _pipeline(mart))
        Mart.objects.filter(pk=pk).update(basis="")
        return start_anew(actor, mart)


@transaction.atomic
def delete_mart(actor: Actor, pk: int) -> None:
    """An admin may too, as an owner can leave."""
    mart = lock(visible(actor), pk) if actor.has_role(Role.ADMIN) else lock_own(actor, pk)
    notices.tell_everyone(mart, Cause.DELETED, actor)
    Mart.objects.get(pk=pk).delete()
    audit.record(actor, audit.Event.OBJECT_DELETED, mart, source_id=mart.source_id, before=_values(mart))


def clear_away(instance: Mart, origin: Any, **signal: Any) -> None:
    """However a mart is deleted: by itself, with its owner or with its source."""
    if cause := _WENT_WITH.get(getattr(origin, "model", type(origin))):  # a queryset has a model
        notices.tell_everyone(instance, cause)
    pipelines.forget(REFRESH, str(instance.pk))
    pending(instance.pk).delete()
    listing.unlist(instance)
    if store_url():
        workbench_jobs.start(Actor.operator(EntryPoint.SCHEDULE), SWEEP)


def counted(actor: Actor) -> Actor:
    rate_limit.count_call(actor)
    return replace(actor, metered=False)


def _pipeline(mart: Mart) -> str:
    return f"{REFRESH}:{mart.pk}"


def start_anew(actor: Actor, mart: Mart) -> jobs.Job:
    for job in running(mart.pk):
        workbench_jobs.stop(actor, job)
    return pipelines.run_now(actor, _pipeline(mart))


def _values(mart: Mart) -> dict[str, Any]:
    return {name: getattr(mart, name) for name in _EDITED}


def checked_name(actor: Actor, typed: str) -> str:
    name = compose(typed.strip().lower())
    if not _NAME.fullmatch(name) or len(name.encode()) > NAME_BYTES:
        message = _(
            "A mart's name starts with a letter, but not with pg_ or sqlite_, and has only letters, digits and _:"
            " at most 63, or 21 in Korean."
        )
        raise Invalid(message, code="invalid_name")
    if any(source.find_table(name) for source in access_of(actor).sources.values()):
        raise Conflict(_("The name %(name)s is taken. Choose another.") % {"name": name}, code="name_taken")
    return name


def _tidy(mart: Mart) -> None:
    mart.sql, mart.description = mart.sql.strip(), mart.description.strip()
    mart.key_columns = list(dict.fromkeys(filter(None, map(str.strip, mart.key_columns))))
    mart.change_column = mart.change_column.strip()
    if len(mart.description) > DESCRIPTION_CHARS or "\0" in mart.description + mart.sql:
        raise Invalid(_("A description is plain text of at most %(limit)d characters.") % {"limit": DESCRIPTION_CHARS})
    if bool(mart.key_columns) != mart.incremental:
        raise Invalid(_("An incremental refresh needs both a key and a change column."), code="not_incremental")
    if not all(
        name.isprintable() and len(name.encode()) <= NAME_BYTES for name in [*mart.key_columns, mart.change_column]
    ):
        raise Invalid(_("Name the key and the change column as the query's result does."), code="not_incremental")


def _check_query(actor: Actor, mart: Mart, source: str) -> None:
    """Give the mart its source, and the level of what it would read."""
    if source == MART_STORE:
        raise _mart_on_mart()
    policy = access_of(actor).policy(source)
    guarded = guard(mart.sql, policy)
    if any(policy.tables[pk].table.sheet for pk in guarded.tables):
        raise _mart_on_mart()
    if not guarded.tables:
        raise Invalid(_("A mart's query must read at least one table."), code="no_input")
    mart.source_id, mart.level = policy.source.id, guarded.level


def _mart_on_mart() -> Invalid:
    message = _("A mart cannot be built on other marts. Write its query on the tables that they come from.")
    return Invalid(message, code="mart_on_mart")


# Keeps a mart closed until it is rebuilt. A change of policy closes it at once, but an undo would open it again.

_this_thread = threading.local()


def close_lapsed() -> None:
    """Call it now and then too: a grant expires, and a sync writes, without a signal."""
    marts = Mart.objects.select_related("source").defer("sql", "description")
    built = marts.exclude(table=None)
    for pk in lapses(list(built)):
        with transaction.atomic():
            locked = list(built.select_for_update(of=["self"], no_key=True).filter(pk=pk))
            for cause in lapses(locked).values():  # unless just rebuilt
                close(Actor.operator(EntryPoint.SCHEDULE), locked[0], cause)
    shared = list(marts.filter(approved_exposure__isnull=False))
    audiences = notices.audiences(shared)
    for mart in shared:
        if not (audiences[mart.pk].named and audiences[mart.pk].is_recorded_on(mart)):
            sharing.review_readers(mart.pk)


def close(actor: Actor, mart: Mart, cause: Cause) -> None:
    """Call it in a transaction, with the mart locked."""
    listing.unlist(mart)
    mart.closed_for = cause
    mart.save(update_fields=["closed_for"])
    notices.tell_everyone(mart, cause)
    audit.record(actor, audit.Event.MART_CLOSED, mart, source_id=mart.source_id, cause=cause)


def _changed(update_fields: frozenset[str] | None = None, **signal: Any) -> None:
    # After the commit, because a workspace file can take a grant away and give it back within one.
    if update_fields != {"last_login"}:
        _this_thread.unchecked = True
        transaction.on_commit(_check_once, robust=True)


def _check_once() -> None:
    if _this_thread.unchecked:
        _this_thread.unchecked = False
        close_lapsed()


def watch_policies() -> None:
    for model in (Grant, User, Table, Column):
        post_save.connect(_changed, model)
    for deleted in (Grant, User, Group):
        post_delete.connect(_changed, deleted)
    m2m_changed.connect(_changed, User.groups.through)


# Builds marts anew after a restore or a move, when the store may hold other rows than those recorded.


@transaction.atomic
def rebuild_all(actor: Actor) -> int:
    """Close each open mart, and queue its full refresh as its owner. Return how many there are."""
    require_role(actor, Role.ADMIN)
    marts = [lock(Mart.objects.all(), pk) for pk in Mart.objects.exclude(table=None).values_list("pk", flat=True)]
    for mart in marts:
        require_store()
        workbench_jobs.start(Actor(mart.owner, EntryPoint.SCHEDULE, metered=False), REFRESH, key=str(mart.pk))
        close(actor, mart, Cause.REBUILD)
    return len(marts)
