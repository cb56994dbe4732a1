"""Runs one evaluation case as a real turn, and scores the result."""

import time
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from agent import llm
from agent.llm import evaluation_context
from agent.models import ChatModel, Result, Thread, Turn
from agent.models.evaluation import Verdict
from agent.routes.model import answering_tools
from agent.runner import answer_turn
from agent.turns.services import language_of
from catalog.cancellation import Cancellation
from catalog.errors import Unavailable
from catalog.text.normalize import compose
from fewshot.evaluation.answer_keys import UNUSABLE, KeyRunner
from fewshot.evaluation.comparison import Difference, Table, compare
from fewshot.examples import retrieval
from fewshot.models import EvaluationCase
from governance.access import Fingerprint, access_of
from governance.actors import Actor, EntryPoint
from governance.guard import guard
from governance.guard.policy import Policy

# These say nothing of the answer, so the case gets no verdict.
INTERRUPTIONS = frozenset(
    {"model_unavailable", "model_timeout", "model_rate_limited", "model_misconfigured", "token_budget"}
    | {"source_unavailable", "source_busy", "access_changed", "inactive_user", "internal_error"}
)
MASKED = "masked_key"
ABANDONED_AFTER = timedelta(minutes=30)  # past a turn's time limit; a sweep then deletes it


@dataclass(frozen=True)
class Setup:
    model: ChatModel | None = field(default_factory=llm.active_model)
    examples: bool = True


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str = ""  # a `Difference`, or an error's code
    sql: str = ""  # the answer's, with placeholders for personal values
    fingerprint: Fingerprint = field(default_factory=dict)  # of all that the SQL could quote
    empty_key: bool = False  # a wrong query can match it by chance
    route: str = ""
    calls: int = 0
    tokens: int = 0
    seconds: float = 0


def try_case(actor: Actor, case: EvaluationCase, *, cancellation: Cancellation, setup: Setup | None = None) -> Outcome:
    """Ask as `actor`, on this thread and outside any transaction. Raise `Unavailable` in an outage, or `Cancelled`."""
    actor = replace(actor, entry_point=EntryPoint.EVALUATION, metered=False)
    policy = access_of(actor).policies.get(case.source.name)
    if policy is None:
        return Outcome(Verdict.BAD_KEY, "unknown_source")
    key_runner = KeyRunner(actor, policy.source, cancellation)
    keys, faults = {}, []
    for sql in case.gold_sql:
        try:
            key = key_runner.key(sql)
            if _masked(sql, policy):
                faults.append(MASKED)
            else:
                keys[sql] = key
        except UNUSABLE as error:
            if error.code in INTERRUPTIONS:
                raise
            faults.append(error.code)
    if faults and not keys:
        return Outcome(Verdict.BAD_KEY, faults[0])

    setup = setup or Setup()
    watched = evaluation_context.Trial(setup.model)
    withheld = retrieval.Withheld(case, everything=not setup.examples)
    turn, began = _open_turn(actor, case), time.monotonic()
    try:
        copy_context().run(_answer, turn, watched, withheld, cancellation)
        seconds = time.monotonic() - began
        cancellation.check()
        _require_uninterrupted(turn, watched)
        outcome = _score(turn, keys, key_runner, policy)
        if outcome.verdict == Verdict.WRONG and MASKED in faults and _masked(outcome.sql, policy):
            outcome = replace(outcome, verdict=Verdict.BAD_KEY, reason=MASKED)  # it may be the masked alternative
    finally:
        Thread.objects.filter(pk=turn.thread_id).delete()
    return replace(
        outcome,
        fingerprint=turn.fingerprint,
        empty_key=any(key.empty for key in keys.values()),
        route=turn.route,
        calls=len(watched.uses),
        tokens=sum(use.input_tokens + use.output_tokens for use in watched.uses),
        seconds=seconds,
    )


@transaction.atomic
def _open_turn(actor: Actor, case: EvaluationCase) -> Turn:
    message = compose(case.message)
    return Turn.objects.create(
        thread=Thread.objects.create(user=actor.user),
        user=actor.user,
        message=message,
        source=case.source.name,
        language=language_of(case.question),
        door=actor.entry_point,
        request_id=actor.request_id,
        lease_until=timezone.now() + timedelta(seconds=settings.STEWARD_TURN_TIMEOUT) + ABANDONED_AFTER,
    )


