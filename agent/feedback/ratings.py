"""Ratings of answers, good answers offered as examples, and the starting point for fixing a bad one."""

import re
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext as _

from agent.feedback.filing import inbox_item_for, is_question
from agent.feedback.inbox import FILLER
from agent.feedback.permissions import ReviewerAccess
from agent.models import Turn
from agent.models.traces import InboxItem, Rating
from agent.turns.events import is_withheld
from agent.turns.services import get_turn
from agent.verification.output_filter import storable
from catalog.engines import dialect_of
from catalog.errors import Conflict, Invalid, Refused, StewardError
from catalog.info import SourceInfo
from catalog.search.tables import table_search
from catalog.text.words import terms
from fewshot import sql_cache
from fewshot.examples import services
from fewshot.examples.analysis import PERSONAL, read_sql
from fewshot.examples.selectors import any_of
from fewshot.models import Example
from governance import audit
from governance.access import Access, On, access_of
from governance.actors import Actor
from governance.guard.statement import parse
from governance.models import ApprovalRequest
from governance.pii.detector import redact

_PLACEHOLDER = re.compile(r"\[?[A-Z][A-Z_]{2,20}_[0-9A-F]{10}\]?")


@dataclass(frozen=True)
class Leads:
    source: str  # the likeliest
    tables: list[tuple[int, str]]  # the likeliest first
    meanings: list[tuple[str, str]]  # what a synonym can be added to, as ("metric:3", its name)
    word: str  # the question's first that no name has


def leads(reviewer: ReviewerAccess, question: str, sql: str) -> Leads:
    """Within the reviewer's own sources."""
    search = table_search(tuple(reviewer.sources.values()))
    written = set(re.findall(r"\w+", sql.casefold()))
    read = [pk for pk, located in search.tables.items() if located.table.name.casefold() in written]
    likely = list(dict.fromkeys([*search.relevant(question, first=read), *search.tables.values()]))
    meanings = [
        (f"{kind}:{each.id}", f"{source.name}: {each.name}", each)
        for source in dict.fromkeys(located.source for located in likely)
        for kind, listed in (("metric", source.offered_metrics), ("dimension", source.dimensions))
        for each in listed
    ] + [
        (f"term:{term.id}", term.name, term) for term in reviewer.catalog.terms if reviewer.sees([On.TERM.key(term.id)])
    ]
    names = [name for _key, _label, each in meanings for name in (each.name, *each.synonyms)]
    known = set(terms(" ".join([*names, *(located.table.name for located in likely)])))
    words = re.findall(r"[^\W\d_]{2,}", FILLER.sub(" ", question))
    return Leads(
        likely[0].source.name if likely else "",
        [(table.id, f"{source.name}: {source.short_name(table)}") for source, table in likely],
        [(key, label) for key, label, _each in meanings],
        next((word for word in words if set(terms(word)) - known), ""),
    )


def impersonal(question: str, sql: str, source: SourceInfo) -> tuple[str, str]:
    """Replace what the detector finds, and what the SQL compares with a personal column, in both."""
    with suppress(StewardError):  # SQL that cannot be read cannot be saved as an example either
        reading = read_sql(sql, source)
        if reading.personal:
            sql = reading.sql([])
        if values := [value for value in reading.personal.values() if len(value) > 1]:
            question = any_of(values).sub(PERSONAL, question)
    return _PLACEHOLDER.sub(PERSONAL, redact(question)), _PLACEHOLDER.sub(PERSONAL, redact(sql))


@transaction.atomic
def rate_turn(actor: Actor, turn_id: UUID, *, helpful: bool, reason: str = "", comment: str = "") -> None:
    """A thumbs-down takes the question's SQL out of the cache, for everyone, and puts the turn in the inbox."""
    turn = get_turn(actor, turn_id, lock=True)
    if reason and (reason in Rating.PRAISE) != helpful:
        raise Invalid(_("This reason goes with the other thumb. Choose another, or none."), code="wrong_reason")
    Turn.objects.filter(pk=turn.pk).update(helpful=helpful)
    if reason or comment or helpful != turn.helpful:
        Rating(turn=turn, reason=reason, comment=redact(storable(comment))).save()
    if helpful:
        _withdraw(turn)
    else:
        access = access_of(actor)
        sql_cache.evict(access, turn.message, turn.source)
        if turn.helpful is not False or reason or comment:  # a mere repeat reopens nothing
            _file(turn, access)
    audit.record(actor, audit.Event.ANSWER_RATED, turn, helpful=helpful, reason=reason)


def _file(turn: Turn, access: Access) -> None:
    if is_question(turn):
        inbox_item_for(turn, InboxItem.Kind.THUMBS_DOWN, list(turn.results.defer("rows")), access).save()


def _withdraw(turn: Turn) -> None:
    filed = InboxItem.objects.filter(turn=turn)
    if turn.status == Turn.Status.FAILED:
        filed.update(kind=InboxItem.Kind.FAILED)
    else:
        filed.delete()


def propose_turn(
    actor: Actor, turn_id: UUID, *, question: str = "", note: str = "", result_id: UUID | None = None
) -> ApprovalRequest:
    """Send the answer's last query, or that of `result_id`, to review. `question` replaces the asker's words."""
    turn, access = get_turn(actor, turn_id), access_of(actor)
    if is_withheld(turn, access):
        raise Refused(_("This answer is withheld. Run it again, and propose the new one."), code="result_withheld")
    results = turn.results.exclude(sql="").defer("rows")
    result = (results.filter(pk=result_id) if result_id else results).last()
    if result is None or turn.status != Turn.Status.DONE:
        raise Conflict(_("Only a finished answer with a query can become an example."), code="no_query")
    if not question and (turn.follows or turn.command):
        message = _("Write the question in full, so that it can be understood without the rest of the chat.")
        raise Invalid(message, code="question_required")

    source = access.policy(result.source).source
    question, sql = question or turn.message, parse(result.sql, dialect_of(source)).text.strip()
    if result.sql != result.template or (question, sql) != impersonal(question, sql, source):
        message = _("An example cannot hold personal values. Ask a question that names nobody, and propose that.")
        raise Invalid(message, code="personal_values")
    if redact(note) != note:
        message = _("An example cannot hold personal values. Take them out of the note.")
        raise Invalid(message, code="personal_values")
    return services.propose_example(actor, Example(source_id=source.id, question=question, sql=sql, note=note))
