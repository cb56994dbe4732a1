"""Schema changes and what they broke, as far as one viewer may know."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from catalog.fields import Level
from governance.access import access_of
from governance.access.clearance import may_send
from governance.actors import Actor
from governance.models import Grant
from governance.workbench.lineage import KINDS
from governance.workbench.models.changes import Breakage, SchemaChange

OPEN = Breakage.State.OPEN
_NAMED_BY = ("table__source", "column")


@dataclass
class Broken:
    """A thing that the viewer can fix, or may at least know by name."""

    kind: str
    id: int
    name: str
    state: str
    reviewed_by: str = ""
    reviewed_at: datetime | None = None
    causes: list[SchemaChange] = field(default_factory=list)
    level: int = Level.PUBLIC  # of its name
    owner: str = ""  # of a private thing

    @property
    def label(self) -> str:
        return str(KINDS[self.kind].label)

    @property
    def link(self) -> str:
        return KINDS[self.kind].link(self.id)

    @property
    def suspended(self) -> bool:
        return self.state == OPEN and KINDS[self.kind].suspension is not None

    @property
    def state_label(self) -> str:
        return str(Breakage.State(self.state).label)


@dataclass
class Impact:
    change: SchemaChange
    breaks: list[Broken]
    others: int  # things that the viewer may not know by name; only the source's stewards are told


class Viewer:
    """A steward knows every name in their sources. With a `ceiling`, the reader is a model, and gets only what the
    actor's own grants show."""

    def __init__(self, actor: Actor, *, ceiling: int | None = None) -> None:
        self.actor, self.ceiling, self.access = actor, ceiling, access_of(actor)
        self._tables = self.access.tables

    def changes(self, source: str = "") -> QuerySet[SchemaChange]:
        """Newest first."""
        found = SchemaChange.objects.filter(self._known).select_related(*_NAMED_BY)
        return found.filter(table__source__name=source) if source else found

    def unreviewed(self, source: str = "") -> QuerySet[Any]:
        """The kind and id of each thing that waits for this viewer."""
        waiting = Breakage.objects.filter(self._editable, state=OPEN, change__in=self.changes(source).values("pk"))
        return waiting.values_list("kind", "object_id").distinct().order_by("kind", "object_id")

    def waiting(self, things: Iterable[tuple[str, int]]) -> list[Broken]:
        """Describe a page of `unreviewed`."""
        places = {thing: place for place, thing in enumerate(things)}
        found = self.broken(state=OPEN, object_id__in={pk for _kind, pk in places})
        return sorted((each for each in found if (each.kind, each.id) in places), key=lambda e: places[e.kind, e.id])

    def broken(self, **lookups: Any) -> list[Broken]:
        """One for each thing that the viewer can fix, as its latest breakage stands."""
        things: dict[tuple[str, int], Broken] = {}
        for each in reversed(self._described(self._editable, **lookups)):
            if (latest := things.setdefault((each.kind, each.id), each)) is not each:
                latest.causes[:0] = each.causes
        return list(things.values())

    def impacts(self, changes: Iterable[SchemaChange]) -> list[Impact]:
        """Describe a page of `changes`."""
        changes, breaks = list(changes), defaultdict(list)
        for each in self._described(change__in=changes):
            breaks[each.causes[0].pk].append(each)
        existing = Q(pk__in=[])
        for kind in KINDS.values():
            existing |= Q(kind=kind.name, object_id__in=kind.model._default_manager.values("pk"))
        counted = Breakage.objects.filter(existing, change__in=changes, change__table__source__in=self._stewarded)
        totals = dict(counted.order_by().values_list("change").annotate(Count("pk")))
        return [
            Impact(each, breaks[each.pk], max(totals.get(each.pk, 0) - len(breaks[each.pk]), 0)) for each in changes
        ]

    def _described(self, *conditions: Q, **lookups: Any) -> list[Broken]:
        listed = Breakage.objects.filter(change__in=self.changes().values("pk")).filter(*conditions, **lookups)
        breakages = list(listed.select_related(*(f"change__{name}" for name in _NAMED_BY)))
        if not breakages:
            return []
        if self.ceiling is not None:
            breakages = self._within_grants(breakages)
        names = {}
        for kind in KINDS.values():
            known = (kind.inspectable or kind.editable)(self.actor)
            things = known.filter(pk__in=listed.filter(kind=kind.name).values("object_id"))
            for thing in things.select_related("owner") if kind.private else things:
                level = getattr(thing, "level", Level.PUBLIC)
                unsendable = self.ceiling is not None and (kind.quotes_values or not may_send(self.ceiling, level))
                named = (f"#{thing.pk}", Level.PUBLIC) if unsendable else (str(thing), level)
                names[kind.name, thing.pk] = (*named, thing.owner.username if kind.private else "")
        return [
            Broken(b.kind, b.object_id, name, b.state, b.reviewed_by, b.reviewed_at, [b.change], level, owner)
            for b in breakages
            if (b.kind, b.object_id) in names
            for name, level, owner in [names[b.kind, b.object_id]]
        ]

    def _within_grants(self, breakages: list[Breakage]) -> list[Breakage]:
        gone = {(pk, name or "") for pk, name in self.changes().values_list("table", "column__name")}

        def shown(pk: int, name: str) -> bool:
            if pk not in self._tables:
                return not name and (pk, "") in gone
            return not name or name in self._tables[pk].column_named or (pk, name) in gone

        return [each for each in breakages if all(shown(*place) for place in each.reads)]

    @cached_property
    def _stewarded(self) -> list[int]:
        return list(self.actor.stewarded_sources().values_list("pk", flat=True))

    @cached_property
    def _editable(self) -> Q:
        found = Q(pk__in=[])
        for kind in KINDS.values():
            found |= Q(kind=kind.name, object_id__in=kind.editable(self.actor).values("pk"))
        return found

    @cached_property
    def _known(self) -> Q:
        there = Q(table__present=True) & (Q(column=None) | Q(column__present=True))
        places = SchemaChange.objects.values_list("table", "column", "column__name").order_by().distinct()
        granted = [(table, pk, name) for table, pk, name in places if table in self._tables]
        hidden = [pk for table, pk, name in granted if pk and name not in self._tables[table].column_named]
        seen = there & Q(table__in={table for table, *_column in granted}) & ~Q(column__in=hidden)

        held = Grant.objects.held_by(self.actor.user, at=timezone.now())
        showed = SchemaChange.grants.through.objects.filter(grant__in=held).values("schemachange")
        covering = self.access.clearance.covering
        cleared = covering("table__level") & (Q(column__level=None) | covering("column__level"))
        # A failed check tells of all rows, and its reason may name any column.
        known = (seen | (~there & cleared & Q(pk__in=showed))) & ~Q(kind=SchemaChange.Kind.CHECK_FAILED)
        return known if self.ceiling is not None else known | Q(table__source__in=self._stewarded)


def count_unreviewed(actor: Actor) -> int:
    """How many broken things wait for this actor."""
    return Viewer(actor).unreviewed().count()


def causes_of(kind: str, ids: Iterable[int]) -> Mapping[int, list[SchemaChange]]:
    """The unreviewed changes that broke each of these, for those who curate them."""
    causes = defaultdict(list)
    waiting = Breakage.objects.filter(kind=kind, object_id__in=list(ids), state=OPEN)
    for breakage in waiting.select_related(*(f"change__{name}" for name in _NAMED_BY)):
        causes[breakage.object_id].append(breakage.change)
    return causes
