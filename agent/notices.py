"""Tells a user, in the thread where they asked, what became of a request."""

from typing import Any

from django.db import transaction
from django.utils import timezone, translation

from agent.journal import Journal
from agent.markdown import as_text
from agent.models import Thread, Turn
from governance.models import ApprovalRequest


def post_outcome(request: ApprovalRequest, **signal: Any) -> None:
    origin = Turn.objects.filter(thread__user=request.requester_id, request_id=request.request_id).first()
    if origin is None:  # it was made on a page, or its thread is gone
        return
    with translation.override(origin.language):
        text = as_text(request.outcome_text())
    notice = Turn.objects.create(
        thread_id=origin.thread_id, user_id=origin.user_id, language=origin.language, status=Turn.Status.DONE
    )
    journal = Journal(notice)
    journal.text(text)
    journal.finish(Turn.Status.DONE, confidence=Turn.Confidence.HIGH)
    # Afterwards: the decision holds the audit trail's lock, which a deletion takes while it holds the thread's.
    transaction.on_commit(lambda: Thread.objects.filter(pk=origin.thread_id).update(updated_at=timezone.now()))
