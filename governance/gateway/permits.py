"""Prepares a query: applies the rate limit, binds its placeholders and guards it, or audits its refusal."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from catalog.errors import Invalid, Refused, StewardError
from governance import audit
from governance.access import Fingerprint, access_of
from governance.actors import Actor
from governance.gateway import rate_limit
from governance.gateway.functions import suggesting
from governance.gateway.placeholders import BoundSql, Placeholders
from governance.guard import Guarded, guard
from governance.guard.policy import Policy

REFUSED_SQL_KEPT = 5000  # characters; what was refused can be of any length


@dataclass(frozen=True)
class Permit:
    actor: Actor
    policy: Policy
    template: str
    bound: BoundSql
    guarded: Guarded
    fingerprint: Fingerprint

    def check(self) -> None:
        if not access_of(self.actor).matches(self.fingerprint):
            raise access_changed()


def permit_for(actor: Actor, source: str, sql: str, placeholders: Placeholders | None = None) -> Permit:
    source_id = None
    try:
        rate_limit.count_call(actor)
        access = access_of(actor)
        policy = access.policy(source)
        source_id = policy.source.id
        bound = placeholders.bind(sql, policy.source) if placeholders else BoundSql(sql, echoes=False)
        with suggesting(policy.source):
            guarded = _guard(bound.sql, sql, policy)
    except StewardError as refusal:
        record_error(actor, audit.Event.QUERY_REFUSED, refusal, source_id, source=source, sql=sql[:REFUSED_SQL_KEPT])
        raise
    return Permit(actor, policy, sql, bound, guarded, access.fingerprint(guarded.tables))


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


def record_error(
    actor: Actor, event: audit.Event, error: StewardError, source_id: int | None, **details: object
) -> None:
    # The code only: an engine's own words can quote a row, and the trail holds none.
    audit.record(actor, event, None, source_id=source_id, code=error.code, **details)
    error.audited = True
