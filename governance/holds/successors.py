"""Which of a source's tables and columns may be earlier ones under another name.

Where the engine gives a lasting identity, that settles it. Otherwise every origin that fits is returned.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.utils import timezone

from catalog.models import Column, Hold, Table

Reason = Hold.Reason
ALIKE = 0.5  # the share of column names that two tables have in common
MIGRATION = timedelta(days=30)


@dataclass(frozen=True)
class Layout:
    """A table at one moment. It keeps the columns that have left it, and one that has left keeps them all."""

    table: Table
    columns: Sequence[Column]

    @cached_property
    def shown(self) -> list[Column]:
        return [column for column in self.columns if column.present or not self.table.present]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(column.name.casefold() for column in self.shown)

    def likeness(self, other: "Layout") -> float:
        return len(self.names & other.names) / (len(self.names | other.names) or 1)


def table_origins(
    before: Mapping[int, Layout], after: Mapping[int, Layout], traced: Collection[int]
) -> Iterator[tuple[Layout, Layout, Reason]]:
    """Yield each table with another that it may have been. `traced` are those whose successor is known already."""
    now = {pk: new for pk, new in after.items() if new.table.present}
    were = {pk: old for pk, old in before.items() if old.table.present}
    known = {old.table.identity: old for old in were.values() if old.table.identity}
    same = {pk: known[new.table.identity] for pk, new in now.items() if new.table.identity in known}
    yield from ((now[pk], old, Reason.RENAMED) for pk, old in same.items() if old.table.pk != pk)

    found = {old.table.pk for old in same.values()}
    gone = [old for pk, old in before.items() if pk not in now and pk not in found and (pk in were or pk not in traced)]
    changed = [old for pk, old in were.items() if pk in now and pk not in found and now[pk].names != old.names]
    arrived = [new for pk, new in now.items() if pk not in were and pk not in same]
    for old in (*gone, *changed):
        vacated = old.table.pk not in now or now[old.table.pk].likeness(old) < ALIKE
        heirs = [new for new in arrived if vacated and _resembles(new, old)] + [
            now[pk]
            for own in changed
            if (pk := own.table.pk) not in same and now[pk].likeness(old) >= ALIKE
            if now[pk].likeness(old) > now[pk].likeness(own)
        ]
        just_left = old.table.present and old.table.pk not in now
        yield from ((new, old, Reason.SUCCESSOR) for new in heirs or (arrived if just_left else ()))

    # A table that was renamed and made anew, a backup and a detached partition all look like one that is still there.
    twins = defaultdict(list)
    for pk, old in were.items():
        if pk in now:
            twins[old.names].append(old)
    yield from ((new, old, Reason.COPY) for new in arrived if not new.table.is_view for old in twins[new.names])
    yield from ((new, old, Reason.SUCCESSOR) for new, old in _with_anothers_rows(were, now))


def _with_anothers_rows(were: Mapping[int, Layout], now: Mapping[int, Layout]) -> Iterator[tuple[Layout, Layout]]:
    """Yield each table that kept its name but begins with rows that another had, with that one."""
    holders = defaultdict(set)
    for pk, old in were.items():
        for digest in old.table.row_digests:
            holders[digest].add(pk)
    for pk in now.keys() & were.keys():
        are, own = set(now[pk].table.row_digests), set(were[pk].table.row_digests)
        for other in {other for digest in are - own for other in holders[digest]}:
            theirs = set(were[other].table.row_digests)
            if not are & (own - theirs):  # with rows that only it had, it is still itself
                yield now[pk], were[other]


def _resembles(new: Layout, old: Layout) -> bool:
    return (
        new.table.name.casefold() == old.table.name.casefold()
        or new.likeness(old) >= ALIKE
        or [column.kind for column in new.shown] == [column.kind for column in old.shown]
        or any(column.level and column.name.casefold() in new.names for column in old.shown)
    )


def column_origins(new: Layout, old: Layout, traced: Collection[int]) -> Iterator[tuple[Column, Column, Reason]]:
    """Yield each column with those of `old` that it may have been, itself included."""
    known = {column.identity: column for column in old.shown if column.identity}
    same = {column.pk: known[column.identity] for column in new.shown if column.identity in known}
    yield from ((column, same[column.pk], Reason.RENAMED) for column in new.shown if column.pk in same)

    are = {column.name: column for column in new.shown if column.pk not in same}
    were = {column.name: column for column in old.shown if column not in same.values()}
    gone = [column for name, column in were.items() if name not in are]
    earlier = [c for c in old.columns if c.name not in are and c not in old.shown and c.pk not in traced]
    arrived = [column for name, column in are.items() if name not in were]
    at = {column.position: column for column in were.values()}

    # A rename keeps the place and, as a rule, the type. If all of them did, no column is the heir of another type's.
    in_place = {(c.position, c.type) for c in gone} == {(c.position, c.type) for c in arrived}
    for column in arrived:
        origins = [each for each in gone if each.type == column.type or not in_place] + earlier
        if (there := at.get(column.position)) and there not in gone:  # its name has gone to another column
            origins.append(there)
        yield from ((column, origin, Reason.SUCCESSOR) for origin in origins)

    yield from ((column, were[name], Reason.SUCCESSOR) for name, column in are.items() if name in were)
    for name, earlier_name in traded_names([c.name for c in old.shown], [c.name for c in new.shown]):
        if name in are and name in were and (origin := were.get(earlier_name)):
            only_moved = are[name].type == were[name].type != origin.type  # it has taken its type along
            if not only_moved:
                yield are[name], origin, Reason.SUCCESSOR


def traded_names(were: Sequence[str], are: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each name of a table's columns that may have passed to another, with that one's earlier name.

    A rename keeps a column's place. Names that only shift, because others came or went, have not traded.
    """
    old, new = ({name: place for place, name in enumerate(names)} for names in (were, are))
    stayed = [name for name in are if name in old]
    for name, in_order in zip(stayed, (name for name in were if name in new), strict=False):
        place, left = new[name], old[name]
        # One that kept its place is itself, unless a drop before it should have moved it.
        if in_order != name and (place != left or _lacks(new, were[:left]) > _lacks(old, are[:place])):
            yield name, in_order
        if place < len(were) and were[place] not in new and left < len(are) and are[left] not in old:
            yield name, were[place]  # as when b becomes c, and a becomes b


