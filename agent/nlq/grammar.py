"""Step 2: fill a question's slots from one segmentation. Every token must find its place in a production."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, NamedTuple

from agent.nlq.language import is_a
from agent.nlq.tokens import Token, TokenType
from catalog.info import DimensionInfo, EntityInfo, EntityKindInfo, MetricInfo, PathInfo, SourceInfo
from catalog.semantic.calendar import Grain
from catalog.semantic.expressions import Aggregation
from catalog.semantic.query import MAX_RANK, Filter, Op, Rank, RowFilter

Tokens = Sequence[Token]

ANY = frozenset(Aggregation)
# "How many sales" does not ask for a sum of money, nor "total rating" for an average.
_FITS = {
    TokenType.TOTAL_OF: {Aggregation.SUM, Aggregation.COUNT},
    TokenType.COUNT_OF: {Aggregation.COUNT},
    TokenType.COUNT: {Aggregation.COUNT},
    TokenType.SUM_OF: {Aggregation.SUM},
    TokenType.SUM: {Aggregation.SUM, Aggregation.COUNT},
}
TOTALS = (TokenType.TOTAL_OF, TokenType.SUM_OF, TokenType.SUM)
COUNTS = (TokenType.COUNT_OF, TokenType.COUNT)
SHARES = (TokenType.SHARE, TokenType.PERCENT, TokenType.RATIO)
COMPARISONS = (TokenType.COMPARE, TokenType.VERSUS, TokenType.AGAINST)


class UnreadableError(Exception):
    """The tokens make no question, or could make more than one."""


def require(condition: object) -> None:
    if not condition:
        raise UnreadableError


class Wanted(NamedTuple):
    """A metric as it was named."""

    word: Token
    aggregations: frozenset[Aggregation] = ANY
    over: "Wanted | None" = None  # what it is divided by
    percent: bool = False

    @property
    def candidates(self) -> tuple[MetricInfo, ...]:
        return self.word.meaning or ()


class Condition(NamedTuple):
    choices: tuple[RowFilter, ...]
    first: int  # the places of its first and last token
    last: int
    lead: TokenType
    negated: bool = False
    plural: bool | None = None


class Bound(NamedTuple):
    op: Op
    number: Token
    first: int
    last: int


@dataclass
class Slots:
    """What a question says. Each name still stands for all that bear it."""

    marks: set[TokenType]  # the roles of all its words
    korean: bool  # so the noun that a clause describes comes after it
    metrics: list[Wanted] = field(default_factory=list)
    metric_phrases: int = 0
    groups: list[Token] = field(default_factory=list)  # "by country", "monthly"
    nouns: list[Token] = field(default_factory=list)  # dimensions and units with no "by"
    subject: Token | None = None  # the noun that is ranked, tested or listed: "which country", "top 5 nations"
    conditions: list[Condition] = field(default_factory=list)
    bounds: list[Bound] = field(default_factory=list)
    times: list[list[Token]] = field(default_factory=list)  # each phrase of dates, with the words that join them
    source: tuple[SourceInfo, ...] = ()
    path: tuple[PathInfo, ...] = ()
    entities: list[tuple[EntityInfo | str, ...]] = field(default_factory=list)  # text, for a name that is nobody's
    every: tuple[EntityKindInfo, ...] = ()
    verb: str = ""
    date_columns: list[tuple[str, ...]] = field(default_factory=list)  # of each verb that is named after some
    ranking: Token | None = None
    rank: Rank | None = None
    number: Token | None = None  # how many to rank
    share: Token | None = None
    absence: Token | None = None
    counted: bool = False  # it asks how many of the subject there are
    by_metric: bool = False
    loose: bool = False  # it may mean the rows just shown, or all: "ascending", "and orders?"
    dates_last: bool = False  # a date stands directly before "비교", or alone after "compare"
    per_thing: bool = False  # "per customer", which may divide by their number
    sides: bool = False  # it lists things that are alike, which a comparison needs

    def has(self, *roles: TokenType) -> bool:
        return not self.marks.isdisjoint(roles)

    @property
    def groupings(self) -> list[Token]:
        return [*self.groups, *filter(None, [self.subject])]

    @property
    def dimensions(self) -> list[tuple[DimensionInfo, ...]]:
        return [each.meaning for each in self.groupings if each.role is TokenType.DIMENSION]

    @property
    def grain(self) -> Grain | None:
        return next((each.meaning for each in self.groupings if each.role is not TokenType.DIMENSION), None)

    @property
    def limit(self) -> int | None:
        return int(self.number.meaning) if self.number else None

    def once(self, slot: str, value: object) -> None:
        require(not getattr(self, slot))
        setattr(self, slot, value)


# The notation: a role in capitals, a rule in small letters, and the operators of a regular expression.

_RULES = {
    "and": "COMMA? AND | COMMA",
    "by": "BY | PER",
    "group": "DIMENSION | UNIT",
    "metric": "(TOTAL_OF | COUNT_OF | SUM_OF)* (METRIC | UNITS) (COUNT | SUM)?",
    "share": "SHARE | PERCENT | RATIO",
    "values": "VALUE ((and | COMMA? OR | VERSUS) (ORIGIN | AT)? VALUE)*",
    "time": "PERIOD | PART | EARLIER | SAME_EARLIER",
    "entity": "ORIGIN? KIND? ENTITY KIND?",
}
_LETTERS = {role: chr(0x100 + role.value) for role in TokenType}

Action = Callable[[Slots, Tokens], None]
Productions = list[tuple[re.Pattern[str], Action]]
_TIME: Productions = []
_PHRASES: Productions = []


def _pattern(notation: str) -> str:
    def symbol(name: re.Match[str]) -> str:
        return _LETTERS[TokenType[name[0]]] if name[0].isupper() else f"(?:{_pattern(_RULES[name[0]])})"

    return re.sub("[A-Za-z_]+", symbol, notation).replace(" ", "")


def production(notation: str, among: Productions = _PHRASES) -> Callable[[Action], Action]:
    """At each place, the first production that matches takes the tokens."""

    def register(action: Action) -> Action:
        among.append((re.compile(_pattern(notation)), action))
        return action

    return register


def _only(tokens: Iterable[Token], *roles: TokenType) -> list[Token]:
    return [token for token in tokens if token.role in roles]


# Dates are taken out first, as they may stand in the middle of any other phrase.


@production(
    "(ORIGIN (?= time TO) | BETWEEN | VERSUS)? time ((and | VERSUS | AGAINST | TO) time)* (AGAINST | BY_SUFFIX)?", _TIME
)
@production("OVER", _TIME)
def dates(slots: Slots, tokens: Tokens) -> None:
    slots.times.append(list(tokens))


def _wanted(tokens: Tokens) -> list[Wanted]:
    phrases = (tokens[each.start() : each.end()] for each in _METRIC.finditer(_letters(tokens)))
    return [
        Wanted(
            _only(words, TokenType.METRIC, TokenType.UNITS)[0],
            ANY.intersection(*(_FITS.get(w.role, ANY) for w in words)),
        )
        for words in phrases
    ]


def _divide(slots: Slots, tokens: Tokens, above: Wanted, below: Wanted) -> None:
    shares = _only(tokens, *SHARES)
    slots.metric_phrases += 1
    if shares and above.candidates == below.candidates:  # "US sales as a share of all sales"
        slots.once("share", shares[0]._replace(place=tokens[0].place))
        slots.metrics.append(above)
        return
    require(above.candidates != below.candidates)
    percent = any(each.role is not TokenType.RATIO or slots.korean for each in shares)
    slots.by_metric |= tokens[0].role is TokenType.BY
    slots.metrics.append(above._replace(over=below, percent=percent))
    slots.marks.discard(TokenType.AGAINST)


@production("BY? metric (PER | DIVIDED) metric")
@production("BY? metric (SHARE | PERCENT)+ (ORIGIN | VERSUS | EVERY)? metric")
@production("RATIO metric (TO | VERSUS) metric")
@production("metric TO metric RATIO")
@production("metric metric DIVIDED (?! metric)")
@production("metric metric AGAINST share")
def ratio(slots: Slots, tokens: Tokens) -> None:
    """sales per order; freight as a percentage of sales; the ratio of freight to sales"""
    _divide(slots, tokens, *_wanted(tokens))


@production("metric PER_SUFFIX metric")
@production("metric (AGAINST | AMONG)? metric share+")
@production("(SHARE | PERCENT) EVERY? metric metric")
def ratio_with_divisor_first(slots: Slots, tokens: Tokens) -> None:
    """주문 건당 매출; 매출 대비 운송비 비율; what percentage of orders are late orders"""
    require(slots.korean or tokens[0].role in SHARES)
    _divide(slots, tokens, *reversed(_wanted(tokens)))


@production("(?<! METRIC) PER_ROW metric")
def per_row(slots: Slots, tokens: Tokens) -> None:
    """건당 운임"""
    slots.metrics += [each._replace(over=Wanted(tokens[0])) for each in _wanted(tokens)]
    slots.metric_phrases += 1


@production("by? metric ((and | VERSUS) metric (?! PER METRIC | PER_SUFFIX | DIVIDED))* BY_SUFFIX?")
def metrics(slots: Slots, tokens: Tokens) -> None:
    """sales and orders; by sales; 매출 기준"""
    require(tokens[0].role is not TokenType.PER)
    wanted = _wanted(tokens)
    slots.by_metric |= tokens[0].role is TokenType.BY or tokens[-1].role is TokenType.BY_SUFFIX
    slots.sides |= len({each.candidates for each in wanted}) > 1
    slots.metrics += wanted
    slots.metric_phrases += 1


@production("SORT_BY metric")
def sort_key(slots: Slots, tokens: Tokens) -> None:
    """The key is the question's one metric, which it may have named already."""
    if [wanted.candidates for wanted in slots.metrics] != [tokens[-1].meaning]:
        metrics(slots, tokens)
        slots.by_metric = True


