"""The compliance report, limited to what the reader may see. Opening it is audited.

None of its three lists runs a query for each row.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, Literal, get_args

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import NotFound
from catalog.fields import Level
from catalog.info import SourceInfo, TableInfo, derived
from catalog.models import Column
from catalog.models.schema import MART_STORE
from governance import audit
from governance.access import granted_access, is_open
from governance.access.mart_masks import stored_masks
from governance.access.marts import BuiltMart, built_marts
from governance.access.policies import GrantTerms, build_policy
from governance.actors import Actor, require_role
from governance.audit import Event
from governance.audit.trail import batches
from governance.compliance.periods import Period
from governance.guard.policy import CLEAR, SOME_ROWS, Rule, openness
from governance.models import AuditRecord, Grant, Role, User
from governance.sources.personal_columns import listed_columns

Sources = Mapping[int, SourceInfo]


@dataclass(order=True)
class Place:
    source: str
    table: str
    column: str
    level: int


@dataclass(order=True)
class Exposure(Place):
    user: str
    sees: str  # clear, partial or full: the most that any of their grants shows
    all_rows: bool  # or only those of a row filter


@dataclass(order=True)
class Reading(Place):
    user: str
    certain: bool  # an older record names only the table
    queries: int
    first: datetime
    last: datetime


@dataclass(order=True)
class Unreviewed(Place):
    reason: str  # flagged, due, empty or failed
    found: str

    @property
    def reason_label(self) -> str:
        return str(dict([*Column.Sampling.choices, *Column.Personal.choices])[self.reason])


def exposures(sources: Sources) -> list[Exposure]:
    """By the gateway's own function, so that this cannot drift from what is enforced."""
    held = _terms_by_user(sources)
    stored = {
        (source.name, source.short_name(source.tables[pk]), column): mask
        for source in sources.values()
        for pk, masks in stored_masks(source).items()
        if pk in source.tables
        for column, mask in masks.items()
    }
    found = []
    for user, name, clearance in User.objects.filter(is_active=True).values_list("pk", "username", "clearance"):
        for pk, terms in held[user].items():
            for place, (sees, all_rows) in _personal_shown(sources[pk], frozenset(terms), clearance):
                kept = stored.get(place[:3], SOME_ROWS).replace(SOME_ROWS, CLEAR)
                found.append(Exposure(*place, name, min(sees, kept, key=openness), all_rows))
    return sorted(found)


@derived(maxsize=1024)
def _personal_shown(
    source: SourceInfo, terms: frozenset[GrantTerms], clearance: int
) -> list[tuple[tuple[str, str, str, int], tuple[str, bool]]]:
    return [
        (_place(source, seen.table, column.name), _most(seen.rules, column.name))
        for seen in build_policy(source, terms, {}, clearance).tables.values()
        for column in seen.table.columns
        if column.personal_mask and column in seen.columns
    ]


def _terms_by_user(sources: Sources) -> dict[int, dict[int, set[GrantTerms]]]:
    members = defaultdict(list)
    for user, group in User.groups.through.objects.values_list("user", "group"):
        members[group].append(user)
    held: dict[int, dict[int, set[GrantTerms]]] = defaultdict(lambda: defaultdict(set))
    current = Grant.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), source__in=list(sources))
    for grant in current.exclude(source__name=MART_STORE):
        terms = GrantTerms.of(grant)
        for user in [grant.user_id] if grant.user_id else members[grant.group_id or 0]:
            held[user][grant.source_id].add(terms)
    for mart in _open_marts(sources):
        for user in {mart.owner_id, *mart.users, *(user for group in mart.groups for user in members[group])}:
            held[user][mart.source_id].add(mart.terms(user))
    return held


def _open_marts(sources: Sources) -> list[BuiltMart]:
    marts = [mart for mart in built_marts(snapshot.current()) if mart.source_id in sources]
    owners = granted_access({mart.owner_id for mart in marts})
    return [mart for mart in marts if mart.owner_id in owners and is_open(mart, owners[mart.owner_id])]


def _most(rules: tuple[Rule, ...], column: str) -> tuple[str, bool]:
    shown = [(rule.treatment(column), not rule.rows) for rule in rules]
    return max(shown, key=lambda each: (openness(each[0]), each[1]))


def readings(sources: Sources, period: Period, *, everywhere: bool) -> list[Reading]:
    """A query is recorded before it runs, so one that failed counts too: its error may have quoted a value."""
    records = AuditRecord.objects.filter(period.holds("at"), event=Event.QUERY_RUN)
    records = records if everywhere else records.filter(source_id__in=list(sources))
    # Inside the SQL's own text a quotation mark is escaped, so no query can pass for one that read nothing.
    records = records.exclude(details__contains='"personal": {}').only("number", "actor", "at", "source_id", "details")
    rows = ((each.actor, each.at, each.source_id, each.details) for batch in batches(records) for each in batch)
    tables = {(pk, each.short_name(table)): table for pk, each in sources.items() for table in each.tables.values()}
    found: dict[tuple[object, ...], Reading] = {}
    for user, at, source_id, text in rows:
        details, pk = json.loads(text), source_id or 0
        for table, column in _columns_read(details, pk, tables):
            known = tables.get((pk, table))
            if details["source"] == MART_STORE and not (everywhere or (known and column in known.column_named)):
                continue  # a mart of somebody else's source
            key = (pk, table, column, user, certain := "personal" in details)
            if key not in found:
                gone = (str(details["source"]), table, column, int(Level.RESTRICTED))  # its level is no longer known
                place = _place(sources[pk], known, column) if known else gone
                found[key] = Reading(*place, user, certain, 0, at, at)
            reading = found[key]
            reading.queries, reading.first, reading.last = (
                reading.queries + 1,
                min(reading.first, at),
                max(reading.last, at),
            )
    return sorted(found.values())


