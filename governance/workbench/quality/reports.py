"""What the checks found, as one user may know it.

A rule exists for those who see the columns that it reads. Its settings and figures are for those who see all of those
columns' rows in the clear, and so could have counted for themselves. Anyone else gets its status alone.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

from django.db.models import QuerySet

from governance.access import Access, access_of
from governance.actors import Actor
from governance.workbench.models.quality import Obstacle, QualityCheck, QualityRule, Status
from governance.workbench.quality import wording
from governance.workbench.quality.sight import FOLLOWED, obstacle_for


class Score(NamedTuple):
    passing: bool
    percent: float | None


class Point(NamedTuple):
    at: datetime
    percent: float


@dataclass(frozen=True)
class RuleReport:
    id: int
    column: str
    kind: QualityRule.Kind
    status: Status
    reason: str  # why it could not be checked
    detailed: bool  # otherwise the fields below are empty
    expects: str = ""
    checked_at: datetime | None = None
    rows: int | None = None
    failing_rows: int | None = None
    newest: str = ""

    @property
    def finding(self) -> str:
        if self.reason or not self.checked_at:
            return self.reason
        return wording.finding(self.rows, self.failing_rows, self.newest)


@dataclass
class TableReport:
    table_id: int
    source: str
    table: str
    level: int
    personal: bool = False  # a rule's settings or figures are about personal data
    rules: list[RuleReport] = field(default_factory=list)
    percent: float | None = None
    trend: list[Point] = field(default_factory=list)  # oldest first; `add_trends` fills it

    @property
    def status(self) -> Status:
        return min((rule.status for rule in self.rules), key=list(Status).index)

    @property
    def checked_at(self) -> datetime | None:
        return max((rule.checked_at for rule in self.rules if rule.checked_at), default=None)

    @property
    def detailed(self) -> bool:
        return all(rule.detailed for rule in self.rules)

    @property
    def failing_columns(self) -> list[str]:
        return list(dict.fromkeys(rule.column for rule in self.rules if rule.status == Status.FAILED))


def reports_for(actor: Actor, source: str = "", table: str = "") -> list[TableReport]:
    """Return one for each table with a rule that the actor may see, worst first."""
    access = access_of(actor)
    if source:
        access.policy(source)
    rules = QualityRule.objects.filter(column__table__source__name__in=[source] if source else list(access.policies))
    if table:
        named = (each.find_table(table) for each in access.sources.values())
        rules = rules.filter(column__table__in=[each.id for each in named if each])
    return _reports(access, rules)


def scores_for(actor: Actor, table_ids: Iterable[int]) -> dict[int, Score]:
    """Leave out the tables that neither pass nor fail: those with no rule, or with one that has not been checked."""
    reports = _reports(access_of(actor), QualityRule.objects.filter(column__table__in=list(table_ids)))
    decided = (report for report in reports if report.status in (Status.PASSED, Status.FAILED))
    return {report.table_id: Score(report.status == Status.PASSED, report.percent) for report in decided}


def add_trends(reports: Sequence[TableReport]) -> None:
    places = {rule.id: (report, rule) for report in reports for rule in report.rules}
    runs: dict[int, dict[datetime, list[tuple[QualityCheck, bool]]]] = defaultdict(lambda: defaultdict(list))
    for check in QualityCheck.objects.filter(rule__in=places).order_by("at"):
        report, rule = places[check.rule_id]
        runs[report.table_id][check.at].append((check, rule.detailed))
    for report in reports:
        scored = ((at, _percent(checks)) for at, checks in runs[report.table_id].items())
        report.trend = [Point(at, percent) for at, percent in scored if percent is not None]


def _reports(access: Access, rules: QuerySet[QualityRule]) -> list[TableReport]:
    latest = {check.rule_id: check for check in QualityCheck.objects.filter(current=True, rule__in=rules)}
    reports: dict[int, TableReport] = {}
    for rule in rules.select_related(*FOLLOWED).order_by("column__position", "kind"):
        obstacle, table = obstacle_for(access, rule), rule.column.table
        if obstacle == Obstacle.NO_ACCESS:
            continue
        seen = access.policies[rule.source.name].tables[table.pk]
        fresh = TableReport(table.pk, rule.source.name, table.short_name, table.level)
        report = reports.setdefault(table.pk, fresh)
        report.rules.append(_rule_report(rule, latest.get(rule.pk), detailed=not obstacle))
        report.level = max(report.level, *(max(each.level or 0, each.table.level) for each in rule.columns))
        report.personal |= not obstacle and rule.column.name in seen.personal
    for report in reports.values():
        report.percent = _percent([(latest[rule.id], rule.detailed) for rule in report.rules if rule.id in latest])
    return sorted(reports.values(), key=lambda each: (list(Status).index(each.status), each.source, each.table))


def _rule_report(rule: QualityRule, check: QualityCheck | None, *, detailed: bool) -> RuleReport:
    status = Status(check.status) if check else Status.PENDING
    reason = str(Obstacle(check.obstacle).label) if check and check.obstacle else ""
    plain = (rule.pk, rule.column.name, rule.Kind(rule.kind), status, reason, detailed)
    if not detailed:
        return RuleReport(*plain)
    if check is None:
        return RuleReport(*plain, wording.expectation(rule))
    return RuleReport(*plain, wording.expectation(rule), check.at, check.rows, check.failing_rows, check.newest)


def _percent(checks: Sequence[tuple[QualityCheck, bool]]) -> float | None:
    """The mean, over the rules, of the share of rows that pass. Each check comes with whether its figures may be read.

    There is none if it would give away figures that may not, or if a rule could not be checked.
    """
    shares = []
    for check, detailed in checks:
        if check.status == Status.PASSED:
            shares.append(Fraction(1))
        elif check.status == Status.FAILED and detailed:
            shares.append(1 - Fraction(check.failing_rows or 1, check.rows or 1))  # freshness has no rows: all or none
        else:
            return None
    if not any(detailed for _check, detailed in checks):
        return None
    return math.floor(1000 * sum(shares) / len(shares)) / 10  # down, so that 100 means that nothing fails
