"""Why did it change? Splits a metric's change between two periods by a dimension, in one query through the gateway."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import localcontext

from django.conf import settings
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agent.certified import change_tables
from agent.certified.additivity import why_not_additive
from agent.certified.compiler import compile_parts
from agent.certified.language import language_named
from agent.certified.naming import find_dimension, find_metric, read_filters
from agent.certified.query import DAY, MetricQuery, Period
from agent.certified.wording import how_read
from catalog.cancellation import Cancellation
from catalog.engines import spelling_of
from catalog.errors import Invalid
from governance.access import access_of
from governance.actors import Actor
from governance.gateway import QueryResult, run_query
from governance.guard.policy import Policy
from governance.placeholders import Placeholders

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
        totals, parts = change_tables.tables(result, language.label(by, info), str(before), str(after))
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
