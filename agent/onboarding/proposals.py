"""Proposes joins, dimensions and metrics from keys, types and names. It reads no rows and calls no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from django.utils.text import capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from agent.nlq.lexicon import WORDS
from agent.onboarding import schema_names
from agent.onboarding.figures import NAMED_REVENUE, Figure, figures_of, records_sales
from agent.onboarding.join_paths import role_of, ways_to
from agent.onboarding.schema_names import (
    Shape,
    Shapes,
    Words,
    is_korean,
    meanings,
    qualified,
    senses,
    shapes_of,
    synonyms,
    translated,
    words_of,
    written,
)
from catalog.engines import ENGINES
from catalog.engines.base import quote_name
from catalog.info import ColumnInfo, DimensionInfo, JoinInfo, MetricInfo, SourceInfo, TableInfo
from catalog.semantic.joins import routes_from
from catalog.sql.types import DATED
from catalog.text.normalize import plural, spell
from governance.access.policies import digest

TABLES_AT_ONCE = 50
JOIN, DIMENSION, METRIC = "join", "dimension", "metric"
_LONGEST_NAME = 100
_VAGUE = [[word] for word in ("total", "amount", "count", "type", "kind", "level", "flag", "source", "result")]
_BUYERS = {"customer", "client", "buyer", "member", "user", "guest", "subscriber"}
_GOODS = {"product", "part", "book", "track", "song", "album", "game", "car"}
_LOCAL = {"city", "state", "province", "district", "region"}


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


def propose(source: SourceInfo, table_ids: Iterable[int], defined: set[tuple[int, str, bool]]) -> list[Proposal]:
    """Return what these tables lack. `defined` holds each metric's table id, `plain_sql`, and whether it is dated.

    A small source is read as a whole, to choose its revenue, its join paths and who gets a plain name. In a large one
    every name starts with its table's, and only the tables asked for are read.
    """
    shapes, wanted = shapes_of(source), set(table_ids) & source.tables.keys()
    small = len(source.tables) - len(shapes.copies) <= TABLES_AT_ONCE
    found = [each for pk in sorted(source.tables if small else wanted) for each in _of_table(source, shapes, pk)]
    if small:
        joined = replace(source, joins=(*source.joins, *(p.join for p in found if _is_new_join(p) and p.join)))
        found = _as_a_whole(joined, shapes, found)
    grouped = {(each.table_id, each.column or each.expression, each.via) for each in source.dimensions}

    def exists(each: Proposal) -> bool:
        dated = [bool(each.date)] if each.date_matters else [True, False]
        counted = any((each.table.id, plain_sql(each.definition), one) in defined for one in dated)
        return counted or (each.table.id, each.definition, each.via) in grouped

    # The most useful choose their names first.
    ranked = sorted(found, key=lambda each: (not (each.figure and each.preferred), not each.useful))
    taken = names_in_use(source)
    named = [each for each in ranked if each.kind != JOIN and not exists(each) and _give_name(each, taken)]
    _give_aliases(named, taken)
    return [each for each in found if (each.kind == JOIN or each.name) and each.table.id in wanted]


def _is_new_join(proposal: Proposal) -> bool:
    return proposal.kind == JOIN and proposal.ticked


def _as_a_whole(source: SourceInfo, shapes: Shapes, found: list[Proposal]) -> list[Proposal]:
    """Settle what depends on other tables. `source` has the proposed joins too."""
    found = _with_revenue(source, shapes, found)
    metrics = [each for each in found if each.kind == METRIC and each.useful]
    metrics.sort(key=lambda each: (not each.preferred, -len(routes_from(source, each.table.id))))
    facts = list(dict.fromkeys(each.table.id for each in metrics))
    reached = {pk for fact in facts for pk in routes_from(source, fact)}
    found = [way for each in found for way in _by_each_way(source, shapes, facts, each)]
    rivals = defaultdict(list)
    for each in found:
        if each.kind == DIMENSION:
            each.useful &= each.table.id in reached
        if each.plain:
            rivals[each.kind, name_key(each.plain[0])].append(each)
    for wanting in rivals.values():
        _give_plain_name(wanting)
    return found


def _give_plain_name(wanting: list[Proposal]) -> None:
    """If a customer and a supplier both have a country, "by country" means the customer's, and the answer says so."""
    useful = [each for each in wanting if each.useful] or wanting
    chosen = useful if len(useful) == 1 else [each for each in useful if each.preferred]
    if len(chosen) != 1:
        return
    owner = chosen[0]
    owner.aliases = [*owner.aliases, *owner.plain_aliases]
    if len(wanting) == 1 and not owner.via:
        owner.wordings = [owner.plain, *owner.wordings]
    else:
        owner.wordings = [[*each, *owner.plain] for each in owner.wordings]
    for each in wanting:
        if each is not owner and each.kind == DIMENSION and name_key(each.plain[0]) in map(name_key, _LOCAL):
            each.useful = False