@production("^ AND")
def continuation(slots: Slots, tokens: Tokens) -> None:
    """and orders?"""
    slots.marks |= {TokenType.AGAIN}
    slots.loose = True


@production("(EVERY DIMENSION)? EXCEPT (ORIGIN | AT)? values")
@production("values EXCEPT_SUFFIX")
def exclusion(slots: Slots, tokens: Tokens) -> None:
    """excluding Asia and France; all carriers except DHL; 아시아 빼고"""
    require(not _only(tokens, TokenType.VERSUS))
    for value in _only(tokens, TokenType.VALUE):
        choices = tuple(replace(each, negated=True) for each in value.meaning)
        slots.conditions.append(Condition(choices, tokens[0].place, tokens[-1].place, tokens[0].role, True, True))


@production("(ORIGIN | BY | TO | WITH | AT)? values AMONG?")
def inclusion(slots: Slots, tokens: Tokens) -> None:
    """A list is of one dimension: "Asia and France" does not ask for rows that are in both."""
    names = _only(tokens, TokenType.VALUE)
    choices = names[0].meaning
    if len(names) > 1:
        choices = []
        for dimension in dict.fromkeys(each.dimension for each in names[0].meaning if isinstance(each, Filter)):
            meant = [[f for f in name.meaning if isinstance(f, Filter) and f.dimension is dimension] for name in names]
            require(all(len(each) < 2 for each in meant))
            if all(meant):
                choices.append(Filter(dimension, tuple(sorted({v for (each,) in meant for v in each.values}))))
        slots.sides = True
        slots.marks |= {TokenType.COMPARE} if tokens[0].role is TokenType.BY else set()
        # The rows would be single days, where two kinds of day were asked for.
        require(not slots.has(*COMPARISONS) or all(len(f.values) == len(names) for f in choices))
    if opposite := {TokenType.ORIGIN: "destination", TokenType.TO: "departure"}.get(
        tokens[0].role
    ):  # "flights from Seoul"
        choices = [each for each in choices if not (isinstance(each, Filter) and is_a(each.dimension, opposite))]
    condition = Condition(tuple(choices), tokens[0].place, tokens[-1].place, tokens[0].role, plural=names[0].plural)
    slots.conditions.append(condition)


