"""The one gate: every query on a user's behalf is permitted, guarded, recorded and run here."""

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from django.conf import settings
from django.dispatch import Signal
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines import Engine, Limits, PlanStep, ResultColumn, Rows, engine_for
from catalog.errors import DataError, Invalid, QueryFailed, Refused, StewardError, TooMany, Unavailable
from governance import audit, bulkhead, pace
from governance.access import Fingerprint, access_of
from governance.actors import Actor
from governance.connections import release_connection
from governance.functions import suggesting
from governance.guard import Guarded, guard
from governance.guard.policy import Policy
from governance.mart_access import mart_caveats
from governance.outages import outage_as_told
from governance.placeholders import BoundSql, Placeholders
from governance.plans import plan_as_told

REFUSED_SQL_KEPT = 5000  # characters; what was refused can be of any length

query_finished = (
    Signal()
)  # sent with `actor`, `source_id` and `seconds` for each query put to a source, however it ended


@dataclass(frozen=True)
class QueryResult:
    source: str
    sql: str  # as asked, not as rewritten
    columns: list[ResultColumn]
    rows: list[list[object]]
    truncated: bool
    caveats: list[str]
    fingerprint: Fingerprint
    level: int  # the highest security level that it read
    personal: list[int]  # the places of the columns that may hold personal data in the clear
    template: str  # `sql` with its placeholders still in it
    doubtful: bool = False  # cut off, or computed on masked values

    def shown(self) -> dict[str, Any]:
        """What its asker is given."""
        columns = [asdict(column) for column in self.columns]
        return {
            "sql": self.sql,
            "columns": columns,
            "rows": self.rows,
            "truncated": self.truncated,
            "caveats": self.caveats,
        }


class Stream:
    """A whole result, read once and a batch at a time."""

    def __init__(self, batches: Iterator[Rows], source: str, guarded: Guarded, fingerprint: Fingerprint) -> None:
        self.guarded, self.fingerprint = guarded, fingerprint
        self.caveats = _caveats(guarded, None) + mart_caveats(source, guarded)
        self._batches = batches
        self._next: Rows | None = next(batches)
        self.columns = self._next.columns  # SQLite types them by the rows read so far, so a later batch can change one

    def batches(self) -> Iterator[list[list[Any]]]:
        """Yield rows of JSON values. If it ends without an error, those were all of them."""
        while self._next:
            self.columns = self._next.columns
            if self._next.rows:
                yield self._next.rows
            self._next = next(self._batches, None)


@dataclass(frozen=True)
class Explained:
    source: str
    sql: str
    steps: list[PlanStep]
    outline: bool  # the steps are the query's own clauses, because the engine's plan could give away hidden data
    caveats: list[str]
    fingerprint: Fingerprint
    level: int


class RevealingError(QueryFailed):
    """An engine's complaint that may quote data, and so needs the same care as a result."""

    def __init__(self, message: str, fingerprint: Fingerprint, level: int, *, personal: bool) -> None:
        super().__init__(message)
        self.fingerprint, self.level, self.personal = fingerprint, level, personal


def run_query(
    actor: Actor,
    source: str,
    sql: str,
    *,
    cancellation: Cancellation | None = None,
    placeholders: Placeholders | None = None,
    timeout: float | None = None,
) -> QueryResult:
    """Run `sql` under the actor's grants. Call it outside any transaction, so that the record outlives a failure."""
    permit = _permit(actor, source, sql, placeholders)
    guarded = permit.guarded
    limits = Limits(settings.STEWARD_MAX_ROWS, timeout or settings.STEWARD_QUERY_TIMEOUT)
    cancellation = cancellation or Cancellation()
    with _place(permit, cancellation), _on_record(permit, audit.Event.QUERY_RUN) as engine:
        found = engine.run(guarded.query, limits, cancellation)
        permit.check()

    names = [column.name for column in found.columns]
    return QueryResult(
        source=source,
        sql=permit.bound.sql,
        columns=found.columns,
        rows=found.rows,
        truncated=found.truncated,
        caveats=_caveats(guarded, len(found.rows) if found.truncated else None) + mart_caveats(source, guarded),
        fingerprint=permit.fingerprint,
        level=guarded.level,
        personal=sorted(range(len(names)) if permit.bound.echoes else guarded.personal_outputs(names)),
        template=sql,
        doubtful=found.truncated or bool(guarded.masked_computed),
    )


@contextmanager
def stream_query(
    actor: Actor,
    source: str,
    sql: str,
    *,
    max_rows: int,
    cancellation: Cancellation | None = None,
    placeholders: Placeholders | None = None,
) -> Iterator[Stream]:
    """As `run_query`, for a job that needs every row. Past `max_rows` the stream raises; it is never cut."""
    permit = _permit(actor, source, sql, placeholders)
    limits = Limits(max_rows, settings.STEWARD_JOB_TIMEOUT)
    with closing(_batches(permit, limits, cancellation or Cancellation())) as batches:
        yield Stream(batches, source, permit.guarded, permit.fingerprint)


