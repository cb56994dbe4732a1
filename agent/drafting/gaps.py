"""What has no description or no synonyms yet, and is not waiting for any."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from catalog.folding import squeeze
from catalog.models import Column, Dimension, Metric, Source, Table, Term
from governance import curation, glossary
from governance.actors import Actor
from governance.models import ApprovalRequest

KIND = "model_draft"
Status = ApprovalRequest.Status


@dataclass(frozen=True)
class Subject:
    """A table or one of its columns."""

    name: str  # as a term links it
    stored: Table | Column
    level: int

    @property
    def description(self) -> str:
        """A comment in the source counts: a description would take its place."""
        return self.stored.description or self.stored.comment


def subjects_of(table: Table) -> Iterator[Subject]:
    if table.present:
        yield Subject(table.short_name, table, table.level)
        for column in table.columns.all():
            if column.present:
                yield Subject(f"{table.short_name}.{column.name}", column, max(table.level, column.level or 0))


class Curated:
    """What a source has already, as far as this steward can see."""

    def __init__(self, actor: Actor, source: Source) -> None:
        self.named: set[str] = set()  # subjects that have a term or a dimension
        self.words: set[str] = set()  # by `squeeze`; one word must not come to mean two things
        self.drafted: set[str] = set()
        self.source = source
        for term in curation.visible(actor, Term).filter(Q(source=source) | Q(source=None)):
            self._add(vars(term))
        for metric in Metric.objects.filter(table__source=source):
            self._add(vars(metric))
        for dimension in Dimension.objects.filter(column__table__source=source).select_related("column__table__source"):
            self._add(vars(dimension) | {"columns": [f"{dimension.column.table.short_name}.{dimension.column.name}"]})

    def with_requests(self) -> "Curated":
        """Count what is waiting for review too, and what an approved draft chose to leave alone."""
        requests = ApprovalRequest.objects.filter(source=self.source)
        for request in requests.filter(kind__in=[glossary.CREATE, glossary.UPDATE], status=Status.PENDING):
            self._add(request.payload)
        for request in requests.filter(kind=KIND, status__in=[Status.PENDING, Status.APPROVED]):
            self.drafted.update(request.payload["answered"])
            for words in request.after["synonyms"].values() if request.pending else ():
                self._add({"synonyms": words})
        return self

    def gaps(self, table: Table, ceiling: int) -> list[Subject]:
        return [
            each
            for each in subjects_of(table)
            if each.level <= ceiling
            and each.name not in self.drafted
            and not (each.description and each.name in self.named)
        ]

    def claim(self, subject: Subject, words: list[str]) -> list[str]:
        """Return those of the words that the subject can have. Nothing else can have them afterwards."""
        if subject.name in self.named:
            return []
        free = []
        for word in words:
            if squeeze(word) not in self.words:
                self.words.add(squeeze(word))
                free.append(word)
        return free

    def _add(self, fields: Mapping[str, Any]) -> None:
        self.words.update(map(squeeze, [fields.get("name", ""), *fields.get("synonyms", ())]))
        if not fields.get("condition"):  # such a term names some of a table's rows, not the table
            self.named.update(fields.get("columns") or fields.get("tables", ()))
