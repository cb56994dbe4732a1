"""Keeps a mart closed until it is rebuilt. A change of policy closes it at once, but an undo would open it again."""

import threading
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models.signals import m2m_changed, post_delete, post_save

from catalog.models import Column, Table
from governance import audit
from governance.actors import Actor, Door
from governance.models import Grant, User
from governance.workbench.marts import listing, notices, sharing
from governance.workbench.marts.reading import lapses
from governance.workbench.models.marts import Cause, Mart

_this_thread = threading.local()


def close_lapsed() -> None:
    """Call it now and then too: a grant expires, and a sync writes, without a signal."""
    marts = Mart.objects.select_related("source").defer("sql", "description")
    built = marts.exclude(table=None)
    for pk in lapses(list(built)):
        with transaction.atomic():
            locked = list(built.select_for_update(of=["self"], no_key=True).filter(pk=pk))
            for cause in lapses(locked).values():  # unless just rebuilt
                close(Actor.operator(Door.SCHEDULE), locked[0], cause)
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
