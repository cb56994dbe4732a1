"""Merges the tasks' outcomes. Each result stays as its query gave it."""

from collections.abc import Callable, Sequence
from typing import Any

from django.utils import translation
from django.utils.translation import gettext as _

from agent.certified.language import Language, language_named
from agent.markdown import as_text
from agent.scope.running import Outcome, State
from agent.screen import storable
from agent.tools.registry import Findings
from governance.access import Access
from governance.gateway import QueryResult, RevealingError

NAMES_IN_A_CAVEAT = 10
Figures = Callable[[QueryResult], str]


def merge(access: Access, outcomes: Sequence[Outcome], figures: Figures | None = None, **facts: str) -> Findings:
    """`figures` words a result for the report. `facts` hold for every target, such as the date."""
    tables = (pk for each in outcomes if not isinstance(each.subject, str) for pk in each.subject.tables.values())
    fingerprint = access.fingerprint(tables)
    for each in outcomes:
        fingerprint |= each.fingerprint
        if isinstance(each.error, RevealingError):
            fingerprint |= each.error.fingerprint
    return Findings(
        value=[_for_model(each) | facts for each in outcomes],
        results=[each.result for each in outcomes if each.result],
        citations=list({str(cited): cited for each in outcomes for cited in each.citations}.values()),
        fingerprint=fingerprint,
        level=max((each.level for each in outcomes), default=0),
        report=report(outcomes, figures),
        doubts=doubts([each for each in outcomes if each.state is not State.OK]),
    )


def report(outcomes: Sequence[Outcome], figures: Figures | None = None) -> str:
    language = language_named(translation.get_language())
    return "\n".join(f"- **{as_text(_name(each))}** — {_state(each, language, figures)}" for each in outcomes)


def doubts(unanswered: Sequence[Outcome]) -> list[str]:
    names = [_name(each) for each in unanswered]
    listed = ", ".join(names[:NAMES_IN_A_CAVEAT] + ["…"] * (len(names) > NAMES_IN_A_CAVEAT))
    return [_("This answer has no figures for: %(targets)s.") % {"targets": listed}] if names else []


def _name(outcome: Outcome) -> str:
    if isinstance(outcome.subject, str):
        return storable(outcome.subject)
    return language_named(translation.get_language()).entity_label(outcome.subject)


def _state(outcome: Outcome, language: Language, figures: Figures | None) -> str:
    if figures and outcome.result and outcome.state is State.OK and (worded := figures(outcome.result)):
        return worded
    state = language.states[outcome.state].format(reason=outcome.error and as_text(storable(outcome.error.message)))
    if outcome.near:
        names = ", ".join(as_text(language.entity_label(entity)) for entity in outcome.near)
        return language.states["near"].format(state=state, names=names)
    return state


def _for_model(outcome: Outcome) -> dict[str, Any]:
    """An error goes by its code alone, as an engine's words can quote a row."""
    subject = outcome.subject
    entry = {"target": subject if isinstance(subject, str) else subject.key, "state": outcome.state.value}
    others = {
        "table": outcome.table,
        "error": outcome.error and outcome.error.code,
        "similar": ", ".join(entity.key for entity in outcome.near),
    }
    return entry | {name: value for name, value in others.items() if value}
