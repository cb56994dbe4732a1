"""Tools that report on cost, retention, compliance, access and the audit trail."""

import json
from datetime import date
from typing import Annotated, Any, Literal

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.llm import cost
from agent.tool_registry import Output, ToolContext, tool
from agent.tools.audiences import reads_or_stewards
from agent.tools.listings import listing
from catalog import snapshot
from catalog.errors import Invalid, NotFound
from catalog.fields import Level
from catalog.models import Column
from governance import approvals, compliance, retention
from governance.access.mart_masks import SOME_ROWS, shown_masks
from governance.actors import require_role
from governance.audit import Event
from governance.compliance import audit_trail
from governance.compliance.audit_trail import Showing
from governance.compliance.periods import Period
from governance.compliance.view_as import view_as
from governance.gateway import QueryResult
from governance.models import AuditRecord, Role, User
from governance.sources.personal_columns import listed_columns

Since = Annotated[date | None, Field(description="The first day. 30 days are covered if left out.")]
Words = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
LATEST = 100


@tool(gettext_lazy("Summarise cost and usage"), Output.OTHER, offered={"cost": 1, "dashboard": 2})
def get_cost_summary(
    context: ToolContext, by: cost.Dimension = "model", since: Since = None, until: date | None = None
) -> QueryResult:
    """Model tokens used, their cost, and query time. An admin gets everyone's spending, anyone else their own."""
    summary = cost.summarise(context.actor, Period.of(since, until))
    notes = [_("This covers %(since)s to %(until)s.") % vars(summary.period)]
    if not context.actor.has_role(Role.ADMIN):
        notes.append(_("It is your own use only."))
    if unpriced := summary.unpriced_models:
        message = _("No price is set for some tokens of %(models)s, so the cost leaves them out.")
        notes.append(message % {"models": ", ".join(unpriced)})
    return listing(context, *summary.table([by]), caveats=notes)


@tool(gettext_lazy("List the retention rules"), Output.OTHER, offered={"retention": 1})
def get_retention_policies(context: ToolContext) -> QueryResult:
    """How long threads, results, exports and audit records are kept before they are deleted."""
    rows = [
        [each.target.name, each.days is None, each.days, each.due, str(each.target.description)]
        for each in retention.list_policies(context.actor)
    ]
    return listing(context, ["kind", "kept_for_ever", "days", "due_now", "effect"], rows, levels=())


@tool(
    gettext_lazy("Show the compliance report"),
    Output.OTHER,
    role=Role.STEWARD,
    offered={"compliance": 1, "dashboard": 3, "pii": 2, "grants": 2},
)
def get_compliance_report(
    context: ToolContext,
    section: compliance.Section = "access",
    source: Words = "",
    search: Annotated[Words, Field(description="A user, table or column.")] = "",
    since: Since = None,
    until: date | None = None,
) -> QueryResult:
    """Who can see which personal data (access), who read it in the clear (reads), or what is unreviewed."""
    report = compliance.view_report(context.actor, Period.of(since, until), source, search)
    rows = report.rows(section)
    notes = [_("This covers %(since)s to %(until)s.") % vars(report.period), report.gap] if section == "reads" else []
    return listing(context, *report.table(section, rows), levels=(row.level for row in rows), caveats=notes)


@tool(
    gettext_lazy("List personal data columns"),
    Output.OTHER,
    offered={"compliance": 2, "pii": 1},
    listed=reads_or_stewards,
)
def get_pii_columns(context: ToolContext, source: Words = "") -> QueryResult:
    """List the columns marked as personal data (PII), and whether they are masked for the user."""
    found: dict[tuple[str, str, str], dict[str, Any]] = {}
    for name, policy in context.access.policies.items():
        for seen in policy.tables.values():
            masks = shown_masks(policy, seen.table.id)
            for each in (column for column in seen.columns if column.personal_mask):
                clear_somewhere = masks.get(each.name) == SOME_ROWS and each.name in seen.personal
                you_see = "clear" if each.name not in masks else "mixed" if clear_somewhere else "masked"
                found[name, policy.source.short_name(seen.table), each.name] = {"you_see": you_see}
    known = set(context.access.policies)
    if context.actor.has_role(Role.STEWARD):
        known.update(context.actor.stewarded_sources().values_list("name", flat=True))
        marked = (Column.Personal.FLAGGED, Column.Personal.CONFIRMED)
        for column in listed_columns(context.actor).filter(personal__in=marked, table__present=True):
            # A name that only their stewardship shows them is held to the model's ceiling.
            ungranted = {"you_see": "nothing", "level": max(column.table.level, column.level or Level.PUBLIC)}
            facts = found.setdefault((column.source.name, column.table.short_name, column.name), ungranted)
            facts |= {"state": column.personal, "found": ", ".join(column.personal_kinds)}
    if source and source not in known:
        context.access.policy(source)
    names = ["you_see", "state", "found"] if context.actor.has_role(Role.STEWARD) else ["you_see"]
    places = [place for place in sorted(found) if source in ("", place[0])]
    rows = [[*place, *map(found[place].get, names)] for place in places]
    levels = (found[place].get("level", Level.PUBLIC) for place in places)
    return listing(context, ["source", "table", "column", *names], rows, levels=levels)


