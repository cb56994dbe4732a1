"""A `MetricQuery` as the questions that would ask for it."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice, product

from agent.certified.language import Language
from agent.certified.lexicon import value_names
from agent.certified.query import MetricQuery, Period
from agent.certified.spelling import plural
from catalog.info import DimensionInfo, MetricInfo

_MAX_WORDINGS = 8  # tried for one query


def wordings(query: MetricQuery, language: Language) -> Iterator[str]:
    """Yield ways to ask it, plainest first: other names, and the source's, may tell it from a namesake."""
    things: list[MetricInfo | DimensionInfo] = [*query.metrics, *query.dimensions]
    choices = [[thing.name, *thing.synonyms] for thing in things]
    choices += [list(value_names(each.dimension, value)) for each in query.filters for value in each.values]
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
    for each in query.filters:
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
