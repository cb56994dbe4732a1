"""Why did it change? Splits a metric's change between two periods by a dimension, in one query through the gateway."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal, InvalidOperation, localcontext
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from agent.nlq.answers import how_read
from agent.nlq.language import language_named
from catalog.cancellation import Cancellation
from catalog.engines import ResultColumn
from catalog.errors import Invalid
from catalog.semantic.calendar import DAY, FIRST_DAY, LAST_DAY, Period
from catalog.semantic.definitions import measures_of, why_not_summed
from catalog.semantic.planner import overlaps
from catalog.semantic.query import Calculation, Rank
from catalog.semantic.requests import MetricRequest, read_query
from catalog.sql.types import Kind
from governance.access import access_of
from governance.actors import Actor
from governance.gateway import QueryResult
from governance.gateway.placeholders import Placeholders
from governance.metrics.queries import MetricColumn, MetricRunner, vocabulary_of

# Turns the rows of a change's query into its two tables, in which the parts add up to the totals exactly.

FLOAT_DIGITS = 13  # a sum of many floats is noise beyond these


@dataclass(frozen=True)
class ChangeColumn(ResultColumn):
    """It is stored with the result, and tells the chat to draw a waterfall."""

    role: str  # before, after or change
    total: str
    format: dict[str, Any] | None = None


class Part(NamedTuple):
    label: str | None
    before: Decimal
    after: Decimal

    @property
    def change(self) -> Decimal:
        return self.after - self.before

    @property
    def figures(self) -> list[str]:
        return [_text(self.before), _text(self.after), _text(self.change)]


def tables(found: QueryResult, shown: int, before: str, after: str, *, rounds: bool) -> tuple[QueryResult, QueryResult]:
    """Return the totals and the parts. `before` and `after` name columns."""
    dimension = found.columns[0].name
    rows = [(row[0], row[2], row[1], row[6], row[5]) for row in found.rows]  # each earlier figure first
    whole, parts = _split(rows[:shown], dimension, more=len(rows) > shown, rounds=rounds)
    names = {"before": before, "after": after, "change": pgettext("in a figure", "Change")}
    marked = zip(names.items(), whole.figures, strict=True)
    figures = [
        ChangeColumn(name, Kind.DECIMAL, role, total, getattr(found.columns[1], "format", None))
        for (role, name), total in marked
    ]
    personal_figures = any(found.personal)
    totals = replace(
        found,
        columns=[
            *(MetricColumn(each.name, each.type, "total", each.format) for each in figures),
            ResultColumn(_("Change (%)"), Kind.DECIMAL),
        ],
        rows=[[*whole.figures, _percent(whole.change, abs(whole.before))]],
        personal=[0, 1, 2, 3] * personal_figures,
        truncated=False,
        query=None,
    )
    return totals, replace(
        totals,
        columns=[ResultColumn(dimension, Kind.TEXT), *figures, ResultColumn(_("Share of change (%)"), Kind.DECIMAL)],
        rows=[[part.label, *part.figures, _percent(part.change, whole.change)] for part in parts],
        personal=[0] * (0 in found.personal) + [1, 2, 3, 4] * personal_figures,
    )


def _split(rows: Sequence[Sequence[Any]], dimension: str, *, more: bool, rounds: bool) -> tuple[Part, list[Part]]:
    if not rows:
        return Part(None, Decimal(0), Decimal(0)), []
    cells = [cell for row in rows for cell in row[1:5]]
    largest = max(abs(_number(cell)) for cell in cells)
    floats = any(isinstance(cell, float) for cell in cells)
    step = Decimal(1).scaleb(min(0, largest.adjusted() + 1 - FLOAT_DIGITS)) if floats else Decimal(0)
    parts = [Part(_label(row[0]), _number(row[1], step), _number(row[2], step)) for row in rows]
    whole = Part(None, _number(rows[0][3], step), _number(rows[0][4], step))
    before, after = sum((p.before for p in parts), Decimal(0)), sum((p.after for p in parts), Decimal(0))
    rest = Part(None, whole.before - before, whole.after - after)
    if more:
        parts.append(rest._replace(label=_("(all others)")))
    elif max(abs(rest.before), abs(rest.after)) > step * len(rows):
        if not rounds:  # as ROUND(SUM(x)) does each part
            message = _(
                "A join on the way to %(dimension)s finds several rows for one, so the parts would not add up."
                " Ask a steward to correct the join."
            )
            raise Invalid(message % {"dimension": dimension}, code="not_additive")
        parts.append(rest._replace(label=_("(rounding)")))
    else:
        whole = Part(None, before, after)
    return _tidy([whole, *parts]) if floats else (whole, parts)


def _tidy(parts: list[Part]) -> tuple[Part, list[Part]]:
    """Give all as many decimals as the longest needs. The first is the whole."""
    exponents = [int(figure.normalize().as_tuple().exponent) for part in parts for figure in (part.before, part.after)]
    step = Decimal(1).scaleb(min(0, *exponents))
    whole, *others = (Part(part.label, part.before.quantize(step), part.after.quantize(step)) for part in parts)
    return whole, others


def _number(cell: object, step: Decimal = Decimal(0)) -> Decimal:
    try:
        if (number := Decimal(str(cell))).is_finite():
            return number.quantize(step) if step else number
    except InvalidOperation:
        pass
    raise Invalid(_("The metric is not a finite number in these periods, so it has no parts."), code="not_additive")


def _label(cell: object) -> str | None:
    return cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _text(number: Decimal) -> str:
    return f"{number or abs(number):f}"  # never -0


def _percent(part: Decimal, whole: Decimal) -> str | None:
    return _text((100 * part / whole).quantize(Decimal("0.1"))) if whole else None


_ROUNDS = re.compile(r"round|cast|floor|ceil|trunc|::|/|\bdiv\b", re.IGNORECASE)
MEMBERS = 12  # those that changed most; the rest are one part
DIGITS = 1000  # Decimal would otherwise round sums to 28 digits


@dataclass(frozen=True)
class Days:
    first: date
    last: date

    @property
    def count(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def period(self) -> Period:
        return Period(self.first, self.last + DAY)

    def __str__(self) -> str:
        return str(self.first) if self.count == 1 else f"{self.first} – {self.last}"


@dataclass(frozen=True)
class Change:
    totals: QueryResult  # one row: before, after, the change and its percentage
    parts: QueryResult  # a row for each: the member, before, after, the change and its share
    caveats: list[str]  # about the periods; the results have the gateway's
    reading: str  # Markdown


def explain_change(
    actor: Actor,
    metric: str,
    dimension: str,
    before: Days,
    after: Days,
    *,
    filters: Sequence[str] = (),
    source: str = "",
    cancellation: Cancellation | None = None,
    placeholders: Placeholders | None = None,
) -> Change:
    caveats = _check_periods(before, after)
    access = access_of(actor)
    request = MetricRequest(metric=[metric], group_by=[dimension], filters=list(filters))
    query = read_query(request, vocabulary_of(access, source), timezone.localdate())
    info, (found,) = query.source, query.metrics
    overlap = _("A row can belong to several of its groups.") if overlaps(query) else ""
    if reason := why_not_summed(found, info) or overlap:
        message = _("The change in %(metric)s cannot be split into parts that add up. %(reason)s Compare it by group.")
        raise Invalid(message % {"metric": found.name, "reason": reason}, code="not_additive")

    # The totals are the metric itself and not the parts' sum, read in the same statement. One member more than is
    # shown tells whether there are others.
    shown, language = max(1, min(MEMBERS, settings.STEWARD_MAX_ROWS - 1)), language_named(translation.get_language())
    compared = replace(
        query,
        period=after.period,
        compare=before.period,
        calculations=(Calculation.TOTAL,),
        rank=Rank(descending=True, limit=shown + 1, by_change=True),
    )
    try:
        result = MetricRunner(actor, access, cancellation, placeholders, language.labels(info)).figures(compared)
    except Invalid as error:
        if error.code == "repeating_key":  # one of the reasons why parts do not add up, which share a code
            raise Invalid(error.message, code="not_additive") from error
        raise
    sql = " ".join([found.formula, *(each.metric.aggregate for each in measures_of(found, info))])
    with localcontext(prec=DIGITS):
        totals, parts = tables(result, shown, str(before), str(after), rounds=bool(_ROUNDS.search(sql)))
    periods = _("Periods compared: %(before)s and %(after)s")
    reading = f"{how_read(query, language, None, dates=False)}\n- {periods % {'before': before, 'after': after}}"
    return Change(totals, parts, caveats, reading)


def _check_periods(before: Days, after: Days) -> list[str]:
    """Return the caveats that they call for."""
    if min(before.count, after.count) < 1 or before.first < FIRST_DAY or after.last > LAST_DAY:
        raise Invalid(
            _("A period's last day must not be before its first, and its years must be from 1000 to 8999."),
            code="invalid_period",
        )
    if before.last >= after.first:
        message = _("The first period must end before the second begins, so that no day is in both.")
        raise Invalid(message, code="invalid_period")
    caveats = []
    if before.count != after.count:
        message = _(
            "The periods differ in length (days: %(before)d and %(after)d), which may explain some of the change."
        )
        caveats.append(message % {"before": before.count, "after": after.count})
    if after.first > timezone.localdate():  # of one that is running, the result itself says so
        caveats.append(_("The second period has not ended yet, so its figures may be incomplete."))
    return caveats
