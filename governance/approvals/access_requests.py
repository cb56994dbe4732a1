"""Requests for a grant. The names are stored as typed, and only the reviewer learns whether they exist."""

from collections.abc import Iterator
from datetime import timedelta
from difflib import get_close_matches
from typing import Annotated, Literal

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from pydantic import Field

from catalog import snapshot
from catalog.errors import Conflict, Invalid
from catalog.info import SourceInfo, TableInfo
from catalog.models.schema import MART_STORE
from governance import approvals, curation
from governance.access.policies import GrantTerms, build_policy
from governance.actors import Actor
from governance.curation.grants import twin_of, validate_grant
from governance.guard.policy import HIDDEN, Rule, TablePolicy, openness
from governance.models import ApprovalRequest, Grant, Role
from governance.models.grants import EVERYTHING

KIND = "access"
MAX_DAYS = 3650
NAME_CHARS = 255
Days = Annotated[int, Field(ge=1, le=MAX_DAYS)]
LIMITS = {
    "rows": gettext_lazy("some rows only"),
    "columns": gettext_lazy("some columns hidden or masked"),
    "both": gettext_lazy("some rows only, and some columns hidden or masked"),
}


class GrantOptions(approvals.Options):
    """Whatever is left out stays as it was asked for."""

    source: str = ""
    table: str = ""
    days: Days | None = None  # None, if it is given, makes a grant that lasts
    hide: list[str] = []
    mask: dict[str, Literal["full", "partial"]] = {}
    reveal: list[str] = []
    rows: str = Field("", pattern=r"^[^\x00]*$")
    lift_limits: bool = False


def request_access(actor: Actor, source: str, table: str, reason: str, days: int | None = None) -> ApprovalRequest:
    """An empty `table`, or "*", asks for the whole source. The catalog is not read, so no answer can depend on it."""
    source, table = source.strip(), table.strip() or EVERYTHING
    if not source or max(len(source), len(table)) > NAME_CHARS or not (source + table).isprintable():
        raise Invalid(_("Name a source and a table, each in at most %(limit)d characters.") % {"limit": NAME_CHARS})
    if not reason.strip():
        raise Invalid(_("Say what you need the data for."), code="reason_required")
    if days is not None and not 1 <= days <= MAX_DAYS:
        raise Invalid(_("Ask for 1 to %(limit)d days, or leave the days out.") % {"limit": MAX_DAYS})
    asked = {"source": source, "table": table, "days": days}
    subject = _subject(source, table)
    return approvals.submit(
        actor, ApprovalRequest(kind=KIND, subject=subject, reason=reason, payload=asked, after=dict(asked))
    )


def _subject(source: str, table: str) -> str:
    return source if table == EVERYTHING else f"{source}.{table}"


def resolve(request: ApprovalRequest, source_name: str, table_name: str) -> tuple[SourceInfo, TableInfo | None]:
    """For reviewers only. An empty name stands for the one that was asked for."""
    source_name, table_name = source_name or request.payload["source"], table_name or request.payload["table"]
    if source_name.casefold() == MART_STORE:
        message = _("A mart cannot be granted: only its owner can ask to share it. Reject the request.")
        raise Conflict(message, code="managed_source")
    sources = {name: source for name, source in snapshot.current().sources.items() if name != MART_STORE}
    alike = [source for name, source in sources.items() if name.casefold() == source_name.casefold()]
    source = sources.get(source_name) or (alike[0] if len(alike) == 1 else None)
    if source is None:
        raise _unknown(_("There is no source named %(name)s."), source_name, list(sources))
    if table_name == EVERYTHING:
        return source, None
    if table := source.find_table(table_name):
        return source, table
    names = [source.short_name(table) for table in source.tables.values()]
    raise _unknown(_("The source has no table named %(name)s."), table_name, names)


def _unknown(template: str, name: str, names: list[str]) -> Conflict:
    sentences = [template % {"name": name}]
    if near := get_close_matches(name.lower(), names):
        sentences.append(_("Similar names: %(names)s.") % {"names": ", ".join(near)})
    return Conflict(" ".join([*sentences, _("Correct the name, or reject the request.")]), code="unknown_table")


def _days(request: ApprovalRequest, options: GrantOptions) -> int | None:
    return options.days if "days" in options.model_fields_set else request.payload["days"]


