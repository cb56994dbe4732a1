"""Compares a file's rows with what is stored, and saves them as the importer: all of them or none."""

import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from itertools import product

from django.core.exceptions import NON_FIELD_ERRORS, ObjectDoesNotExist, ValidationError
from django.db import transaction
from django.db.models import Model
from django.utils.translation import gettext as _

from catalog.errors import Invalid, NotFound, StewardError
from catalog.models import Source, Table
from catalog.text.normalize import tidy
from governance import audit, curation
from governance.actors import Actor, require_role
from governance.curation.fields import Field
from governance.curation.lookup import Lookup, spellings
from portal.transfer.sheets.layouts import YES, Sheet, parse_cell, squeeze
from portal.transfer.sheets.parser import Row, plain

# Saving holds the audit trail's lock, for which every query waits.
MAX_CHANGES = 1000
MAX_SECONDS = 20  # in SQLite, a writer that waits 30 seconds fails

NEW, CHANGED, UNCHANGED, WRONG = "new", "changed", "unchanged", "wrong"


@dataclass
class Outcome:
    row: Row
    name: str
    errors: list[str]
    before: dict[str, str] = field(default_factory=dict)  # empty for a new object
    after: dict[str, str] = field(default_factory=dict)
    stored: Model | None = None
    edited: Model | None = None  # what is to be saved

    @property
    def changes(self) -> list[tuple[str, str, str]]:
        sides = ((key, self.before.get(key, ""), after) for key, after in self.after.items())
        return [(key, before, after) for key, before, after in sides if before != after]

    @property
    def verdict(self) -> str:
        if self.errors:
            return WRONG
        return NEW if not self.before else CHANGED if self.changes else UNCHANGED


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    saved: bool = False

    @property
    def counts(self) -> Counter[str]:
        return Counter(outcome.verdict for outcome in self.outcomes)

    @property
    def pending(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict in (NEW, CHANGED)]

    def blame(self, obj: Model, error: ValidationError) -> None:
        """Note a fault that shows only once all rows are in, on the row that saved the object."""
        with _noting(next((each for each in self.outcomes if each.edited is obj), self.outcomes[-1])):
            raise error

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([(o.row.number, o.changes) for o in self.pending]).encode()).hexdigest()


def import_rows(actor: Actor, sheet: Sheet, rows: Sequence[Row], *, file: str, agreed: str = "") -> Report:
    """Try every row, and keep the result only if none is wrong and it is the preview whose digest was `agreed`."""
    require_role(actor, curation.rule_for(sheet.model).role)
    report = _compare(actor, sheet, rows)
    with transaction.atomic():
        # All before the first audit record, whose lock must be the last one taken.
        Source.lock(*actor.stewarded_sources().values_list("pk", flat=True))
        deadline = time.monotonic() + MAX_SECONDS
        with curation.batch(report.blame):
            for done, outcome in enumerate(report.pending):
                if time.monotonic() > deadline:
                    message = _(
                        "Saving took too long, and nothing was imported. Split the file: %(rows)d rows were in time."
                    )
                    raise Invalid(message % {"rows": done}, code="too_large")
                with _noting(outcome), transaction.atomic():
                    _save(actor, sheet, outcome)
        if report.counts[WRONG] or report.digest != agreed:
            transaction.set_rollback(True)
            return report
        audit.record(actor, audit.Event.SHEET_IMPORTED, sheet=sheet.name, file=file, rows=report.counts)
    return Report(report.outcomes, saved=True)


def _compare(actor: Actor, sheet: Sheet, rows: Sequence[Row]) -> Report:
    matcher = _Matcher(actor, sheet, [key for key in sheet.identity if rows and key in rows[0].cells], rows)
    outcomes, differing = [], 0
    for outcome in map(matcher.outcome, rows):
        outcomes.append(outcome)
        differing += outcome.verdict != UNCHANGED
        if differing > MAX_CHANGES:
            message = _("More than %(limit)d rows are new, changed or wrong. Split the file before row %(row)d.")
            raise Invalid(message % {"limit": MAX_CHANGES, "row": outcome.row.number}, code="too_large")
    return Report(outcomes)


def _save(actor: Actor, sheet: Sheet, outcome: Outcome) -> None:
    obj, stored = outcome.edited, outcome.stored
    assert obj is not None
    if stored:  # what the row leaves alone may have changed meanwhile, by an earlier row or by someone else
        same = [f.name for f in obj._meta.fields if f.value_from_object(obj) == f.value_from_object(stored)]
        try:
            obj.refresh_from_db(fields=same)
        except ObjectDoesNotExist:
            raise NotFound(_("It no longer exists, or it is not yours to change.")) from None
    sheet.save(actor, obj)
    outcome.after = sheet.row(obj)


