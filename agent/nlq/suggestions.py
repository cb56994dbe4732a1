"""Questions to offer. Each is worded from a query, and offered only if it is certified as that very query."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain, islice, product, zip_longest
from typing import Any

from django.utils import timezone

from agent.nlq.answers import Certified, certify
from agent.nlq.language import Language, language_named
from agent.nlq.lexicon import Lexicon, Role, lexicon_of, value_names
from agent.nlq.resolver import read
from agent.nlq.segmenter import MAX_LENGTH, Scanner
from catalog.info import DimensionInfo, MetricInfo, SourceInfo, derived
from catalog.semantic.calendar import DAY, Grain, Period
from catalog.semantic.definitions import dimensions_of, fact_tables, is_dated
from catalog.semantic.expressions import Aggregation, aggregation_of
from catalog.semantic.joins import routes_to
from catalog.semantic.query import Filter, MetricQuery, Rank, Scope
from catalog.semantic.requests import store_query
from catalog.text.normalize import plural
from governance.access import Access
from governance.metrics.queries import may_see_values

# A `MetricQuery` as the questions that would ask for it.

_MAX_WORDINGS = 8  # tried for one query


def wordings(query: MetricQuery, language: Language) -> Iterator[str]:
    """Yield ways to ask it, plainest first: other names, and the source's, may tell it from a namesake."""
    things: list[MetricInfo | DimensionInfo] = [*query.metrics, *query.dimensions]
    choices = [[thing.name, *thing.synonyms] for thing in things]
    choices += [list(value_names(each.dimension, value)) for each in query.dimension_filters for value in each.values]
    preferred = list(islice(product(*map(language.names, choices)), _MAX_WORDINGS))
    others = [names for names in islice(product(*choices), _MAX_WORDINGS) if names not in preferred]
    # A proper name stands alone ("for Asia"), while a common word needs its dimension ("for urgent priority").
    common = any(name.islower() for names in choices[len(things) :] for name in names)
    manners = dict.fromkeys([common, False, bool(query.filters)])
    for group in (preferred, others):
        for source, qualified, names in product(("", query.source.name), manners, group):
            yield _question(query, language, names, source, qualified)


def _question(query: MetricQuery, language: Language, names: Sequence[str], source: str, qualified: bool) -> str:
    say, rank, rest = language.question, query.rank, iter(names)
    metrics = say["and"].join(map(_mid_sentence, islice(rest, len(query.metrics))))
    groups = say["and"].join(map(_mid_sentence, islice(rest, len(query.dimensions))))
    values = []
    for each in query.dimension_filters:
        dimension = _mid_sentence(language.label(each.dimension, query.source)) if qualified else ""
        values.append(say["values"].format(f"{say['and'].join(islice(rest, len(each.values)))} {dimension}"))
    text = say["ranked" if rank and rank.limit else "plain"].format(
        metrics=metrics,
        groups=groups and say["groups"].format(groups),
        plural=plural(groups or query.grain or ""),
        grain=say[query.grain] if query.grain else "",
        values=" ".join(values),
        targets=say["targets"].format(_targets(query, language)) if query.scope else "",
        period=_period(query.period, language) if query.period else "",
        rank=say["top" if rank.descending else "bottom"].format(rank.limit) if rank else "",
        order=say["descending" if rank.descending else "ascending"] if rank else "",
        source=source and say["source"].format(source),
    )
    text = " ".join(text.split())
    return text if language.script else text[0].upper() + text[1:]


def _targets(query: MetricQuery, language: Language) -> str:
    if query.scope and query.scope.entities:
        return language.question["and"].join(map(language.entity_label, query.scope.entities))
    kind = query.metrics[0].kind
    return language.question["everyone"].format(plural(language.names([kind.name, *kind.synonyms])[0])) if kind else ""


def _mid_sentence(name: str) -> str:
    return name.lower() if name.istitle() or name == name.capitalize() else name


def _period(period: Period, language: Language) -> str:
    start, last = period.start, period.last
    whole_year = start and (start, last) == (date(start.year, 1, 1), date(start.year, 12, 31))
    phrase = "one_day" if start == last else "one_year" if whole_year else "days"
    return language.question[phrase].format(start=start, last=last)


_TOP_FIVE = Rank(descending=True, limit=5)
_PLAIN = re.compile(r"\w+\((?:\*|[^()*/+-]+)\)")  # one aggregate, with no arithmetic
_MAX_QUERIES = 60  # tried for one list
_RESEMBLANCE = 0.6  # the share of a name's letter pairs that a message must hold


def suggestions(access: Access, language: str, *, source: str = "", limit: int = 6) -> list[str]:
    """Return varied questions for an empty chat."""
    return _offer(access, _starters(lexicon_of(access, source)), language, source, limit)