def _lacks(known: Collection[str], names: Sequence[str]) -> int:
    return sum(name not in known for name in names)


def copied_columns(before: Mapping[int, Layout], after: Mapping[int, Layout]) -> Iterator[tuple[Column, Column]]:
    """Yield each column that may have been filled from another, with that one."""
    were = {column.pk: column for old in before.values() if old.table.present for column in old.shown}
    are = {column.pk: column for new in after.values() if new.table.present for column in new.shown}
    lasting = {column.identity for column in are.values() if column.identity}
    named = defaultdict(list)
    for column in were.values():
        named[column.name.casefold()].append(column)
    for column in are.values():
        new = after[column.table_id]
        for origin in () if column.pk in were or new.table.is_view else named[column.name.casefold()]:
            old = before[origin.table_id]
            moved = origin.pk not in are and origin.identity not in lasting and after[old.table.pk].table.present
            if moved or (column.table_id not in before and new.names < old.names):
                yield column, origin
    # A migration without downtime adds the new column first, and drops the old one some syncs later.
    since = timezone.now() - MIGRATION
    for origin in were.values():
        if origin.pk not in are and origin.identity not in lasting and after[origin.table_id].table.present:
            added = (c for c in after[origin.table_id].shown if c.pk in were and c.added_at and c.added_at > since)
            yield from ((column, origin) for column in added if column.pk > origin.pk)
