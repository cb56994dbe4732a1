"""The `glossary` section."""

from catalog.models import Term
from catalog.models.knowledge import tidy
from portal.transfer.workspace.lookup import Index, fold
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import TermEntry


def apply_term(run: Run, entry: TermEntry) -> None:
    source = run.sources.get(entry.source, "source") if entry.source else None
    name = tidy(entry.name)
    run.define((Term, source, fold(name)))
    known = Index((term.name, term) for term in Term.objects.filter(source=source, name__iexact=name))
    # A level or a state that is left out is kept: otherwise applying an old file would show a hidden term.
    values = entry.model_dump(exclude={"source", "level", "state"}) | entry.given("level", "state")
    run.save(known.find(name, "name") or Term(source=source), values)
