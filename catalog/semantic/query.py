"""The metric query. Every entry point builds one, and `planner` turns it into SQL."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from catalog.info import DimensionInfo, EntityInfo, MetricInfo, SourceInfo, TermInfo
from catalog.semantic.calendar import Grain, Period

MAX_RANK = 1000
MAX_METRICS = 20
MAX_DIMENSIONS = 8
MAX_FILTERS = 200


class Op(StrEnum):
    EQ = "="
    NE = "!="
    LE = "<="
    GE = ">="
    LT = "<"
    GT = ">"
    NULL = "is null"
    NOT_NULL = "is not null"


@dataclass(frozen=True)
class Filter:
    dimension: DimensionInfo
    values: tuple[str, ...]  # as stored, sorted; only `=` takes several, and any of them will do
    op: Op = Op.EQ
    negated: bool = False  # keeps every row that it would not, those with NULL too


@dataclass(frozen=True)
class TermFilter:
    """The condition of a glossary term."""

    term: TermInfo
    negated: bool = False


RowFilter = Filter | TermFilter


@dataclass(frozen=True)
class Threshold:
    """Keeps the groups whose figure passes."""

    metric: MetricInfo
    op: Op
    value: Decimal
    negated: bool = False


@dataclass(frozen=True)
class Rank:
    """By the first metric."""

    descending: bool
    limit: int | None = None
    per: tuple[DimensionInfo | Grain, ...] = ()
    by_change: bool = False  # by how far it moved from the compared period, up or down


class Compare(StrEnum):
    PREVIOUS_PERIOD = "previous_period"
    PREVIOUS_YEAR = "previous_year"


class Calculation(StrEnum):
    SHARE = "share"
    RUNNING_TOTAL = "running_total"
    TOTAL = "total"  # the whole that a share would be of


@dataclass(frozen=True)
class Scope:
    """Whom a question asks metrics on a role about."""

    entities: tuple[EntityInfo, ...] = ()
    unknown: tuple[str, ...] = ()  # names that were listed among them
    everyone: bool = False  # every supported entity of the metrics' kind


@dataclass(frozen=True)
class MetricQuery:
    source: SourceInfo  # as the asker knows it
    metrics: tuple[MetricInfo, ...]
    dimensions: tuple[DimensionInfo, ...] = ()
    grain: Grain | None = None
    filters: tuple[RowFilter, ...] = ()
    period: Period | None = None
    rank: Rank | None = None
    scope: Scope | None = None
    thresholds: tuple[Threshold, ...] = ()
    compare: Compare | Period | None = None
    calculations: tuple[Calculation, ...] = ()
    share_of: tuple[RowFilter, ...] | None = None  # the whole's filters, if they are not the query's own
    fill: bool = False
    counted: bool = False  # it gives the number of its rows

    def __post_init__(self) -> None:
        # The order in which filters were said makes no other query.
        object.__setattr__(self, "filters", tuple(sorted(dict.fromkeys(self.filters), key=_order)))

    @property
    def groupings(self) -> int:
        return len(self.dimensions) + bool(self.grain)

    @property
    def dated(self) -> bool:
        return bool(self.grain or self.period)

    @property
    def dimension_filters(self) -> tuple[Filter, ...]:
        return tuple(each for each in self.filters if isinstance(each, Filter))

    @property
    def reached(self) -> tuple[DimensionInfo, ...]:
        """Every dimension that it groups or filters by."""
        return self.dimensions + tuple(each.dimension for each in self.dimension_filters)


@dataclass(frozen=True)
class RecordQuery:
    """A list of things, such as the products that are discontinued or the customers who never ordered."""

    source: SourceInfo
    dimensions: tuple[DimensionInfo, ...]  # the first says what is listed, and the others describe it
    filters: tuple[RowFilter, ...] = ()
    # Keeps those that have rows of this query's metric, under its filters and dates; or with `absent`, that have none.
    activity: MetricQuery | None = None
    absent: bool = False
    counted: bool = False  # it gives their number


def _order(each: RowFilter) -> tuple[object, ...]:
    if isinstance(each, TermFilter):
        return 1, each.term.id, each.negated
    return 0, each.dimension.id, each.op, each.values, each.negated
