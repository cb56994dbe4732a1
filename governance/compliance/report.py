"""The three lists of the report. None takes a query for each of its rows."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from catalog import snapshot
from catalog.derived import derived
from catalog.fields import Level
from catalog.info import SourceInfo, TableInfo
from catalog.models import Column
from catalog.models.schema import MART_STORE
from governance.access import granted_access, is_open
from governance.actors import Actor
from governance.audit import Event
from governance.audit.reading import batches
from governance.guard.policy import Rule
from governance.mart_access import BuiltMart, built_marts
from governance.mart_masks import SOME_ROWS, stored_masks
from governance.models import AuditRecord, Grant, User
from governance.periods import Period
from governance.pii.columns import listed_columns
from governance.policies import GrantTerms, build_policy

Sources = Mapping[int, SourceInfo]
_OPENNESS = ("full", "partial", "clear")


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
                kept = stored.get(place[:3], SOME_ROWS).replace(SOME_ROWS, "clear")
                found.append(Exposure(*place, name, min(sees, kept, key=_OPENNESS.index), all_rows))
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
    shown = [(rule.masks.get(column, "clear"), not rule.rows) for rule in rules if column not in rule.hidden]
    return max(shown, key=lambda each: (_OPENNESS.index(each[0]), each[1]))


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
