"""Runs a scope plan's tasks side by side, gives every target an end state, and merges the outcomes.

Each result stays as its query gave it.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from django.conf import settings
from django.db import connections
from django.utils import translation
from django.utils.translation import gettext as _

from agent.entities.plan import ScopePlan, Task
from agent.llm import evaluation_context
from agent.markdown import as_text
from agent.models.chat import Citation
from agent.nlq.language import Language, language_named
from agent.tool_registry import Findings, ToolContext
from agent.verification.output_filter import storable
from catalog.errors import Cancelled, StewardError, TimedOut
from catalog.fields import Level
from catalog.info import EntityInfo
from governance.access import Access, Fingerprint
from governance.gateway import QueryResult, RevealingError, rate_limit
from governance.runtime.db import release_connection

AT_ONCE = 8


class State(StrEnum):
    OK = "ok"
    NO_DATA = "no_data"  # the query ran, and there were no rows
    NO_TABLE = "no_table"
    FAILED = "failed"
    UNSUPPORTED = "unsupported"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Outcome:
    subject: EntityInfo | str  # text, for a name that is nobody's
    state: State
    result: QueryResult | None = None
    error: StewardError | None = None
    table: str = ""
    near: Sequence[EntityInfo] = ()
    citations: Sequence[Citation] = ()
    fingerprint: Fingerprint = field(default_factory=dict)
    level: int = Level.PUBLIC

    @classmethod
    def of(cls, task: Task, result: QueryResult) -> "Outcome":
        return cls(task.entity, State.OK if result.rows else State.NO_DATA, result)


def unanswerable(plan: ScopePlan) -> list[Outcome]:
    """Return the end states of the targets that get no task."""
    outcomes = [
        Outcome(each.entity, State.NO_TABLE if each.entity.supported else State.UNSUPPORTED)
        for each in plan.targets
        if not (each.entity.supported and each.entity.tables)
    ]
    return outcomes + [Outcome(miss.name, State.UNKNOWN, near=miss.near) for miss in plan.misses]


def run_tasks(context: ToolContext, plan: ScopePlan, work: Callable[[ToolContext, Task], Outcome]) -> list[Outcome]:
    """One task's failure stops no other. All of them together count as one call against the rate limit."""
    rate_limit.count_call(context.actor)
    context = replace(context, actor=replace(context.actor, metered=False))
    language, deadline = translation.get_language(), time.monotonic() + settings.STEWARD_TURN_TIMEOUT

    def run(task: Task) -> Outcome:
        try:
            context.cancellation.check()
            if time.monotonic() > deadline:
                raise TimedOut(_("The time for this answer ran out first. Ask about fewer at once."))
            return work(context, task)
        except Cancelled:
            raise
        except StewardError as error:
            evaluation_context.note_error(error)
            return Outcome(task.entity, State.FAILED, error=error)

    def run_on_own_thread(task: Task) -> Outcome:
        try:
            with translation.override(language):
                return run(task)
        finally:
            connections.close_all()

    if len(plan.tasks) < 2:
        return [*map(run, plan.tasks), *unanswerable(plan)]
    release_connection()
    with ThreadPoolExecutor(AT_ONCE, thread_name_prefix="scope") as pool:
        pending = [pool.submit(copy_context().run, run_on_own_thread, task) for task in plan.tasks]
        return [*(each.result() for each in pending), *unanswerable(plan)]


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
