"""Questions to offer. Each is worded from a query, and offered only if it is certified as that very query."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain, islice, product, zip_longest

from django.utils import timezone

from agent.nlq.language import Language, language_named
from agent.nlq.lexicon import Lexicon, lexicon_of, value_names
from agent.nlq.metrics import is_head_count
from agent.nlq.questions import Certified, only_reading
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import TokenType
from catalog.info import NO_TABLE, DimensionInfo, MetricInfo, SourceInfo, derived
from catalog.semantic.calendar import DAY, Grain, Period
from catalog.semantic.definitions import dimensions_of, fact_tables, is_dated
from catalog.semantic.expressions import Aggregation, aggregation_of
from catalog.semantic.joins import routes_to
from catalog.semantic.names import DATE_PARTS
from catalog.semantic.query import Filter, MetricQuery, Rank, Scope
from catalog.text.normalize import plural
from governance.access import Access
from governance.metrics.queries import may_see_values

# A `MetricQuery` as the questions that would ask for it.

_MAX_WORDINGS = 8  # tried for one query


def wordings(query: MetricQuery, language: Language) -> Iterator[str]:
    """Yield ways to ask it, plainest first: other names, and the source's, may tell it from a namesake."""
    things: list[MetricInfo | DimensionInfo] = [*query.metrics, *query.dimensions]
    choices = [_spoken([thing.name, *thing.synonyms]) for thing in things]
    for each in query.filters:
        if isinstance(each, Filter):
            choices += [list(value_names(each.dimension, value)) for value in each.values]
        else:
            choices.append([each.term.name, *each.term.synonyms])
    preferred = list(islice(product(*map(language.names, choices)), _MAX_WORDINGS))
    others = [names for names in islice(product(*choices), _MAX_WORDINGS) if names not in preferred]
    # A proper name stands alone ("for Asia"), while a common word needs its dimension ("for urgent priority").
    common = any(name.islower() for names in choices[len(things) :] for name in names)
    manners = dict.fromkeys([common, False, bool(query.filters)])
    for group in (preferred[:1], preferred[1:], others):
        for source, qualified, names in product(("", query.source.name), manners, group):
            yield _question(query, language, names, source, qualified)


def _spoken(names: Sequence[str]) -> list[str]:
    """Identifiers become words, and one such as dbt's `customer__region` comes after its synonyms."""
    ordered = sorted(names, key=lambda name: "__" in name)
    return list(dict.fromkeys([*(name if "__" in name else name.replace("_", " ") for name in ordered), *ordered]))