def nearest(access: Access, message: str, language: str, *, source: str = "", limit: int = 4) -> list[str]:
    """Return the readings of an ambiguous message, then questions about what it mentions, then any."""
    lexicon, today = lexicon_of(access, source), timezone.localdate()
    readings = sorted(read(message, lexicon, today), key=lambda query: str(store_query(query)))
    queries = chain(readings, _resembling(message[:MAX_LENGTH], lexicon, today), _starters(lexicon))
    return _offer(access, queries, language, source, limit)


def follow_ups(access: Access, certified: Certified, language: str, limit: int = 3) -> list[str]:
    """Return whole questions that are one step from this one."""
    return list(_follow_ups(access, certified, language, limit, timezone.localdate()))


@derived(maxsize=256)
def _follow_ups(access: Access, certified: Certified, language: str, limit: int, _today: date) -> list[str]:
    query = certified.query
    if query.scope:
        return _offer(access, _other_scopes(query), language, "", limit)
    seen = tuple(each for each in query.dimension_filters if may_see_values(access, query.source, each.dimension))
    query = replace(query, filters=seen, compare=None)
    dimensions = _groupings(query.source, query.metrics[0])
    unused = [dimension for dimension in dimensions if dimension not in query.reached]
    valued = [dimension for dimension in unused if dimension.values and not query.filters]
    valued.sort(key=lambda dimension: len(dimension.values) == 1)  # a lone named value is a special case
    period = query.period
    short = period and period.start and period.end and (period.end - period.start).days <= 31
    grain = next(each for each in (Grain.DAY if short else Grain.MONTH, Grain.WEEK) if each is not query.grain)
    steps = _in_turn(
        [replace(query, rank=_TOP_FIVE)] if query.dimensions and not query.rank else [],
        (replace(query, filters=(Filter(dimension, (min(dimension.values),)),)) for dimension in valued),
        [replace(query, dimensions=(), grain=grain, rank=None)],
        (replace(query, dimensions=(dimension,), grain=None) for dimension in unused),
    )
    return _offer(access, steps, language, "", limit)


def _other_scopes(query: MetricQuery) -> Iterator[MetricQuery]:
    scopes = [Scope(everyone=True), *(Scope((entity,)) for entity in query.source.entities if entity.supported)]
    yield from (replace(query, scope=scope) for scope in scopes[:2] if scope != query.scope)
    if query.scope and not query.grain:
        end = (query.period and query.period.end) or timezone.localdate()
        week = Period(end - 7 * DAY, end)
        answerable = Scope(tuple(e for e in query.scope.entities if e.supported), everyone=query.scope.everyone)
        yield replace(query, grain=Grain.DAY, period=week, scope=answerable)
    yield from (replace(query, scope=scope) for scope in scopes[2:] if scope != query.scope)


def _on_role(source: SourceInfo, metric: MetricInfo, scope: Scope, period: Period | None = None) -> MetricQuery:
    today = timezone.localdate()
    period = period or Period(today - DAY, today)
    return MetricQuery(source, (metric,), period=period if metric.date_column else None, scope=scope)


def _in_turn(*lists: Iterable[MetricQuery]) -> Iterator[MetricQuery]:
    return filter(None, chain.from_iterable(zip_longest(*lists)))


def _groupings(source: SourceInfo, metric: MetricInfo) -> list[DimensionInfo]:
    """Leave out the likes of "customer count by customer", which is 1 throughout."""
    counts = aggregation_of(metric, source) is Aggregation.COUNT
    key = [column.name for column in source.tables[metric.table_id].columns if column.primary_key] if counts else []
    return [
        dimension
        for dimension in dimensions_of(source, metric)
        if not (counts and dimension.table_id == metric.table_id and key == [dimension.key_column])
    ]


def _near_groupings(source: SourceInfo, metric: MetricInfo) -> list[DimensionInfo]:
    """Those of its own table and the next, or else the nearest: sales by their clerk's country is an odd start."""
    table_id = fact_tables([metric], source)[0]
    joins = {each: len(routes_to(source, table_id, each)[0]) for each in _groupings(source, metric)}
    reach = max(1, min(joins.values(), default=0))
    return [dimension for dimension in joins if joins[dimension] <= reach]


def _plain_first(source: SourceInfo) -> list[MetricInfo]:
    """People want their sales before the size of a lookup table, which has no date, or the average of a length."""

    def oddness(metric: MetricInfo) -> tuple[bool, ...]:
        sums = aggregation_of(metric, source) is Aggregation.SUM
        return not is_dated(metric, source), not sums, not _PLAIN.fullmatch(metric.aggregate)

    return sorted((each for each in source.metrics if not each.input_only), key=oddness)


