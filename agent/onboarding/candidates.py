"""The joins, dimensions and metrics that one table suggests, each with the names that it could have."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from django.utils.translation import gettext as _

from agent.nlq.lexicon import WORDS
from agent.onboarding.figures import Figure, figures_of
from agent.onboarding.join_paths import role_of
from catalog.engines import ENGINES
from catalog.engines.base import quote_name
from catalog.info import ColumnInfo, JoinInfo, SourceInfo, TableInfo
from catalog.search import schema_names
from catalog.search.schema_names import (
    Shape,
    Shapes,
    Words,
    is_korean,
    meanings,
    qualified,
    senses,
    synonyms,
    translated,
    words_of,
    written,
)
from catalog.semantic.joins import routes_from
from catalog.sql.types import DATED
from catalog.text.normalize import plural, spell
from governance.access.policies import digest

JOIN, DIMENSION, METRIC = "join", "dimension", "metric"
_VAGUE = [[word] for word in ("total", "amount", "count", "type", "kind", "level", "flag", "source", "result")]
BUYERS = {"customer", "client", "buyer", "member", "user", "guest", "subscriber"}
LOCAL = {"city", "state", "province", "district", "region"}


@dataclass
class Proposal:
    kind: str
    table: TableInfo
    definition: str  # a join in words, a dimension's column or expression, or a metric's aggregate
    name: str = ""
    synonyms: list[str] = field(default_factory=list)
    caution: str = ""  # what to check first
    useful: bool = True  # whether most people would ask for it
    join: JoinInfo | None = None  # the join itself, or the one that leads to a metric's date
    key_column: str = ""
    via: tuple[str, ...] = ()
    date: tuple[TableInfo, str] | None = None
    figure: Figure | None = None
    date_matters: bool = False  # a head count and new arrivals differ only in having a date
    # Names, each with its translation, plainest first. `plain` comes before them, if no other proposal wants it.
    wordings: Sequence[Sequence[str]] = ()
    plain: Sequence[str] = ()
    aliases: Sequence[str] = ()  # further synonyms
    plain_aliases: Sequence[str] = ()  # those that go with the plain name
    preferred: bool = False  # it has the plain name as a synonym, even if others want it

    @property
    def id(self) -> str:
        """The same for as long as it means the same, whatever else is accepted."""
        date = self.date and (self.date[0].id, self.date[1])
        return f"{self.table.id}-{digest([self.kind, self.definition, self.key_column, date, *self.via])[:12]}"

    @property
    def date_column(self) -> str:
        return f"{self.date[0].name}.{self.date[1]}" if self.date else ""

    @property
    def ticked(self) -> bool:
        return self.useful and not self.caution


def candidates_of(source: SourceInfo, shapes: Shapes, table_id: int) -> list[Proposal]:
    shape = shapes.of[table_id]
    guessed = list(shapes.guessed_joins(shape))
    found = []
    for join in guessed:
        twice = _("These tables are joined in another way already. Questions that could take either are not certified.")
        caution = twice if _ways(source, shapes, join, guessed=False) > 1 else ""
        found.append(Proposal(JOIN, shape.table, join_in_words(source, join), caution=caution, join=join))
    joins = [*shapes.declared.get(table_id, ()), *guessed]
    referring = {name for join in joins for name in join.columns}
    free = [column for column in shape.words if column.name not in referring]
    in_full = words_of(source.short_name(shape.table))
    nouns = [
        in_full if shapes.has_namesake(shape) else shape.noun,
        words_of(f"{shape.table.schema} {shape.table.name}"),
    ]
    found += _dimensions(source, shapes, shape, free, nouns)

    date, way, sureness = _date(source, shapes, shape, joins)
    dated = Proposal(METRIC, shape.table, "COUNT(*)", date=date, join=way if way in guessed else None)
    # A table of things that stay is dated only if it lists them again for each day.
    lasting = shape.is_lasting and not (sureness == schema_names.PLAIN_DATE and len(shape.key) != 1)
    metric = replace(dated, date=None, join=None) if lasting else dated
    figures = figures_of(shape, [column for column in free if not column.primary_key])
    is_lookup = not figures and (shape.noun[-1].sense == "category" or spell(written(shape.noun)).text in WORDS)
    is_link = len(joins) > 1 and all(column.kind in DATED for column in free) and shape.noun[-1].sense != "event"
    if not is_lookup and not is_link:
        others = [
            other
            for other in other_names(nouns[0])
            if meanings(words_of(other)) == meanings(shape.noun) or not shapes.is_a_noun(words_of(other))
        ]
        names, aliases = [_counting(bilingual(noun), lasting) for noun in nouns], _counting(others, lasting)
        count = replace(metric, wordings=names, aliases=aliases, useful=not _is_minor(shape, joins, free))
        if shape.noun[-1].english in ("employee", "staff"):
            count.aliases = [*count.aliases, "headcount", "인원수"]
        found.append(count)
        if lasting and sureness >= schema_names.STRONG_DATE and sureness != schema_names.PLAIN_DATE:
            count.date_matters = True
            found.append(replace(count, date=date, wordings=[_arriving(bilingual(noun)) for noun in nouns], aliases=()))
            found[-1].aliases = _arriving(others) + ["signups", "가입자 수"] * (shape.noun[-1].english in BUYERS)
    for figure in figures:
        each = replace(metric, definition=figure.sql, figure=figure, caution=figure.caution, useful=figure.useful)
        averaged = figure.sql.startswith("AVG")
        found.append(_worded(each, figure.words, nouns, averaged=averaged, vague=meanings(figure.words) in _VAGUE))
    if table_id in shapes.copies:  # it mostly repeats other tables, so it is offered only for the sake of its sums
        summed = shape.table.is_view and any(figure.sql.startswith("SUM") for figure in figures)
        return [replace(each, useful=False, plain=()) for each in found if summed and each.definition != "COUNT(*)"]
    return found


def _is_minor(shape: Shape, joins: list[JoinInfo], free: list[ColumnInfo]) -> bool:
    """Few people count the lines of orders, addresses, snapshots, or a table that holds little but its key."""
    bare = not joins and len(free) < 3 and not shape.is_lasting and shape.noun[-1].sense != "event"
    is_line = shape.noun[-1].sense == "part" and bool(joins)
    return bare or is_line or shape.noun[-1].sense == "private" or bool(senses(shape.noun) & {"repeated", "level"})


def _dimensions(
    source: SourceInfo, shapes: Shapes, shape: Shape, free: list[ColumnInfo], nouns: list[Words]
) -> Iterator[Proposal]:
    label, parts = schema_names.label_of(shape), schema_names.name_parts(shape)
    if label or parts:
        key = shape.key[0].name if len(shape.key) == 1 and shape.key[0] is not label else ""
        wordings = [
            bilingual(nouns[0]),
            bilingual(qualified(nouns[1], shape.words[label] if label else words_of("name"))),
        ]
        aliases = [*other_names(nouns[0]), *_roles(source, shapes, shape)]
        definition = label.name if label else _full_name(source, parts)
        yield Proposal(DIMENSION, shape.table, definition, key_column=key, wordings=wordings, aliases=aliases)
    for column in free:
        words = shape.words[column]
        if shape.holds_people and meanings(words) == ["title"]:
            words = words_of("job title")
        if column is not label and schema_names.is_category(column, words):
            buyers, repeats = shape.noun[-1].english in BUYERS, shapes.is_a_noun(words)
            local = words[-1].english in LOCAL and (words[0].sense == "role" or (repeats and not buyers))
            each = Proposal(DIMENSION, shape.table, column.name, useful=not local, preferred=buyers)
            yield _worded(each, words, nouns, vague=repeats or meanings(words) in _VAGUE)


def _full_name(source: SourceInfo, parts: list[ColumnInfo]) -> str:
    first, last = (f"COALESCE({quote_name(c.name)}, '')" if c.nullable else quote_name(c.name) for c in parts)
    name = ENGINES[source.engine].spelling.concat([first, "' '", last])
    return f"TRIM({name})" if any(column.nullable for column in parts) else name


def _roles(source: SourceInfo, shapes: Shapes, shape: Shape) -> list[str]:
    """If the only reference to employees is `support_rep_id`, "by support rep" means by employee."""
    joins = [join for join in source.joins if join.target_id == shape.table.id != join.table_id]
    if len(joins) != 1 or not shape.holds_people or joins[0].table_id not in shapes.of:
        return []
    role = role_of(shapes, joins[0])
    return [*bilingual(role), *other_names(role)] if role and "role" not in senses(role) else []


def _worded(proposal: Proposal, words: Words, nouns: list[Words], *, vague: bool, averaged: bool = False) -> Proposal:
    """Name it after its table and column, and let it ask for the column's name alone unless that is `vague`."""

    def worded(texts: list[str]) -> list[str]:
        return [f"평균 {text}" if is_korean(text) else f"average {text}" for text in texts] if averaged else texts

    words = tuple(word for word in words if word.english != "average") or words
    proposal.wordings = [worded(bilingual(qualified(noun, words))) for noun in nouns]
    if not vague:
        others = other_names(words)
        proposal.plain, proposal.plain_aliases = worded(bilingual(words)), worded(others)
        pairs = [(noun, name) for noun in bilingual(nouns[0]) for name in [*bilingual(words), *others]]
        named = [f"{noun} {name}" for noun, name in pairs if is_korean(noun) == is_korean(name) and noun not in name]
        proposal.aliases = worded(named) if averaged or proposal.kind == DIMENSION else ()
    return proposal