@production("by? group (and group)* BY_SUFFIX (AND (?= group BY_SUFFIX))?")
@production("by group (and by? group)* (?! BY_SUFFIX | and group BY_SUFFIX)")
@production("BY? GRAIN BY_SUFFIX?")
def groups(slots: Slots, tokens: Tokens) -> None:
    """by country and genre; 국가별; monthly"""
    slots.per_thing |= tokens[0].role is TokenType.PER and tokens[1].counted
    slots.groups += _only(tokens, TokenType.DIMENSION, TokenType.UNIT, TokenType.GRAIN)


@production("BETWEEN NUMBER AND NUMBER")
@production("NUMBER (TO | AND)? NUMBER BETWEEN_SUFFIX")
def interval(slots: Slots, tokens: Tokens) -> None:
    """between 10 and 20"""
    low, high = _only(tokens, TokenType.NUMBER)
    # In "between 10 and 15k", the first may be ten thousand.
    require(low.meaning < high.meaning and not (low.meaning < 1000 <= high.meaning and high.meaning % 1000 == 0))
    places = tokens[0].place, tokens[-1].place
    slots.bounds += [Bound(Op.GE, low, *places), Bound(Op.LE, high, *places)]


@production("BOUND NUMBER (AND (?= BOUND | metric BOUND))?")
@production("NUMBER BOUND_SUFFIX (AND (?= NUMBER | metric NUMBER))?")
def bound(slots: Slots, tokens: Tokens) -> None:
    """at least 10; 60 or more; 10만 달러 넘는"""
    (word,), (number,) = _only(tokens, TokenType.BOUND, TokenType.BOUND_SUFFIX), _only(tokens, TokenType.NUMBER)
    slots.bounds.append(Bound(word.meaning, number, tokens[0].place, tokens[1].place))


