"""Checks an alert as one recipient, on the latest period that is over, and notifies them if the verdict has changed."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from decimal import Context, Decimal
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Cancelled, Invalid, Refused, StewardError
from catalog.fields import Level
from catalog.info import MetricInfo
from catalog.semantic.calendar import DAY, Grain, Period, Span, start_of
from catalog.semantic.compiler import compile_query
from catalog.semantic.display import Column, cell_text
from catalog.semantic.planner import Extent, Plan, plan_query
from catalog.semantic.query import MetricQuery, TermFilter
from catalog.semantic.requests import restore_query, write_query
from governance.access import Access, Fingerprint, access_of
from governance.actors import Actor
from governance.gateway import QueryResult, run_query
from governance.metrics.queries import MetricRunner, vocabulary_of
from governance.pii import detector
from governance.runtime.links import Link
from governance.workbench import quality
from governance.workbench.boards.constants import hidden_in
from governance.workbench.boards.questions import Question, checked
from governance.workbench.delivery import inbox, runs
from governance.workbench.delivery.channels.letters import ONLY_IN_STEWARD, Section
from governance.workbench.delivery.conditions import BY_PERCENT, BY_VALUE, HISTORY, Verdict, judge
from governance.workbench.models.delivery import Alert, AlertState, Condition

HIDDEN, NO_DATA = "hidden", "no_data"
PERIODS_SHOWN = 12  # before the one that is judged
DAYS_COMPARED = 28  # with the last one of the data
FULL_DAY = 0.9  # of the rows of the quietest such day
BOUND_DIGITS = 4  # a usual range is an estimate


def query_of(access: Access, alert: Alert) -> MetricQuery | None:
    """Return nothing if a part of it is gone, or is not this user's to name."""
    if (source := alert.source.name) not in access.policies:
        return None
    query = restore_query(alert.query | {"source": source}, vocabulary_of(access, source), timezone.localdate())
    return query and replace(query, grain=Grain(alert.grain) if alert.grain else None)


def request_of(query: MetricQuery) -> dict[str, Any]:
    """Its metric and filters by name, as REST and workspace files give them."""
    return write_query(replace(query, grain=None))


@dataclass(frozen=True)
class _Reading:
    found: QueryResult
    figure: Decimal
    verdict: Verdict
    period: Period | None
    compared: Period | None


def serve(run: runs.Run[Alert], reader: Actor) -> bool:
    # Its state is what keeps an alert from repeating itself, so a run that was put off may have news once more.
    run = replace(run, key=f"{Alert.KIND}:{run.work.job.pk}")
    alert, access = run.origin, access_of(reader)
    reader = replace(reader, quoting=reader.user.pk != alert.owner_id)
    question, reading, problem = None, None, ""
    try:
        question = _question(reader, access, alert)
        reading = _read(run, reader, access, question)
    except Cancelled:
        raise
    except StewardError as error:
        if run.patient and runs.is_passing(error):
            raise runs.Outage from None
        problem = error.code
    with run.work.committing():
        state = AlertState.objects.filter(alert=alert, user=reader.user).first() or AlertState(
            alert=alert, user=reader.user
        )
        # What held under another policy says nothing of this one, and must not be reported as having ended.
        was_firing, had_problem = state.firing and access.matches(state.fingerprint), state.problem not in ("", NO_DATA)
        state.firing = reading.verdict.holds if reading else was_firing and problem != HIDDEN
        state.period = reading.period.start if reading and reading.period else None
        state.problem, state.checked_at = problem or ("" if reading else NO_DATA), timezone.now()
        if question or problem == HIDDEN:
            state.fingerprint = _fingerprint(access, question) if question else {}
        state.save()
        if question and reading and state.firing != was_firing:
            return _report(run, reader, access, question, reading)
        if problem and not had_problem and reader.user.pk == alert.owner_id:  # or it would stop unnoticed
            title = _("One of your alerts can no longer be checked")
            return run.notify(reader, [], title=title, link=Link.ALERTS.to(), level=Level.PUBLIC)
    return False


def _question(reader: Actor, access: Access, alert: Alert) -> Question:
    today, hidden = timezone.localdate(), Refused(_("You do not have access to its data."), code=HIDDEN)
    if not (query := query_of(access, alert)):
        raise hidden
    try:
        question = checked(access, query.source.name, query, today)
    except Refused:
        raise hidden from None
    # The values of its filters are data too.
    if reader.quoting and hidden_in(access, question, today, lambda sql: run_query(reader, query.source.name, sql)):
        raise hidden
    return question