def other_names(words: Words) -> list[str]:
    return synonyms(" ".join(meanings(words)))


def join_in_words(source: SourceInfo, join: JoinInfo) -> str:
    ends = ((join.table_id, join.columns), (join.target_id, join.target_columns))
    return " → ".join(f"{source.short_name(source.tables[pk])}({', '.join(names)})" for pk, names in ends)


def _date(
    source: SourceInfo, shapes: Shapes, shape: Shape, joins: list[JoinInfo]
) -> tuple[tuple[TableInfo, str] | None, JoinInfo | None, int]:
    """A line takes the date of its invoice, but an order never takes that of its customer."""
    own, sureness = schema_names.date_of(shape)
    if sureness < schema_names.STRONG_DATE and shape.noun[-1].sense == "part":
        parents = [(join, shapes.of[join.target_id]) for join in joins]
        named = [pair for pair in parents if meanings(pair[1].noun) == meanings(shape.noun[:-1])]
        dates = [(join, parent, *schema_names.date_of(parent)) for join, parent in named or parents]
        sure = [each for each in dates if each[3] > (0 if named else schema_names.STRONG_DATE)]
        if len(sure) == 1:
            join, parent, column, _sureness = sure[0]
            if column and _ways(source, shapes, join, guessed=True) == 1:
                return (parent.table, column.name), join, 0
    return ((shape.table, own.name) if own else None), None, sureness