@production("NUMBER metric BOUND_SUFFIX")
def bound_around_metric(slots: Slots, tokens: Tokens) -> None:
    """10 orders or more"""
    metrics(slots, tokens[1:-1])
    slots.bounds.append(Bound(tokens[-1].meaning, tokens[0], tokens[0].place, tokens[0].place))


@production("NUMBER? (TOP | MOST) (?! NUMBER) | (TOP | MOST) NUMBER | ORDER | DIRECTION")
def ranking(slots: Slots, tokens: Tokens) -> None:
    """top 5; the highest; lowest first"""
    (word,) = (token for token in tokens if token.role is not TokenType.NUMBER)
    if word.meaning != slots.rank:  # "top 5 countries with the highest sales" says it twice
        slots.once("rank", word.meaning)
    if not (slots.ranking and slots.ranking.unit):
        slots.ranking = word
    how_many(slots, tokens)


@production("COUNT_OF DIMENSION (OR $)? | DIMENSION COUNT")
def count_of_subject(slots: Slots, tokens: Tokens) -> None:
    """how many artists; 거래처가 몇 곳"""
    slots.once("subject", _only(tokens, TokenType.DIMENSION)[0])
    slots.counted = True


@production("(ORIGIN | TO | EVERY)? NUMBER? DIMENSION (AMONG | EVERY $)? | (?<! NUMBER) UNIT")
@production("(?<= TOP NUMBER | MOST NUMBER) UNIT")
def noun(slots: Slots, tokens: Tokens) -> None:
    """which country; five cities"""
    require(not (_only(tokens, TokenType.EVERY) and slots.metrics))  # "sales of all countries" may be one figure
    slots.nouns += _only(tokens, TokenType.DIMENSION, TokenType.UNIT)
    how_many(slots, tokens)


@production("NUMBER (?! UNIT)")
def how_many(slots: Slots, tokens: Tokens) -> None:
    """5개"""
    for number in _only(tokens, TokenType.NUMBER):
        require(number.unit == "count" or (len(tokens) > 1 and not number.unit))
        require(1 <= number.meaning <= MAX_RANK and Decimal(number.meaning) % 1 == 0)
        slots.once("number", number)


