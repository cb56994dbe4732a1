"""A user's verdict on an answer, and their offer of a good one as an example."""

from uuid import UUID

from django.db import transaction
from django.utils.translation import gettext as _

from agent.inbox.drafts import impersonal
from agent.inbox.filing import concern_about, is_question
from agent.models import Turn
from agent.models.traces import Concern, Rating
from agent.screen import storable
from agent.transcript import is_withheld
from agent.turns import get_turn
from catalog.errors import Conflict, Invalid, Refused
from fewshot import cache, examples
from fewshot.models import Example
from governance import audit
from governance.access import Access, access_of
from governance.actors import Actor
from governance.guard.dialects import dialect_of
from governance.guard.statement import parse
from governance.models import ApprovalRequest
from governance.pii.detector import redact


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
        cache.evict(access, turn.message, turn.source)
        if turn.helpful is not False or reason or comment:  # a mere repeat reopens nothing
            _file(turn, access)
    audit.record(actor, audit.Event.ANSWER_RATED, turn, helpful=helpful, reason=reason)


def _file(turn: Turn, access: Access) -> None:
    if is_question(turn):
        concern_about(turn, Concern.Kind.THUMBS_DOWN, list(turn.results.defer("rows")), access).save()


def _withdraw(turn: Turn) -> None:
    filed = Concern.objects.filter(turn=turn)
    if turn.status == Turn.Status.FAILED:
        filed.update(kind=Concern.Kind.FAILED)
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
    return examples.propose_example(actor, Example(source_id=source.id, question=question, sql=sql, note=note))
