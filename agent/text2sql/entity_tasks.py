"""Runs a plan's tasks side by side, and gives every target an end state."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from enum import StrEnum

from django.conf import settings
from django.db import connections
from django.utils import translation
from django.utils.translation import gettext as _

from agent import trial
from agent.prompts.evidence import Citation
from agent.scope.plan import ScopePlan, Task
from agent.tools.registry import ToolContext
from catalog.errors import Cancelled, StewardError, TimedOut
from catalog.fields import Level
from catalog.info import EntityInfo
from governance import pace
from governance.access import Fingerprint
from governance.connections import release_connection
from governance.gateway import QueryResult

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
    pace.count_call(context.actor)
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
            trial.note_error(error)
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