@production("(?<= SHARE | PERCENT) EVERY (?= METRIC)")
def whole(slots: Slots, tokens: Tokens) -> None:
    """what share of all orders"""


@production("^ EVERY (?= VALUE $)")
def every_record(slots: Slots, tokens: Tokens) -> None:
    """list all rabbits"""
    require(slots.has(TokenType.LISTING) and not slots.has(TokenType.VERB))


@production("BY? share+")
def share(slots: Slots, tokens: Tokens) -> None:
    slots.share = slots.share or tokens[-1]._replace(place=tokens[0].place)


@production("NONE | EXCEPT (?= metric)")
def absence(slots: Slots, tokens: Tokens) -> None:
    """with no orders; never sold; 한 번도 안 팔린"""
    slots.once("absence", tokens[0])


@production("ORIGIN? SOURCE")
def source(slots: Slots, tokens: Tokens) -> None:
    slots.once("source", tokens[-1].meaning)


@production("ORIGIN? PATH")
def path(slots: Slots, tokens: Tokens) -> None:
    slots.once("path", tokens[-1].meaning)


@production("entity ((and | VERSUS) entity)*")
def entities(slots: Slots, tokens: Tokens) -> None:
    kinds = [token.meaning for token in _only(tokens, TokenType.KIND)]
    names = [token.meaning for token in _only(tokens, TokenType.ENTITY)]
    fitting = [[each for each in name if isinstance(each, str) or all(each.kind in k for k in kinds)] for name in names]
    slots.sides |= len(names) > 1
    slots.once("entities", list(map(tuple, fitting)))


@production("ORIGIN? (EVERY | by) KIND BY_SUFFIX? | KIND (BY_SUFFIX | EVERY)")
def every_entity(slots: Slots, tokens: Tokens) -> None:
    slots.once("every", _only(tokens, TokenType.KIND)[0].meaning)


@production("COMMA | WITH | (?<= METRIC) AMONG")
def pause(slots: Slots, tokens: Tokens) -> None:
    """It adds nothing."""


@production("SUM | TOTAL_OF | COUNT | COUNT_OF")
def stray_aggregate(slots: Slots, tokens: Tokens) -> None:
    """ "In total" and "몇 건" may stand far from their metric. `_settle_metrics` holds it to them."""
    slots.metrics.append(Wanted(tokens[0], frozenset(_FITS[tokens[0].role])))


_METRIC = re.compile(_pattern("metric"))
_QUALIFIED = re.compile(_pattern("(?<! BY | PER) DIMENSION VALUE | VALUE DIMENSION (?! BY_SUFFIX)"))
_COMPARED_DATE = re.compile(_pattern("time AND? COMPARE | ^ COMPARE time $"))
_BEFORE_WHICH = re.compile(_pattern("COMMA LISTING"))
_SPLIT_SUPERLATIVE = re.compile(_pattern("SUPERLATIVE VALUE? (metric | MONEY | AVERAGE)+ TOP"))
_METRIC_OF_EACH = re.compile(_pattern("VALUE METRIC (AND | VERSUS) VALUE METRIC"))
_AGAINST_A_METRIC = re.compile(_pattern("METRIC AGAINST"))
_NEGATED_VERB = re.compile(_pattern("EXCEPT VERB"))
# Dates and marks are taken out before the rest is read, which would pass their negation on to the next word.
_MISPLACED_NEGATION = re.compile(
    _pattern("EXCEPT (ORIGIN | BETWEEN)? time | EXCEPT (ONLY | NEW | NOW | CHANGE) | (time | NEW) EXCEPT_SUFFIX")
)
_NOUNS = (TokenType.METRIC, TokenType.DIMENSION, TokenType.VALUE, TokenType.TOTAL_OF, TokenType.ENTITY)
# The productions know only the broader role. The narrower stays among the marks.
_BROADER = {
    TokenType.REMOVE: TokenType.EXCEPT,
    TokenType.DIFFERENCE: TokenType.CHANGE,
    TokenType.INSTEAD: TokenType.AGAIN,
    TokenType.WHICH: TokenType.LISTING,
}
# These stand anywhere. The resolver accounts for each.
_MARKS = {
    *(
        TokenType.ONLY,
        TokenType.AGAIN,
        TokenType.ALSO,
        TokenType.DATA,
        TokenType.TREND,
        TokenType.LISTING,
        TokenType.WHO,
        TokenType.HAVE,
        TokenType.COMPARE,
    ),
    *(
        TokenType.AVERAGE,
        TokenType.RUNNING,
        TokenType.CHANGE,
        TokenType.NEW,
        TokenType.NOW,
        TokenType.ALL_TIME,
        TokenType.ALL_YEARS,
    ),
    *(
        TokenType.VERB,
        TokenType.MONEY,
        TokenType.HOW_MUCH,
        TokenType.HOW_FAR,
        TokenType.NOT_ONCE,
        TokenType.COMPARATIVE,
        TokenType.APART,
    ),
}


