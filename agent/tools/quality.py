from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Notice, Output, Tier, ToolContext, tool
from agent.tools.audiences import reads_or_stewards, stewards_a_source
from agent.tools.catalog import locate
from agent.tools.listings import listing
from governance.gateway import QueryResult
from governance.models import Role
from governance.runtime.links import Link
from governance.workbench import quality

COLUMNS = (
    *("source", "table", "table_score_percent", "column", "rule", "status", "failing_rows", "rows"),
    *("checked_at", "not_checked_because", "expects", "newest"),
)
QUOTING_VALUES = ("expects", "newest")


@tool(gettext_lazy("Show data quality"), Output.OTHER, offered={"quality": 1}, listed=reads_or_stewards)
def get_quality_scores(context: ToolContext, table: str | None = None, source: str | None = None) -> QueryResult:
    """Show tables' data quality scores, and which checks pass or fail: nulls, duplicates, ranges, stale data."""
    source = source or context.source
    if table:
        home, found = locate(context, table, source)
        source, table = home.name, home.short_name(found)
    reports = quality.reports_for(context.actor, source, table or "")
    rows: list[list[object]] = [
        [
            *(report.source, report.table, report.percent, rule.column, rule.kind.value, rule.status.value),
            *(rule.failing_rows, rule.rows, rule.checked_at and rule.checked_at.isoformat(timespec="seconds")),
            *(text or None for text in (rule.reason, rule.expects, rule.newest)),
        ]
        for report in reports
        for rule in report.rules
    ]
    return listing(
        context,
        COLUMNS,
        rows,
        levels=(report.level for report in reports),
        private=QUOTING_VALUES if any(each.personal for each in reports) else (),
        caveats=[] if rows else [_("No quality rule covers what you may see here.")],
    )


@tool(
    gettext_lazy("Run quality checks"),
    Output.OTHER,
    tier=Tier.CONFIRM,
    role=Role.STEWARD,
    destructive=False,
    offered={"quality": 2},
    listed=stewards_a_source,
)
def run_quality_checks(context: ToolContext, source: Annotated[str, Field(max_length=64)]) -> Notice:
    """Check a source's data quality rules now, in the background."""
    quality.run_checks(context.actor, source)
    message = _("The quality checks of %(source)s have started.") % {"source": source}
    return Notice(message, Link.QUALITY.to(source))
