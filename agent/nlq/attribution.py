"""Why did it change? Splits a metric's change between two periods by a dimension, in one query through the gateway."""

import json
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
from agent.nlq.compiler import compile_parts
from agent.nlq.language import language_named
from agent.nlq.lookup import find_dimension, find_metric, read_filters
from catalog.cancellation import Cancellation
from catalog.engines import ResultColumn, spelling_of
from catalog.errors import Invalid
from catalog.semantic.additivity import why_not_additive
from catalog.semantic.query import DAY, MetricQuery, Period
from catalog.sql.types import Kind
from governance.access import access_of
from governance.actors import Actor
from governance.gateway import QueryResult, run_query
from governance.gateway.placeholders import Placeholders
from governance.guard.policy import Policy

# Turns the rows of a change's query into its two tables, in which the parts add up to the totals exactly.

FLOAT_DIGITS = 13  # a sum of many floats is noise beyond these


@dataclass(frozen=True)
class ChangeColumn(ResultColumn):
    """It is stored with the result, and tells the chat to draw a waterfall."""

    role: str  # before, after or change
    total: str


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


def tables(found: QueryResult, dimension: str, before: str, after: str) -> tuple[QueryResult, QueryResult]:
    """Return the totals and the parts. The other arguments name columns."""
    whole, parts = _split(found.rows)
    names = {"before": before, "after": after, "change": pgettext("in a figure", "Change")}
    marked = zip(names.items(), whole.figures, strict=True)
    figures = [ChangeColumn(name, Kind.DECIMAL, role, total) for (role, name), total in marked]
    personal_figures = any(0 < place < 5 for place in found.personal)
    totals = replace(
        found,
        columns=[ResultColumn(name, Kind.DECIMAL) for name in (*names.values(), _("Change (%)"))],
        rows=[[*whole.figures, _percent(whole.change, abs(whole.before))]],
        personal=[0, 1, 2, 3] * personal_figures,
        truncated=False,
    )
    return totals, replace(
        totals,
        columns=[ResultColumn(dimension, Kind.TEXT), *figures, ResultColumn(_("Share of change (%)"), Kind.DECIMAL)],
        rows=[[part.label, *part.figures, _percent(part.change, whole.change)] for part in parts],
        personal=[0] * (0 in found.personal) + [1, 2, 3, 4] * personal_figures,
    )


def _split(rows: Sequence[Sequence[Any]]) -> tuple[Part, list[Part]]:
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
    if rows[0][5] > len(rows):
        parts.append(rest._replace(label=_("(all others)")))
    elif max(abs(rest.before), abs(rest.after)) > step * len(rows):  # a metric such as ROUND(SUM(x)) rounds each part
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


MEMBERS = 12  # those that changed most; the rest are one part
DIGITS = 1000  # Decimal would otherwise round sums to 28 digits

# The totals are not the groups' sums but the metric itself, as a certified answer gives it. One statement reads both
# from one state of the data. The window functions see all the members, however few rows are returned.
_SQL = """SELECT
  m.member, m.figure_before, m.figure_after, b.figure AS total_before, a.figure AS total_after,
  COUNT(*) OVER () AS members, SUM(m.records) OVER () - b.records - a.records AS repeated
FROM (
SELECT
  member_key, member, SUM(records) AS records,
  SUM(CASE WHEN side = 0 THEN figure ELSE 0 END) AS figure_before,
  SUM(CASE WHEN side = 1 THEN figure ELSE 0 END) AS figure_after
FROM (
SELECT 0 AS side, p.* FROM (
{parts[0]}
) AS p
UNION ALL
SELECT 1 AS side, p.* FROM (
{parts[1]}
) AS p
) AS sides
GROUP BY member_key, member
) AS m
CROSS JOIN (
{totals[0]}
) AS b
CROSS JOIN (
{totals[1]}
) AS a
ORDER BY ABS(m.figure_after - m.figure_before) DESC, {members}
{limit}"""


@dataclass(frozen=True)
class Days:
    first: date
    last: date

    @property
    def count(self) -> int:
        return (self.last - self.first).days + 1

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
    names = [access.policy(source).source.name] if source else access.sources
    info, found = find_metric({m: access.sources[name] for name in names for m in access.sources[name].metrics}, metric)
    if reason := why_not_additive(found, info):
        message = _("The change in %(metric)s cannot be split into parts that add up. %(reason)s Compare it by group.")
        raise Invalid(message % {"metric": found.name, "reason": reason}, code="not_additive")
    by = find_dimension(info, found, dimension)
    query = MetricQuery(info, (found,), (by,), filters=read_filters(access, info, found, filters))
    sql = _sql(query, access.policy(info.name), before, after)
    result = run_query(actor, info.name, sql, cancellation=cancellation, placeholders=placeholders)
    if result.rows and float(str(result.rows[0][-1])):
        message = _(
            "A join on the way to %(dimension)s finds several rows for one, so the parts would not add up."
            " Ask a steward to correct the join."
        )
        raise Invalid(message % {"dimension": by.name}, code="not_additive")

    language = language_named(translation.get_language())
    with localcontext(prec=DIGITS):
        totals, parts = tables(result, language.label(by, info), str(before), str(after))
    # Without its date column, or the reading would say "Dates: all".
    undated = replace(query, metrics=(replace(found, date_column="", synonyms=(), name=language.label(found, info)),))
    periods = _("Periods compared: %(before)s and %(after)s")
    reading = f"{how_read(undated, language, None)}\n- {periods % {'before': before, 'after': after}}"
    return Change(totals, parts, caveats, reading)


def _check_periods(before: Days, after: Days) -> list[str]:
    """Return the caveats that they call for."""
    if min(before.count, after.count) < 1 or after.last == date.max:
        raise Invalid(_("A period's last day must be from its first day to 9999-12-30."), code="invalid_period")
    if before.last >= after.first:
        message = _("The first period must end before the second begins, so that no day is in both.")
        raise Invalid(message, code="invalid_period")
    caveats = []
    if before.count != after.count:
        message = _(
            "The periods differ in length (days: %(before)d and %(after)d), which may explain some of the change."
        )
        caveats.append(message % {"before": before.count, "after": after.count})
    if after.last >= timezone.localdate():
        caveats.append(_("The second period has not ended yet, so its figures may be incomplete."))
    return caveats


def _sql(query: MetricQuery, policy: Policy, *periods: Days) -> str:
    dated = [replace(query, period=Period(days.first, days.last + DAY)) for days in periods]
    spelling = spelling_of(query.source)
    return _SQL.format(
        parts=[compile_parts(each, policy) for each in dated],
        totals=[compile_parts(replace(each, dimensions=()), policy) for each in dated],
        members=", ".join(map(spelling.order, ["m.member_key", "m.member"])),
        limit=spelling.limit(max(1, min(MEMBERS, settings.STEWARD_MAX_ROWS - 1))),
    )
