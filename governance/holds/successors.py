"""Which of a source's tables and columns may be earlier ones under another name.

Where the engine gives a lasting identity, that settles it. Otherwise every origin that fits is returned.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from catalog.models import Column, Hold, Table

Reason = Hold.Reason
ALIKE = 0.5  # the share of column names that two tables have in common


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
        heirs = [new for new in arrived if _resembles(new, old)] + [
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
        if pk in now and now[pk].names == old.names:
            twins[old.names].append(old)
    yield from ((new, old, Reason.COPY) for new in arrived if not new.table.is_view for old in twins[new.names])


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

    stayed = [column for name, column in are.items() if name in were]
    for column, in_order in zip(stayed, (c for name, c in were.items() if name in are), strict=True):
        yield column, (own := were[column.name]), Reason.SUCCESSOR
        origins = []
        if column.position != own.position and in_order != own:  # names that change their order may have been swapped
            origins.append(in_order)
        if (there := at.get(column.position)) in gone and any(each.position == own.position for each in arrived):
            origins.append(there)  # it took a name that another column gave up
        # A column that was only moved takes its type along.
        yield from ((column, each, Reason.SUCCESSOR) for each in origins if not column.type == own.type != each.type)
