"""An example as one user may see it, for one entity if it guides several.

Each process caches the examples for as long as their source's `SourceInfo` lives. Any change replaces that.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from sqlglot import exp

from catalog.engines import dialect_of, spelling_of
from catalog.errors import StewardError
from catalog.info import EntityInfo, SourceInfo, TableInfo, derived
from catalog.search.names import NameIndex
from catalog.sql.tokens import Edit
from catalog.text.normalize import squeeze
from fewshot.examples.analysis import PERSONAL, Naming, SqlAnalysis, read_sql
from fewshot.models import Example
from governance.access import Access
from governance.guard.policy import Restriction
from governance.pii.detector import redact
from governance.runtime.links import Link


@dataclass(frozen=True, eq=False)
class ExampleInfo:
    id: int
    source: SourceInfo  # all of it
    question: str
    note: str
    state: str
    analysis: SqlAnalysis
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
    analysis = read_sql(example.sql, source)
    owners = {pk: [each for each in source.entities if pk in each.tables.values()] for pk in analysis.columns}
    # A table that several entities share tells nothing of which one the example is about.
    entities = tuple(dict.fromkeys(found[0] for found in owners.values() if len(found) == 1))
    roles = {}
    if example.portable and len(entities) == 1 and _is_general(example, analysis, source, entities[0]):
        roles = {pk: role for role, pk in entities[0].tables.items() if pk in analysis.columns}
    return ExampleInfo(example.pk, source, example.question, example.note, example.state, analysis, entities, roles)


@derived(maxsize=256)
def entity_names(source: SourceInfo) -> NameIndex[EntityInfo]:
    return NameIndex((name, entity) for entity in source.entities for name in entity.names)


def any_of(names: Iterable[str]) -> re.Pattern[str]:
    """Match them however they are spaced, and as parts of an identifier too."""
    spellings = (r"\s*".join(map(re.escape, name.replace(" ", ""))) for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"(?<![a-z0-9])(?:{'|'.join(spellings)})(?![a-z0-9])", re.IGNORECASE)


def _is_general(example: Example, analysis: SqlAnalysis, source: SourceInfo, entity: EntityInfo) -> bool:
    """Whether renaming its tables, and the entity in its prose, leaves nothing that is about one entity."""
    rest = analysis.sql([Edit(naming.start, naming.end, "_") for naming in analysis.namings])
    tables = [source.tables[pk] for role, pk in entity.tables.items() if pk in source.tables]
    own = [source.short_name(table) for table in tables if table.name.casefold() not in entity.tables]
    if any_of([*entity.names, *own]).search(rest):
        return False
    mentions = entity_names(source).mentions(f"{example.question} {example.note} {rest}")
    return all(entity in mention.items for mention in mentions)


class ExclusionReason(TextChoices):
    """Why an example is left out of a prompt."""

    DRAFT = "draft", _("It is a draft.")
    SUSPENDED = "suspended", _("A schema change took it out of use, until a steward reviews it.")
    RETIRED = "retired", _("It is retired.")
    BROKEN = "broken", _("It names a table or a column that has left the source.")
    HIDDEN = "hidden", _("Your grants do not show all that it reads.")
    VALUES = "values", _("It holds values from rows or columns that you do not see in full.")
    OTHER_SOURCE = "other_source", _("It is for another source.")
    OTHER_ENTITY = "other_entity", _("It is about another entity, and cannot be applied to this one.")
    UNLIKE = "unlike", _("Its similarity is below the threshold.")
    CEILING = "ceiling", _("It holds more than the model may be sent.")
    OUTRANKED = "outranked", _("Closer examples took every place.")
    NO_ROOM = "no_room", _("The prompt has no room for it.")


@dataclass(frozen=True)
class VisibleExample:
    id: int
    source: str
    question: str
    sql: str
    note: str
    entity: str  # the key of the one that it was applied to, if it has roles
    roles: Mapping[str, str]  # table name -> logical role
    tables: tuple[int, ...]
    needs: tuple[int, ...]  # the tables whose grants decide whether the user sees it
    level: int
    has_values: bool
    redacted: bool  # its SQL has lost a personal value, so running it would find nothing

    @property
    def link(self) -> str:
        return Link.EXAMPLE.to(self.id, self.entity)


def show(access: Access, example: ExampleInfo, wanted: list[EntityInfo]) -> VisibleExample | ExclusionReason:
    """Apply it to the first of the `wanted` entities that it can be, or with none wanted, to its own or any."""
    if example.source.name not in access.policies:
        return ExclusionReason.HIDDEN
    keys = [entity.key for entity in wanted]
    if not example.roles:
        if keys and not {entity.key for entity in example.entities} <= set(keys):
            return ExclusionReason.OTHER_ENTITY
        return _show(access, example, None)
    origin = example.entities[0]
    known = {each.key: each for each in access.sources[example.source.name].entities if each.kind == origin.kind}
    outcome: VisibleExample | ExclusionReason = ExclusionReason.OTHER_ENTITY if keys else ExclusionReason.HIDDEN
    keys = keys or [origin.key, *(key for key, entity in known.items() if entity.supported)]
    for key in (key for key in keys if key in known):
        if isinstance(outcome := _show(access, example, known[key]), VisibleExample):
            break
    return outcome


def _show(access: Access, example: ExampleInfo, target: EntityInfo | None) -> VisibleExample | ExclusionReason:
    analysis, source = example.analysis, access.sources[example.source.name]
    moved = {pk: target.tables.get(role) for pk, role in example.roles.items()} if target else {}
    level, places = analysis.level, {}
    for pk, names in analysis.columns.items():
        table = source.tables.get(moved.get(pk, pk) or 0)
        columns = [column for name in names if table and (column := table.find_column(name))]
        if table is None or len(columns) < len(names) or not access.clearance.covers(level):
            return ExclusionReason.HIDDEN
        places[pk] = table.id
        level = max(level, table.level, *(column.level for column in columns))

    # Its constants come from its own tables, and are read as being about the target's: both must be in full view.
    for pk, place in places.items():
        for seen in (pk, place):
            found = access.restriction(seen, _spelt(source.tables.get(seen), analysis.computed.get(pk, ())))
            if analysis.has_values and found & (Restriction.HIDDEN | Restriction.FILTERED):
                return ExclusionReason.VALUES
            if analysis.has_constants and Restriction.MASKED in found:
                return ExclusionReason.VALUES

    renamed = (naming for naming in analysis.namings if places[naming.table_id] != naming.table_id)
    sql = analysis.sql([_rename(naming, source, places[naming.table_id]) for naming in renamed])
    return VisibleExample(
        id=example.id,
        source=source.name,
        question=_prose(example.question, example, target, source),
        sql=redact(sql),
        note=_prose(example.note, example, target, source),
        entity=target.key if target else "",
        roles={source.short_name(source.tables[places[pk]]): role for pk, role in example.roles.items()},
        tables=tuple(places.values()),
        needs=(*places.values(), *(places if analysis.has_values else ())),
        level=level,
        has_values=analysis.has_values,
        redacted=bool(analysis.personal) or redact(sql) != sql,
    )


def _spelt(table: TableInfo | None, names: Iterable[str]) -> list[str]:
    """Another entity's table may spell the same columns in another case."""
    return [column.name if table and (column := table.find_column(name)) else name for name in names]


