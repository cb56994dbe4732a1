"""Oracle's Select AI as a writer of SQL. It knows every table of its profile, so nothing that it says is trusted."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines import Limits, dialect_of, engine_for
from catalog.engines.base import SelectAIAction
from catalog.errors import DataError, Invalid, QueryFailed, Refused, StewardError, Unavailable
from catalog.info import SourceInfo
from catalog.models import Source
from governance import audit
from governance.access import access_of
from governance.actors import Actor, outage_as_told, require_steward_of
from governance.gateway import QueryResult, bulkhead, rate_limit, run_query
from governance.gateway.placeholders import Placeholders
from governance.guard import guard
from governance.guard.policy import Policy
from governance.guard.statement import parse

MAX_QUESTION = 60_000  # characters, with the query to start from
# An apology can go on to hold a rejected SELECT, so only text that starts as a query is one.
_QUERY = re.compile(r"[\s(]*(?:SELECT|WITH)\b", re.IGNORECASE)


def ask(
    actor: Actor, source: str, question: str, placeholders: Placeholders, cancellation: Cancellation
) -> QueryResult:
    """Have Select AI write a query, and run it through the gateway. Call it outside any transaction."""
    policy, question = access_of(actor).policy(source), placeholders.hide(question)
    with _on_record(actor, policy.source, "showsql"):
        sql = _usable(_generate(actor, policy.source, "showsql", question, cancellation), policy, question)
    return run_query(actor, source, sql, cancellation=cancellation, placeholders=placeholders)


def show_prompt(
    actor: Actor, source: str, question: str, placeholders: Placeholders, cancellation: Cancellation
) -> str:
    """Return what Select AI would send to its provider. That names the profile's tables, whoever may read them."""
    info = access_of(actor).policy(source).source
    with _on_record(actor, info, "showprompt"):
        require_steward_of(actor, Source.objects.get(pk=info.id))
        prompt = _generate(actor, info, "showprompt", placeholders.hide(question), cancellation)
        if not prompt.strip() or prompt.lstrip().startswith("Sorry"):
            raise StewardError(_("Select AI gave no prompt. An admin can check its profile."), code="select_ai_failed")
    return prompt


@contextmanager
def _on_record(actor: Actor, source: SourceInfo, action: SelectAIAction) -> Iterator[None]:
    """Only a failure's code is kept: the asker can read their own records."""
    try:
        yield
    except StewardError as cause:
        error = outage_as_told(actor, source.name, cause) if isinstance(cause, Unavailable) else cause
        event = audit.Event.SELECT_AI_FAILED
        audit.record(actor, event, source_id=source.id, source=source.name, action=action, code=error.code)
        error.audited = True
        raise error from None


def _generate(
    actor: Actor, source: SourceInfo, action: SelectAIAction, question: str, cancellation: Cancellation
) -> str:
    engine, profile = engine_for(source.url), source.select_ai_profile
    if not (profile and engine.has_select_ai):
        raise Invalid(_("This source has no Select AI profile. An admin can name one."), code="no_select_ai")
    if len(question) > MAX_QUESTION:
        raise Invalid(_("The question is longer than %(limit)d characters. Shorten it.") % {"limit": MAX_QUESTION})
    rate_limit.count_call(actor)
    details = {"source": source.name, "action": action, "profile": profile}
    audit.record(actor, audit.Event.SELECT_AI_CALLED, None, source_id=source.id, **details)
    try:
        with bulkhead.place_on(source, cancellation):
            return engine.select_ai(profile, action, question, Limits(1, settings.STEWARD_QUERY_TIMEOUT), cancellation)
    except QueryFailed as error:  # its words can name the profile's tables and the provider's address
        code = error.kind if isinstance(error, DataError) else error.message.partition(":")[0]
        message = _("Select AI failed (%(code)s). An admin can check its profile, and the grant on DBMS_CLOUD_AI.")
        raise StewardError(message % {"code": code}, code="select_ai_failed") from None


def _usable(text: str, policy: Policy, question: str) -> str:
    """Return the SQL without its comments. A refusal by the gateway would quote it, so it is tried here first."""
    if not _QUERY.match(text):
        raise StewardError(_("Select AI could not write SQL for this question. Rephrase it."), code="unanswerable")
    message = _("Select AI wrote SQL that you may not run. Name the tables to use, or request access.")
    refusal = Refused(message, code="select_ai_refused")
    try:
        sql = parse(text, dialect_of(policy.source)).text.strip()
        tables = guard(sql, policy).tables
    except StewardError:
        raise refusal from None
    if not tables or _names_hidden_table(sql, policy, question):  # without a table, its figures are made up
        raise refusal
    return sql


def _names_hidden_table(sql: str, policy: Policy, question: str) -> bool:
    """As a string or an alias, which the guard has no objection to."""
    seen = [each.table.name for each in policy.tables.values()]
    seen += [column.name for each in policy.tables.values() for column in each.columns]
    new = _words(sql) - _words(" ".join([question, *seen]))
    return any(table.name.upper() in new for table in policy.source.tables.values())


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w$#]+", text.upper()))