def _starters(lexicon: Lexicon) -> Iterator[MetricQuery]:
    def about(source: SourceInfo, metric: MetricInfo, turn: int) -> Iterator[MetricQuery]:
        total, dimensions = MetricQuery(source, (metric,)), _near_groupings(source, metric)
        shapes = [replace(total, grain=Grain.MONTH)] if is_dated(metric, source) else []
        if dimensions:
            first, second = (dimensions[(turn + step) % len(dimensions)] for step in (0, 1))
            shapes = [
                replace(total, dimensions=(first,), rank=_TOP_FIVE),
                *shapes,
                replace(total, dimensions=(second,)),
            ]
        for step in range(len(shapes)):
            yield shapes[(turn + step) % len(shapes)]
        yield total

    return _in_turn(
        *(
            _in_turn(
                *(about(source, metric, turn) for turn, metric in enumerate(_plain_first(source), offset)),
                (_on_role(source, metric, Scope(everyone=True)) for metric in source.role_metrics),
            )
            for offset, source in enumerate(lexicon.sources.values())
        )
    )


def _resembling(message: str, lexicon: Lexicon, today: date) -> Iterator[MetricQuery]:
    """Yield queries made of the parts of the message that are understood, fullest first."""
    scanner = Scanner(message, lexicon, today)
    words = sorted(chain(*map(scanner.words_at, sorted(scanner.cuts))), key=lambda word: word.start - word.end)
    spans: list[tuple[int, int]] = []
    said: dict[Role, Any] = {}
    for start, end, token in words:
        if (start, end) in spans or all(end <= before or after <= start for before, after in spans):
            spans.append((start, end))
            said.setdefault(token.role, token.meaning)
    metrics, dimensions = (_alike(scanner.text, lexicon, role) for role in (Role.METRIC, Role.DIMENSION))
    grain = said.get(Role.GRAIN) or (said.get(Role.UNIT) if said.keys() & {Role.BY, Role.BY_SUFFIX} else None)
    rank = said.get(Role.TOP) or said.get(Role.MOST)
    rank = rank and replace(rank, limit=said.get(Role.COUNTED) or said.get(Role.NUMBER) or _TOP_FIVE.limit)

    def about(source: SourceInfo, metric: MetricInfo) -> Iterator[MetricQuery]:
        if metric.role:
            named = [Scope((entity,)) for entity in _alike(scanner.text, lexicon, Role.ENTITY)]
            for scope in named + [Scope(everyone=True)] * bool(metrics):
                yield _on_role(source, metric, scope, said.get(Role.PERIOD))
            return
        reached = _groupings(source, metric)
        total = MetricQuery(source, (metric,))
        if is_dated(metric, source):
            total = replace(total, grain=grain, period=said.get(Role.PERIOD))
        filters = [(each,) for each in said.get(Role.VALUE, ()) if each.dimension in reached]
        groups = [(dimension,) for dimension in dimensions if dimension in reached]
        if metrics or filters or groups:
            for group, chosen in product([*groups, ()], [*filters, ()]):
                query = replace(total, dimensions=group, filters=chosen)
                yield replace(query, rank=rank if query.groupings == 1 else None)
            yield from (replace(total, dimensions=(dimension,)) for dimension in reached)

    owners = {
        metric: source
        for source in lexicon.sources.values()
        for metric in source.role_metrics + source.metrics
        if not metric.input_only
    }
    return _in_turn(*(about(owners[metric], metric) for metric in metrics or owners))


def _alike(text: str, lexicon: Lexicon, role: Role) -> list[Any]:
    """Return the things whose names the text holds, nearly or exactly, best first."""
    pairs, scored = _pairs(text), []
    for name, tokens in lexicon.names.items():
        for token in tokens:
            if token.role is role and (own := _pairs(name)) and len(own & pairs) >= _RESEMBLANCE * len(own):
                scored.append(((len(own & pairs) / len(own), len(own)), token.meaning))
    scored.sort(key=lambda entry: entry[0], reverse=True)
    return list(dict.fromkeys(thing for _, things in scored for thing in things))


def _pairs(text: str) -> set[str]:
    return {text[index : index + 2] for index in range(len(text) - 1)}


def _offer(access: Access, queries: Iterable[MetricQuery], language: str, source: str, limit: int) -> list[str]:
    today = timezone.localdate()
    offered: dict[MetricQuery, str] = {}
    for query in islice(queries, _MAX_QUERIES):
        if len(offered) >= limit:
            break
        if query in offered or not all(
            may_see_values(access, query.source, f.dimension) for f in query.dimension_filters
        ):
            continue
        for question in wordings(query, language_named(language)):
            certified = certify(access, question, today=today, source=source)
            if certified and certified.query == query:
                offered[query] = question
                break
    return list(offered.values())
