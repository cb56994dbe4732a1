"""Tells a user, in the thread where they asked, what became of a request."""

from typing import Any

from django.db import transaction
from django.utils import timezone, translation

from agent.journal.writer import Journal
from agent.markdown import as_text
from agent.models import Thread, Turn
from governance.models import ApprovalRequest


def post_outcome(request: ApprovalRequest, **signal: Any) -> None:
    if request.requester_id is None:
        return
    origin = Turn.objects.filter(thread__user=request.requester_id, request_id=request.request_id).first()
    if origin is None:  # it was made on a page, or its thread is gone
        return
    # A decision holds the trail's lock, which the thread's holder may be waiting for, so it must not wait in turn.
    if not _post(request, origin, wait=False):
        transaction.on_commit(lambda: _post(request, origin, wait=True))


@transaction.atomic
def _post(request: ApprovalRequest, origin: Turn, *, wait: bool) -> bool:
    thread = Thread.objects.filter(pk=origin.thread_id)
    if not thread.select_for_update(no_key=True, skip_locked=not wait).first():
        return False
    thread.update(updated_at=timezone.now())
    with translation.override(origin.language):
        text = as_text(request.outcome_text())
    notice = Turn.objects.create(
        thread_id=origin.thread_id, user_id=origin.user_id, language=origin.language, status=Turn.Status.DONE
    )
    journal = Journal(notice)
    journal.text(text)
    journal.finish(Turn.Status.DONE, confidence=Turn.Confidence.HIGH)
    return True