@tool(
    gettext_lazy("Show access policies"), Output.OTHER, offered={"compliance": 3, "pii": 3, "grants": 1, "approvals": 2}
)
def get_access_policies(
    context: ToolContext,
    source: Words = "",
    user: Annotated[Words, Field(description="For admins: another user's name.")] = "",
) -> QueryResult:
    """List the tables that the user's grants permit, with masked columns and whether rows are filtered."""
    user = context.placeholders.restore(user) if context.placeholders else user
    if user and (user != context.actor.user.username or context.actor.has_role(Role.ADMIN)):
        return _policies_of(context, user, source)
    # Neither hidden columns nor the filter's text, which may name what the user cannot see.
    rows = [
        [home.name, home.short_name(seen.table), len(seen.columns), ", ".join(sorted(masks)), seen.filtered]
        for home in context.sources(source)
        for seen in context.access.policy(home.name).tables.values()
        for masks in [shown_masks(context.access.policy(home.name), seen.table.id)]
    ]
    return listing(context, ["source", "table", "columns", "masked", "rows_filtered"], rows, levels=())


def _policies_of(context: ToolContext, name: str, source: str) -> QueryResult:
    require_role(context.actor, Role.ADMIN)
    if (user := User.objects.filter(username=name).first()) is None:
        raise NotFound(_("There is no user named %(name)s.") % {"name": name})
    if source and source not in snapshot.current().sources:
        context.access.policy(source)
    tables = [table for table in view_as(context.actor, user).tables if source in ("", table.source)]
    rows = [
        [
            *(table.source, table.name, str(opening.grant.group or opening.grant.user)),
            ", ".join(column.name for column in opening.columns if column.state == "hidden"),
            ", ".join(column.name for column in opening.columns if column.state in Column.Mask.values),
            ", ".join(column.name for column in opening.columns if column.cause == "revealed"),
            opening.rows or None,
        ]
        for table in tables
        for opening in table.openings
    ]
    names = ["source", "table", "granted_to", "hidden", "masked", "revealed", "row_filter"]
    levels = (_level(table.source, table.name) for table in tables)
    return listing(context, names, rows, levels=levels, private=["row_filter"])


def _level(source: str, table: str) -> int:
    """The highest in the table. One that has gone may have had any."""
    home = snapshot.current().sources.get(source)
    found = home.find_table(table) if home else None
    return max([found.level, *(column.level for column in found.columns)]) if found else Level.RESTRICTED


@tool(
    gettext_lazy("Search the audit trail"),
    Output.OTHER,
    role=Role.STEWARD,
    offered={"compliance": 4, "mcp": 3, "audit": 1},
)
def search_audit_log(
    context: ToolContext,
    search: Words = "",
    user: Words = "",
    event: Annotated[Words, Field(description="Such as query_run, query_refused, object_changed, login_failed.")] = "",
    since: Since = None,
    until: date | None = None,
) -> QueryResult:
    """Search the audit log for who ran, changed or was refused what, newest first."""
    if event and event not in Event.values:
        raise Invalid(_("There is no such event. Choose one of: %(events)s.") % {"events": ", ".join(Event.values)})
    period, user = Period.of(since, until), context.placeholders.restore(user) if context.placeholders else user
    exact = {name: value for name, value in {"actor": user, "event": event}.items() if value}
    records = audit_trail.visible_records(context.actor).filter(period.holds("at"), **exact)
    showing = Showing(context.actor)
    latest = showing.search(records, search.split())[: LATEST + 1]
    found = [(record, json.loads(record.details)) for record in map(showing.record, latest)]
    named = {(details["source"], table) for record, details in found for table in _tables(record, details)}
    rows = [
        [
            *(record.number, timezone.localtime(record.at).isoformat(timespec="seconds"), record.event, record.actor),
            *(record.door, ", ".join(_tables(record, details)), details.get("code"), record.object_type),
            *(record.object_name or None, details.get("sql") or (record.details if details else None)),
        ]
        for record, details in found
    ]
    return listing(
        context,
        ["number", "time", "event", "user", "door", "tables", "code", "object_type", "object", "details"],
        rows,
        levels=[Level.INTERNAL, *(_level(*each) for each in named)],
        private=["object", "details"],  # they quote SQL literals, attributes and curated text of every level
        caveats=[_("This covers %(since)s to %(until)s.") % vars(period)],
        limit=LATEST,
    )


def _tables(record: AuditRecord, details: dict[str, Any]) -> list[str]:
    return details.get("tables", []) if record.event == Event.QUERY_RUN else []


@tool(gettext_lazy("List approval requests"), Output.OTHER, offered={"dashboard": 1, "approvals": 1})
def list_approvals(
    context: ToolContext, status: Literal["pending", "approved", "rejected", "withdrawn", "any"] = "pending"
) -> QueryResult:
    """List the user's own requests, and those that they review, with whether each is waiting or decided."""
    visible = approvals.mine(context.actor) | approvals.reviewable(context.actor)
    wanted = visible if status == "any" else visible.filter(status=status)
    found = approvals.as_shown(context.actor, wanted.select_related("requester")[: LATEST + 1])
    rows = [
        [
            *(each.pk, timezone.localdate(each.created_at).isoformat(), each.kind, str(each), each.requester_name),
            *(each.status, each.reviewer, each.reason or None, each.decision_reason or None),
        ]
        for each in found
    ]
    names = ["id", "asked", "kind", "title", "requester", "status", "reviewer", "reason", "reviewer_reason"]
    levels = [Level.INTERNAL, *(each.level for each in found)]
    return listing(context, names, rows, levels=levels, private=["reason", "reviewer_reason"], limit=LATEST)
