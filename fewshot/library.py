"""Each process's copy of the examples. It lives as long as its source's `SourceInfo`, which any change replaces."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace

from catalog.derived import derived
from catalog.errors import StewardError
from catalog.info import EntityInfo, SourceInfo
from catalog.search.names import NameIndex
from fewshot.models import Example
from fewshot.reading import Reading, read_sql
from governance.guard.tokens import Edit


@dataclass(frozen=True, eq=False)
class ExampleInfo:
    id: int
    source: SourceInfo  # all of it
    question: str
    note: str
    state: str
    reading: Reading
    entities: tuple[EntityInfo, ...]  # those whose own tables it reads
    roles: Mapping[int, str]  # table id -> logical role; empty unless it can guide SQL on other entities

    @property
    def named_roles(self) -> Mapping[str, str]:
        return {self.source.short_name(self.source.tables[pk]): role for pk, role in self.roles.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Supposing(SourceInfo):
    approved: Example


def with_approved(source: SourceInfo, example: Example) -> SourceInfo:
    """Return a copy of the source in which this example counts as approved."""
    return _Supposing(**{field.name: getattr(source, field.name) for field in fields(source)}, approved=example)


@derived(maxsize=256)
def examples_of(source: SourceInfo) -> Mapping[int, ExampleInfo]:
    """In every state, by id. One that names what has left the source is omitted: nobody can be said to see that."""
    found = {}
    for example in Example.objects.filter(source=source.id):
        with suppress(StewardError):
            found[example.pk] = describe(example, source)
    if isinstance(source, _Supposing):
        found[source.approved.pk] = replace(describe(source.approved, source), state=Example.State.APPROVED)
    return found


def describe(example: Example, source: SourceInfo) -> ExampleInfo:
    reading = read_sql(example.sql, source)
    owners = {pk: [each for each in source.entities if pk in each.tables.values()] for pk in reading.columns}
    # A table that several entities share tells nothing of which one the example is about.
    entities = tuple(dict.fromkeys(found[0] for found in owners.values() if len(found) == 1))
    roles = {}
    if example.portable and len(entities) == 1 and _is_general(example, reading, source, entities[0]):
        roles = {pk: role for role, pk in entities[0].tables.items() if pk in reading.columns}
    return ExampleInfo(example.pk, source, example.question, example.note, example.state, reading, entities, roles)


@derived(maxsize=256)
def entity_names(source: SourceInfo) -> NameIndex[EntityInfo]:
    return NameIndex((name, entity) for entity in source.entities for name in entity.names)


def any_of(names: Iterable[str]) -> re.Pattern[str]:
    """Match them however they are spaced, and as parts of an identifier too."""
    spellings = (r"\s*".join(map(re.escape, name.replace(" ", ""))) for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"(?<![a-z0-9])(?:{'|'.join(spellings)})(?![a-z0-9])", re.IGNORECASE)


def _is_general(example: Example, reading: Reading, source: SourceInfo, entity: EntityInfo) -> bool:
    """Whether renaming its tables, and the entity in its prose, leaves nothing that is about one entity."""
    rest = reading.sql([Edit(naming.start, naming.end, "_") for naming in reading.namings])
    tables = [source.tables[pk] for role, pk in entity.tables.items() if pk in source.tables]
    own = [source.short_name(table) for table in tables if table.name.casefold() not in entity.tables]
    if any_of([*entity.names, *own]).search(rest):
        return False
    mentions = entity_names(source).mentions(f"{example.question} {example.note} {rest}")
    return all(entity in mention.items for mention in mentions)
