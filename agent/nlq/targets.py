"""Words that set an uploaded target beside its actual: "actual vs target", "vs target", "달성률"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agent.nlq.tokens import Token, TokenType
from catalog.info import Format, MetricInfo, SourceInfo, derived
from catalog.semantic.definitions import is_dated, ratio_of, why_not_summed
from catalog.semantic.query import MetricQuery, RecordQuery
from catalog.semantic.sheets import TARGET

_ACTUAL = ("actual", "actuals", "actual {}")
_KOREAN_LEADS = ("", "목표 ", "목표 대비 ", "{} ", "{} 목표 ", "{} 목표 대비 ", "목표 대비 {} ")
_ATTAINMENT = (
    *("attainment", "target attainment", "{} attainment", "{} target attainment"),
    *(lead + word for lead in _KOREAN_LEADS for word in ("달성률", "달성율")),
)


@derived(maxsize=64)
def _pairs(source: SourceInfo) -> list[tuple[MetricInfo, MetricInfo]]:
    """Each target, after each metric that it may be the target of. If there are several, the user is asked which."""
    targets = [each for each in source.metrics if each.uploaded and any(map(TARGET.fullmatch, each.synonyms))]

    def fits(actual: MetricInfo, target: MetricInfo) -> bool:
        if target.target_of or actual.uploaded:
            return actual.id == target.target_of
        return (not target.date_column or is_dated(actual, source)) and not why_not_summed(actual, source)

    return [(actual, target) for target in targets for actual in source.offered_metrics if fits(actual, target)]


def target_names(source: SourceInfo) -> Iterator[tuple[str, MetricInfo]]:
    for actual, target in _pairs(source):
        attainment = replace(ratio_of(actual, target), format=Format("percent"))
        for forms, metric in ((_ACTUAL, actual), (_ATTAINMENT, attainment)):
            yield from ((form.format(name), metric) for form in forms for name in (actual.name, *actual.synonyms))


def with_actual(
    tokens: Sequence[Token], source: SourceInfo, previous: MetricQuery | RecordQuery | None, *, elliptical: bool
) -> Sequence[Token]:
    """ "Vs target" and "목표 대비 실적" name no actual. It is that of the answer before, or else the target's own."""
    places = [place for place, token in enumerate(tokens) if token.role is TokenType.METRIC]
    if len(places) != 1 or not (pairs := _pairs(source)):
        return tokens
    at, roles = places[0], [None, *(token.role for token in tokens), None]
    versus, against = roles[at] is TokenType.VERSUS, roles[at + 2] is TokenType.AGAINST
    actuals = tuple(dict.fromkeys(actual for actual, target in pairs if target in tokens[at].meaning))
    if not (actuals and (versus or against)):
        return tokens
    earlier = [each for each in previous.metrics if not each.uploaded] if isinstance(previous, MetricQuery) else []
    follows = bool(earlier) and (versus or elliptical or set(earlier) <= set(actuals))
    if follows and len(earlier) > 1:
        return tokens
    actual = Token(TokenType.METRIC, tuple(earlier) if follows else actuals)
    return [*[Token(TokenType.AGAIN)] * follows, *tokens[: at - versus], actual, *tokens[at - versus :]]
