"""Error memory: a service's past incidents that are like this one, and what became of their fixes."""

from collections.abc import Sequence

from agent.incidents import code, delivery, intake
from agent.incidents.models.incidents import Incident
from catalog.search import Index
from governance.models import ApprovalRequest

RECENT = 300
MOST = 3
FRAMES = 3
ALIKE = 0.7  # cosine


def similar_to(incident: Incident) -> list[Incident]:
    """All errors share words, so a past one must also share its type, the place that raised it, or its meaning."""
    others = Incident.objects.filter(service=incident.service_id).exclude(pk=incident.pk)
    traces = {past: code.parse_trace(past.trace) for past in others.only("title", "trace", "cause")[:RECENT]}
    own = code.parse_trace(incident.trace)
    hits = Index({past: _gist(past, trace) for past, trace in traces.items()}).search(_gist(incident, own))
    alike = [hit.item for hit in hits if _marks(own) & _marks(traces[hit.item]) or (hit.similarity or 0) >= ALIKE]
    # The incident that came back says most, and one that was never analysed says least.
    return sorted(alike, key=lambda past: (past.pk != incident.regression_of_id, not past.cause))[:MOST]


def _gist(incident: Incident, trace: code.Trace) -> str:
    places = (f"{frame.path.rpartition('/')[2]} {frame.function}" for frame in trace.frames[:FRAMES])
    return " ".join([incident.title, *places])


def _marks(trace: code.Trace) -> set[str]:
    return {trace.error_type, *(f"{frame.path} {frame.function}" for frame in trace.frames[:1])} - {""}


def cases_for(incident: Incident, similar: Sequence[Incident]) -> list[dict[str, str]]:
    """For the prompt, with this incident's own rejected fixes first, as their reviewers saw them."""
    rejected = incident.fixes.filter(request__status=ApprovalRequest.Status.REJECTED).select_related("request")
    cases = [
        _case("This same incident.", fix.request.after["cause"], fix.request.after["diff"], False, fix.reason)
        for fix in rejected[:MOST]
    ]
    decisions = delivery.decision_of(similar)
    for past in similar:
        came_back = " (It came back as this incident.)" if past.pk == incident.regression_of_id else ""
        cases.append(_case(past.title + came_back, past.cause, past.diff, *decisions.get(past.pk, (None, ""))))
    return cases


def _case(error: str, cause: str, diff: str, accepted: bool | None, reason: str) -> dict[str, str]:
    decision = {True: "accepted", False: "rejected", None: ""}[accepted]
    case = {"error": error, "cause": cause, "fix": diff, "decision": decision, "reviewer_said": intake.scrub(reason)}
    return {name: text for name, text in case.items() if text}
