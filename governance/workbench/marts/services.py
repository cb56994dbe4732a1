"""What an owner does with a mart: make it, change it, refresh it, delete it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import IntegrityError, transaction
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid
from catalog.models import Source, Table
from catalog.models.schema import MART_STORE
from governance import approvals, audit, pace
from governance.access import access_of
from governance.actors import Actor, Door
from governance.guard import guard
from governance.mart_store import require_store, store_url
from governance.models import Role, User
from governance.workbench import jobs, pipelines, timetable
from governance.workbench.marts import listing, notices, sharing
from governance.workbench.marts.locking import lock, lock_own, pending, running
from governance.workbench.marts.reading import REFRESH, visible
from governance.workbench.marts.shapes import NAME_BYTES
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
    actor = _counted(actor)
    require_store()
    mart = Mart(name=_checked_name(actor, name), owner=actor.user, sql=sql, description=description)
    mart.key_columns, mart.change_column = list(key_columns), change_column
    _tidy(mart)
    _check_query(actor, mart, source)
    timetable.tidy(schedule)
    if Mart.objects.filter(owner=actor.user).count() >= MAX_MARTS:
        message = _("You have %(limit)d marts, which is the limit. Delete one first.")
        raise Conflict(message % {"limit": MAX_MARTS}, code="too_many_marts")
    with transaction.atomic():
        try:
            with transaction.atomic():
                mart.save()
        except IntegrityError:
            message = _("The name %(name)s is taken. Choose another.")
            raise Conflict(message % {"name": mart.name}, code="name_taken") from None
        audit.record(actor, audit.Event.OBJECT_CREATED, mart, source_id=mart.source_id, after=_values(mart))
        pipelines.set_schedule(actor, _pipeline(mart), schedule)
        pipelines.run_now(actor, _pipeline(mart))
    return mart


def change_mart(actor: Actor, pk: int, *, schedule: str | None = None, **fields: Any) -> None:
    """`fields` are some of `_EDITED`. New SQL closes the mart, ends its sharing and starts a build."""
    actor = _counted(actor)
    with transaction.atomic():
        mart = lock_own(actor, pk)
        before = _values(mart)
        for name in _EDITED:
            setattr(mart, name, fields.get(name, before[name]))
        _tidy(mart)
        after = {name: value for name, value in _values(mart).items() if value != before[name]}
        if redefined := bool(after.keys() - {"description"}):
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
        if schedule is not None and timetable.tidy(schedule) != pipelines.get_pipeline(actor, _pipeline(mart)).when:
            pipelines.set_schedule(actor, _pipeline(mart), schedule)
        if redefined:
            _start_anew(actor, mart)


def refresh_mart(actor: Actor, pk: int, *, full: bool = False) -> jobs.Job:
    """Return the refresh that is under way, or else a new one. `full` makes an incremental mart write every row."""
    actor = _counted(actor)
    with transaction.atomic():
        mart = lock_own(actor, pk)
        if not (full and mart.incremental):
            return pipelines.run_now(actor, _pipeline(mart))
        Mart.objects.filter(pk=pk).update(basis="")
        return _start_anew(actor, mart)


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
        jobs.start(Actor.operator(Door.SCHEDULE), SWEEP)


def _counted(actor: Actor) -> Actor:
    pace.count_call(actor)
    return replace(actor, metered=False)


def _pipeline(mart: Mart) -> str:
    return f"{REFRESH}:{mart.pk}"


def _start_anew(actor: Actor, mart: Mart) -> jobs.Job:
    for job in running(mart.pk):
        jobs.stop(actor, job)
    return pipelines.run_now(actor, _pipeline(mart))


def _values(mart: Mart) -> dict[str, Any]:
    return {name: getattr(mart, name) for name in _EDITED}


def _checked_name(actor: Actor, typed: str) -> str:
    name = unicodedata.normalize("NFC", typed.strip().lower())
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
        message = _("A mart cannot be built on other marts. Write its query on the tables that they come from.")
        raise Invalid(message, code="mart_on_mart")
    policy = access_of(actor).policy(source)
    guarded = guard(mart.sql, policy)
    if not guarded.tables:
        raise Invalid(_("A mart's query must read at least one table."), code="no_input")
    mart.source_id, mart.level = policy.source.id, guarded.level
