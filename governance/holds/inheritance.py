"""Passes an origin's level and personal mark on to what is held for it. Call these under the source's lock."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.utils import timezone

from catalog.fields import Level
from catalog.models import Column, Hold, Revision, Source, Table
from governance import audit
from governance.actors import Actor
from governance.pii.column_names import Sign

Personal = Column.Personal


def level_of(thing: Table | Column) -> int:
    return thing.level or Level.PUBLIC


def is_personal(thing: Table | Column) -> bool:
    """A flag that only says that sampling failed is not passed on: it goes by itself."""
    if isinstance(thing, Table):
        return False
    return thing.personal == Personal.CONFIRMED or (thing.personal == Personal.FLAGGED and bool(thing.personal_kinds))


def unflag(column: Column) -> None:
    """Take away the flag that holds gave it. One for what was found in the column itself stays."""
    column.personal_kinds = [kind for kind in column.personal_kinds if kind != Sign.INHERITED]
    unread = column.sampling in (Column.Sampling.DUE, Column.Sampling.FAILED)
    if column.personal == Personal.FLAGGED and not column.personal_kinds and not unread:
        column.personal = Personal.NO
    column.save(update_fields=["personal", "personal_kinds"])


def follow_change(actor: Actor, thing: Table | Column, stored: Table | Column) -> None:
    """For a save of a table or a column."""
    if (level_of(thing), is_personal(thing)) != (level_of(stored), is_personal(stored)):
        origin = "origin_table" if isinstance(thing, Table) else "origin_column"
        if Hold.objects.filter(**{origin: thing}, reason__in=Hold.LASTING).exists():
            pass_on(actor, thing.source)


def pass_on(actor: Actor, source: Source, new: Sequence[Hold] = ()) -> None:
    """`new` are holds that were just stored. Each has its origin as it was before the sync."""
    holds = list(Hold.objects.filter(table__source=source))
    if not holds:
        return
    tables = source.tables.select_related("source").in_bulk()
    columns = Column.objects.in_bulk({pk for h in holds for pk in (h.column_id, h.origin_column_id) if pk})
    for column in columns.values():
        column.table = tables[column.table_id]
    beside = defaultdict(list)
    for hold in holds:
        hold.table, hold.origin_table = tables[hold.table_id], tables[hold.origin_table_id]
        hold.column, hold.origin_column = columns.get(hold.column_id), columns.get(hold.origin_column_id)
        beside[hold.held].append(hold)

    earlier = {hold.pk: hold.origin for hold in new if hold.reason not in Hold.LASTING}
    passed = [hold for hold in holds if hold.pk in earlier and _pass(hold, earlier[hold.pk], beside[hold.held])]
    lasting = [hold for hold in holds if hold.reason in Hold.LASTING]
    while moved := [hold for hold in lasting if _pass(hold, hold.origin, beside[hold.held])]:  # views read views
        passed += moved
    if passed or new:
        Revision.bump()
        _record(actor, source, {hold.pk for hold in (*passed, *new)})


def _pass(hold: Hold, origin: Table | Column, beside: list[Hold]) -> bool:
    """Return whether the origin had anything new."""
    held, before = hold.held, (hold.level, hold.personal)
    if level_of(origin) > hold.level:
        hold.level = level_of(origin)
        # What another hold raised is still to be raised for this one, should that one be released.
        own = min([level_of(held), *(each.level_before for each in beside if each.level_before is not None)])
        if hold.level > own:
            hold.level_before, hold.ruled = own, False
            held.level = max(level_of(held), hold.level)
            held.save(update_fields=["level"])
    if isinstance(held, Column) and isinstance(origin, Column) and is_personal(origin) != hold.personal:
        hold.personal = is_personal(origin)
        if hold.personal:
            _flag(hold, held, origin)
        elif hold.flagged:
            hold.flagged = False
            if not any(each.flagged for each in beside):
                unflag(held)
    if before == (hold.level, hold.personal):
        return False
    hold.at = timezone.now()
    hold.save()
    return True


def _flag(hold: Hold, column: Column, origin: Column) -> None:
    # A ruling on a view's column was made on the same data. One on a name that has changed hands was not.
    if column.personal == Personal.CLEARED and hold.reason in Hold.LASTING:
        return
    if not is_personal(column) or column.personal_kinds == [Sign.INHERITED]:
        column.personal = Personal.CONFIRMED if column.personal == Personal.CONFIRMED else Personal.FLAGGED
        column.personal_kinds = sorted({*column.personal_kinds, Sign.INHERITED.value})
        hold.flagged, hold.ruled = True, False
    if origin.personal_mask == Column.Mask.FULL and hold.reason not in Hold.LASTING:
        column.personal_mask = Column.Mask.FULL
    column.save(update_fields=["personal", "personal_kinds", "personal_mask"])


def _record(actor: Actor, source: Source, changed: Iterable[int]) -> None:
    waiting = Hold.objects.filter(table__source=source).waiting().select_related(*FOLLOWED)
    if held := [describe(hold) for hold in waiting if hold.pk in changed]:
        audit.record(actor, audit.Event.PROTECTION_HELD, source, source_id=source.pk, held=held)


FOLLOWED = ("table__source", "column__table__source", "origin_table__source", "origin_column__table__source")


def describe(hold: Hold) -> dict[str, str]:
    return {"name": str(hold.held), "reason": hold.reason, "origin": str(hold.origin)}
