"""The gateway's functions: run a query, stream it, explain it, or only check it."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

from django.conf import settings

from catalog.cancellation import Cancellation
from catalog.engines import Engine, Limits, Rows
from governance import audit
from governance.actors import Actor
from governance.gateway.engines import engine_under, refuse_if_drifted
from governance.gateway.explain import plan_as_told
from governance.gateway.permits import Permit, permit_for
from governance.gateway.placeholders import Placeholders
from governance.gateway.results import Explained, QueryResult, Stream, caveats_of
from governance.gateway.reuse import once
from governance.guard import Guarded
from governance.runtime.db import release_connection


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
    permit = permit_for(actor, source, sql, placeholders)
    guarded = permit.guarded
    limits = Limits(settings.STEWARD_MAX_ROWS, timeout or settings.STEWARD_QUERY_TIMEOUT)
    cancellation = cancellation or Cancellation()
    with engine_under(permit, audit.Event.QUERY_RUN, cancellation) as engine:
        found = once(permit, lambda: _run(engine, permit, limits, cancellation))
        permit.check()

    names = [column.name for column in found.columns]
    return QueryResult(
        source=source,
        sql=permit.bound.sql,
        columns=found.columns,
        rows=found.rows,
        truncated=found.truncated,
        caveats=caveats_of(source, guarded, len(found.rows) if found.truncated else None),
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
    permit = permit_for(actor, source, sql, placeholders)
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
    permit = permit_for(actor, source, sql, placeholders)
    guarded = permit.guarded
    limits = Limits(0, settings.STEWARD_QUERY_TIMEOUT)
    cancellation = cancellation or Cancellation()
    with engine_under(permit, audit.Event.QUERY_EXPLAINED, cancellation) as engine:
        planned = engine.explain(guarded.query, limits, cancellation)
        permit.check()
    steps, caveats = plan_as_told(planned, permit.bound.sql, permit.policy, guarded.tables)
    return Explained(source, sql, steps, bool(caveats), caveats, permit.fingerprint, guarded.level)


def check_query(actor: Actor, source: str, sql: str) -> Guarded:
    """Count and refuse as running `sql` would, without a word to the source: for work that is to run later."""
    return permit_for(actor, source, sql).guarded


def _run(engine: Engine, permit: Permit, limits: Limits, cancellation: Cancellation) -> Rows:
    refuse_if_drifted(engine, permit, limits, cancellation)
    return engine.run(permit.guarded.query, limits, cancellation)


def _batches(permit: Permit, limits: Limits, cancellation: Cancellation) -> Generator[Rows, None, None]:
    with engine_under(permit, audit.Event.QUERY_RUN, cancellation) as engine:
        refuse_if_drifted(engine, permit, limits, cancellation)
        with closing(engine.stream(permit.guarded.query, limits, cancellation)) as batches:
            for batch in batches:
                permit.check()
                yield batch
                release_connection()