def _question(query: MetricQuery, language: Language, names: Sequence[str], source: str, qualified: bool) -> str:
    say, rank, rest = language.question, query.rank, iter(names)
    metrics = say["and"].join(map(_mid_sentence, islice(rest, len(query.metrics))))
    groups = say["and"].join(map(_mid_sentence, islice(rest, len(query.dimensions))))
    values = []
    for each in query.filters:
        said = say["and"].join(islice(rest, len(each.values))) if isinstance(each, Filter) else next(rest)
        if qualified and isinstance(each, Filter):
            said += f" {_mid_sentence(language.label(each.dimension, query.source))}"
        values.append(say["left_out" if each.negated else "values"].format(said))
    arrivals = query.period and query.period.start and not query.scope and is_head_count(query.metrics[0], query.source)
    text = say["ranked" if rank and rank.limit else "plain"].format(
        metrics=metrics,
        new=say["new"] if arrivals else "",
        groups=groups and say["groups"].format(groups),
        plural=plural(groups or query.grain or ""),
        grain=say[query.grain.unit] if query.grain else "",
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
    phrase = "one_day" if start == last else "one_year" if whole_year else "days" if start else "until"
    return language.question[phrase].format(start=start, last=last)


_TOP_FIVE = Rank(descending=True, limit=5)
_PLAIN = re.compile(r"\w+\((?:\*|[^()*/+-]+)\)")  # one aggregate, with no arithmetic
_MAX_QUERIES = 60  # tried for one list


def suggestions(access: Access, language: str, *, source: str = "", limit: int = 6) -> list[str]:
    """Return varied questions for an empty chat."""
    lexicon = lexicon_of(access, source)
    return offer(access, _starters(lexicon), language, lexicon, limit)


def about(
    access: Access, message: str, language: str, *, source: str = "", limit: int = 4, otherwise: Sequence[str] = ()
) -> list[str]:
    """Return questions about the metrics that the message names, and then any. They keep none of its conditions.

    If it names no metric, the questions in `otherwise` are preferred.
    """
    lexicon = lexicon_of(access, source)
    scanner = Scanner(message, lexicon, timezone.localdate())
    named = dict.fromkeys(metric for word in scanner.said(TokenType.METRIC) for metric in word.token.meaning)
    if otherwise and not named:
        return list(otherwise[:limit])
    queries = chain(_starters(lexicon, named), _starters(lexicon)) if named else _starters(lexicon)
    return offer(access, queries, language, lexicon, limit)


def follow_ups(access: Access, certified: Certified, language: str, limit: int = 3) -> list[str]:
    """Return whole questions that are one step from this one."""
    return list(_follow_ups(access, certified, language, limit, timezone.localdate()))


@derived(maxsize=256)
def _follow_ups(access: Access, certified: Certified, language: str, limit: int, _today: date) -> list[str]:
    query, lexicon = certified.query, certified.lexicon
    if not isinstance(query, MetricQuery):
        return []
    if query.scope:
        return offer(access, _other_scopes(query), language, lexicon, limit)
    hidden = (f for f in query.dimension_filters if f.dimension.table_id and f.dimension.values)
    unseen = [each for each in hidden if not may_see_values(access, query.source, each.dimension)]
    seen = tuple(each for each in query.filters if each not in unseen)
    query = MetricQuery(query.source, query.metrics, query.dimensions, query.grain, seen, query.period, query.rank)
    dimensions = _groupings(query.source, query.metrics[0])
    unused = [dimension for dimension in dimensions if dimension not in query.reached]
    valued = [dimension for dimension in unused if dimension.values and not (query.filters or _fixes(dimension, query))]
    valued.sort(key=lambda dimension: len(dimension.values) == 1)  # a lone named value is a special case
    period = query.period
    short = period and period.start and period.end and (period.end - period.start).days <= 31
    grain = next(each for each in (Grain.DAY if short else Grain.MONTH, Grain.WEEK) if each is not query.grain)
    rankable = query.dimensions and not (query.rank or set(query.dimensions) & set(DATE_PARTS))
    steps = _in_turn(
        [replace(query, rank=_TOP_FIVE)] if rankable else [],
        (replace(query, filters=(Filter(dimension, (min(dimension.values),)),)) for dimension in valued),
        [replace(query, dimensions=(), grain=grain, rank=None)],
        (replace(query, dimensions=(dimension,), grain=None) for dimension in unused),
    )
    return offer(access, steps, language, lexicon, limit)


def _fixes(dimension: DimensionInfo, query: MetricQuery) -> bool:
    """Whether one of its values may leave one group, as a nation does of sales by region."""
    others = (each for each in query.dimensions if each.table_id not in (NO_TABLE, dimension.table_id))
    routes = (route for each in others for route in routes_to(query.source, dimension.table_id, each))
    is_lookup = dimension.table_id not in fact_tables(query.metrics, query.source)
    return is_lookup and any(not any(join.backward for join in route) for route in routes)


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


def _starters(lexicon: Lexicon, among: Collection[MetricInfo] = ()) -> Iterator[MetricQuery]:
    def shapes_of(source: SourceInfo, metric: MetricInfo, turn: int) -> Iterator[MetricQuery]:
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
                *(
                    shapes_of(source, m, turn)
                    for turn, m in enumerate(_plain_first(source), offset)
                    if m in among or not among
                ),
                (
                    _on_role(source, metric, Scope(everyone=True))
                    for metric in source.role_metrics
                    if metric in among or not among
                ),
            )
            for offset, source in enumerate(lexicon.sources.values())
        )
    )


def offer(access: Access, queries: Iterable[MetricQuery], language: str, lexicon: Lexicon, limit: int) -> list[str]:
    today = timezone.localdate()
    offered: dict[MetricQuery, str] = {}
    for query in islice(queries, _MAX_QUERIES):
        if len(offered) >= limit:
            break
        curated = (f.dimension for f in query.dimension_filters if set(f.values) & set(f.dimension.values))
        if query in offered or not all(may_see_values(access, query.source, each) for each in curated):
            continue
        for question in wordings(query, language_named(language)):
            certified = only_reading(access, Scanner(question, lexicon, today), today)
            if certified and certified.query == query:
                offered[query] = question
                break
    return list(offered.values())
