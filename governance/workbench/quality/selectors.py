"""What the checks found, as one user may know it.

A rule exists for those who see the columns that it reads. Its settings and figures are for those who see all of those
columns' rows in the clear, and so could have counted for themselves. Anyone else gets its status alone.

This module also puts rules and results into words, for pages and for the warnings on answers.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from catalog import snapshot
from catalog.info import SourceInfo
from catalog.models.schema import MART_STORE
from governance.access import Access, On, access_of, granted_access
from governance.access.marts import built_marts
from governance.actors import Actor
from governance.gateway import QueryResult
from governance.runtime.db import fetch
from governance.workbench.models.quality import Obstacle, QualityCheck, QualityRule, Status
from governance.workbench.quality.checks import foreseen_obstacle
from governance.workbench.quality.permissions import FOLLOWED, denial_reason, is_known, is_there
from governance.workbench.schema_changes import Viewer

VALUES_LISTED = 12


def expectation(rule: QualityRule) -> str:
    bounds = {"minimum": rule.minimum, "maximum": rule.maximum}
    if rule.minimum and rule.maximum:
        return _("From %(minimum)s to %(maximum)s") % bounds
    if rule.kind == rule.Kind.RANGE:
        return (_("At least %(minimum)s") if rule.minimum else _("At most %(maximum)s")) % bounds
    if rule.values:
        listed = rule.values[:VALUES_LISTED] + ["…"] * (len(rule.values) > VALUES_LISTED)
        return _("One of %(values)s") % {"values": ", ".join(listed)}
    if target := rule.target_column:
        return _("Found in %(table)s.%(column)s") % {"table": target.table.short_name, "column": target.name}
    if hours := rule.max_age_hours:
        return ngettext("At most %(count)d hour old", "At most %(count)d hours old", hours) % {"count": hours}
    return _("No value twice") if rule.kind == rule.Kind.UNIQUE else _("A value in every row")


def finding(rows: int | None, failing_rows: int | None, newest: str) -> str:
    if rows is None:
        return _("Newest: %(value)s") % {"value": newest} if newest else _("The column holds no date.")
    return _("Failing rows: %(failing)s of %(rows)s") % {"failing": f"{failing_rows:,}", "rows": f"{rows:,}"}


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
    reason: str  # why it could not be checked; a failing rule has one too, if that was so since it failed
    detailed: bool  # otherwise the fields below are empty
    expects: str = ""
    checked_at: datetime | None = None
    rows: int | None = None
    failing_rows: int | None = None
    newest: str = ""

    @property
    def finding(self) -> str:
        if self.status == Status.UNCHECKED or not self.checked_at:
            return self.reason
        return finding(self.rows, self.failing_rows, self.newest)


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
        return all(rule.detailed or rule.status == Status.UNCHECKED for rule in self.rules)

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
    return _reports(actor, access, rules)


def scores_for(actor: Actor, table_ids: Iterable[int]) -> dict[int, Score]:
    """Leave out the tables that neither pass nor fail: those with no rule, or with one that has not been checked."""
    reports = _reports(actor, access_of(actor), QualityRule.objects.filter(column__table__in=list(table_ids)))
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


def _reports(actor: Actor, access: Access, rules: QuerySet[QualityRule]) -> list[TableReport]:
    found = list(rules.select_related(*FOLLOWED).order_by("column__position", "kind"))
    known = [rule for rule in found if is_known(access, rule)]
    latest, unnamed = _latest_checks(found, rules), _unnamed(actor, known)
    reports: dict[int, TableReport] = {}
    for rule in known:
        detailed, table = not denial_reason(access, rule), rule.column.table
        seen = access.policies[rule.source.name].tables[table.pk]
        fresh = TableReport(table.pk, rule.source.name, table.short_name, table.level)
        report = reports.setdefault(table.pk, fresh)
        column = _("(not shown)") if rule.column_id in unnamed else rule.column.name
        report.rules.append(_rule_report(rule, column, latest.get(rule.pk), detailed=detailed))
        report.level = max(report.level, *(max(each.level or 0, each.table.level) for each in rule.columns))
        report.personal |= detailed and rule.column.name in seen.personal
    stuck = [r for r in found if r.pk in latest and latest[r.pk].obstacle and not is_known(access, r)]
    stewarded = set(actor.stewarded_sources().values_list("pk", flat=True)) if stuck else set()
    for rule in stuck:  # its stewards can fix it, and are told no more of it than that
        if rule.source.pk in stewarded and rule.column.table_id in reports:
            check = latest[rule.pk] = QualityCheck(status=Status.UNCHECKED, obstacle=latest[rule.pk].obstacle)
            reports[rule.column.table_id].rules.append(_rule_report(rule, _("(not shown)"), check, detailed=False))
    for report in reports.values():
        if all(rule.id in latest for rule in report.rules):
            report.percent = _percent([(latest[rule.id], rule.detailed) for rule in report.rules])
    return sorted(reports.values(), key=lambda each: (list(Status).index(each.status), each.source, each.table))


def _latest_checks(rules: list[QualityRule], among: QuerySet[QualityRule]) -> dict[int, QualityCheck]:
    """By rule. A failure stands until a check passes, but a pass only while the rule can be checked."""
    checks = QualityCheck.objects.filter(rule__in=among)
    latest = {check.rule_id: check for check in checks.filter(current=True)}
    failures = {check.rule_id: check for check in checks.verdicts().filter(status=Status.FAILED)}
    owners = granted_access({rule.owner_id for rule in rules if rule.owner_id})
    counting = {}
    for rule in rules:
        if (check := latest.get(rule.pk)) is None:
            continue
        if obstacle := foreseen_obstacle(rule, owners) or check.obstacle:
            failure = failures.get(rule.pk) if all(map(is_there, rule.columns)) else None
            check = failure or QualityCheck(rule=rule, status=Status.UNCHECKED, at=check.at)
            check.obstacle = obstacle
        counting[rule.pk] = check
    return counting


def _unnamed(actor: Actor, rules: list[QualityRule]) -> set[int]:
    """The dropped columns whose names the actor's grants never showed."""
    if dropped := {rule.column_id for rule in rules if not rule.column.present}:
        changes = Viewer(actor, ceiling=actor.user.clearance).changes().filter(column__in=dropped)
        return dropped - set(changes.values_list("column", flat=True))
    return dropped


