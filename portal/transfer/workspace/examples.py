"""The `examples` section, and `example_threshold`."""

from catalog.models.knowledge import tidy
from fewshot.examples import services as examples
from fewshot.models import Example, ExampleSettings
from portal.transfer.workspace.lookup import Index, at, fold
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import ExampleEntry, Workspace


def apply_examples(run: Run, workspace: Workspace) -> None:
    run.each("examples", workspace.examples, _apply_example)
    settings = ExampleSettings.current()
    if workspace.example_threshold not in (None, settings.threshold):
        with at("example_threshold"):
            run.save(settings, {"threshold": workspace.example_threshold})


def _apply_example(run: Run, entry: ExampleEntry) -> None:
    source, question = run.sources.get(entry.source, "source"), tidy(entry.question)
    run.define((Example, source, fold(question)), "question")
    known = Index((each.question, each) for each in source.examples.filter(question__iexact=question))
    example = known.find(question, "question") or Example(source=source)
    example.question, example.sql, example.note = question, entry.sql, entry.note
    example.portable = entry.given("portable").get("portable", example.portable)
    examples.import_example(run.actor, example, entry.state)