def _weigh(request: ApprovalRequest, options: GrantOptions) -> tuple[Grant, approvals.Review]:
    """Return the grant that approving would make, and what it adds to those that the requester holds now."""
    user, now, days = request.asker, timezone.now(), _days(request, options)
    source, table = resolve(request, options.source, options.table)
    grant = Grant(user=user, source_id=source.id, table_id=table.id if table else None)
    grant.hide, grant.mask, grant.reveal, grant.rows = options.hide, options.mask, options.reveal, options.rows.strip()
    grant.expires_at = now + timedelta(days) if days else None
    twin = twin_of(grant)
    extends = twin and twin.expires_at and not (grant.expires_at and grant.expires_at <= twin.expires_at)
    if twin:  # a second grant would outlive the deletion of the first
        twin.expires_at = grant.expires_at if extends else twin.expires_at
        grant = twin
    validate_grant(grant, None)
    held, offered = (
        build_policy(source, map(GrantTerms.of, grants), user.attributes, user.clearance).tables
        for grants in (list(Grant.objects.held_by(user, at=now)), [grant])
    )
    if not offered:
        message = _("The grant would show %(user)s nothing. Check their clearance against the security levels.")
        raise Conflict(message % {"user": user}, code="above_clearance")
    effects: list[str] = []
    warnings: list[str] = []
    for pk, gained in offered.items():
        name, [rule] = source.short_name(gained.table), gained.rules
        lifted = list(_lifted(name, held[pk], rule)) if pk in held else []
        if lifted or pk not in held:
            effects.append(_gain(name, gained.table, rule))
        warnings += lifted
    if extends:
        effects.append(_("More time on the same grant, which %(user)s holds already.") % {"user": user})
    elif not effects:
        effects.append(_("Nothing that %(user)s cannot read already.") % {"user": user})
    if table is None:
        effects.append(_("Every table that is added to the source later."))
    return grant, approvals.Review(effects, warnings)


def _gain(name: str, table: TableInfo, rule: Rule) -> str:
    columns = [
        _("%(column)s (masked)") % {"column": column.name} if column.name in rule.masks else column.name
        for column in table.columns
        if column.name not in rule.hidden
    ]
    if rule.rows:
        sentence = _("The rows of %(table)s where %(rows)s, with the columns %(columns)s.")
    else:
        sentence = _("Every row of %(table)s, with the columns %(columns)s.")
    return sentence % {"table": name, "rows": rule.rows, "columns": ", ".join(columns)}


def _lifted(name: str, held: TablePolicy, rule: Rule) -> Iterator[str]:
    """Grants add up, so a new one undoes each limit that it does not repeat."""
    covering = [old for old in held.rules if old.rows in ("", rule.rows)]
    if not covering:
        rows = " OR ".join(dict.fromkeys(old.rows for old in held.rules))
        yield _("It shows rows of %(table)s outside their row filter: %(rows)s") % {"table": name, "rows": rows}
    unhidden: list[str] = []
    unmasked: list[str] = []
    for column in held.table.column_named:
        now = max((old.treatment(column) for old in covering or held.rules), key=openness)
        if openness(rule.treatment(column)) > openness(now):
            (unhidden if now == HIDDEN else unmasked).append(column)
    for sentence, columns in (
        (_("It shows columns of %(table)s that are hidden from them: %(columns)s"), unhidden),
        (_("It lifts their masks on %(table)s: %(columns)s"), unmasked),
    ):
        if columns:
            yield sentence % {"table": name, "columns": ", ".join(columns)}


def _apply(reviewer: Actor, request: ApprovalRequest, options: GrantOptions) -> Grant:
    grant, review = _weigh(request, options)
    if review.warnings and not options.lift_limits:
        message = _("This would lift limits that the requester has now. Restrict the grant, or confirm lifting them.")
        raise Conflict(" ".join([message, "; ".join(review.warnings)]), code="lifts_limits")
    # From here on the request tells what was granted, which need not be what was asked for.
    source, table = grant.source.name, grant.table.short_name if grant.table else EVERYTHING
    granted = {"source": source, "table": table, "days": _days(request, options)}
    # Only that there are limits: the requester must not learn a row filter, or a hidden column's name.
    if grant.restricts:
        granted["limits"] = ("both" if grant.rows else "columns") if grant.hide or grant.mask else "rows"
    request.before, request.after = {} if granted == request.payload else dict(request.payload), granted
    if (subject := _subject(source, table)).casefold() != request.subject.casefold():
        request.subject = subject
    return curation.save(reviewer, grant)


def _title(request: ApprovalRequest) -> str:
    name = request.subject
    if limits := request.after.get("limits"):
        name = f"{name} ({LIMITS[limits]})"
    if days := request.after["days"]:
        title = ngettext("Access to %(name)s for %(days)d day", "Access to %(name)s for %(days)d days", days)
        return title % {"name": name, "days": days}
    return _("Access to %(name)s") % {"name": name}


def register_kinds() -> None:
    approvals.register(
        approvals.Kind(
            name=KIND,
            label=gettext_lazy("Access"),
            role=Role.ADMIN,
            title=_title,
            review=lambda reviewer, request, options: _weigh(request, options)[1],
            apply=_apply,
            fields={
                "source": gettext_lazy("Source"),
                "table": gettext_lazy("Table"),
                "days": gettext_lazy("Days"),
                "limits": gettext_lazy("Limits"),
            },
            choices={"limits": LIMITS},
            options=GrantOptions,
        )
    )