def _with_revenue(source: SourceInfo, shapes: Shapes, found: list[Proposal]) -> list[Proposal]:
    """Call the figure with the best claim "revenue", and name the figures of the same sales to go with it."""
    claims = [(each.figure.revenue, each) for each in found if each.figure and each.figure.revenue and each.useful]
    best = [each for claim, each in claims if claim == max(claim for claim, _each in claims)]
    if len(best) != 1 or not (figure := best[0].figure):
        return found
    revenue, routes = best[0], routes_from(source, best[0].table.id)
    revenue.preferred, revenue.plain = True, ()
    says_little = " * " in revenue.definition or "price" in meanings(figure.words)  # unlike "order amount"
    _call(revenue, "revenue", leads=says_little or figure.revenue == NAMED_REVENUE)
    sales = [pk for pk in routes if records_sales(shapes.of[pk])]
    for each in found:
        if each.figure and each.figure.known_as and each.table.id in sales:
            _call(each, each.figure.known_as, leads=True)
    _name_parties(source, shapes, found, sales)
    added = []
    has_average = any(each.figure and each.figure.known_as == "average order value" for each in found)
    for join in (join for join in source.joins if join.table_id in sales and len(join.columns) == 1):
        column, target = quote_name(join.columns[0]), shapes.of[join.target_id]
        counts = (each for each in found if each.table.id == join.table_id and each.definition == "COUNT(*)")
        if len(routes.get(join.target_id, ())) != 1 or not (count := next(counts, None)):
            continue
        if target.noun[-1].english in _BUYERS:
            new = replace(count, definition=f"COUNT(DISTINCT {column})", wordings=[], aliases=(), useful=True)
            added.append(_call(new, "buyers", leads=True))
        elif join.table_id == revenue.table.id and join.target_id in sales and not has_average:
            sql = f"{revenue.definition} * 1.0 / NULLIF(COUNT(DISTINCT {column}), 0)"
            ratio = replace(figure, format=replace(figure.format, decimals=None if figure.format.currency else 2))
            new = replace(revenue, definition=sql, figure=ratio, wordings=[], aliases=(), preferred=False)
            added.append(_call(new, "average order value", leads=True))
    return sorted([*found, *added], key=lambda each: not (each.figure and each.preferred))


def _name_parties(source: SourceInfo, shapes: Shapes, found: list[Proposal], sales: list[int]) -> None:
    """The employee on a sale is its salesperson, and the units on a line of books are "books sold"."""
    for join in (join for join in source.joins if join.table_id in sales and join.target_id in shapes.of):
        noun = shapes.of[join.target_id].noun
        for each in found:
            if each.table.id == join.target_id and each.key_column and noun[-1].english in ("employee", "staff"):
                each.aliases = [*each.aliases, "salesperson", *synonyms("salesperson")]
            elif each.table.id == join.table_id and each.figure and each.figure.known_as == "units sold":
                goods = [written(noun), *_other_names(noun)] if noun[-1].english in _GOODS else []
                each.aliases = [*each.aliases, *(f"{plural(name)} sold" for name in goods if not is_korean(name))]


def _call(proposal: Proposal, name: str, *, leads: bool) -> Proposal:
    """Give it an everyday name: in place of its own if that `leads`, and otherwise as a synonym."""
    names, own = [name, *synonyms(name)], proposal.wordings
    if leads:
        proposal.wordings = [[*names, *(own[0] if own else ())], *own]
        proposal.plain_aliases, proposal.aliases, proposal.plain = (), [*proposal.aliases, *proposal.plain], ()
    else:
        proposal.wordings = [[*each, *names] for each in own]
    return proposal


