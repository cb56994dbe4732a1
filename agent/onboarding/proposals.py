"""Proposes joins, dimensions and metrics from keys, types and names. It reads no rows and calls no model."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from django.utils.text import capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from agent.nlq.lexicon import WORDS
from agent.onboarding import schema_names
from agent.onboarding.schema_names import (
    Shape,
    Shapes,
    Words,
    is_korean,
    meanings,
    qualified,
    senses,
    shapes_of,
    translated,
    words_of,
    written,
)
from catalog.engines.base import quote_name
from catalog.info import DimensionInfo, JoinInfo, MetricInfo, SourceInfo, TableInfo
from catalog.semantic.joins import routes_from
from catalog.sql.types import NUMERIC
from catalog.text.normalize import plural, spell
from governance.access.policies import digest

TABLES_AT_ONCE = 50
JOIN, DIMENSION, METRIC = "join", "dimension", "metric"
_LONGEST_NAME = 100
_VAGUE = [[word] for word in ("total", "amount", "count", "type", "kind", "level", "flag", "source", "result")]


@dataclass
class Proposal:
    kind: str
    table: TableInfo
    definition: str  # a join in words, a dimension's column or a metric's aggregate
    name: str = ""
    synonyms: list[str] = field(default_factory=list)
    caution: str = ""  # what to check first; such a proposal is not ticked
    join: JoinInfo | None = None  # the join itself, or the one that leads to a metric's date
    key_column: str = ""
    date: tuple[TableInfo, str] | None = None
    wordings: Sequence[Sequence[str]] = ()  # names, each with its synonyms, plainest first

    @property
    def id(self) -> str:
        """The same for as long as it means the same, whatever else is accepted."""
        date = self.date and (self.date[0].id, self.date[1])
        return f"{self.table.id}-{digest([self.kind, self.definition, self.key_column, date])[:12]}"

    @property
    def date_column(self) -> str:
        return f"{self.date[0].name}.{self.date[1]}" if self.date else ""


def propose(source: SourceInfo, table_ids: Iterable[int], defined: set[tuple[int, str]]) -> list[Proposal]:
    """Return what these tables lack. `defined` holds the table id and `plain_sql` of each metric that exists.

    A small source is named as a whole, so that a plain name goes only to a column that alone has it. In a large one
    every name starts with its table's, and only the tables asked for are read.
    """
    shapes, wanted = shapes_of(source), set(table_ids) & source.tables.keys()
    small = len(source.tables) <= TABLES_AT_ONCE
    found = [each for pk in sorted(source.tables if small else wanted) for each in _of_table(source, shapes, pk)]
    shared = Counter(name_key(each.wordings[0][0]) for each in found if each.wordings)
    grouped = {(dimension.table_id, dimension.column) for dimension in source.dimensions}
    taken, new = names_in_use(source), []
    for each in found:
        if (each.table.id, each.definition) in grouped or (each.table.id, plain_sql(each.definition)) in defined:
            continue
        if len(each.wordings) > 2 and (not small or shared[name_key(each.wordings[0][0])] > 1):
            each.wordings = each.wordings[1:]
        if each.kind == JOIN or _give_name(each, taken):
            new.append(each)
    return [each for each in new if each.table.id in wanted]


def plain_sql(aggregate: str) -> str:
    return re.sub(r'[\s"`]|\w+"?\.(?=\D)', "", aggregate).casefold().replace("count(1)", "count(*)")


def name_key(name: str) -> str:
    """Names with one key cannot be told apart in a question."""
    return plural(spell(name).text)


def names_in_use(source: SourceInfo) -> dict[str, set[str]]:
    kinds: dict[str, Sequence[MetricInfo | DimensionInfo]]
    kinds = {METRIC: source.metrics + source.role_metrics, DIMENSION: source.dimensions}
    return {
        kind: {name_key(name) for thing in things for name in (thing.name, *thing.synonyms)}
        for kind, things in kinds.items()
    }


def _give_name(proposal: Proposal, taken: dict[str, set[str]]) -> bool:
    """Of the first wording that is free, the name is the one in the reader's language."""

    def free(name: str) -> bool:
        reserved = spell(name).text in WORDS
        return 0 < len(name) <= _LONGEST_NAME and not reserved and name_key(name) not in taken[proposal.kind]

    def unused(name: str) -> bool:
        return not any(name_key(name) in names for names in taken.values())

    korean = get_language() == "ko"
    for name, *synonyms in proposal.wordings:
        if free(name) and unused(name):
            names = list(filter(free, dict.fromkeys([name, *synonyms])))
            leading = next((each for each in names if is_korean(each) == korean and unused(each)), name)
            proposal.name = capfirst(leading)
            proposal.synonyms = [other for other in names if other != leading]
            taken[proposal.kind].update(map(name_key, names))
            return True
    return False


