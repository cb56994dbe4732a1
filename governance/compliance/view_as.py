"""Explains to an admin what another user may see, and why. It never connects to a source."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import StewardError
from catalog.fields import Level
from catalog.info import ColumnInfo
from catalog.models.schema import MART_STORE
from governance import audit
from governance.access import access_of
from governance.access.policies import GrantTerms, build_policy
from governance.actors import Actor, require_role
from governance.curation.grants import closed_grants
from governance.gateway import REFUSED_SQL_KEPT
from governance.guard import bound_row_filter, guard
from governance.guard.filters import NO_ROWS
from governance.guard.policy import Policy, Rule
from governance.models import Grant, Role, User


@dataclass(frozen=True)
class SeenColumn:
    name: str
    state: str  # clear, full, partial or hidden
    cause: str  # grant, personal_data, clearance, revealed or nothing


@dataclass(frozen=True)
class Opening:
    """What one grant shows of one table. Those of a table add up, cell by cell."""

    grant: Grant
    rows: str  # the filter, with the user's attributes filled in
    lacks_attribute: bool
    columns: list[SeenColumn]


@dataclass(frozen=True)
class SeenTable:
    source: str
    name: str
    openings: list[Opening]


@dataclass(frozen=True)
class IdleGrant:
    grant: Grant
    state: str  # expired, closed, clearance or inactive
    reason: str


@dataclass(frozen=True)
class View:
    tables: list[SeenTable]
    idle_grants: list[IdleGrant]  # held, but showing nothing, or not all that they name
    marts: list[str]  # the open ones that they own or that are shared with them


@dataclass(frozen=True)
class Rewrite:
    sql: str = ""  # what the source would be sent
    filtered: Sequence[str] = ()
    masked: Sequence[str] = ()
    code: str = ""  # these two if it would be refused
    message: str = ""


def view_as(actor: Actor, user: User, search: str = "") -> View:
    """`search` keeps the tables whose `source.table` holds it."""
    require_role(actor, Role.ADMIN)
    audit.record(actor, audit.Event.ACCESS_VIEWED, user)
    held = Grant.objects.filter(user=user) | Grant.objects.filter(group__in=user.groups.all())
    grants = list(held.select_related("group", "user", "source", "table__source"))
    closed, sources = closed_grants(grants), snapshot.current().sources
    openings, idle = defaultdict(list), []
    for grant in grants:
        if not user.is_active:
            idle.append(IdleGrant(grant, "inactive", _("This account is no longer active.")))
        elif grant.expires_at and grant.expires_at <= timezone.now():
            ended = f"{timezone.localtime(grant.expires_at):%Y-%m-%d %H:%M}"
            idle.append(IdleGrant(grant, "expired", _("It expired at %(time)s.") % {"time": ended}))
        elif grant.pk in closed:
            idle.append(IdleGrant(grant, "closed", closed[grant.pk]))
        else:
            # The gateway's own function, a grant at a time, so that this cannot drift from what is enforced.
            policy = build_policy(sources[grant.source.name], [GrantTerms.of(grant)], user.attributes, user.clearance)
            for name, opening in _openings(grant, policy, user, search):
                openings[policy.source.name, name].append(opening)
            idle += _above_clearance(grant, policy, user)
    tables = [SeenTable(source, name, found) for (source, name), found in sorted(openings.items())]
    store = access_of(Actor(user, actor.entry_point)).sources.get(MART_STORE) if user.is_active else None
    marts = [table.name for table in store.tables.values()] if store else []
    return View(tables, idle, [name for name in marts if search.casefold() in f"{MART_STORE}.{name}".casefold()])


def _openings(grant: Grant, policy: Policy, user: User, search: str) -> Iterator[tuple[str, Opening]]:
    for seen in policy.tables.values():
        name, (rule,) = policy.source.short_name(seen.table), seen.rules
        if search.casefold() in f"{policy.source.name}.{name}".casefold():
            rows = rule.rows and bound_row_filter(rule.rows, policy.source, seen.table, user.attributes)
            columns = [_column(column, grant, rule) for column in seen.table.columns]
            yield name, Opening(grant, rows, rows == NO_ROWS != grant.rows, columns)


def _column(column: ColumnInfo, grant: Grant, rule: Rule) -> SeenColumn:
    name = column.name
    if name in rule.hidden:
        return SeenColumn(name, "hidden", "grant" if name in grant.hide else "clearance")
    if name in rule.masks:
        return SeenColumn(name, rule.masks[name], "grant" if name in grant.mask else "personal_data")
    return SeenColumn(name, "clear", "revealed" if column.personal_mask else "")


def _above_clearance(grant: Grant, policy: Policy, user: User) -> list[IdleGrant]:
    tables = policy.source.tables
    withheld = [tables[pk] for pk in ([grant.table_id] if grant.table_id else tables) if pk not in policy.tables]
    names = ", ".join(sorted(map(policy.source.short_name, withheld)))
    message = _("Above their clearance (%(level)s): %(tables)s.")
    reason = message % {"level": Level(user.clearance).label, "tables": names}
    return [IdleGrant(grant, "clearance", reason)] if withheld else []


def rewrite_as(actor: Actor, user: User, source: str, sql: str) -> Rewrite:
    """Return what the gateway would make of this user's query, or the very words with which it would refuse it."""
    require_role(actor, Role.ADMIN)
    try:
        guarded = guard(sql, access_of(Actor(user, actor.entry_point)).policy(source))
        found = Rewrite(guarded.query.sql, guarded.filtered, sorted({*guarded.masked_shown, *guarded.masked_computed}))
    except StewardError as error:
        found = Rewrite(code=error.code, message=error.message)
    audit.record(actor, audit.Event.ACCESS_VIEWED, user, source=source, sql=sql[:REFUSED_SQL_KEPT], code=found.code)
    return found