def _columns_read(
    details: dict[str, Any], source_id: int, tables: Mapping[tuple[int, str], TableInfo]
) -> Iterator[tuple[str, str]]:
    if "personal" in details:
        yield from ((table, column) for table, columns in details["personal"].items() for column in columns)
        return
    for name in details.get("tables", []):
        if (table := tables.get((source_id, name))) and any(column.personal_mask for column in table.columns):
            yield name, ""


def unreviewed_columns(actor: Actor) -> QuerySet[Column]:
    """Those that await a ruling, and those with no ruling whose values no sample has seen."""
    unseen = Q(personal=Column.Personal.NO) & ~Q(sampling__in=[Column.Sampling.DONE, Column.Sampling.SKIPPED])
    return listed_columns(actor).filter(Q(personal=Column.Personal.FLAGGED) | unseen, table__present=True)


def unreviewed(actor: Actor, sources: Sources) -> list[Unreviewed]:
    found = [
        Unreviewed(
            source=each.table.source.name,
            table=each.table.short_name,
            column=each.name,
            level=max(each.table.level, each.level or Level.PUBLIC),
            reason=each.personal if each.personal_kinds or each.sampling == Column.Sampling.DONE else each.sampling,
            found=", ".join(each.personal_kinds),
        )
        for each in unreviewed_columns(actor).filter(table__source__in=list(sources))
    ]
    return sorted(found, key=lambda each: (each.reason != Column.Personal.FLAGGED, each))


def _place(source: SourceInfo, table: TableInfo, column: str) -> tuple[str, str, str, int]:
    own = table.column_named[column].level if column in table.column_named else Level.PUBLIC
    return source.name, source.short_name(table), column, max(table.level, own)


Section = Literal["access", "reads", "unreviewed"]
SECTIONS: tuple[Section, ...] = get_args(Section)
_ROWS = {"access": Exposure, "reads": Reading, "unreviewed": Unreviewed}


@dataclass(frozen=True)
class Report:
    actor: Actor
    period: Period  # of the reads; access and what is unreviewed are as they stand now
    sources: Sources
    everywhere: bool  # sources and marts that have been deleted too
    search: str

    def rows(self, section: Section) -> Sequence[Place]:
        found: Sequence[Place]
        if section == "access":
            found = exposures(self.sources)
        elif section == "reads":
            found = readings(self.sources, self.period, everywhere=self.everywhere)
        else:
            found = unreviewed(self.actor, self.sources)
        words = self.search.casefold().split()
        return [row for row in found if all(word in _names(row) for word in words)]

    def table(self, section: Section, rows: Sequence[Place]) -> tuple[list[str], list[list[Any]]]:
        """A header, and that section's rows as JSON values."""
        names = [field.name for field in fields(_ROWS[section]) if field.name != "level"]
        return names, [[_cell(getattr(row, name)) for name in names] for row in rows]

    @property
    def gap(self) -> str:
        """A warning, if retention has removed part of the period's records."""
        oldest = AuditRecord.objects.last()
        if oldest is None or oldest.number == 1 or timezone.localdate(oldest.at) < self.period.since:
            return ""
        message = _("Retention has removed the audit trail before %(time)s, so earlier reads are missing.")
        return message % {"time": f"{timezone.localtime(oldest.at):%Y-%m-%d %H:%M}"}


def view_report(actor: Actor, period: Period, source: str = "", search: str = "") -> Report:
    """`search` keeps the rows that have each of its words in their user or `source.table.column`."""
    return _open(actor, audit.Event.REPORT_VIEWED, period, source, search)


def export_report(actor: Actor, period: Period, source: str = "", search: str = "") -> Report:
    return _open(actor, audit.Event.REPORT_EXPORTED, period, source, search)


def count_exposed_users(actor: Actor) -> int:
    """How many can see personal data of the actor's sources in the clear. It names nobody, and is not recorded."""
    return len({each.user for each in exposures(_covered(actor)) if each.sees == "clear"})


def _covered(actor: Actor, source: str = "") -> Sources:
    """The actor's sources, or the one named, and the mart store with only the marts that were built from those."""
    catalog, own = (
        snapshot.current(),
        set(actor.stewarded_sources().exclude(name=MART_STORE).values_list("pk", flat=True)),
    )
    sources = {each.id: each for name, each in catalog.sources.items() if each.id in own and source in ("", name)}
    if sources and (store := catalog.sources.get(MART_STORE)):
        names = {each.name for each in sources.values()}
        made = {mart.table_id for mart in built_marts(catalog) if mart.input_source in names}
        sources[store.id] = replace(store, tables={pk: table for pk, table in store.tables.items() if pk in made})
    return sources


def _open(actor: Actor, event: audit.Event, period: Period, source: str, search: str) -> Report:
    require_role(actor, Role.STEWARD)
    sources = _covered(actor, source)
    if source and not sources:
        raise NotFound(_("You are not the steward of a source named %(source)s.") % {"source": source})
    audit.record(
        actor, event, report="compliance", since=period.since, until=period.until, source=source, search=search
    )
    return Report(actor, period, sources, actor.has_role(Role.ADMIN) and not source, search)


def _names(row: Place) -> str:
    return f"{row.source}.{row.table}.{row.column} {getattr(row, 'user', '')}".casefold()


def _cell(value: object) -> object:
    return timezone.localtime(value).isoformat(timespec="seconds") if isinstance(value, datetime) else value
