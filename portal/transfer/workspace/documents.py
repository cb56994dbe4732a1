"""The `documents` section."""

from catalog.models import Document
from catalog.models.knowledge import tidy
from portal.transfer.workspace.lookup import Index, fold
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import DocumentEntry


def apply_document(run: Run, entry: DocumentEntry) -> None:
    source = run.sources.get(entry.source, "source") if entry.source else None
    title = tidy(entry.title)
    run.define((Document, source, fold(title)), "title")
    known = Index((each.title, each) for each in Document.objects.filter(source=source, title__iexact=title))
    # A level that is left out is kept: otherwise applying an old file would show a hidden document.
    values = entry.model_dump(exclude={"source", "level"}) | entry.given("level")
    run.save(known.find(title, "title") or Document(source=source), values)