def _by_each_way(source: SourceInfo, shapes: Shapes, facts: list[int], proposal: Proposal) -> Iterator[Proposal]:
    """A dimension that a metric reaches in several ways becomes one for each: origin airport, destination airport."""
    ways = ways_to(source, shapes, facts, proposal.table.id) if proposal.kind == DIMENSION else []
    if not any(not way.role or way.role[-1].english in _BUYERS for way in ways):
        yield proposal
    for way in ways:
        names = proposal.plain or proposal.wordings[0]
        each = replace(proposal, via=way.via, useful=proposal.useful and way.is_short)
        if way.role:
            words = qualified(way.role, words_of(names[0]))
            buyers = way.role[-1].english in _BUYERS
            each = replace(each, wordings=[_both(words)], plain=names if buyers else (), preferred=buyers, aliases=())
            each.plain_aliases = [*proposal.aliases, *proposal.plain_aliases]
            each.useful &= buyers or not (shapes.is_a_noun(way.role) and words[-1].english in _LOCAL)
            is_person = proposal.key_column and shapes.of[proposal.table.id].holds_people
            if is_person and "role" not in senses(way.role) and not shapes.is_a_noun(way.role):
                each.aliases = _both(way.role)  # "by seller" needs no "employee" after it
        yield each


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
    for name, *others in proposal.wordings:
        if free(name) and unused(name):
            names = list(filter(free, dict.fromkeys([name, *others])))
            leading = next((each for each in names if is_korean(each) == korean and unused(each)), name)
            proposal.name = capfirst(leading)
            proposal.synonyms = [other for other in names if other != leading]
            taken[proposal.kind].update(map(name_key, names))
            return True
    return False


def _give_aliases(proposals: list[Proposal], taken: dict[str, set[str]]) -> None:
    """Add the everyday synonyms that nothing else is called, and no other proposal wants."""
    wanted = Counter((each.kind, key) for each in proposals if each.useful for key in {*map(name_key, each.aliases)})
    for each in proposals:
        for alias in each.aliases if each.useful else ():
            key = name_key(alias)
            if wanted[each.kind, key] == 1 and key not in taken[each.kind] and spell(alias).text not in WORDS:
                each.synonyms.append(alias)
                taken[each.kind].add(key)


def _of_table(source: SourceInfo, shapes: Shapes, table_id: int) -> list[Proposal]:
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
            for other in _other_names(nouns[0])
            if meanings(words_of(other)) == meanings(shape.noun) or not shapes.is_a_noun(words_of(other))
        ]
        names, aliases = [_counting(_both(noun), lasting) for noun in nouns], _counting(others, lasting)
        count = replace(metric, wordings=names, aliases=aliases, useful=not _is_minor(shape, joins, free))
        if shape.noun[-1].english in ("employee", "staff"):
            count.aliases = [*count.aliases, "headcount", "인원수"]
        found.append(count)
        if lasting and sureness >= schema_names.STRONG_DATE and sureness != schema_names.PLAIN_DATE:
            count.date_matters = True
            found.append(replace(count, date=date, wordings=[_arriving(_both(noun)) for noun in nouns], aliases=()))
            found[-1].aliases = _arriving(others) + ["signups", "가입자 수"] * (shape.noun[-1].english in _BUYERS)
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
        wordings = [_both(nouns[0]), _both(qualified(nouns[1], shape.words[label] if label else words_of("name")))]
        aliases = [*_other_names(nouns[0]), *_roles(source, shapes, shape)]
        definition = label.name if label else _full_name(source, parts)
        yield Proposal(DIMENSION, shape.table, definition, key_column=key, wordings=wordings, aliases=aliases)
    for column in free:
        words = shape.words[column]
        if shape.holds_people and meanings(words) == ["title"]:
            words = words_of("job title")
        if column is not label and schema_names.is_category(column, words):
            buyers, repeats = shape.noun[-1].english in _BUYERS, shapes.is_a_noun(words)
            local = words[-1].english in _LOCAL and (words[0].sense == "role" or (repeats and not buyers))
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
    return [*_both(role), *_other_names(role)] if role and "role" not in senses(role) else []


def _worded(proposal: Proposal, words: Words, nouns: list[Words], *, vague: bool, averaged: bool = False) -> Proposal:
    """Name it after its table and column, and let it ask for the column's name alone unless that is `vague`."""

    def worded(texts: list[str]) -> list[str]:
        return [f"평균 {text}" if is_korean(text) else f"average {text}" for text in texts] if averaged else texts

    words = tuple(word for word in words if word.english != "average") or words
    proposal.wordings = [worded(_both(qualified(noun, words))) for noun in nouns]
    if not vague:
        others = _other_names(words)
        proposal.plain, proposal.plain_aliases = worded(_both(words)), worded(others)
        pairs = [(noun, name) for noun in _both(nouns[0]) for name in [*_both(words), *others]]
        named = [f"{noun} {name}" for noun, name in pairs if is_korean(noun) == is_korean(name) and noun not in name]
        proposal.aliases = worded(named) if averaged or proposal.kind == DIMENSION else ()
    return proposal


def _other_names(words: Words) -> list[str]:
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


def _both(words: Words) -> list[str]:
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