def _of_table(source: SourceInfo, shapes: Shapes, table_id: int) -> Iterator[Proposal]:
    shape = shapes.of[table_id]
    guessed = list(shapes.guessed_joins(shape))
    for join in guessed:
        twice = _("These tables are joined in another way already. Questions that could take either are not certified.")
        caution = twice if _ways(source, shapes, join, guessed=False) > 1 else ""
        yield Proposal(JOIN, shape.table, join_in_words(source, join), caution=caution, join=join)
    joins = [*shapes.declared.get(table_id, ()), *guessed]
    referring = {name for join in joins for name in join.columns}
    free = {column: words for column, words in shape.words.items() if column.name not in referring}
    in_full = words_of(source.short_name(shape.table))
    nouns = [
        in_full if shapes.has_namesake(shape) else shape.noun,
        words_of(f"{shape.table.schema} {shape.table.name}"),
    ]

    def phrases(words: Words) -> list[Words]:
        return [words, *(qualified(noun, words) for noun in nouns)]

    label = schema_names.label_of(shape)
    for column, words in free.items():
        if column is label:
            key = shape.key[0].name if len(shape.key) == 1 and shape.key[0] is not label else ""
            wordings = [_both(nouns[0]), _both(qualified(nouns[1], words))]
            yield Proposal(DIMENSION, shape.table, column.name, key_column=key, wordings=wordings)
        elif schema_names.is_category(column, words):
            wordings = list(map(_both, phrases(words)))
            if shapes.is_a_noun(words) or meanings(words) in _VAGUE:
                wordings = wordings[1:]
            yield Proposal(DIMENSION, shape.table, column.name, wordings=wordings)

    date, way = _date(source, shapes, shape, joins)
    metric = Proposal(METRIC, shape.table, "COUNT(*)", date=date, join=way if way in guessed else None)
    if free or len(joins) < 2:  # a table that only links two others counts nothing that has a name
        yield replace(metric, wordings=list(map(_counting, nouns)))
    for sql, words, caution in _figures(shape, {c.name for c in free if not c.primary_key}):
        if sql.startswith("AVG"):
            wordings = list(map(_averaging, phrases(words)))
        else:
            wordings = list(map(_both, phrases(words)))[meanings(words) in _VAGUE :]
        yield replace(metric, definition=sql, caution=caution, wordings=wordings)


def join_in_words(source: SourceInfo, join: JoinInfo) -> str:
    ends = ((join.table_id, join.columns), (join.target_id, join.target_columns))
    return " → ".join(f"{source.short_name(source.tables[pk])}({', '.join(names)})" for pk, names in ends)


def _figures(shape: Shape, usable: set[str]) -> Iterator[tuple[str, Words, str]]:
    """Yield each aggregate, with the words for it and a caution."""
    words = {column.name: each for column, each in shape.words.items()}
    functions = {c.name: schema_names.function_for(c, each) for c, each in shape.words.items() if c.name in usable}
    mixed = any("currency" in meanings(each) for each in words.values())
    currencies = _("The table has a currency column. Accept this only if its amounts are in one currency.")
    for name, function in functions.items():
        if function:
            function = "AVG" if schema_names.holds_levels(shape, words[name]) else function
            money = "amount" in senses(words[name]) or {"price", "balance"} & {*meanings(words[name])}
            yield f"{function}({quote_name(name)})", words[name], currencies if mixed and money else ""
    numbers = {c.name: meanings(each) for c, each in shape.words.items() if c.kind in NUMERIC and functions.get(c.name)}
    prices = [name for name, said in numbers.items() if said == ["unit", "price"] or words[name][-1].text == "단가"]
    counts = [name for name, said in numbers.items() if said == ["quantity"]]
    stated = any("amount" in senses(each) or "discount" in meanings(each) for each in words.values())
    if len(prices) == len(counts) == 1 and not stated and "repeated" not in senses(shape.noun):
        amount = words_of("금액" if is_korean(counts[0]) else "amount")
        yield f"SUM({quote_name(prices[0])} * {quote_name(counts[0])})", amount, currencies if mixed else ""


def _date(
    source: SourceInfo, shapes: Shapes, shape: Shape, joins: list[JoinInfo]
) -> tuple[tuple[TableInfo, str] | None, JoinInfo | None]:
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
                return (parent.table, column.name), join
    return ((shape.table, own.name) if own else None), None


def _ways(source: SourceInfo, shapes: Shapes, join: JoinInfo, *, guessed: bool) -> int:
    """Count the routes between its two tables, along itself and the joins that exist or, if `guessed`, are proposed."""
    tables, joins = [join.table_id], []
    for table_id in tables:  # it grows as tables are reached
        leaving = [*shapes.declared.get(table_id, ()), *(shapes.guessed_joins(shapes.of[table_id]) if guessed else ())]
        tables += {each.target_id for each in leaving} - {*tables}
        joins += leaving
    return len(routes_from(replace(source, joins=(join, *joins)), join.table_id).get(join.target_id, ()))


def _both(words: Words) -> list[str]:
    return list(filter(None, [written(words), translated(words)]))


def _averaging(words: Words) -> list[str]:
    rest = tuple(word for word in words if word.english != "average")
    return [f"평균 {text}" if is_korean(text) else f"average {text}" for text in _both(rest)]


def _counting(noun: Words) -> list[str]:
    pluralizes = not re.search(r"[^s]s |(ed|ly)$", written(noun))  # `payments received` does not
    ways = {True: ["{0} 수", "{0} 건수"], False: ["{0} count", "{1}"] if pluralizes else ["{0} count"]}
    return [way.format(text, plural(text)) for text in _both(noun) for way in ways[is_korean(text)]]
