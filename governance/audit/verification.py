"""Checks the chain of hashes, a batch at a time and without locks, so that records can be appended meanwhile."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from governance.audit.events import Event
from governance.audit.trail import batches, digest
from governance.models import AuditHead, AuditRecord


@dataclass(frozen=True)
class Head:
    """A record's number and hash. It vouches for that record and all before it."""

    number: int = 0
    digest: str = ""

    def __str__(self) -> str:
        return f"{self.number}:{self.digest}"

    @classmethod
    def parse(cls, text: str) -> "Head":
        if not (match := re.fullmatch(r"0:|([1-9][0-9]{0,17}):([0-9a-f]{64})", text.strip())):
            raise Invalid(_("Give a head as it was printed: a number, a colon and 64 hexadecimal digits."))
        return cls(int(match[1] or 0), match[2] or "")


@dataclass(frozen=True)
class Verification:
    head: Head  # the last record that is sound
    fault: str = ""
    removed: int = 0  # the records before it that retention has cut off


def verify(expected: Head | None = None) -> Verification:
    """Stop at the first fault. `expected` is a head that was noted earlier, somewhere else."""
    while True:
        cut, start = last_cut()
        found = _walk(start, [*filter(None, [expected, Head(cut.number, cut.digest) if cut else None])])
        if not found.fault and expected and 0 < expected.number < start.number:
            message = _(
                "Retention has removed record %(number)d, so that head can no longer be checked. "
                "Give one from record %(first)d on."
            )
            found = replace(found, fault=message % {"number": expected.number, "first": start.number})
        if not found.fault or last_cut()[1] == start:  # or else a cut overtook the walk
            return replace(found, removed=start.number)


def last_cut() -> tuple[AuditRecord | None, Head]:
    """Its record, and the last one that it removed. It is only a claim until that record has been verified."""
    cut = AuditRecord.objects.filter(event=Event.TRAIL_CUT).first()
    try:
        return cut, Head.parse(f"{cut.object_id}:{json.loads(cut.details)['hash']}") if cut else Head()
    except (Invalid, KeyError, TypeError, ValueError):
        return cut, Head()


def _walk(head: Head, marks: list[Head]) -> Verification:
    # Read first: whatever it names has been committed by now.
    marks = [_stored_head(), *marks]
    if _contradicted(head, marks):
        return Verification(Head(), _rewritten(head.number))
    records = (entry for batch in batches(AuditRecord.objects.all()) for entry in batch)
    for entry in records:
        if entry.number > head.number + 1:
            return Verification(head, _missing(head.number + 1, entry.number - 1))
        if not follows(entry, head.digest):
            return Verification(head, _altered(entry, records))
        if _contradicted(Head(entry.number, entry.digest), marks):
            return Verification(head, _rewritten(entry.number))
        head = Head(entry.number, entry.digest)
    if (last := max(mark.number for mark in marks)) > head.number:
        return Verification(head, _missing(head.number + 1, last))
    if _stored_head().number < head.number:
        return Verification(head, _("The stored head was set back, so no record can be appended."))
    return Verification(head)


def _contradicted(head: Head, marks: list[Head]) -> bool:
    return any(mark.number == head.number and mark.digest != head.digest for mark in marks)


def _rewritten(number: int) -> str:
    return _("Record %(number)d is not the one that the head names. The trail was cut and written anew.") % {
        "number": number
    }


def _stored_head() -> Head:
    return Head(*AuditHead.objects.values_list("number", "digest").first() or ())


def follows(entry: AuditRecord, previous: str) -> bool:
    try:
        return digest(entry, previous) == entry.digest
    except (AttributeError, TypeError):  # SQLite lets any column hold a value of any type
        return False


def _missing(first: int, last: int) -> str:
    if first == last:
        return _("Record %(number)d is missing.") % {"number": first}
    return _("Records %(first)d to %(last)d are missing.") % {"first": first, "last": last}


def _altered(entry: AuditRecord, later: Iterator[AuditRecord]) -> str:
    """An edit breaks one link, or two. Another key breaks them all."""
    links = [follows(after, before.digest) for before, after in pairwise([entry, *islice(later, 3)])]
    if any(links) or (entry.number > 1 and len(links) < 2):
        return _("Record %(number)d was altered.") % {"number": entry.number}
    message = _(
        "Record %(number)d does not match, nor do those after it. They were altered, or written under another "
        "secret key: check STEWARD_SECRET_KEY, or the file secret_key in STEWARD_HOME."
    )
    return message % {"number": entry.number}
