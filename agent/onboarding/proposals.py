"""Proposes joins, dimensions and metrics from keys, types and names. It reads no rows and calls no model."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from agent.onboarding.candidates import (
    BUYERS,
    DIMENSION,
    JOIN,
    LOCAL,
    METRIC,
    Proposal,
    bilingual,
    candidates_of,
    other_names,
)
from agent.onboarding.figures import NAMED_REVENUE, records_sales
from agent.onboarding.join_paths import ways_to
from agent.onboarding.unique_names import give_aliases, give_name, give_plain_name, name_key, names_in_use
from catalog.engines.base import quote_name
from catalog.info import SourceInfo
from catalog.search.schema_names import (
    Shapes,
    is_korean,
    meanings,
    qualified,
    senses,
    shapes_of,
    synonyms,
    words_of,
    written,
)
from catalog.semantic.joins import routes_from
from catalog.text.normalize import plural

TABLES_AT_ONCE = 50
_GOODS = {"product", "part", "book", "track", "song", "album", "game", "car"}


def propose(source: SourceInfo, table_ids: Iterable[int], defined: set[tuple[int, str, bool]]) -> list[Proposal]:
    """Return what these tables lack. `defined` holds each metric's table id, `plain_sql`, and whether it is dated.

    A small source is read as a whole, to choose its revenue, its join paths and who gets a plain name. In a large one
    every name starts with its table's, and only the tables asked for are read.
    """
    shapes, wanted = shapes_of(source), set(table_ids) & source.tables.keys()
    small = len(source.tables) - len(shapes.copies) <= TABLES_AT_ONCE
    found = [each for pk in sorted(source.tables if small else wanted) for each in candidates_of(source, shapes, pk)]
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
    named = [each for each in ranked if each.kind != JOIN and not exists(each) and give_name(each, taken)]
    give_aliases(named, taken)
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
        give_plain_name(wanting)
    return found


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
        if target.noun[-1].english in BUYERS:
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
                goods = [written(noun), *other_names(noun)] if noun[-1].english in _GOODS else []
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
    if not any(not way.role or way.role[-1].english in BUYERS for way in ways):
        yield proposal
    for way in ways:
        names = proposal.plain or proposal.wordings[0]
        each = replace(proposal, via=way.via, useful=proposal.useful and way.is_short)
        if way.role:
            words = qualified(way.role, words_of(names[0]))
            buyers = way.role[-1].english in BUYERS
            each = replace(
                each, wordings=[bilingual(words)], plain=names if buyers else (), preferred=buyers, aliases=()
            )
            each.plain_aliases = [*proposal.aliases, *proposal.plain_aliases]
            each.useful &= buyers or not (shapes.is_a_noun(way.role) and words[-1].english in LOCAL)
            is_person = proposal.key_column and shapes.of[proposal.table.id].holds_people
            if is_person and "role" not in senses(way.role) and not shapes.is_a_noun(way.role):
                each.aliases = bilingual(way.role)  # "by seller" needs no "employee" after it
        yield each


def plain_sql(aggregate: str) -> str:
    return re.sub(r'[\s"`]|\w+"?\.(?=\D)', "", aggregate).casefold().replace("count(1)", "count(*)")
