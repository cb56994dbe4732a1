"""Lends a permitted query its source's engine: in its turn, on record, and with errors that its user may read."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.dispatch import Signal
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines import Engine, engine_for
from catalog.engines.duckdb.marts import MartFiles
from catalog.errors import DataError, QueryFailed, StewardError, TooMany, Unavailable
from governance import audit
from governance.access.mart_masks import read_in_the_clear
from governance.access.marts import is_embedded
from governance.actors import outage_as_told
from governance.gateway import bulkhead
from governance.gateway.permits import Permit, record_error
from governance.gateway.results import RevealingError
from governance.runtime.db import release_connection

# Sent with `actor`, `source_id` and `seconds` for each query put to a source, however it ended.
query_finished = Signal()


@contextmanager
def engine_under(permit: Permit, event: audit.Event, cancellation: Cancellation) -> Iterator[Engine]:
    with _place(permit, cancellation), _on_record(permit, event) as engine:
        yield engine


def _place(permit: Permit, cancellation: Cancellation) -> ExitStack:
    source, held = permit.policy.source, ExitStack()
    try:
        held.enter_context(bulkhead.place_on(source, cancellation))
    except TooMany as busy:
        record_error(permit.actor, audit.Event.QUERY_REFUSED, busy, source.id, source=source.name, sql=permit.template)
        raise
    return held


@contextmanager
def _on_record(permit: Permit, event: audit.Event) -> Iterator[Engine]:
    """Record the query before the block puts it to the engine, and its failure after."""
    actor, source = permit.actor, permit.policy.source
    tables = sorted(source.short_name(source.tables[pk]) for pk in permit.guarded.tables)
    entry = audit.record(
        actor,
        event,
        source_id=source.id,
        source=source.name,
        sql=permit.template,
        tables=tables,
        personal=read_in_the_clear(permit.guarded, source),
    )
    release_connection()
    began = time.monotonic()
    try:
        yield MartFiles(source.url) if is_embedded(source) else engine_for(source.url)
    except StewardError as cause:
        error = _told(cause, permit)
        record_error(actor, audit.Event.QUERY_FAILED, error, source.id, source=source.name, query=entry.number)
        raise error from None
    finally:
        query_finished.send_robust(None, actor=actor, source_id=source.id, seconds=time.monotonic() - began)


def _told(error: StewardError, permit: Permit) -> StewardError:
    """Return as much of an engine's error as this user may read."""
    guarded = permit.guarded
    bound = permit.bound.sql != permit.template  # personal values were put into the SQL
    if isinstance(error, Unavailable):
        return outage_as_told(permit.actor, permit.policy.source.name, error)
    if isinstance(error, DataError) and guarded.fails_unseen:
        return _without_values(error)
    if isinstance(error, DataError) or (bound and isinstance(error, QueryFailed)):
        personal = bound or any(permit.policy.tables[pk].personal for pk in guarded.tables)
        return RevealingError(error.message, permit.fingerprint, guarded.level, personal=personal)
    return error


def _without_values(error: DataError) -> QueryFailed:
    message = _(
        "The query failed while it ran (%(kind)s). The details are withheld, as they could quote data that you may not"
        " see. Check its casts, dates and divisions; if a plain SELECT fails too, ask an admin to check the table's"
        " row filter or view."
    )
    return QueryFailed(message % {"kind": error.kind or _("data error")})
