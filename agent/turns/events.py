"""Turns and their events as their owner may see them now. Live delivery, replay and history all read from here."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django.db.models import prefetch_related_objects
from django.utils import translation
from django.utils.translation import gettext as _

from agent.journal.results import read_rows, without_rows
from agent.models import Action, Event, Result, Turn
from agent.models.traces import InboxItem
from agent.turns.services import get_turn
from governance.access import Access, access_of
from governance.actors import Actor
from governance.runtime.db import select

Json = dict[str, Any]
SMALL_BYTES = 64 * 1024


def show_turns(actor: Actor, turns: Sequence[Turn], *, defer: bool = False) -> list[Json]:
    """With `defer`, only small results come with their rows."""
    prefetch_related_objects(list(turns), "events", "inbox_item")
    return _turns(turns, access_of(actor), SMALL_BYTES if defer else None)


def show_turn(actor: Actor, turn_id: UUID) -> Json:
    return _turns([get_turn(actor, turn_id)], access_of(actor))[0]


def show_result(result: Result, rows: list[list[object]] | None) -> Json:
    """One without `rows` is also `truncated`, so that a client which knows nothing of deferring is not misled."""
    shown = {"id": str(result.pk), **{name: getattr(result, name) for name in ("source", "sql", "columns")}}
    shown |= {name: value for name in ("query", "chart", "title") if (value := getattr(result, name))}
    if rows is None:
        return shown | {"rows": [], "truncated": True, "deferred": True}
    return shown | {"rows": rows, "truncated": result.truncated}


def accepted_event(turn: Turn) -> Json:
    return _frame(turn, 1, "accepted", message=turn.message, idempotency_key=turn.idempotency_key)


def events_after(actor: Actor, turn_id: UUID, seq: int) -> list[Json]:
    """Return the events that follow `seq`. If the turn has ended, the last is `done`, even if it was seen before."""
    turn = get_turn(actor, turn_id)
    frames = [accepted_event(turn)] if seq < 1 else []
    if turn.status != Turn.Status.RUNNING:
        seq = min(seq, turn.last_seq - 1)
    if turn.last_seq <= max(seq, 1):
        return frames

    access = access_of(actor)
    withheld = is_withheld(turn, access)
    events = _covered(turn, select(Event, "WHERE turn_id = %s ORDER BY seq", turn.pk))
    fresh = [event for event in events if event.seq > seq]
    results = _results([turn], events if any(event.type == "done" for event in fresh) else fresh, access)
    for event in fresh:
        if event.type == "done" and event.seq < turn.last_seq:  # it waited on a card here, and has gone on since
            frames.append(_frame(turn, event.seq, "waited"))
        elif event.type == "done":
            frames.append(_frame(turn, event.seq, "done", turn=_assemble(turn, events, results, withheld=withheld)))
        elif event.type == "result" and event.data["result_id"] in results:
            frames.append(_frame(turn, event.seq, "result", result=results[event.data["result_id"]]))
        elif event.type == "result" or withheld:
            frames.append(_frame(turn, event.seq, "withheld"))
        else:
            frames.append(_frame(turn, event.seq, event.type, **event.data))
    return frames


def running_turns() -> dict[UUID, int]:
    """The number of each one's last event, for telling which are worth reading."""
    return dict(Turn.objects.filter(status=Turn.Status.RUNNING).order_by().values_list("pk", "last_seq"))


def is_withheld(turn: Turn, access: Access) -> bool:
    return turn.results_removed or not access.matches(turn.fingerprint)


def _frame(of: Turn, seq: int, kind: str, **data: Any) -> Json:
    return {"seq": seq, "type": kind, "thread_id": str(of.thread_id), "turn_id": str(of.pk), **data}


def _covered(turn: Turn, events: Iterable[Event]) -> list[Event]:
    # A worker may have added more since the turn was read; those are not covered by its fingerprint.
    return [event for event in events if event.seq <= turn.last_seq]


def _results(turns: Sequence[Turn], events: list[Event], access: Access, each: int | None = None) -> dict[str, Json]:
    """Those that the events announce and the reader may see. If not all rows fit, the latest come first."""
    announced = [event.data["result_id"] for event in events if event.type == "result"]
    stored = {str(result.pk): result for result in without_rows(turns)} if announced else {}
    allowed = [stored[pk] for pk in announced if pk in stored and access.matches(stored[pk].fingerprint)]
    rows = read_rows(allowed[::-1], each=each)
    return {str(result.pk): show_result(result, rows.get(result.pk)) for result in allowed}


def _turns(turns: Sequence[Turn], access: Access, each: int | None = None) -> list[Json]:
    events = {turn: _covered(turn, turn.events.all()) for turn in turns}
    results = _results(turns, [event for own in events.values() for event in own], access, each)
    return [_assemble(turn, events[turn], results, withheld=is_withheld(turn, access)) for turn in turns]


def _assemble(turn: Turn, events: list[Event], results: dict[str, Json], *, withheld: bool) -> Json:
    announced = [event.data["result_id"] for event in events if event.type == "result"]
    shown = {
        "thread_id": str(turn.thread_id),
        "turn_id": str(turn.pk),
        "seq": turn.last_seq,
        "created_at": turn.created_at.isoformat(),
        "message": turn.message,
        "command": turn.command or None,
        "status": turn.status,
        "route": turn.route,
        "text": turn.text,
        "results": [results[pk] for pk in announced if pk in results],
        "steps": _steps(events),
        "actions": _actions(turn),
        "confidence": turn.confidence,
        "caveats": turn.caveats,
        "citations": turn.citations,
        "suggestions": turn.suggestions,
        "error": {"code": turn.error_code, "message": turn.error} if turn.error_code else None,
        "withheld": withheld,
        "helpful": turn.helpful,
        "in_inbox": _in_inbox(turn),
    }
    if withheld:
        with translation.override(turn.language):
            if turn.results_removed:
                notice = _("This answer was removed under the retention rule for results. Run it again.")
            else:
                notice = _("Your access has changed since this answer, so it is withheld. Run it again.")
        shown |= {"text": notice, "steps": [], "actions": [], "caveats": [], "citations": [], "suggestions": []}
        if turn.error_code:
            shown["error"] = {"code": turn.error_code, "message": notice}
    return shown


def _in_inbox(turn: Turn) -> bool:
    sure = turn.confidence == Turn.Confidence.HIGH and turn.helpful is not False  # spares a certified answer the query
    if sure or Turn.inbox_item.is_cached(turn):
        return not sure and hasattr(turn, "inbox_item")
    return bool(select(InboxItem, "WHERE turn_id = %s", turn.pk))


def steps_of(turn: Turn) -> list[Json]:
    """Its tool calls, whoever may see them: the caller decides that."""
    return _steps(_covered(turn, turn.events.all()))


def _actions(turn: Turn) -> list[Json]:
    if turn.status != Turn.Status.WAITING:
        return []
    return [
        {"id": str(card.pk), "tool": card.tool, "arguments": card.arguments, "expires_at": card.expires_at.isoformat()}
        for card in turn.actions.filter(status=Action.Status.PENDING)
    ]


def _steps(events: list[Event]) -> list[Json]:
    steps: dict[str, Json] = {}
    for event in events:
        if event.type == "tool_call":
            steps[event.data["call"]] = {"ok": None, "error": None, **event.data}
        elif event.type == "tool_result":
            steps[event.data["call"]] |= event.data
    return list(steps.values())