@contextmanager
def _noting(outcome: Outcome, key: str = NON_FIELD_ERRORS) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        faults = error.message_dict if hasattr(error, "error_dict") else {key: error.messages}
        for name, messages in faults.items():
            text = ("" if name == NON_FIELD_ERRORS else f"{name}: ") + " ".join(messages)
            if text not in outcome.errors:  # each column that is looked up in a misspelt table reports it
                outcome.errors.append(text)
    except StewardError as error:
        outcome.errors.append(error.message)


def _folded(text: str) -> str:
    return tidy(text).casefold()


def _names(key: Field, obj: Model) -> set[str]:
    """The ways in which a row may spell this part of the object's name."""
    value = key.value(obj)
    return set(map(_folded, spellings(value) if isinstance(value, Table) else [key.dump(obj)]))


class _Matcher:
    """Finds the object that each row names, among those that the importer may edit."""

    def __init__(self, actor: Actor, sheet: Sheet, keys: list[str], rows: Sequence[Row]) -> None:
        self.actor, self.sheet, self.keys = actor, sheet, keys
        self.listed = Counter(map(self._name, rows))
        self.first_row: dict[Hashable, int] = {}
        self.stored: dict[tuple[str, ...], list[Model]] = defaultdict(list)
        self.lookup = Lookup(actor.stewarded_sources())
        for obj in sheet.resource.rows(curation.editable(actor, sheet.model)):
            for name in product(*(_names(sheet.resource.fields[key], obj) for key in keys)):
                self.stored[name].append(obj)

    def outcome(self, row: Row) -> Outcome:
        outcome = Outcome(row, " · ".join(filter(None, map(row.cells.get, self.keys))), list(row.faults))
        if not outcome.errors:
            with _noting(outcome):
                self._edit(outcome, self._find(row))
        return outcome

    def _name(self, row: Row) -> tuple[str, ...]:
        return tuple(_folded(row.cells.get(key, "")) for key in self.keys)

    def _find(self, row: Row) -> Model | None:
        name = self._name(row)
        found, by = self.stored.get(name, []), self.sheet.resource.told_apart_by
        if by in row.cells and (len(found) != 1 or self.listed[name] > 1):  # otherwise the row may move it
            place = _folded(row.cells[by])
            found, name = [obj for obj in found if place in _names(self.sheet.resource.fields[by], obj)], (*name, place)
        if len(found) > 1:  # namesakes are told apart by a row that repeats one whole, or else by exact spelling
            whole = [obj for obj in found if obj.pk not in self.first_row and self._repeats(row, obj, list(row.cells))]
            found = whole[:1] or [obj for obj in found if self._repeats(row, obj, self.keys)] or found
        if len(found) > 1:
            raise ValidationError(_("Several have this name. Give the source too, or edit it on its own page."))
        self._claim(found[0].pk if found else name, row, _("Row %(row)d is about the same thing. Keep one."))
        return found[0] if found else None

    def _claim(self, thing: Hashable, row: Row, message: str) -> None:
        """A second row for one thing would silently undo the first."""
        if (first := self.first_row.setdefault(thing, row.number)) != row.number:
            raise ValidationError(message % {"row": first})

    def _repeats(self, row: Row, obj: Model, keys: list[str]) -> bool:
        shown = self.sheet.row(obj)
        return all(plain(shown[key]) == row.cells[key] for key in keys)

    def _edit(self, outcome: Outcome, stored: Model | None) -> None:
        sheet, cells = self.sheet, outcome.row.cells
        if stored:
            outcome.stored, outcome.before, obj = stored, sheet.row(stored), copy(stored)
            cells = {k: cell for k, cell in cells.items() if k not in self.keys and cell != plain(outcome.before[k])}
        elif curation.rule_for(sheet.model).synced:
            raise ValidationError(_("It is not in any source that you steward. Check the spelling."))
        elif lacking := [key for key in sheet.new_needs if not cells.get(key)]:
            raise ValidationError(_("This row is new, so it needs: %(headings)s.") % {"headings": ", ".join(lacking)})
        else:
            obj = sheet.model(**sheet.defaults(self.actor))
        entry = outcome.before | cells
        for column in sheet.resource.writable:
            if column.only_one and squeeze(outcome.row.cells.get(column.key, "")) in YES:
                self._claim(column.key, outcome.row, _("Row %(row)d is the default already. Keep one."))
            if column.reads & cells.keys():
                with _noting(outcome, column.key):
                    given = parse_cell(column, entry.get(column.key, ""), obj)
                    value = column.load(self.lookup, entry | {column.key: given})
                    if column.is_own:
                        setattr(obj, column.name, value)
        if not outcome.errors:
            outcome.edited, outcome.after = obj, sheet.row(obj)