def _fingerprint(access: Access, question: Question) -> Fingerprint:
    terms = (each.term for each in _query(question).filters if isinstance(each, TermFilter))
    return access.fingerprint(question.guarded.tables) | access.term_fingerprint(terms)


def _query(question: Question) -> MetricQuery:
    assert isinstance(question.query, MetricQuery)
    return question.query


def _read(run: runs.Run[Alert], reader: Actor, access: Access, question: Question) -> _Reading | None:
    alert, query, today = run.origin, _query(question), timezone.localdate()
    runner = MetricRunner(reader, access, run.work.cancellation, label=runs.labels()(query.source))
    period = compared = None
    if grain := query.grain:
        # With `fill` and no period, the days are those of the facts, and not of a calendar table that they join to.
        plan = plan_query(replace(query, fill=True), today, Extent())
        (first, last), ends = runner.reach(plan)
        if not (first and last):
            return None
        last = _loaded_until(runner, plan, min([today, *(day for _column, day in ends)] if ends else [today, last]))
        # A period is over once both the calendar and the data have passed its end.
        end = start_of(min(today, last + DAY), grain, query.source.calendar)
        if end <= first:
            return None
        period = Period((-grain.span).after(end), end)
        assert period.start
        step = Span(days=7) if (grain, alert.condition) == (Grain.DAY, Condition.UNUSUAL) else grain.span
        starts = [(step * -back).after(period.start) for back in range(HISTORY + 1)]
        since = min(starts[-1], (grain.span * -PERIODS_SHOWN).after(period.start))
        shown = Period(max(since, start_of(first, grain, query.source.calendar)), end)
        found = runner.figures(replace(query, period=shown, fill=True), today)
        by_start = {row[0]: row[1] for row in found.rows}
        # The period in which the data begins is no more complete than the one in which it ends.
        cells = [by_start.get(str(start)) if start >= first or start == period.start else None for start in starts]
        compared = period.moved(-step)
    else:
        found = runner.figures(query, today)
        cells = [found.rows[0][0] if found.rows else None]
    figure, *earlier = map(_number, cells)
    verdict = judge(alert.condition, Decimal(alert.threshold or 0), figure, earlier)
    return _Reading(found, figure, verdict, period, compared) if verdict and figure is not None else None


def _loaded_until(runner: MetricRunner, plan: Plan, last: date) -> date:
    """The last day, up to `last`, whose rows seem to be all there.

    A load that stalls leaves a last day with too few rows, which looks like a fall. So such a day counts only once
    later rows have come. A row that is dated in the future is no such sign.
    """
    source, today, days = plan.query.source, timezone.localdate(), [last]
    recent = Period(last - DAYS_COMPARED * DAY, today + DAY)
    metrics = (each for measure in plan.measures for each in (measure.metric, measure.aggregated))
    for table_id, (dated_in, column) in {(m.table_id, m.date) for m in metrics if m.date_column and not m.uploaded}:
        rows = MetricInfo(0, "rows", table_id, "COUNT(*)", date_column=column, date_table_id=dated_in)
        try:
            sql = compile_query(MetricQuery(source, (rows,), grain=Grain.DAY, period=recent), today, Extent()).sql
        except Invalid:  # its dates are months or years
            continue
        found = run_query(runner.actor, source.name, sql, cancellation=runner.cancellation)
        counts = {date.fromisoformat(str(day)[:10]): int(str(count)) for day, count in found.rows}
        latest = max(counts, default=last - DAYS_COMPARED * DAY)
        newest = counts.pop(latest, 0)
        usual = [count for day, count in counts.items() if day.weekday() == latest.weekday()] or counts.values()
        days.append(latest - DAY if newest < FULL_DAY * min(usual, default=0) else latest)
    return min(days)


def _number(cell: object) -> Decimal | None:
    try:
        number = None if cell is None else Decimal(str(cell))
    except ArithmeticError:
        raise Invalid(_("This metric does not give a number."), code="not_a_number") from None
    return number if number is not None and number.is_finite() else None