def explain_query(
    actor: Actor,
    source: str,
    sql: str,
    *,
    cancellation: Cancellation | None = None,
    placeholders: Placeholders | None = None,
) -> Explained:
    """Tell how `sql` would run, without running it."""
    permit = _permit(actor, source, sql, placeholders)
    guarded = permit.guarded
    limits = Limits(0, settings.STEWARD_QUERY_TIMEOUT)
    cancellation = cancellation or Cancellation()
    with _place(permit, cancellation), _on_record(permit, audit.Event.QUERY_EXPLAINED) as engine:
        planned = engine.explain(guarded.query, limits, cancellation)
        permit.check()
    steps, caveats = plan_as_told(planned, permit.bound.sql, permit.policy, guarded.tables)
    return Explained(source, sql, steps, bool(caveats), caveats, permit.fingerprint, guarded.level)


def check_query(actor: Actor, source: str, sql: str) -> Guarded:
    """Count and refuse as running `sql` would, without a word to the source: for work that is to run later."""
    return _permit(actor, source, sql).guarded


@dataclass(frozen=True)
class _Permit:
    actor: Actor
    policy: Policy
    template: str
    bound: BoundSql
    guarded: Guarded
    fingerprint: Fingerprint

    def check(self) -> None:
        if not access_of(self.actor).matches(self.fingerprint):
            raise access_changed()


def _permit(actor: Actor, source: str, sql: str, placeholders: Placeholders | None = None) -> _Permit:
    source_id = None
    try:
        pace.count_call(actor)
        access = access_of(actor)
        policy = access.policy(source)
        source_id = policy.source.id
        bound = placeholders.bind(sql, policy.source) if placeholders else BoundSql(sql, echoes=False)
        with suggesting(policy.source):
            guarded = _guard(bound.sql, sql, policy)
    except StewardError as refusal:
        _record_error(actor, audit.Event.QUERY_REFUSED, refusal, source_id, source=source, sql=sql[:REFUSED_SQL_KEPT])
        raise
    return _Permit(actor, policy, sql, bound, guarded, access.fingerprint(guarded.tables))


def _place(permit: _Permit, cancellation: Cancellation) -> ExitStack:
    source, held = permit.policy.source, ExitStack()
    try:
        held.enter_context(bulkhead.place_on(source, cancellation))
    except TooMany as busy:
        _record_error(permit.actor, audit.Event.QUERY_REFUSED, busy, source.id, source=source.name, sql=permit.template)
        raise
    return held


@contextmanager
def _on_record(permit: _Permit, event: audit.Event) -> Iterator[Engine]:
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
        personal=permit.guarded.personal_read,
    )
    release_connection()
    began = time.monotonic()
    try:
        yield engine_for(source.url)
    except StewardError as cause:
        error = _told(cause, permit)
        _record_error(actor, audit.Event.QUERY_FAILED, error, source.id, source=source.name, query=entry.number)
        raise error from None
    finally:
        query_finished.send_robust(None, actor=actor, source_id=source.id, seconds=time.monotonic() - began)


def _batches(permit: _Permit, limits: Limits, cancellation: Cancellation) -> Generator[Rows, None, None]:
    with (
        _place(permit, cancellation),
        _on_record(permit, audit.Event.QUERY_RUN) as engine,
        closing(engine.stream(permit.guarded.query, limits, cancellation)) as batches,
    ):
        for batch in batches:
            permit.check()
            yield batch
            release_connection()


def _guard(sql: str, template: str, policy: Policy) -> Guarded:
    """A refusal quotes the SQL, so it must be of the `template`, which has placeholders for personal values."""
    try:
        return guard(sql, policy)
    except StewardError:
        if sql == template:
            raise
    guard(template, policy)
    raise Invalid(_("A placeholder can stand only for a value to compare or select."), code="unknown_placeholder")


def access_changed() -> Refused:
    return Refused(_("Your access changed while this was being answered. Ask again."), code="access_changed")


def _told(error: StewardError, permit: _Permit) -> StewardError:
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


def _record_error(
    actor: Actor, event: audit.Event, error: StewardError, source_id: int | None, **details: object
) -> None:
    # The code only: an engine's own words can quote a row, and the trail holds none.
    audit.record(actor, event, None, source_id=source_id, code=error.code, **details)
    error.audited = True


def cut_off_caveat(count: int) -> str:
    return _("The result was cut off after %(count)d rows; there are more.") % {"count": count}


def _caveats(guarded: Guarded, cut_at: int | None) -> list[str]:
    caveats = []
    if cut_at is not None:
        caveats.append(cut_off_caveat(cut_at))
    if guarded.filtered:
        message = _("You see only some rows of %(tables)s, so figures cover only those.")
        caveats.append(message % {"tables": ", ".join(guarded.filtered)})
    if guarded.masked_computed:
        message = _("The query filters or calculates on masked values, not the real ones: %(columns)s.")
        caveats.append(message % {"columns": ", ".join(guarded.masked_computed)})
    if shown := [name for name in guarded.masked_shown if name not in guarded.masked_computed]:
        caveats.append(_("Masked for you: %(columns)s.") % {"columns": ", ".join(shown)})
    return caveats