def _rule_report(rule: QualityRule, column: str, check: QualityCheck | None, *, detailed: bool) -> RuleReport:
    status = Status(check.status) if check else Status.PENDING
    reason = str(Obstacle(check.obstacle).label) if check and check.obstacle else ""
    plain = (rule.pk, column, rule.Kind(rule.kind), status, reason, detailed)
    if not detailed:
        return RuleReport(*plain)
    if check is None:
        return RuleReport(*plain, expectation(rule))
    return RuleReport(*plain, expectation(rule), check.at, check.rows, check.failing_rows, check.newest)


def _percent(checks: Sequence[tuple[QualityCheck, bool]]) -> float | None:
    """The mean, over the rules, of the share of rows that pass. Each check comes with whether its figures may be read.

    There is none if it would give away figures that may not, or if a rule could not be checked.
    """
    shares = []
    for check, detailed in checks:
        if check.obstacle:
            return None
        if check.status == Status.PASSED:
            shares.append(Fraction(1))
        elif check.status == Status.FAILED and detailed:
            shares.append(1 - Fraction(check.failing_rows or 1, check.rows or 1))  # freshness has no rows: all or none
        else:
            return None
    if not any(detailed for _check, detailed in checks):
        return None
    return math.floor(1000 * sum(shares) / len(shares)) / 10  # down, so that 100 means that nothing fails


# By hand: every answer asks, and the ORM takes far longer to write this than it takes to run.
# A run that could not check a rule has not cleared it, so its last verdict stands.
_FAILING = """
    SELECT c.table_id, c.name, t.table_id, t.name
    FROM workbench_qualitycheck k JOIN workbench_qualityrule r ON r.id = k.rule_id
        JOIN catalog_column c ON c.id = r.column_id
        JOIN catalog_column t ON t.id = COALESCE(r.target_column_id, r.column_id)
    WHERE k."current" AND k.status IN ('failed', 'unchecked') AND 'failed' = (
        SELECT v.status FROM workbench_qualitycheck v
        WHERE v.rule_id = r.id AND v.status <> 'unchecked' ORDER BY v.id DESC LIMIT 1
    )
"""


def caveats_for(access: Access) -> dict[int, str]:
    """By table id. Each says no more than that the table fails, and only for rules on columns that the asker sees."""
    rules = fetch(_FAILING)
    message = _("%(table)s failed its latest data quality check, so figures from it may be wrong.")
    caveats = {pk: message % {"table": name} for pk, name in _failing(access, rules).items()}
    return caveats | _of_marts(access.sources[MART_STORE], rules) if rules and MART_STORE in access.sources else caveats


def all_caveats(found: QueryResult, access: Access) -> list[str]:
    """Its own, and one for each table that it read and that fails a quality rule."""
    failures = (text for pk, text in caveats_for(access).items() if On.TABLE.key(pk) in found.fingerprint)
    return [*found.caveats, *failures]


def _of_marts(store: SourceInfo, rules: Sequence[Any]) -> dict[int, str]:
    """A mart holds what its owner saw, so the owner's access counts. Its readers may not know the input's name."""
    marts = [mart for mart in built_marts(snapshot.current()) if mart.table_id in store.tables]
    owners = granted_access({mart.owner_id for mart in marts})
    failing = {owner: set(map(str, _failing(access, rules))) for owner, access in owners.items()}
    message = _(
        "The mart %(mart)s is built on a table that failed its latest data quality check, so its figures may be wrong."
    )
    return {
        mart.table_id: message % {"mart": store.short_name(store.tables[mart.table_id])}
        for mart in marts
        if failing.get(mart.owner_id, set()).intersection(mart.exposure["inputs"])
    }


def _failing(access: Access, rules: Sequence[Any]) -> dict[int, str]:
    return {
        table_id: source.short_name(source.tables[table_id])
        for table_id, column, target_id, target in rules
        for source in access.sources.values()
        if _shows(source, table_id, column) and _shows(source, target_id, target)
    }


def _shows(source: SourceInfo, table_id: int, column: str) -> bool:
    return table_id in source.tables and column in source.tables[table_id].column_named
