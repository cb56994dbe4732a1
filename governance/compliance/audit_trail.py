"""Who may read which records of the audit trail, and how much of each.

A search matches only what its user may see. The stored records never change.
"""

import copy
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from django.db.models import CharField, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast
from django.utils.translation import gettext as _

from catalog.errors import QueryFailed
from catalog.fields import Level
from catalog.info import SourceInfo
from catalog.models import Document, Term
from governance import curation
from governance.access.quoting import GAP, Redactor
from governance.actors import Actor, require_role
from governance.audit.events import Event
from governance.audit.trail import QUOTING, batches, record
from governance.models import AuditRecord, Role

# Details are withheld by their key, at any depth, so that a new event is covered if it uses the same names.
_SQL = ("sql", "gold_sql")
_PROSE = ("question", "note", "instructions", "q")  # the last is a search
_ARGUMENTS, _ROW_FILTER = "arguments", "rows"
_NAMING_ARGUMENTS = frozenset({"source", "catalog", "schema", "table", "column", "user", "event", "format"})
# Their names are questions, or describe a private query.
_NAMED_BY_QUESTION = (
    "fewshot.example",
    "fewshot.evaluationcase",
    "workbench.savedquery",
    "workbench.alert",
    "workbench.board",
)
_REQUEST = "governance.approvalrequest"
# Whoever changes, deletes or approves something need not have written it.
_QUOTES_OTHERS = frozenset(
    {Event.OBJECT_CHANGED, Event.OBJECT_DELETED, Event.APPROVAL_GRANTED, Event.APPROVAL_REJECTED}
    | {Event.APPROVAL_WITHDRAWN, Event.USE_SUSPENDED, Event.CHANGE_REVIEWED, Event.EVALUATION_STARTED}
)
_QUOTED = re.compile(r"""(?s)(?<![A-Za-z])'.*|["“‘].*""")
_KEYS = (*_SQL, *_PROSE, _ARGUMENTS, _ROW_FILTER)
_MAY_QUOTE = Q(
    *(Q(details__contains=f'"{key}": ') for key in _KEYS),
    Q(object_type__in=[*_NAMED_BY_QUESTION, _REQUEST]),
    Q(event=Event.REQUEST_REFUSED),
    _connector=Q.OR,
)


class Showing:
    def __init__(self, actor: Actor) -> None:
        self._actor, self._redactor = actor, Redactor(actor)
        self._texts = lru_cache(maxsize=4096)(self._without_data)  # most queries are run many times

    def record(self, record: AuditRecord) -> AuditRecord:
        """Return a copy with `withheld` set if it lacks something, so that its hash does not cover its text."""
        shown = copy.copy(record)
        user = self._actor.user
        own = record.actor == user.username and record.at >= user.date_joined
        if not own or record.event in _QUOTES_OTHERS or f'"{QUOTING}": true' in record.details:
            shown.object_name, shown.details = self._texts(
                record.event, record.source_id, record.object_type, record.object_name, record.details
            )
        shown.withheld = (shown.object_name, shown.details) != (record.object_name, record.details)
        return shown

    def search(self, records: QuerySet[AuditRecord], words: Iterable[str]) -> QuerySet[AuditRecord]:
        """Keep those that have every word as they are shown: a match on the stored text would confirm a guess."""
        in_text = Q()
        words = list(words)
        for word in words:
            if "\0" in word:
                return records.none()
            in_text |= (text := Q(object_name__icontains=word) | Q(details__icontains=word))
            records = records.filter(text | Q(actor__icontains=word) | Q(request_id__iexact=word))
        doubtful = records.filter(_MAY_QUOTE, in_text).order_by().iterator() if words else ()
        unseen = ", ".join(str(each.number) for each in doubtful if not _has(self.record(each), words))
        # Written out, as there can be more than SQLite takes parameters.
        return records.exclude(number__in=RawSQL(unseen, ())) if unseen else records

    def _without_data(
        self, event: str, source_id: int | None, object_type: str, name: str, text: str
    ) -> tuple[str, str]:
        redactor, details = self._redactor, json.loads(text)
        source = redactor.source(next(iter(_found(details, "source")), source_id))
        if self._sees(details, source, source_id):
            return name, text
        request = object_type == _REQUEST and details.get("kind", "example") == "example"
        by_question = object_type in _NAMED_BY_QUESTION or request
        shown = self._value(details, source, object_type, (*_PROSE, "name", "reason") if by_question else _PROSE)
        if event == Event.REQUEST_REFUSED:
            shown["reason"] = _refusal(details)
        if by_question:
            name = redactor.without_values(name, source)
        return name, text if shown == details else json.dumps(shown, ensure_ascii=False)

    def _sees(self, details: dict[str, Any], source: SourceInfo | None, source_id: int | None) -> bool:
        if source_id is not None and not (source and source.id == source_id):
            return False  # it was deleted, and another may have its name
        if source and "sql" in details and (names := details.get("tables")):
            return self._redactor.sees_tables([table.id if (table := source.find_table(n)) else 0 for n in names])
        if queries := [sql for key in _SQL for sql in _found(details, key)]:
            return all(self._redactor.sees_constants(sql, source) for sql in queries)
        return self._redactor.sees_source(source)

    def _value(self, value: Any, source: SourceInfo | None, object_type: str, prose: Collection[str]) -> Any:
        if not isinstance(value, dict):
            return value
        shown = {}
        for key, item in value.items():
            # Admins write grants, and read them in full on their own pages.
            row_filter = (key, object_type) == (_ROW_FILTER, "governance.grant")
            if key in _SQL or (row_filter and not self._actor.has_role(Role.ADMIN)):
                shown[key] = _each_text(item, lambda sql: self._redactor.without_constants(sql, source))
            elif key in prose:
                shown[key] = _each_text(item, lambda text: self._redactor.without_values(text, source))
            elif key == _ARGUMENTS and isinstance(item, dict):
                shown[key] = self._value(item, source, object_type, item.keys() - _NAMING_ARGUMENTS)
            else:
                shown[key] = self._value(item, source, object_type, prose)
        return shown


def withheld_notice() -> str:
    return _("Values are shown as “…”, because your own grants do not show all of the tables that they come from.")


def _found(value: Any, key: str) -> list[str]:
    """The texts under that key, at any depth."""
    if not isinstance(value, dict):
        return []
    here = value.get(key)
    texts = [each for each in (here if isinstance(here, list) else [here]) if isinstance(each, str) and each]
    return texts + [text for item in value.values() for text in _found(item, key)]


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [_each_text(item, change) for item in value]
        case dict():
            return {change(key): _each_text(item, change) for key, item in value.items()}
    return value


def _refusal(details: dict[str, Any]) -> str:
    """An error about SQL quotes it after a colon, and others quote what was typed."""
    reason: str = details["reason"]
    if details["code"] == QueryFailed.code:
        return GAP
    if "sql" in reason.casefold():
        reason = re.sub(r"(?s)(?<=: ).*", GAP, reason)
    return _QUOTED.sub(GAP, reason)


def _has(record: AuditRecord, words: list[str]) -> bool:
    text = "\0".join([record.actor, record.request_id, record.object_name, record.details]).casefold()
    return all(word.casefold() in text for word in words)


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
