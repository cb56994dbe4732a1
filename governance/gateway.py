"""The one gate: every query on a user's behalf is permitted, guarded, recorded and run here."""

from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines import Limits, ResultColumn, engine_for
from catalog.errors import DataError, Invalid, QueryFailed, Refused, StewardError, Unavailable
from governance import audit, pace
from governance.access import Access, Fingerprint, access_of
from governance.actors import Actor
from governance.connections import release_connection
from governance.functions import suggesting
from governance.guard import Guarded, guard
from governance.guard.policy import Policy
from governance.outages import outage_as_told
from governance.placeholders import BoundSql, Placeholders

REFUSED_SQL_KEPT = 5000  # characters; what was refused can be of any length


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
) -> QueryResult:
    """Run `sql` under the actor's grants. Call it outside any transaction, so that the record outlives a failure."""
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

    tables = sorted(policy.source.short_name(policy.source.tables[pk]) for pk in guarded.tables)
    entry = audit.record(actor, audit.Event.QUERY_RUN, source_id=source_id, source=source, sql=sql, tables=tables)
    release_connection()
    fingerprint = access.fingerprint(guarded.tables)
    limits = Limits(settings.STEWARD_MAX_ROWS, settings.STEWARD_QUERY_TIMEOUT)
    try:
        found = engine_for(policy.source.url).run(guarded.query, limits, cancellation or Cancellation())
        if not access_of(actor).matches(fingerprint):
            raise access_changed()
    except StewardError as cause:
        error = _told(cause, actor, access, source, guarded, bound=bound.sql != sql)
        _record_error(actor, audit.Event.QUERY_FAILED, error, source_id, source=source, query=entry.number)
        raise error from None

    names = [column.name for column in found.columns]
    return QueryResult(
        source=source,
        sql=bound.sql,
        columns=found.columns,
        rows=found.rows,
        truncated=found.truncated,
        caveats=_caveats(guarded, len(found.rows) if found.truncated else None),
        fingerprint=fingerprint,
        level=guarded.level,
        personal=sorted(range(len(names)) if bound.echoes else guarded.personal_outputs(names)),
        template=sql,
        doubtful=found.truncated or bool(guarded.masked_computed),
    )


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


def _told(
    error: StewardError, actor: Actor, access: Access, source: str, guarded: Guarded, *, bound: bool
) -> StewardError:
    """Return as much of an engine's error as this user may read. `bound`: personal values were put into the SQL."""
    if isinstance(error, Unavailable):
        return outage_as_told(actor, source, error)
    if isinstance(error, DataError) and guarded.fails_unseen:
        return _without_values(error)
    if isinstance(error, DataError) or (bound and isinstance(error, QueryFailed)):
        personal = bound or any(access.policies[source].tables[pk].personal for pk in guarded.tables)
        return RevealingError(error.message, access.fingerprint(guarded.tables), guarded.level, personal=personal)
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


def _caveats(guarded: Guarded, cut_at: int | None) -> list[str]:
    caveats = []
    if cut_at is not None:
        caveats.append(_("The result was cut off after %(count)d rows; there are more.") % {"count": cut_at})
    if guarded.filtered:
        message = _("You see only some rows of %(tables)s, so figures cover only those.")
        caveats.append(message % {"tables": ", ".join(guarded.filtered)})
    if guarded.masked_computed:
        message = _("The query filters or calculates on masked values, not the real ones: %(columns)s.")
        caveats.append(message % {"columns": ", ".join(guarded.masked_computed)})
    if shown := [name for name in guarded.masked_shown if name not in guarded.masked_computed]:
        caveats.append(_("Masked for you: %(columns)s.") % {"columns": ", ".join(shown)})
    return caveats
