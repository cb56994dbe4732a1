"""What retention removes of conversations. A turn that is running or waiting is left alone, and so is its thread."""

from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from agent.models import Action, Event, Reply, Result, Thread, ToolCall, Turn
from agent.models.traces import Rating, Trace
from governance import retention
from governance.actors import Actor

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
    about = _("A conversation is deleted, with its questions and answers, counting from its last message.")
    retention.register(retention.Target("threads", _("Threads"), about, _idle_threads, _delete_threads))
    about = _(
        "An answer loses its tables and its text, which may quote them. The question stays, and can be run again."
    )
    retention.register(retention.Target("results", _("Results"), about, _turns_with_data, _remove_results))