def _report(run: runs.Run[Alert], reader: Actor, access: Access, question: Question, reading: _Reading) -> bool:
    alert, query, found = run.origin, _query(question), reading.found
    subject = subject_text(query)
    sentences = [_figure_sentence(subject, query, reading), _comparison(alert, query, reading)]
    level = max([found.level, *(each.term.level for each in query.filters if isinstance(each, TermFilter))])
    # That it fires would tell of a personal figure as the figure itself does, and a filter can name a person.
    if found.personal or (query.dimension_filters and question.guarded.personal_read) or detector.find(subject):
        level = ONLY_IN_STEWARD
    section = Section(
        text=" ".join(sentences),
        result=inbox.rows_of(found) if reading.period and len(found.rows) > 1 else None,
        notes=quality.all_caveats(found, access),
        why=Link.WHY.to(write_query(query), reading.period, reading.compared) if reading.period else "",
        level=level,
    )
    title = _("Alert: %(name)s") if reading.verdict.holds else _("Alert ended: %(name)s")
    fields = {
        "link": Link.ALERTS.to(),
        "level": level,
        "fingerprint": _fingerprint(access, question) | found.fingerprint,
    }
    return run.notify(reader, [section], title=title % {"name": alert.name}, **fields)


# Wording.


def subject_text(query: MetricQuery) -> str:
    name, filters = runs.labels()(query.source)(query.metrics[0]), write_query(query).get("filters")
    return f"{name} ({', '.join(filters)})" if filters else name


def _shown(number: Decimal, query: MetricQuery) -> str:
    column: Column = {"type": "decimal", "format": asdict(query.metrics[0].format)}
    return cell_text(f"{number:f}", column) or f"{number:f}"


def period_text(query: MetricQuery, start: date | None) -> str:
    if not (query.grain and start):
        return ""
    days = runs.days_text(Period(start, query.grain.span.after(start)))
    return cell_text(str(start), {"period": query.grain.value}) or days


def rule_text(alert: Alert, query: MetricQuery) -> str:
    """Such as "Weekly revenue falls by 10% or more"."""
    sentences: dict[str, str] = {
        Condition.ABOVE: _("%(metric)s is above %(value)s"),
        Condition.BELOW: _("%(metric)s is below %(value)s"),
        Condition.RISES: _("%(metric)s rises by %(value)s or more"),
        Condition.FALLS: _("%(metric)s falls by %(value)s or more"),
        Condition.CHANGES: _("%(metric)s changes by %(value)s or more"),
        Condition.UNUSUAL: _("%(metric)s leaves its usual range"),
    }
    value = _shown(Decimal(alert.threshold), query) if alert.condition in BY_VALUE else f"{alert.threshold}%"
    by_grain = {
        "day": _("Daily %(metric)s"),
        "week": _("Weekly %(metric)s"),
        "month": _("Monthly %(metric)s"),
        "quarter": _("Quarterly %(metric)s"),
        "year": _("Yearly %(metric)s"),
    }
    metric = by_grain[query.grain.unit] % {"metric": subject_text(query)} if query.grain else subject_text(query)
    return sentences[alert.condition] % {"metric": metric, "value": value}


def _figure_sentence(subject: str, query: MetricQuery, reading: _Reading) -> str:
    parts = {"metric": subject, "figure": _shown(reading.figure, query)}
    if not reading.period:
        return _("%(metric)s is now %(figure)s.") % parts
    return _("For %(period)s, %(metric)s was %(figure)s.") % (
        parts | {"period": period_text(query, reading.period.start)}
    )


def _comparison(alert: Alert, query: MetricQuery, reading: _Reading) -> str:
    verdict = reading.verdict
    if verdict.usual:
        low, high = (_shown(Context(BOUND_DIGITS).plus(bound), query) for bound in verdict.usual)
        by_weekday = _("Its usual range for that weekday is %(low)s to %(high)s.")
        message = by_weekday if query.grain is Grain.DAY else _("Its usual range is %(low)s to %(high)s.")
        return message % {"low": low, "high": high}
    if alert.condition not in BY_PERCENT or verdict.earlier is None:
        return _("The threshold is %(value)s.") % {"value": _shown(Decimal(alert.threshold), query)}
    parts, change = {"earlier": _shown(verdict.earlier, query)}, reading.figure - verdict.earlier
    if not (change and verdict.earlier):
        return _("In the period before, it was %(earlier)s.") % parts
    more = _("That is %(percent)s more than in the period before (%(earlier)s).")
    message = more if change > 0 else _("That is %(percent)s less than in the period before (%(earlier)s).")
    return message % (parts | {"percent": f"{abs(100 * change / verdict.earlier):,.1f}%"})
