"""Who may read which records, and reading very many of them."""

from collections.abc import Iterator, Mapping

from django.db.models import CharField, Q, QuerySet
from django.db.models.functions import Cast

from catalog.fields import Level
from catalog.models import Document, Term
from governance import curation
from governance.actors import Actor, require_role
from governance.audit.events import Event
from governance.audit.showing import Showing
from governance.audit.trail import record
from governance.models import AuditRecord, Role

BATCH = 1000
EXPORTED = [field.name for field in AuditRecord._meta.concrete_fields]
COLUMNS = [*EXPORTED, "withheld"]


def visible_records(actor: Actor) -> QuerySet[AuditRecord]:
    """As they are stored: pass each through `Showing`, and search with it."""
    require_role(actor, Role.STEWARD)
    if actor.has_role(Role.ADMIN):
        return AuditRecord.objects.all()
    own = Q(actor=actor.user.username, at__gte=actor.user.date_joined)  # the name may once have been someone else's
    common = _common(Term) | _common(Document)
    records = AuditRecord.objects.filter(own | Q(source_id__in=actor.stewarded_sources()) | common)
    for model in (Term, Document):  # their records quote them, and their level may have been raised since
        shown = curation.visible(actor, model).values(pk_text=Cast("pk", CharField()))
        records = records.exclude(Q(object_type=model._meta.label_lower) & ~Q(object_id__in=shown))
    return records


def _common(model: type[Term | Document]) -> Q:
    """The records of those that every steward curates, and always has: of no source, and not above `internal`."""
    of_model = Q(object_type=model._meta.label_lower)
    # Inside a text a quotation mark is escaped, so these match only the fields themselves.
    once_narrower = Q(source_id__isnull=False) | Q(details__contains='"source": "')
    for level in (Level.CONFIDENTIAL, Level.RESTRICTED):
        once_narrower |= Q(details__contains=f'"level": "{level.name.lower()}"')
    now = model.objects.filter(source=None, level__lte=Level.INTERNAL).values(pk_text=Cast("pk", CharField()))
    ever = AuditRecord.objects.filter(of_model, once_narrower).values("object_id")
    return of_model & Q(object_id__in=now) & ~Q(object_id__in=ever)


def export(actor: Actor, records: QuerySet[AuditRecord], filters: Mapping[str, str]) -> Iterator[list[list[object]]]:
    """Record the export now, and return batches of rows under `COLUMNS`, oldest first, up to that record."""
    entry, shown = record(actor, Event.TRAIL_EXPORTED, filters=filters), Showing(actor).record
    return ([_row(shown(each)) for each in batch] for batch in batches(records.filter(number__lt=entry.number)))


def _row(entry: AuditRecord) -> list[object]:
    return [entry.at.isoformat(timespec="microseconds") if name == "at" else getattr(entry, name) for name in COLUMNS]


def batches(records: QuerySet[AuditRecord]) -> Iterator[list[AuditRecord]]:
    """Oldest first. A query each, so that no cursor stays open while the reader takes its time."""
    records = rest = records.order_by("number")
    while batch := list(rest[:BATCH]):
        yield batch
        rest = records.filter(number__gt=batch[-1].number)
