"""Acquires a source's engine for a permitted query, records the query, and rewrites errors for its user."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from django.db import connection
from django.dispatch import Signal, receiver
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines import Engine, Limits, engine_for
from catalog.engines.duckdb.marts import MartFiles
from catalog.engines.sampling import column_names
from catalog.errors import DataError, QueryFailed, Refused, StewardError, TooMany, Unavailable
from catalog.models.schema import MART_STORE
from governance import audit
from governance.access.mart_masks import read_in_the_clear
from governance.access.marts import is_embedded
from governance.access.policies import mentions
from governance.actors import Actor, outage_as_told
from governance.gateway import bulkhead
from governance.gateway.permits import Permit, record_error
from governance.gateway.results import RevealingError
from governance.guard.policy import Rule
from governance.holds.successors import traded_names
from governance.runtime.db import fetch, release_connection

# Sent with `actor`, `source_id` and `seconds` for each query put to a source, however it ended.
query_finished = Signal()


@contextmanager
def engine_under(permit: Permit, event: audit.Event, cancellation: Cancellation) -> Iterator[Engine]:
    with _place(permit, cancellation), _on_record(permit, event) as engine:
        yield engine


def refuse_if_drifted(engine: Engine, permit: Permit, limits: Limits, cancellation: Cancellation) -> None:
    """Stop a query on a table whose columns have traded names since the last sync: the policy goes by the old ones.

    It asks the source only about tables of which the user may not see everything.
    """
    source = permit.policy.source
    for seen in (permit.policy.tables[pk] for pk in permit.guarded.tables if source.name != MART_STORE):
        table = seen.table
        if table.is_view or table.sheet or not any(rule.hidden or rule.masks or rule.rows for rule in seen.rules):
            continue
        traded = []
        with suppress(QueryFailed):  # the account may be granted only some columns
            now = column_names(engine, table.schema, table.name, limits.timeout, cancellation)
            traded = list(traded_names([column.name for column in table.columns], now))
        if any(_differs(rule, name, origin) for name, origin in traded for rule in seen.rules):
            message = _("The columns of %(table)s have changed in the source. Ask an admin to sync it.")
            raise Refused(message % {"table": source.short_name(table)}, code="source_changed")


def _differs(rule: Rule, name: str, origin: str) -> bool:
    return rule.treatment(name) != rule.treatment(origin) or mentions(rule.rows, name)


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


# By hand, because every query passes here and the ORM has no upsert that adds.
_ADD = """
    INSERT INTO governance_querytime (day, user_id, queries, microseconds) VALUES (%s, %s, 1, %s)
    ON CONFLICT (day, user_id) DO UPDATE SET queries = governance_querytime.queries + 1,
        microseconds = governance_querytime.microseconds + excluded.microseconds
    RETURNING id
"""


@receiver(query_finished)
def add_query(actor: Actor, seconds: float, **signal: Any) -> None:
    """Add a finished query to its user's total for the day. A failure here is logged, and the query goes on."""
    fetch(_ADD, connection.ops.adapt_datefield_value(timezone.localdate()), actor.user.pk, round(seconds * 1e6))


def _told(error: StewardError, permit: Permit) -> StewardError:
    """Return as much of an engine's error as this user may read."""
    guarded = permit.guarded
    bound = permit.bound.sql != permit.template  # personal values were put into the SQL
    if isinstance(error, Unavailable):
        return outage_as_told(permit.actor, permit.policy.source.name, error)
    if isinstance(error, DataError) and guarded.fails_unseen:
        return _without_values(error)
    has_cells = any(permit.policy.tables[pk].table.sheet for pk in guarded.tables)  # an engine quotes the SQL
    if isinstance(error, DataError) or ((bound or has_cells) and isinstance(error, QueryFailed)):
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
