"""A turn's trace: whole for its asker, and without data for a reviewer."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from agent.entities import plan_scope
from agent.feedback.permissions import ReviewerAccess
from agent.feedback.redaction import for_reviewer
from agent.models import Turn
from agent.models.traces import Rating, Trace
from agent.prompts.evidence import Part, transcript
from agent.turns.events import is_withheld, steps_of
from catalog.errors import NotFound
from fewshot.examples.selectors import ExclusionReason
from governance import audit
from governance.access import Access, access_of
from governance.actors import Actor, EntryPoint
from governance.models import Role

Json = dict[str, Any]


def open_trace(actor: Actor, turn_id: UUID) -> Json:
    """Of the actor's own turn, or of one in their inbox. Each opening is recorded."""
    turn = Turn.objects.exclude(door=EntryPoint.EVALUATION).select_related("user").filter(pk=turn_id).first()
    own = turn is not None and turn.user_id == actor.user.pk
    reviewer = ReviewerAccess(actor) if turn and not own and actor.has_role(Role.STEWARD) else None
    listed = reviewer and reviewer.inbox_items().filter(pk=turn_id).first()
    if turn is None or not (own or (reviewer and listed and reviewer.clears(listed.tables))):
        raise NotFound(_("There is no such turn."))

    trace = getattr(turn, "trace", None) or Trace()
    if reviewer:
        shown = for_reviewer(reviewer, turn, trace, _whole(turn, trace, reviewer.access))
    else:
        shown = _for_asker(turn, trace, access_of(actor))
    shown["retrieved"] = [
        {name: value for name, value in found.items() if name != "need"}
        | {"left_out": found["left_out"] and str(ExclusionReason(found["left_out"]).label)}
        for found in shown["retrieved"]
    ]
    audit.record(actor, audit.Event.TRACE_VIEWED, turn, asker=turn.user.username)
    return shown


def _for_asker(turn: Turn, trace: Trace, access: Access) -> Json:
    shown = _whole(turn, trace, access)
    unsaid: Json = {"plan": None, "retrieved": [], "prompt": []}
    if is_withheld(turn, access):
        notice = _("This answer is withheld or has been removed, and so is its trace. Ask the question again.")
        error = shown["error"] and shown["error"] | {"message": notice}
        return shown | unsaid | {"steps": [], "queries": [], "text": "", "error": error, "notice": notice}
    shown["checks"] += turn.caveats
    if not access.matches(trace.fingerprint):
        for step in shown["steps"]:
            step["calls"] = [call | {"prompts": []} for call in step["calls"]]
        return shown | unsaid | {"notice": _("The tables that you may see have changed, so the prompt is withheld.")}
    return shown


def _whole(turn: Turn, trace: Trace, access: Access) -> Json:
    rating = getattr(turn, "rating", None) or Rating()
    results = list(turn.results.defer("rows"))
    # Only a model's turn stores its plan. Another's is worked out again, from what the reader may see.
    plan = trace.plan or plan_scope(access, turn.message, turn.source).as_json()
    return {
        "turn_id": str(turn.pk),
        "own": True,
        "notice": "",
        "asker": turn.user.username,
        "question": turn.message,
        "follows": turn.follows,
        "created_at": turn.created_at,
        "status": turn.status,
        "route": turn.route,
        "model": trace.model,
        "seconds": turn.finished_at and round((turn.finished_at - turn.created_at).total_seconds(), 3),
        "tokens": turn.tokens,
        "helpful": turn.helpful,
        "reason": rating.reason,
        "comment": rating.comment,
        "plan": {name: plan[name] for name in ("kind", "supported", "with_data", "unsupported", "unmatched")},
        "retrieved": trace.retrieved,
        "prompt": _messages(trace.system, trace.question, trace.history) if trace.system else [],
        "tools": turn.tools,
        "steps": _steps(turn, trace),
        "queries": [{"source": result.source, "sql": result.sql} for result in results if result.sql],
        "error": {"code": turn.error_code, "message": turn.error} if turn.error_code else None,
        "confidence": turn.confidence,
        "checks": _checks(turn, truncated=any(result.truncated for result in results)),
        "text": turn.text,
    }


def _messages(system: list[Part], question: str, history: Iterable[tuple[str, str]] = ()) -> list[Json]:
    return [{"role": role, "text": text} for role, text in transcript(system, history, question)]


def _steps(turn: Turn, trace: Trace) -> list[Json]:
    """Each request to the model, with the calls that it asked for. Its words are left out: they passed no check."""
    requests = {each["step"]: each for each in trace.steps if "step" in each}
    seconds = {each["call"]: each["seconds"] for each in trace.steps if "call" in each}
    done = {each.call: each for each in turn.tool_calls.all()}
    calls: dict[int, list[Json]] = {step: [] for step in requests}
    for call in steps_of(turn):
        stored = done.get(call["call"])
        error = call["error"] and {"code": stored.error_code if stored else "", "message": call["error"]}
        calls.setdefault(int(call["call"].partition(".")[0]), []).append(
            {name: call[name] for name in ("call", "tool", "arguments")}
            | {"seconds": seconds.get(call["call"]), "error": error or None, "output": stored.output if stored else ""}
            | {"prompts": [_messages(**sent) for sent in trace.prompts_of(call["call"])]}
        )
    return [
        {name: requests.get(step, {}).get(name) for name in ("model", "seconds", "tokens")}
        | {"step": step, "calls": made}
        for step, made in sorted(calls.items())
    ]


def _checks(turn: Turn, *, truncated: bool) -> list[str]:
    """In words that quote nothing, unlike the turn's caveats."""
    withheld = _("Sentences withheld because a figure could not be traced to the data: %(count)d.")
    checks = {
        withheld % {"count": turn.withheld_sentences}: turn.withheld_sentences,
        _("No sentence was withheld by the check on figures."): turn.recap and not turn.withheld_sentences,
        _("The row cap cut a result."): truncated,
        _("Something on the way lowered the answer's confidence."): turn.doubtful,
    }
    return [check for check, applies in checks.items() if applies]
