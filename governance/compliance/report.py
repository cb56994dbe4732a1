"""The report as one person may read it. Opening it goes on record."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, Literal, get_args

from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import NotFound
from catalog.models.schema import MART_STORE
from governance import audit
from governance.actors import Actor, require_role
from governance.compliance import sections
from governance.mart_access import built_marts
from governance.models import AuditRecord, Role
from governance.periods import Period

Section = Literal["access", "reads", "unreviewed"]
SECTIONS: tuple[Section, ...] = get_args(Section)
_ROWS = {"access": sections.Exposure, "reads": sections.Reading, "unreviewed": sections.Unreviewed}


@dataclass(frozen=True)
class Report:
    actor: Actor
    period: Period  # of the reads; access and what is unreviewed are as they stand now
    sources: sections.Sources
    everywhere: bool  # sources and marts that have been deleted too
    search: str

    def rows(self, section: Section) -> Sequence[sections.Place]:
        found: Sequence[sections.Place]
        if section == "access":
            found = sections.exposures(self.sources)
        elif section == "reads":
            found = sections.readings(self.sources, self.period, everywhere=self.everywhere)
        else:
            found = sections.unreviewed(self.actor, self.sources)
        words = self.search.casefold().split()
        return [row for row in found if all(word in _names(row) for word in words)]

    def table(self, section: Section, rows: Sequence[sections.Place]) -> tuple[list[str], list[list[Any]]]:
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
    return len({each.user for each in sections.exposures(_covered(actor)) if each.sees == "clear"})


def _covered(actor: Actor, source: str = "") -> sections.Sources:
    """The actor's sources, or the one named, and the mart store with only the marts that were built from those."""
    catalog, own = (
        snapshot.current(),
        set(actor.stewarded_sources().exclude(name=MART_STORE).values_list("pk", flat=True)),
    )
    sources = {each.id: each for name, each in catalog.sources.items() if each.id in own and source in ("", name)}
    if sources and (store := catalog.sources.get(MART_STORE)):
        inputs = {str(pk) for each in sources.values() for pk in each.tables}
        made = {mart.table_id for mart in built_marts(catalog) if not inputs.isdisjoint(mart.exposure["inputs"])}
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


def _names(row: sections.Place) -> str:
    return f"{row.source}.{row.table}.{row.column} {getattr(row, 'user', '')}".casefold()


def _cell(value: object) -> object:
    return timezone.localtime(value).isoformat(timespec="seconds") if isinstance(value, datetime) else value
