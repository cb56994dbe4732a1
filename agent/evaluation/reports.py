"""Reports on evaluation runs, limited to what the reader may see."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent.evaluation.runs import visible_runs
from agent.models.evaluation import EvaluationResult, EvaluationRun, Verdict
from fewshot.evaluation.cases import quotes_unseen_data, within_reach
from fewshot.evaluation.comparison import Difference
from fewshot.models import EvaluationCase
from governance.access import Access, Fingerprint, On, access_of
from governance.access.quoting import Redactor, whole_tables
from governance.actors import Actor
from governance.models import Role

Z = 1.959964  # for 95%
TREND = 30
REASONS = dict(Difference.choices) | {
    "no_query": gettext_lazy("It gave no query's result."),
    "answered": gettext_lazy("It gave a result for a question that has no answer."),
    "answered_in_words": gettext_lazy("It replied with no query behind its words, and did not decline."),
    "other_tables": gettext_lazy("The key's result is empty, and the answer did not read the key's tables."),
    "proposed_change": gettext_lazy("It proposed a change, which was not made."),
    "masked_key": gettext_lazy("The key reads values that are masked for this user, so a wrong answer could match it."),
    "unknown_source": gettext_lazy("The user has no grant on this source."),
    "unknown_table": gettext_lazy("The SQL names a table that the user does not have."),
    "query_error": gettext_lazy("The SQL failed."),
}


@dataclass(frozen=True)
class Tally:
    """Of the cases that have a verdict. All of them count, and only `right` ones count for accuracy."""

    name: str
    cases: int
    right: int
    wrong: int
    reordered: int
    declined: int
    failed: int
    bad_key: int
    empty_keys: int
    accuracy: float
    low: float
    high: float
    calls: int
    tokens: int
    seconds: float

    @property
    def percentage(self) -> str:
        return f"{self.accuracy:.1%}"

    @property
    def interval(self) -> str:
        return f"{self.low:.1%}-{self.high:.1%}"


@dataclass(frozen=True)
class Line:
    id: str
    source: str
    question: str
    category: str
    verdict: str
    reason: str
    explanation: str
    empty_key: bool
    route: str
    gold_sql: list[str]
    sql: str | None  # None where it is withheld from the reader
    calls: int
    tokens: int
    seconds: float


@dataclass(frozen=True)
class Report:
    cases: int  # with those that have no verdict yet
    total: Tally
    answerable: Tally
    unanswerable: Tally
    categories: list[Tally]

    @property
    def tallies(self) -> list[Tally]:
        halves = [self.answerable, self.unanswerable]
        return [*self.categories, *(halves if all(half.cases for half in halves) else []), self.total]


@dataclass(frozen=True)
class Changes:
    shared: int  # cases with a verdict in both runs
    fixed: list[Line]
    broken: list[Line]


def wilson(right: int, cases: int) -> tuple[float, float]:
    if not cases:
        return 0, 1
    centre = (right + Z**2 / 2) / (cases + Z**2)
    spread = Z * math.sqrt(right * (cases - right) / cases + Z**2 / 4) / (cases + Z**2)
    return max(0, round(centre - spread, 6)), min(1, round(centre + spread, 6))


def report(actor: Actor, run: EvaluationRun) -> Report:
    everything = list(_results(actor, run))
    scored = [result for result in everything if result.verdict]
    groups = defaultdict(list)
    for result in scored:
        groups[result.category or _("No category")].append(result)
    return Report(
        len(everything),
        _tally(_("All"), scored),
        _tally(_("Answerable"), [result for result in scored if result.gold_sql]),
        _tally(_("Unanswerable"), [result for result in scored if not result.gold_sql]),
        [_tally(name, groups[name]) for name in sorted(groups)],
    )


def lines(actor: Actor, run: EvaluationRun) -> list[Line]:
    return _lines(actor, run, _results(actor, run).exclude(verdict=""))


def changes(actor: Actor, before: EvaluationRun, after: EvaluationRun) -> Changes:
    """Cases are the same if their source, label and words are. One whose key was unusable is in neither list."""
    earlier, later = (
        {(each.source_id, each.label, each.question, each.instructions): each for each in results}
        for results in (_results(actor, run).exclude(verdict__in=["", Verdict.BAD_KEY]) for run in (before, after))
    )
    pairs = [(earlier[key].verdict == Verdict.RIGHT, result) for key, result in later.items() if key in earlier]
    fixed = [result for was_right, result in pairs if not was_right and result.verdict == Verdict.RIGHT]
    broken = [result for was_right, result in pairs if was_right and result.verdict != Verdict.RIGHT]
    return Changes(len(pairs), _lines(actor, after, fixed), _lines(actor, after, broken))


def counted(runs: QuerySet[EvaluationRun]) -> QuerySet[EvaluationRun]:
    """Give each `cases`, `scored` and `right`."""
    return runs.annotate(
        cases=Count("results"),
        scored=Count("results", filter=~Q(results__verdict="")),
        right=Count("results", filter=Q(results__verdict=Verdict.RIGHT)),
    ).order_by("-pk")


def peers(actor: Actor, run: EvaluationRun) -> list[EvaluationRun]:
    """The latest finished runs of the same set or files, counted, newest first."""
    alike = Q(set=run.set_id) if run.set_id else Q(set=None, name=run.name)
    return list(counted(visible_runs(actor).filter(alike).exclude(finished_at=None))[:TREND])


def latest(actor: Actor) -> EvaluationRun | None:
    """The run that finished last, counted."""
    newest = visible_runs(actor).exclude(finished_at=None).order_by("-finished_at").values("pk")[:1]
    return counted(EvaluationRun.objects.filter(pk__in=newest)).first()


def _results(actor: Actor, run: EvaluationRun) -> QuerySet[EvaluationResult]:
    results = EvaluationResult.objects.filter(run=run, run__in=visible_runs(actor)).select_related("source")
    return results if actor.has_role(Role.ADMIN) else results.filter(within_reach(actor, results))


def _tally(name: str, results: Sequence[EvaluationResult]) -> Tally:
    verdicts = Counter(result.verdict for result in results)
    right = verdicts[Verdict.RIGHT]
    low, high = wilson(right, len(results))
    return Tally(
        name=name,
        cases=len(results),
        **{verdict: verdicts[verdict] for verdict in Verdict.values},
        empty_keys=sum(result.empty_key for result in results),
        accuracy=right / len(results) if results else 0,
        low=low,
        high=high,
        calls=sum(result.calls for result in results),
        tokens=sum(result.tokens for result in results),
        seconds=round(sum(result.seconds for result in results), 3),
    )


def _lines(actor: Actor, run: EvaluationRun, results: Iterable[EvaluationResult]) -> list[Line]:
    reader = actor.user if actor.user.pk else run.user  # the operator can ask as anyone
    access = access_of(Actor(reader, actor.entry_point)) if reader else Access({})
    return [
        Line(
            id=result.label,
            source=result.source.name,
            question=result.question,
            category=result.category,
            verdict=result.verdict,
            reason=result.reason,
            explanation=str(REASONS.get(result.reason) or _("It ended with %(code)s.") % {"code": result.reason}),
            empty_key=result.empty_key,
            route=result.route,
            gold_sql=result.gold_sql,
            sql=result.sql if not result.sql or _sees(access, result.fingerprint) else None,
            calls=result.calls,
            tokens=result.tokens,
            seconds=round(result.seconds, 3),
        )
        for result in _without_unseen_values(actor, access, results)
    ]


def _without_unseen_values(
    actor: Actor, access: Access, results: Iterable[EvaluationResult]
) -> Iterator[EvaluationResult]:
    """A question names the values that its key looks for. The operator has the database itself."""
    redactor = Redactor(actor)
    own = EvaluationCase.objects.filter(written_by=actor.user.pk or 0).values_list("source", "gold_sql")
    written = {(source_id, *keys) for source_id, keys in own}
    for result in results:
        theirs = not actor.user.pk or (result.source_id, *result.gold_sql) in written
        if not theirs and quotes_unseen_data(redactor, access, result.source_id, result.gold_sql):
            result, source = copy(result), redactor.source(result.source_id)
            result.question = redactor.without_values(result.question, source)
            result.gold_sql = [redactor.without_constants(sql, source) for sql in result.gold_sql]
            result.sql = result.sql and redactor.without_constants(result.sql, source)
        yield result


def _sees(access: Access, fingerprint: Fingerprint) -> bool:
    """A model's SQL can quote what it read. The reader needs the asker's view of each table, or the whole of it."""
    whole = set(map(On.TABLE.key, whole_tables(access)))
    return access.matches({key: stored for key, stored in fingerprint.items() if key not in whole})