def _ways(source: SourceInfo, shapes: Shapes, join: JoinInfo, *, guessed: bool) -> int:
    """Count the routes between its two tables, along itself and the joins that exist or, if `guessed`, are proposed."""
    tables, joins = [join.table_id], []
    for table_id in tables:  # it grows as tables are reached
        leaving = [*shapes.declared.get(table_id, ()), *(shapes.guessed_joins(shapes.of[table_id]) if guessed else ())]
        tables += {each.target_id for each in leaving} - {*tables}
        joins += leaving
    return len(routes_from(replace(source, joins=(join, *joins)), join.table_id).get(join.target_id, ()))


def bilingual(words: Words) -> list[str]:
    return list(filter(None, [written(words), translated(words)]))


def _counting(nouns: list[str], lasting: bool) -> list[str]:
    def ways(noun: str) -> list[str]:
        if is_korean(noun):
            return [f"{noun} 수", *[f"{noun} 건수"] * (not lasting)]  # 건 counts events
        # "Suppliers in Japan" asks for a list of them, and `payments received` has no plural.
        pluralizes = not lasting and not re.search(r"[^s]s |(ed|ly)$", noun)
        return [f"{noun} count", *[plural(noun)] * pluralizes]

    return [name for noun in nouns for name in ways(noun)]


def _arriving(nouns: list[str]) -> list[str]:
    ways = {True: ["신규 {0} 수", "신규 {0}"], False: ["new {1}", "new {0} count"]}
    return [way.format(noun, plural(noun)) for noun in nouns for way in ways[is_korean(noun)]]
