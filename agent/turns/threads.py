"""A user's own conversations. To anyone else they do not exist."""

from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from agent.journal.results import release_earlier_responses
from agent.models import Result, Thread, Turn
from catalog.errors import NotFound, Refused
from governance import audit
from governance.access import access_of
from governance.actors import Actor, EntryPoint

TITLE_LENGTH = 80


def _own(actor: Actor) -> QuerySet[Thread]:
    evaluated = Turn.objects.filter(thread=OuterRef("pk"), door=EntryPoint.EVALUATION)
    return Thread.objects.filter(~Exists(evaluated), user=actor.user)


def find_threads(actor: Actor, words: str = "") -> QuerySet[Thread]:
    """Search titles and questions. Answers are left out: a match could give away one that is now withheld."""
    threads = _own(actor)
    for word in words.split():
        asked = Turn.objects.filter(thread=OuterRef("pk"), message__icontains=word)
        threads = threads.filter(Q(title__icontains=word) | Exists(asked))
    return threads


def get_thread(actor: Actor, thread_id: UUID) -> Thread:
    try:
        return _own(actor).get(pk=thread_id)
    except Thread.DoesNotExist:
        raise NotFound(_("There is no such thread.")) from None


def rename_thread(actor: Actor, thread_id: UUID, title: str) -> Thread:
    find_threads(actor).filter(pk=thread_id).update(title=title)
    return get_thread(actor, thread_id)


@transaction.atomic
def delete_thread(actor: Actor, thread_id: UUID) -> None:
    thread = get_thread(actor, thread_id)
    list(Thread.objects.filter(pk=thread.pk).select_for_update())  # before its turns, as a new message does
    # Ending its running turn first waits out, and then fences off, a worker that is adding to it.
    thread.turns.filter(status__in=[Turn.Status.RUNNING, Turn.Status.WAITING]).update(status=Turn.Status.CANCELLED)
    thread.delete()
    audit.record(actor, audit.Event.THREAD_DELETED, thread=thread_id)


def get_result(actor: Actor, result_id: UUID) -> Result:
    """Return a stored result, if the actor may still see it."""
    release_earlier_responses()
    try:
        result = Result.objects.get(pk=result_id, turn__user=actor.user)
    except Result.DoesNotExist:
        raise NotFound(_("There is no such result.")) from None
    if not access_of(actor).matches(result.fingerprint):
        raise Refused(_("Your access has changed since this result was stored. Run it again."), code="result_withheld")
    return result


def export_result(actor: Actor, result_id: UUID) -> Result:
    result = get_result(actor, result_id)
    source = access_of(actor).sources.get(result.source)
    details = {"source": result.source, "sql": result.template, "rows": len(result.rows)}
    audit.record(actor, audit.Event.RESULT_EXPORTED, result, source_id=source.id if source else None, **details)
    return result