def fill(segmentation: Tokens, *, korean: bool) -> Slots:
    """Raise `UnreadableError` if a token is left over, or a slot is filled twice."""
    require(segmentation)
    segmentation = _in_usual_order(list(segmentation))
    slots = Slots({token.role for token in segmentation}, korean)
    segmentation = [Token(_BROADER[each.role]) if each.role in _BROADER else each for each in segmentation]
    if negated := _NEGATED_VERB.search(_letters(segmentation)):  # "not sold" is an absence
        segmentation[negated.start()] = Token(TokenType.NONE)
    slots.marks |= {token.role for token in segmentation}
    if pause := _BEFORE_WHICH.search(_letters(segmentation)):  # "in each year, which city" is no list of groups
        segmentation[pause.start()] = Token(TokenType.WITH)
    require(not _MISPLACED_NEGATION.search(_letters(segmentation)))
    verbs = {token.meaning for token in _only(segmentation, TokenType.VERB)}
    require(len(verbs - {"happen"}) < 2)
    slots.verb = min(verbs - {"happen"} or verbs, default="")
    slots.date_columns = [token.columns for token in segmentation if token.columns]
    slots.dates_last = bool(_COMPARED_DATE.search(_letters(segmentation)))
    joins = {TokenType.WITH, TokenType.TO} if slots.has(TokenType.COMPARE) else set()
    tokens = [
        Token(TokenType.VERSUS) if each.role in joins else each
        for each, following in zip(segmentation, [*segmentation[1:], None], strict=True)
        if each.role not in _MARKS
        and not (each.role is TokenType.AND and following and following.role is TokenType.COMPARE)
    ]
    tokens = _merge_qualifiers(_merge_honorifics(_reduce(slots, tokens, _TIME)))
    require(not _reduce(slots, [token._replace(place=place) for place, token in enumerate(tokens)], _PHRASES))
    described = _take_described_rows(slots)
    _settle_metrics(slots)
    _settle_subject(slots)
    slots.nouns += described
    _settle_ranking(slots)
    require(slots.absence or not slots.has(TokenType.NOT_ONCE))
    # In "who bought tea did not buy in May", the negation is of one verb only.
    require(
        not slots.absence or len([each for each in _only(segmentation, TokenType.VERB) if each.meaning != "happen"]) < 2
    )
    if slots.has(TokenType.COMPARATIVE):  # "which stores had higher sales in May than in June" asks for some of them
        require(
            slots.has(TokenType.VERSUS)
            and slots.metrics
            and not slots.has(TokenType.LISTING, TokenType.WHO, TokenType.AGAIN)
        )
        require(not (slots.groupings or slots.nouns or slots.bounds))
    return slots


def _in_usual_order(tokens: list[Token]) -> list[Token]:
    """Rewrite some turns of phrase as those that the productions know."""
    if len(tokens) > 1 and tokens[0].role is TokenType.NOW and tokens[1].role not in _NOUNS:
        tokens[0] = Token(TokenType.AGAIN)  # "now by employee"
    if split := _SPLIT_SUPERLATIVE.search(_letters(tokens)):  # 가장 매출이 높은
        tokens[split.end() - 1] = tokens[split.end() - 1]._replace(role=TokenType.MOST)
        del tokens[split.start()]
    twice = _METRIC_OF_EACH.search(_letters(tokens))  # "Asia sales and Europe sales"
    if twice and tokens[twice.start() + 1] == tokens[twice.end() - 1]:
        del tokens[twice.start() + 1]
        tokens.insert(0, Token(TokenType.COMPARE))
    return _beside_target(tokens)


