"""A user's own conversations, which no one else can see, and what retention removes of them.

Retention leaves alone a turn that is running or waiting, and its thread.
"""

from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent.journal.results import release_earlier_responses
from agent.models import Action, Event, Reply, Result, Thread, ToolCall, Turn
from agent.models.traces import Rating, Trace
from catalog.errors import NotFound, Refused
from governance import audit, retention
from governance.access import access_of
from governance.actors import Actor, EntryPoint
from governance.charts.spec import Chart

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


def set_chart(actor: Actor, result_id: UUID, chart: Chart) -> None:
    Result.objects.filter(pk=get_result(actor, result_id).pk).update(chart=chart.json_value())


def export_result(actor: Actor, result_id: UUID) -> Result:
    result = get_result(actor, result_id)
    source = access_of(actor).sources.get(result.source)
    details = {"source": result.source, "sql": result.template, "rows": len(result.rows)}
    audit.record(actor, audit.Event.RESULT_EXPORTED, result, source_id=source.id if source else None, **details)
    return result


BATCH = 100
OPEN = (Turn.Status.RUNNING, Turn.Status.WAITING)
_NAMES_A_TABLE = '"([0-9]+|[*])":'  # among the keys of a fingerprint: one table, or any
_HAS_AN_ERROR = '"error":'  # among those of a page's context, where it is an engine's words


def _idle_threads(moment: datetime) -> QuerySet[Thread]:
    busy = Turn.objects.filter(thread=OuterRef("pk"), status__in=OPEN)
    return Thread.objects.filter(~Exists(busy), updated_at__lt=moment).order_by()


def _delete_threads(actor: Actor, moment: datetime) -> int:
    # A new message takes the same lock, and makes its thread recent.
    locked = list(_idle_threads(moment).select_for_update().values_list("pk", flat=True)[:BATCH])
    Thread.objects.filter(pk__in=locked).delete()
    return len(locked)


def _turns_with_data(moment: datetime) -> QuerySet[Turn]:
    """Those with no result of their own count too, if their text or an error could quote a table."""
    holds_data = Exists(Result.objects.filter(turn=OuterRef("pk"))) | Q(fingerprint__regex=_NAMES_A_TABLE)
    holds_data |= Q(context__regex=_HAS_AN_ERROR)
    return Turn.objects.filter(holds_data, results_removed=False, finished_at__lt=moment).exclude(status__in=OPEN)


def _remove_results(actor: Actor, moment: datetime) -> int:
    turns = list(
        _turns_with_data(moment).order_by("finished_at").select_for_update().values_list("pk", flat=True)[:BATCH]
    )
    for model in (Result, Reply, ToolCall, Action, Trace):
        model._default_manager.filter(turn__in=turns).delete()
    # A later turn's prompt repeats these results, and a comment may quote them.
    Trace.objects.filter(turn__thread__in=Turn.objects.filter(pk__in=turns).values("thread")).update(history=[])
    Rating.objects.filter(turn__in=turns).update(comment="")
    # Emptied, not deleted: a client that replays the turn expects every number.
    Event.objects.filter(turn__in=turns).exclude(type="done").update(type="withheld", data={})
    emptied = {"text": "", "recap": "", "error": "", "context": {}, "caveats": [], "citations": [], "suggestions": []}
    Turn.objects.filter(pk__in=turns).update(results_removed=True, kept_text=0, **emptied)
    return len(turns)


def register_targets() -> None:
    about = gettext_lazy("A conversation is deleted, with its questions and answers, counting from its last message.")
    retention.register(retention.Target("threads", gettext_lazy("Threads"), about, _idle_threads, _delete_threads))
    about = gettext_lazy(
        "An answer loses its tables and its text, which may quote them. The question stays, and can be run again."
    )
    retention.register(retention.Target("results", gettext_lazy("Results"), about, _turns_with_data, _remove_results))
