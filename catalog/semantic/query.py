"""The typed query that a question is read as, and that the compiler turns into SQL."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from catalog.info import DimensionInfo, EntityInfo, MetricInfo, SourceInfo
from catalog.sql.dates import Grain

DAY = timedelta(days=1)
MAX_RANK = 1000


@dataclass(frozen=True)
class Period:
    """Half-open: `end` is the first day left out. Only a tool call leaves a side open."""

    start: date | None
    end: date | None

    @property
    def last(self) -> date | None:
        return self.end and self.end - DAY


@dataclass(frozen=True)
class Filter:
    dimension: DimensionInfo
    values: tuple[str, ...]  # as stored, sorted


@dataclass(frozen=True)
class Rank:
    descending: bool
    limit: int | None = None


@dataclass(frozen=True)
class Scope:
    """Whom metrics on a role are asked about."""

    entities: tuple[EntityInfo, ...] = ()
    unknown: tuple[str, ...] = ()  # names that were listed among them
    everyone: bool = False  # every supported entity of the metrics' kind


@dataclass(frozen=True)
class MetricQuery:
    source: SourceInfo  # as the asker knows it
    metrics: tuple[MetricInfo, ...]
    dimensions: tuple[DimensionInfo, ...] = ()
    grain: Grain | None = None
    filters: tuple[Filter, ...] = ()
    period: Period | None = None
    rank: Rank | None = None
    scope: Scope | None = None  # only with metrics on a role

    def __post_init__(self) -> None:
        # The order in which filters were said makes no other query.
        object.__setattr__(self, "filters", tuple(sorted(self.filters, key=lambda each: each.dimension.id)))

    @property
    def groupings(self) -> int:
        return len(self.dimensions) + bool(self.grain)

    @property
    def dated(self) -> bool:
        return bool(self.grain or self.period)

    @property
    def reached(self) -> tuple[DimensionInfo, ...]:
        """Every dimension that it groups or filters by."""
        return self.dimensions + tuple(each.dimension for each in self.filters)

    def reading(self) -> dict[str, Any]:
        """As JSON. It holds ids, so it outlives a renaming."""
        period, rank, scope = self.period, self.rank, self.scope
        return {
            "source": self.source.name,
            "metrics": [metric.id for metric in self.metrics],
            "dimensions": [dimension.id for dimension in self.dimensions],
            "grain": self.grain and self.grain.value,
            "filters": [{"dimension": each.dimension.id, "values": list(each.values)} for each in self.filters],
            "period": period and [day and day.isoformat() for day in (period.start, period.end)],
            "rank": rank and {"descending": rank.descending, "limit": rank.limit},
            "scope": scope and [[entity.key for entity in scope.entities], list(scope.unknown), scope.everyone],
        }

    @classmethod
    def restore(cls, reading: Mapping[str, Any], sources: Mapping[str, SourceInfo]) -> "MetricQuery | None":
        """Return nothing if a part of the reading is gone, or is no longer among `sources`."""
        try:
            source = sources[reading["source"]]
            scope, entities = reading.get("scope"), {entity.key: entity for entity in source.entities}
            metrics = {metric.id: metric for metric in (source.role_metrics if scope else source.metrics)}
            dimensions = {dimension.id: dimension for dimension in source.dimensions}
            period, rank = reading["period"], reading["rank"]
            return cls(
                source,
                tuple(metrics[pk] for pk in reading["metrics"]),
                tuple(dimensions[pk] for pk in reading["dimensions"]),
                reading["grain"] and Grain(reading["grain"]),
                tuple(Filter(dimensions[each["dimension"]], tuple(each["values"])) for each in reading["filters"]),
                period and Period(*(day and date.fromisoformat(day) for day in period)),
                rank and Rank(**rank),
                scope and Scope(tuple(entities[key] for key in scope[0]), tuple(scope[1]), scope[2]),
            )
        except KeyError:
            return None
