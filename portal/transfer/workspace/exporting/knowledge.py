"""The `glossary`, `documents` and `examples` sections."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from catalog.models import Document, Term
from fewshot.examples.services import described
from fewshot.models import Example, ExampleSettings
from portal.transfer.workspace.exporting.entries import Entry, Export, filled, level_name, name_in_source
from portal.transfer.workspace.lookup import fold


def glossary(export: Export) -> Iterator[Entry]:
    for term in export.sound(Term.objects.select_related("source").order_by("name", "source__name"), name_in_source):
        yield filled(
            name=term.name,
            synonyms=term.synonyms,
            definition=term.definition,
            source=term.source and term.source.name,
            tables=term.tables,
            columns=term.columns,
            condition=term.condition,
            owner=term.owner,
            state=term.state,
            level=level_name(term.level),
        )


def documents(export: Export) -> Iterator[Entry]:
    found = Document.objects.select_related("source").order_by("title", "source__name")
    for document in export.sound(found, lambda document: (document.source, fold(document.title))):
        yield filled(
            title=document.title,
            description=document.description,
            source=document.source and document.source.name,
            level=level_name(document.level),
            text=document.text,
        )


def examples(export: Export) -> Iterator[Entry]:
    found = Example.objects.select_related("source").order_by("source__name", "question")
    for example in export.sound(found, lambda example: (example.source, fold(example.question))):
        if described(example) is None:
            export.leave_out(example, _("Its SQL reads what is no longer in the source."))
            continue
        if example.state == Example.State.SUSPENDED:
            export.leave_out(example, _("A schema change took it out of use."))
            continue
        keys = ("question", "sql", "note", "portable", "state")
        yield filled(source=example.source.name, **{key: getattr(example, key) for key in keys})


def example_threshold(export: Export) -> float:
    return ExampleSettings.current().threshold