def _beside_target(tokens: list[Token]) -> list[Token]:
    """ "매출 목표 대비" and "목표 대비 매출" are "매출 vs 목표". Between other metrics, 대비 may ask for a ratio."""
    metrics, against = _only(tokens, TokenType.METRIC), _AGAINST_A_METRIC.search(_letters(tokens))
    targets = [token for token in metrics if all(each.uploaded for each in token.meaning)]
    if not (against and len(metrics) == 2 and targets) or _only(tokens, *SHARES):
        return tokens
    metrics.remove(targets[-1])
    rest = [token for place, token in enumerate(tokens) if token is not targets[-1] and place != against.end() - 1]
    after = rest.index(metrics[0]) + 1
    return [*rest[:after], Token(TokenType.VERSUS), targets[-1], *rest[after:]]


def _letters(tokens: Tokens) -> str:
    return "".join(_LETTERS[token.role] for token in tokens)


def _reduce(slots: Slots, tokens: Tokens, productions: Productions) -> list[Token]:
    """Return the tokens that no production takes."""
    letters, position, left = _letters(tokens), 0, []
    while position < len(tokens):
        for pattern, action in productions:
            if match := pattern.match(letters, position):
                action(slots, tokens[position : match.end()])
                position = match.end()
                break
        else:
            left.append(tokens[position])
            position += 1
    return left


def _merge_honorifics(tokens: list[Token]) -> list[Token]:
    """An honorific says that the value before it is the name of one member, and not, say, a city."""
    kept: list[Token] = []
    for token in tokens:
        if token.role is TokenType.HONORIFIC:
            if kept and kept[-1].role is TokenType.DIMENSION:  # 기사님
                continue
            require(kept and kept[-1].role is TokenType.VALUE)
            named = tuple(f for f in kept[-1].meaning if isinstance(f, Filter) and f.dimension.key_column)
            require(named)
            kept[-1] = kept[-1]._replace(meaning=named)
        else:
            kept.append(token)
    return kept


def _merge_qualifiers(tokens: list[Token]) -> list[Token]:
    """In "the Asia region" and "genre Rock", the dimension only says which value is meant."""
    position = 0
    while match := _QUALIFIED.search(_letters(tokens), position):
        position, pair = match.start() + 1, tokens[match.start() : match.end()]
        (dimension,), (value,) = _only(pair, TokenType.DIMENSION), _only(pair, TokenType.VALUE)
        meant: tuple[Any, ...] = tuple(
            f for f in value.meaning if isinstance(f, Filter) and f.dimension in dimension.meaning
        )
        if not meant and _only(tokens[match.end() : match.end() + 1], TokenType.EXCEPT_SUFFIX):  # 단종 제품 빼고
            tables = {each.table_id for each in dimension.meaning}
            meant = tuple(f for f in value.meaning if not isinstance(f, Filter) and tables & set(f.term.reads))
        if meant:
            tokens[match.start() : match.end()] = [value._replace(meaning=meant)]
    return tokens


def _take_described_rows(slots: Slots) -> list[Token]:
    """In "revenue from cancelled orders", the orders only say what the condition is about."""
    if len(slots.metrics) != 2 or slots.metric_phrases != 2 or slots.bounds or slots.absence or slots.share:
        return []
    rows = slots.metrics[0 if slots.korean else 1]
    is_noun = (
        (rows.word.implied or rows.word.plural) and rows == Wanted(rows.word) and rows.word.role is TokenType.METRIC
    )
    follows = any(each.last + 1 == rows.word.place and each.lead is not TokenType.WITH for each in slots.conditions)
    if not (is_noun and follows) or slots.has(TokenType.COMMA, TokenType.AGAINST):
        return []
    slots.metrics.remove(rows)
    slots.metric_phrases -= 1
    return [rows.word]


