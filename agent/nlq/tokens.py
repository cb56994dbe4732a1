"""The typed words that a question is cut into."""

from enum import Enum, auto
from typing import Any, NamedTuple


class Role(Enum):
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
    ORDER = auto()  # highest first
    DIRECTION = auto()  # descending, which does not say by what
    SORT_BY = auto()
    # Words that join others.
    BY = auto()
    BY_SUFFIX = auto()  # 별
    PER = auto()
    DIVIDED = auto()
    PER_SUFFIX = auto()  # 당
    EVERY = auto()
    ORIGIN = auto()  # from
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
    COMPARE = auto()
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
    LISTING = auto()  # list, which
    DATA = auto()
    # Follow-ups.
    ONLY = auto()
    AGAIN = auto()  # what about
    ALSO = auto()
    FILLER = auto()


NAMES = {Role.METRIC, Role.DIMENSION, Role.VALUE, Role.SOURCE, Role.PATH, Role.ENTITY, Role.KIND}


class Token(NamedTuple):
    role: Role
    meaning: Any = None  # for a name: a tuple of all that it may stand for
    plural: bool | None = None  # unknown for a Korean noun
    things: str = ""  # for a number with a counter: a pattern that finds the names of what it can count
    unit: str = ""  # of a number: "count", "%" or a currency; of a ranking word: "size", "merit" or "length"; or "verb"
    implied: bool = False  # a noun that stands for the metric that counts it: "customers" for "customer count"
    counted: bool = False  # its name stands both for a dimension and for a metric
    place: int = 0
