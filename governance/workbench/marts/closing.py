"""Keeps a mart closed until it is rebuilt. Its fingerprint closes it at once, but would match again after an undo."""

import threading
from typing import Any

from django.db import transaction
from django.db.models.signals import m2m_changed, post_delete, post_save

from catalog.models import Column, Table
from governance import audit
from governance.access import granted_access
from governance.actors import Actor, Door
from governance.models import Grant, User
from governance.workbench.marts import listing
from governance.workbench.models.marts import Mart

_this_thread = threading.local()


def close_lapsed() -> None:
    """Call it now and then too: a grant expires, and a sync writes, without a signal."""
    built = Mart.objects.exclude(table=None).only("name", "owner", "source", "table", "fingerprint")
    for pk in [mart.pk for mart in _lapsed(list(built))]:
        with transaction.atomic():
            for mart in _lapsed(list(built.select_for_update(no_key=True).filter(pk=pk))):  # unless just rebuilt
                listing.unlist(mart)
                steward = Actor.operator(Door.SCHEDULE)
                audit.record(steward, audit.Event.MART_CLOSED, mart, source_id=mart.source_id, cause="policy")


def _lapsed(marts: list[Mart]) -> list[Mart]:
    owners = granted_access({mart.owner_id for mart in marts})
    return [mart for mart in marts if not (mart.owner_id in owners and owners[mart.owner_id].matches(mart.fingerprint))]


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
    post_delete.connect(_changed, Grant)
    m2m_changed.connect(_changed, User.groups.through)