def _settle_metrics(slots: Slots) -> None:
    strays = [each for each in slots.metrics if each.word.role in _FITS]
    named: dict[object, Wanted] = {}
    for each in (each for each in slots.metrics if each not in strays):
        first = named.setdefault((each.candidates, each.over), each)
        fits = first.aggregations.intersection(each.aggregations, *(stray.aggregations for stray in strays))
        named[each.candidates, each.over] = first._replace(aggregations=fits)
    if len(named) < len(slots.metrics) - len(strays):  # "US sales and total sales" asks for two figures
        require(len(named) == 1 and (slots.share or len(slots.times) > 1 or (slots.rank and slots.nouns)))
    elif slots.metric_phrases > 1:  # "sales orders"
        require(
            slots.bounds or (slots.has(TokenType.COMMA, TokenType.AND) and any(each.over for each in slots.metrics))
        )
    slots.metrics = list(named.values())
    if len(named) > 1 and slots.has(TokenType.TOTAL_OF) and slots.metrics[0].aggregations == ANY:
        # In "Asia's sales and total orders", the filter may be on the first alone.
        require(all(each.first > slots.metrics[0].word.place for each in slots.conditions))
    for given in slots.conditions:  # "excluding US rock" may leave out less than it seems to
        neighbour = given.first - 1 if slots.korean else given.last + 1
        beside = (other for other in slots.conditions if neighbour in (other.first, other.last))
        require(not given.negated or all(other.negated or other.lead is not TokenType.VALUE for other in beside))


def _settle_subject(slots: Slots) -> None:
    """A noun beside a condition may only say what that is about: "sales of discontinued products"."""
    slots.groups = [each for each in slots.groups if not _repeats(each, slots.groups[: slots.groups.index(each)])]
    wants_subject = slots.rank or slots.bounds or slots.absence or slots.has(TokenType.LISTING, TokenType.WHO)
    wants_subject = wants_subject or not (slots.metrics or slots.verb or slots.share) or slots.by_metric
    idle = [each for each in slots.nouns if each.role is TokenType.DIMENSION and _is_described(each, slots)]
    if wants_subject and not slots.subject and len(idle) == len(slots.nouns):
        idle = [each for each in idle if slots.groups and slots.metrics and not slots.rank and not slots.bounds]
    for each in slots.nouns:
        if slots.rank and any(each.meaning == group.meaning for group in slots.groups):
            continue  # 국가별 매출 1위 국가
        if each not in idle:
            slots.once("subject", each)
    slots.nouns = idle
    require(not (slots.per_thing and len(slots.groups) > 1))
    require(len([each for each in slots.groupings if each.role is not TokenType.DIMENSION]) < 2)


def _repeats(group: Token, before: Tokens) -> bool:
    return group.role is not TokenType.DIMENSION and any(each.meaning is group.meaning for each in before)


def _is_described(word: Token, slots: Slots) -> bool:
    return any(word.place in (each.first - 1, each.last + 1) for each in slots.conditions)


def _settle_ranking(slots: Slots) -> None:
    subject, rank, limit = slots.subject, slots.rank, slots.limit
    if slots.has(TokenType.SORT_BY) and not limit:
        rank = rank or Rank(descending=True)
        slots.loose = True
    if slots.has(TokenType.DIRECTION):
        slots.loose = not limit
        require(not subject or slots.by_metric)  # "국가 내림차순" sorts by name
    if rank is None:
        require(not limit or slots.marks <= {TokenType.NUMBER, TokenType.ONLY, TokenType.AGAIN, TokenType.INSTEAD})
        require(subject or not slots.by_metric or not slots.groups)
    elif limit is None and slots.has(TokenType.TOP, TokenType.MOST) and not slots.has(TokenType.ORDER):
        # "Highest sales by country" may ask for each country's largest sale.
        require(subject or slots.has(TokenType.WHO) or not (slots.metrics or slots.groups))
        many = subject and subject.plural
        limit = None if many or (many is None and slots.has(TokenType.TOP)) else 1
    slots.rank = rank and replace(rank, limit=limit)
