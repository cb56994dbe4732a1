"""The typed words that a question is cut into."""

from enum import Enum, auto
from typing import Any, NamedTuple


class TokenType(Enum):
    """What a word does. The files in `languages/` list words under these names."""

    # Names from the catalog.
    METRIC = auto()
    DIMENSION = auto()
    VALUE = auto()  # or a glossary term that has a condition
    SOURCE = auto()
    PATH = auto()
    ENTITY = auto()
    KIND = auto()  # game
    # Time.
    PERIOD = auto()
    PART = auto()  # March, Q1: a part of a year that is not named
    EARLIER = auto()  # the previous month
    SAME_EARLIER = auto()  # the same period last year
    OVER = auto()  # month over month
    UNIT = auto()  # month
    GRAIN = auto()  # monthly
    ALL_TIME = auto()
    ALL_YEARS = auto()
    NOW = auto()
    # Numbers and limits.
    NUMBER = auto()
    BOUND = auto()  # at least
    BOUND_SUFFIX = auto()  # or more, 이상
    BETWEEN = auto()
    BETWEEN_SUFFIX = auto()
    # Ranking.
    TOP = auto()
    MOST = auto()  # highest
    SUPERLATIVE = auto()  # 가장, which may stand apart from its adjective
    ORDER = auto()  # highest first
    DIRECTION = auto()  # descending, which does not say by what
    SORT_BY = auto()
    # Words that join others.
    BY = auto()
    BY_SUFFIX = auto()  # 별
    PER = auto()
    DIVIDED = auto()
    PER_SUFFIX = auto()  # 당
    PER_ROW = auto()  # 건당, with no word for what is counted
    EVERY = auto()
    ORIGIN = auto()  # from
    AT = auto()  # at, via: only before a value
    TO = auto()
    AND = auto()
    OR = auto()
    COMMA = auto()
    WITH = auto()
    VERSUS = auto()
    AGAINST = auto()  # 대비, which follows what is compared with
    AMONG = auto()  # 중
    EXCEPT = auto()
    REMOVE = auto()  # as EXCEPT, but it may also be said of a filter
    EXCEPT_SUFFIX = auto()  # 제외
    NONE = auto()  # no, never, 없는
    NOT_ONCE = auto()  # 한 번도, which only stresses a negation
    HONORIFIC = auto()  # 선생님
    # What is asked of a metric.
    TOTAL_OF = auto()
    COUNT_OF = auto()  # how many
    SUM_OF = auto()
    COUNT = auto()
    SUM = auto()
    AVERAGE = auto()
    SHARE = auto()
    PERCENT = auto()
    RATIO = auto()
    RUNNING = auto()
    CHANGE = auto()
    DIFFERENCE = auto()  # as CHANGE, but it may be between things other than periods
    COMPARE = auto()
    APART = auto()  # respectively, 각각
    COMPARATIVE = auto()  # higher
    TREND = auto()
    NEW = auto()
    # What is asked about, where no metric is named.
    VERB = auto()
    UNITS = auto()
    MONEY = auto()  # in dollars
    HOW_MUCH = auto()
    HOW_FAR = auto()  # 얼마나, which does not say in what
    WHO = auto()
    HAVE = auto()  # do we have
    LISTING = auto()  # list
    WHICH = auto()  # as LISTING, but it may ask about the answer before
    DATA = auto()
    # Follow-ups.
    ONLY = auto()
    AGAIN = auto()  # what about
    INSTEAD = auto()  # as AGAIN, but something must give way
    ALSO = auto()
    FILLER = auto()


NAMES = {
    TokenType.METRIC,
    TokenType.DIMENSION,
    TokenType.VALUE,
    TokenType.SOURCE,
    TokenType.PATH,
    TokenType.ENTITY,
    TokenType.KIND,
}


class Token(NamedTuple):
    role: TokenType
    meaning: Any = None  # for a name: a tuple of all that it may stand for
    plural: bool | None = None  # unknown for a Korean noun
    things: str = ""  # for a number with a counter: a pattern that finds the names of what it can count
    unit: str = ""  # of a number: "count", "%", "days", "USD"; of a ranking word: "size", "merit", "length"; or "verb"
    implied: bool = False  # a noun that stands for the metric that counts it: "customers" for "customer count"
    counted: bool = False  # its name stands both for a dimension and for a metric
    columns: tuple[str, ...] = ()  # for a verb such as "opened": the date columns that are named after it
    place: int = 0