def _answer(
    turn: Turn, watched: evaluation_context.Trial, withheld: retrieval.Withheld, cancellation: Cancellation
) -> None:
    evaluation_context.current.set(watched)
    retrieval.withheld.set(withheld)
    answer_turn(turn, cancellation)


def _require_uninterrupted(turn: Turn, watched: evaluation_context.Trial) -> None:
    if turn.error_code in INTERRUPTIONS:
        raise Unavailable(turn.error, code=turn.error_code)
    codes = {*turn.tool_calls.values_list("error_code", flat=True), *(error.code for error in watched.errors)}
    if turn.status == Turn.Status.RUNNING:  # it could not store its end
        codes.add("internal_error")
    if code := min(codes & INTERRUPTIONS, default=""):
        raise Unavailable(_("A question could not be answered, for a reason that is not the answer's."), code=code)


def _score(turn: Turn, keys: dict[str, Table], key_runner: KeyRunner, policy: Policy) -> Outcome:
    if turn.status == Turn.Status.FAILED:
        return Outcome(Verdict.FAILED, turn.error_code)
    if turn.status == Turn.Status.WAITING:
        return Outcome(Verdict.WRONG, "proposed_change")
    result = None if turn.declined else _last_answer(turn)  # a look at the data before declining is no answer
    if result is None:
        return _score_words(turn, answerable=bool(keys))
    if not keys:
        return Outcome(Verdict.WRONG, "answered", result.template)
    answer = Table([column["type"] for column in result.columns], result.rows, result.truncated)
    # SQL that personal values were put into is not run again: the audit trail would then hold them.
    if result.truncated and result.sql == result.template and result.source == key_runner.source.name:
        with suppress(*UNUSABLE):
            answer = key_runner.whole(result.sql)
    # Any query can find nothing. To be right in that, it has at least to have looked where the key does.
    fitting = [key for sql, key in keys.items() if not key.empty or _reads_tables_of(sql, result, policy)]
    if not fitting:
        return Outcome(Verdict.WRONG, "other_tables", result.template)
    difference = compare(fitting, answer, timezone.get_default_timezone())
    if difference == Difference.ORDER:
        return Outcome(Verdict.REORDERED, difference.value, result.template)
    return Outcome(Verdict.RIGHT if difference.right else Verdict.WRONG, difference.value, result.template)


def _score_words(turn: Turn, *, answerable: bool) -> Outcome:
    failure = turn.tool_calls.filter(tool__in=answering_tools()).exclude(error_code="").last()
    if answerable and failure and not _last_answer(turn):
        return Outcome(Verdict.FAILED, failure.error_code)
    if (turn.recap or turn.withheld_sentences) and not turn.declined:  # with no model, there is neither
        return Outcome(Verdict.WRONG, "answered_in_words")
    return Outcome(Verdict.DECLINED if answerable else Verdict.RIGHT, "no_query")


def _masked(sql: str, policy: Policy) -> bool:
    """Different values look alike under a mask, and so do the counts and groups that are made of them."""
    with suppress(*UNUSABLE):
        guarded = guard(sql, policy)
        return bool(guarded.masked_shown or guarded.masked_computed)
    return False


def _reads_tables_of(key: str, result: Result, policy: Policy) -> bool:
    with suppress(*UNUSABLE):
        return result.source == policy.source.name and guard(key, policy).tables <= guard(result.sql, policy).tables
    return False


def _last_answer(turn: Turn) -> Result | None:
    """A listing of the catalog, or a look at a column's values, is not an answer."""
    looks = set(turn.tool_calls.exclude(tool__in=answering_tools()).values_list("call", flat=True))
    results, call = {str(result.pk): result for result in turn.results.exclude(sql="")}, None
    for event in turn.events.filter(type__in=["result", "tool_result"]).reverse():  # a call ends after its results
        call = event.data.get("call", call)
        if call not in looks and event.data.get("result_id") in results:
            return results[event.data["result_id"]]
    return None