def _rename(naming: Naming, source: SourceInfo, table_id: int) -> Edit:
    table, dialect = source.tables[table_id], dialect_of(source).name
    is_bare = naming.qualifier or table.schema == source.default_schema
    schema = [] if is_bare else spelling_of(source).schema_parts(table.schema)
    parts = (exp.to_identifier(part).sql(dialect, identify=not part.islower()) for part in [*schema, table.name])
    return Edit(naming.start, naming.end, ".".join(parts))


def without_personal_values(text: str, example: ExampleInfo) -> str:
    values = [value for value in example.analysis.personal.values() if len(value) > 1]
    return any_of(values).sub(PERSONAL, redact(text)) if values else redact(text)


def _prose(text: str, example: ExampleInfo, target: EntityInfo | None, source: SourceInfo) -> str:
    text = without_personal_values(text, example)
    if target is None or target.key == (origin := example.entities[0]).key:
        return text
    swaps = dict.fromkeys(origin.names, target.name)
    for role, pk in origin.tables.items():
        if table := example.source.tables.get(pk):
            twin = source.tables.get(target.tables.get(role, 0))
            swaps[table.name] = twin.name if twin else role
    squeezed = {squeeze(name): new for name, new in swaps.items()}
    return any_of(swaps).sub(lambda found: squeezed.get(squeeze(found[0]), target.name), text)
