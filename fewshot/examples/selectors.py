"""An example as one user may see it, for one entity if it guides several."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import TextChoices
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from sqlglot import exp

from catalog.engines import ENGINES, spelling_of
from catalog.folding import squeeze
from catalog.info import EntityInfo, SourceInfo
from fewshot.library import ExampleInfo, any_of
from fewshot.reading import PERSONAL, Naming
from governance.access import Access
from governance.guard.tokens import Edit
from governance.pii.detector import redact


class Why(TextChoices):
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
class Shown:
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
        return reverse("example", args=[self.id], query={"entity": self.entity} if self.entity else None)


def show(access: Access, example: ExampleInfo, wanted: list[EntityInfo]) -> Shown | Why:
    """Apply it to the first of the `wanted` entities that it can be, or with none wanted, to its own or any."""
    if example.source.name not in access.policies:
        return Why.HIDDEN
    keys = [entity.key for entity in wanted]
    if not example.roles:
        if keys and not {entity.key for entity in example.entities} <= set(keys):
            return Why.OTHER_ENTITY
        return _show(access, example, None)
    origin = example.entities[0]
    known = {each.key: each for each in access.sources[example.source.name].entities if each.kind == origin.kind}
    outcome: Shown | Why = Why.OTHER_ENTITY if keys else Why.HIDDEN
    keys = keys or [origin.key, *(key for key, entity in known.items() if entity.supported)]
    for key in (key for key in keys if key in known):
        if isinstance(outcome := _show(access, example, known[key]), Shown):
            break
    return outcome


def _show(access: Access, example: ExampleInfo, target: EntityInfo | None) -> Shown | Why:
    reading, source = example.reading, access.sources[example.source.name]
    policy = access.policies[source.name]
    moved = {pk: target.tables.get(role) for pk, role in example.roles.items()} if target else {}
    level, places = reading.level, {}
    for pk, names in reading.columns.items():
        table = source.tables.get(moved.get(pk, pk) or 0)
        columns = [column for name in names if table and (column := table.find_column(name))]
        if table is None or len(columns) < len(names) or level > access.clearance:
            return Why.HIDDEN
        places[pk] = table.id
        level = max(level, table.level, *(column.level for column in columns))

    # Its constants come from its own tables, and are read as being about the target's: both must be in full view.
    for pk, place in places.items():
        computed = {name.casefold() for name in reading.computed.get(pk, ())}
        for seen in (policy.tables.get(pk), policy.tables[place]):
            present = {column.name.casefold() for column in seen.columns} if seen else set()
            if reading.has_values and (seen is None or seen.filtered or not computed <= present):
                return Why.VALUES
            if reading.has_constants and seen and computed & {name.casefold() for name in seen.masked}:
                return Why.VALUES

    renamed = (naming for naming in reading.namings if places[naming.table_id] != naming.table_id)
    sql = reading.sql([_rename(naming, source, places[naming.table_id]) for naming in renamed])
    return Shown(
        id=example.id,
        source=source.name,
        question=_prose(example.question, example, target, source),
        sql=redact(sql),
        note=_prose(example.note, example, target, source),
        entity=target.key if target else "",
        roles={source.short_name(source.tables[places[pk]]): role for pk, role in example.roles.items()},
        tables=tuple(places.values()),
        needs=(*places.values(), *(places if reading.has_values else ())),
        level=level,
        has_values=reading.has_values,
        redacted=bool(reading.personal) or redact(sql) != sql,
    )


def _rename(naming: Naming, source: SourceInfo, table_id: int) -> Edit:
    table, dialect = source.tables[table_id], ENGINES[source.engine].dialect
    is_bare = naming.qualifier or table.schema == source.default_schema
    schema = [] if is_bare else spelling_of(source).schema_parts(table.schema)
    parts = (exp.to_identifier(part).sql(dialect, identify=not part.islower()) for part in [*schema, table.name])
    return Edit(naming.start, naming.end, ".".join(parts))


def without_personal_values(text: str, example: ExampleInfo) -> str:
    values = [value for value in example.reading.personal.values() if len(value) > 1]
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
