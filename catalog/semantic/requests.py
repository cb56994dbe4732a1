"""A metric query as JSON, in both directions. REST, the tools and stored turns all use this one form."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from django.utils.dates import MONTHS, MONTHS_3, WEEKDAYS, WEEKDAYS_ABBR
from django.utils.translation import gettext as _
from django.utils.translation import override
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from catalog.errors import Invalid
from catalog.info import DimensionInfo, MetricInfo, SourceInfo, TermInfo
from catalog.semantic import names
from catalog.semantic.calendar import DAY, FIRST_DAY, LAST_DAY, Grain, Period, relative_period
from catalog.semantic.definitions import fact_tables, measures_of, ratio_of
from catalog.semantic.planner import too_large
from catalog.semantic.query import (
    MAX_DIMENSIONS,
    MAX_FILTERS,
    MAX_METRICS,
    MAX_RANK,
    Calculation,
    Compare,
    Filter,
    MetricQuery,
    Op,
    Rank,
    RowFilter,
    Scope,
    TermFilter,
    Threshold,
)

_TEXT = {"type": "string"}
Name = Annotated[str, Field(min_length=1, max_length=1000), WithJsonSchema(_TEXT)]
_OneOrMore = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
Names = Annotated[list[Name], _OneOrMore]

_OPERATORS = {"<=": Op.LE, ">=": Op.GE, "!=": Op.NE, "<>": Op.NE, "==": Op.EQ, "=": Op.EQ, "<": Op.LT, ">": Op.GT}
_OPERATOR = re.compile("|".join(_OPERATORS))  # the longer ones come first
_NUMBER = re.compile(
    r"""-?
    ( [0-9]{1,30} | [0-9]{1,3} (,[0-9]{3}){1,9} )  # 1234567 or 1,234,567
    ( \.[0-9]{1,30} )?""",
    re.VERBOSE,
)


def _without_nulls(schema: dict[str, Any]) -> None:
    """OpenAPI 3.0 has no type for null, and a key can be left out instead."""
    for field in schema["properties"].values():
        if "anyOf" in field:
            field["anyOf"] = [option for option in field["anyOf"] if option != {"type": "null"}]
        if not field.get("default", True):
            del field["default"]


class Dates(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra=_without_nulls)

    start_date: date | None = None
    end_date: date | None = Field(default=None, description="The last day included.")
    period: Name | None = Field(default=None, description='In place of dates, such as "last month" or "last 7 days".')


class MetricRequest(Dates):
    source: str | None = None
    metric: Annotated[
        Names,
        Field(min_length=1, description='Metric names. "a / b" is a ratio of two.'),
        WithJsonSchema({"anyOf": [{"type": "array", "items": _TEXT}, _TEXT]}),
    ]
    group_by: Names = Field(default=[], description="Dimension names, weekday or month_of_year.")
    grain: Grain | None = None
    filters: Names = Field(
        default=[],
        description='Each is "dimension=value" (or != < <= > >=, is null), "metric>number" or a glossary term.'
        ' "not " before one reverses it.',
    )
    compare: Name | Dates | None = Field(
        default=None, description="previous_period, previous_year, or dates such as 2024-01-01..2024-03-31."
    )
    calculate: Annotated[list[Literal["share", "running_total", "total"]], _OneOrMore] = []
    share_of: Names | None = Field(
        default=None, description="The filters of the whole that a share is of, if they differ."
    )
    top: int | None = Field(default=None, ge=1, le=MAX_RANK, description="Keep the N highest rows.")
    bottom: int | None = Field(default=None, ge=1, le=MAX_RANK, description="Keep the N lowest rows.")
    sort: Literal["ascending", "descending"] | None = Field(
        default=None, description="By the first metric, keeping all rows."
    )
    per: Names = Field(default=[], description="Rank within each of these groups.")
    fill: bool = Field(default=False, description="Give every period and member a row.")


@dataclass(frozen=True)
class Vocabulary:
    """What one asker may name."""

    sources: Sequence[SourceInfo]
    terms: tuple[TermInfo, ...] = ()
    lists_values: Callable[[SourceInfo, DimensionInfo], bool] = lambda source, dimension: False


def read_query(request: MetricRequest, vocabulary: Vocabulary, today: date) -> MetricQuery:
    """Raise `Invalid` for a name that is unknown or ambiguous, with the nearest that would do."""
    filters = len(request.filters) + len(request.share_of or ())
    if (
        len(request.metric) > MAX_METRICS
        or max(map(len, (request.group_by, request.per))) > MAX_DIMENSIONS
        or filters > MAX_FILTERS
    ):
        raise too_large()
    if sum(map(bool, (request.top, request.bottom, request.sort))) > 1:
        raise Invalid(_("Give either top or bottom, not both."))
    source = source_of(request.metric[0], vocabulary.sources)
    metrics = tuple(dict.fromkeys(_metric(source, name) for name in request.metric))
    reader = Reader(source, metrics, vocabulary)
    rows, thresholds = reader.filters(request.filters)
    if thresholds:  # their metrics are grouped and filtered too, and may have their own dimension of a name
        reader = replace(reader, metrics=(*metrics, *(each.metric for each in thresholds)))
        rows, thresholds = reader.filters(request.filters)
    grains = {request.grain, *filter(None, map(_grain_named, request.group_by))} - {None}
    if len(grains) > 1:
        raise Invalid(_("Give one grain."))
    grain = next(iter(grains), None)
    dimensions = tuple(dict.fromkeys(reader.dimension(name) for name in request.group_by if not _grain_named(name)))
    rank = None
    if request.top or request.bottom or request.sort or request.per:
        per = (
            grain if grain and (name == grain or _grain_named(name)) else reader.dimension(name) for name in request.per
        )
        rank = Rank(not (request.bottom or request.sort == "ascending"), request.top or request.bottom, tuple(per))
    share_of = None
    if request.share_of is not None:
        share_of, on_figures = reader.filters(request.share_of)
        if on_figures:
            raise Invalid(_("share_of takes filters on dimensions and terms, not on metrics."), code="invalid_filter")
    if share_of is None and "share" in request.calculate and rows and not (dimensions or grain):
        share_of = ()  # with no groups, a share can only be that of the filtered rows in all of them
    return MetricQuery(
        source,
        metrics,
        dimensions,
        grain,
        rows,
        read_period(request, source, today),
        rank,
        thresholds=thresholds,
        compare=_compared(request.compare, source, today),
        calculations=tuple(dict.fromkeys(map(Calculation, request.calculate))),
        share_of=share_of,
        fill=request.fill,
    )


def _compared(given: str | Dates | None, source: SourceInfo, today: date) -> Compare | Period | None:
    if not isinstance(given, str):
        return read_period(given, source, today) if given else None
    if given in list(Compare):
        return Compare(given)
    first, dots, last = given.partition("..")
    try:
        dates = Dates(start_date=date.fromisoformat(first), end_date=date.fromisoformat(last)) if dots else None
        return read_period(dates or Dates(period=given), source, today)
    except (ValueError, Invalid):
        message = _(
            "Compare with previous_period, previous_year, a period such as last month,"
            " or dates such as 2024-01-01..2024-03-31."
        )
        raise Invalid(message, code="invalid_period") from None


def source_of(metric: str, sources: Sequence[SourceInfo]) -> SourceInfo:
    if len(sources) == 1:
        return sources[0]
    owners = {each: source for source in sources for each in names.metrics_named(source, metric)}
    if not owners:
        owners = {each: source for source in sources for each in names.metrics_named(source, metric.partition("/")[0])}
    found = {owners[each] for each in names.best(list(owners), metric)}
    if len(found) != 1:
        among = owners or {each: source for source in sources for each in source.offered_metrics}
        raise names.unknown_metric(metric, (f"{each.name} (source {source.name})" for each, source in among.items()))
    return found.pop()


def _metric(source: SourceInfo, name: str) -> MetricInfo:
    if "/" not in name or names.metrics_named(source, name):
        return names.find_metric(source, name)
    sides = [(name[: slash.start()], name[slash.end() :]) for slash in re.finditer("/", name)]
    above, below = next((pair for pair in sides if all(names.metrics_named(source, s) for s in pair)), sides[0])
    return ratio_of(names.find_metric(source, above.strip()), names.find_metric(source, below.strip()))


def _grain_named(name: str) -> Grain | None:
    unit = name.removeprefix("metric_time__")
    return Grain.DAY if name == "metric_time" else Grain(unit) if unit != name and unit in list(Grain) else None


def read_period(dates: Dates, source: SourceInfo, today: date) -> Period | None:
    start, last = dates.start_date, dates.end_date
    if dates.period:
        if start or last:
            raise Invalid(_("Give either a period or dates, not both."), code="invalid_period")
        return relative_period(dates.period, today, source.calendar)
    if start and last and last < start:
        raise Invalid(_("end_date is before start_date."), code="invalid_period")
    if (start and start > LAST_DAY) or (last and last < FIRST_DAY):
        raise Invalid(_("Give dates from the year 1000 to 8999."), code="invalid_period")
    period = Period(start and max(start, FIRST_DAY), last + DAY if last and last < LAST_DAY else None)
    return period if period.start or period.end else None


class _Test(NamedTuple):
    name: str
    op: Op
    value: str | None = None


def _split_test(text: str) -> _Test | None:
    if found := _OPERATOR.search(text):
        return _Test(text[: found.start()].strip(), _OPERATORS[found[0]], text[found.end() :].strip())
    for op in (Op.NULL, Op.NOT_NULL):
        name, *ending = text.rsplit(maxsplit=len(op.split())) or [""]
        if " ".join(ending).lower() == op:
            return _Test(name, op)
    return None


@dataclass(frozen=True)
class Reader:
    """Reads names as they are meant for these metrics or, with none, for the rows of `table_id`."""

    source: SourceInfo
    metrics: Sequence[MetricInfo]
    vocabulary: Vocabulary
    table_id: int = 0

    def dimension(self, name: str) -> DimensionInfo:
        kinds = {each.metric.kind for metric in self.metrics for each in measures_of(metric, self.source)}
        made_up = names.bearers((*(names.entity_dimension(kind) for kind in kinds if kind), *names.DATE_PARTS), name)
        if made_up and made_up[0].kind:
            return made_up[0]
        try:
            return names.find_dimension(self.source, fact_tables(self.metrics, self.source) or [self.table_id], name)
        except Invalid:
            if made_up and self.metrics:
                return made_up[0]
            raise

    def filters(self, given: Sequence[str]) -> tuple[tuple[RowFilter, ...], tuple[Threshold, ...]]:
        """Several `=` on one dimension are alternatives."""
        read = [self._filter(text.strip()) for text in given]
        alternatives: defaultdict[tuple[DimensionInfo, bool], set[str]] = defaultdict(set)
        rows: list[RowFilter] = []
        for each in read:
            if isinstance(each, Filter) and each.op is Op.EQ:
                alternatives[each.dimension, each.negated].update(each.values)
            elif not isinstance(each, Threshold):
                rows.append(each)
        rows += (Filter(d, tuple(sorted(values)), negated=negated) for (d, negated), values in alternatives.items())
        return tuple(rows), tuple(each for each in read if isinstance(each, Threshold))

    def _filter(self, text: str, *, negated: bool = False) -> RowFilter | Threshold:
        terms = tuple(each for each in self.vocabulary.terms if each.condition and each.source == self.source.name)
        if len(found := names.best(names.bearers(terms, text), text)) == 1:
            return TermFilter(found[0], negated)
        test = _split_test(text)
        names_dimension = test and names.bearers(self.source.dimensions, test.name)  # such as "not shipped"
        if text.lower().startswith("not ") and not (negated or names_dimension):
            return self._filter(text[len("not ") :].strip(), negated=True)
        if not test:
            message = _(
                "%(filter)s is not a filter. Write dimension=value, metric>number, or one of these terms: %(terms)s."
            )
            details = {"filter": text[:100], "terms": names.nearest(text, (each.name for each in terms))}
            raise Invalid(message % details, code="invalid_filter")
        if test.value is None:
            return Filter(self.dimension(test.name), (), test.op, negated)
        is_number = bool(_NUMBER.fullmatch(test.value))
        subject = self._subject(test.name, metric_first=is_number and test.op is not Op.EQ)
        if isinstance(subject, DimensionInfo):
            return Filter(subject, (self._value(subject, test.value, test.op),), test.op, negated)
        if not is_number:
            message = _("%(metric)s can only be set against a number.")
            raise Invalid(message % {"metric": test.name[:100]}, code="invalid_filter")
        return Threshold(subject, test.op, Decimal(test.value.replace(",", "")), negated)

    def _subject(self, name: str, *, metric_first: bool) -> DimensionInfo | MetricInfo:
        """A name that both have means the dimension, unless `metric_first` is set and the query asks for the metric."""
        if not (self.metrics and ("/" in name or names.metrics_named(self.source, name))):
            return self.dimension(name)
        with suppress(Invalid):
            if metric_first and (metric := _metric(self.source, name)) in self.metrics:
                return metric
        with suppress(Invalid):
            return self.dimension(name)
        return _metric(self.source, name)

    def _value(self, dimension: DimensionInfo, name: str, op: Op) -> str:
        known: Mapping[str, Sequence[str]] = dimension.values
        if dimension.kind:
            if op not in (Op.EQ, Op.NE):
                raise Invalid(
                    _("%(dimension)s takes only = and !=.") % {"dimension": dimension.name}, code="invalid_filter"
                )
            known = {each.key: each.names for each in self.source.entities if each.kind is dimension.kind}
        elif dimension in (names.WEEKDAY, names.MONTH_OF_YEAR):
            known = _date_part_names(dimension)
        if name in known:
            return name
        found = [value for value, its in known.items() if names.key_of(name) in map(names.key_of, (value, *its))]
        if len(found) == 1:
            return found[0]
        if dimension.table_id and not found:  # a steward need not have named every value
            return name
        raise self.unknown_value(dimension, name, found or list(known))

    def unknown_value(self, dimension: DimensionInfo, name: str, choices: Sequence[str]) -> Invalid:
        listed = not dimension.table_id or self.vocabulary.lists_values(self.source, dimension)
        if listed:
            message = _(
                "%(name)s does not name exactly one value of %(dimension)s."
                " Choose from these, or write SQL: %(choices)s."
            )
        else:
            message = _("%(name)s does not name exactly one value of %(dimension)s. Look the values up with SQL.")
        details = {"name": name[:100], "dimension": dimension.name, "choices": names.nearest(name, choices)}
        return Invalid(message % details, code="unknown_value")


def _date_part_names(dimension: DimensionInfo) -> dict[str, list[str]]:
    known = defaultdict(list)
    for language in ("en", "ko"):
        with override(language):
            for table in (WEEKDAYS, WEEKDAYS_ABBR) if dimension is names.WEEKDAY else (MONTHS, MONTHS_3):
                for number, name in enumerate(table.values(), 1):
                    known[str(number)].append(str(name))
    return known


def write_query(query: MetricQuery, *, by_id: bool = False) -> dict[str, Any]:
    """Return JSON that `read_query` reads as this query. With `by_id` it still does after a renaming."""

    def name(thing: MetricInfo | DimensionInfo | TermInfo | Grain) -> str:
        if isinstance(thing, Grain):
            return thing.value
        if isinstance(thing, MetricInfo) and thing.ratio:
            return " / ".join(map(name, thing.ratio))
        if isinstance(thing, TermInfo):
            return names.id_of(thing) if by_id else thing.name
        if thing not in (query.source.all_metrics if isinstance(thing, MetricInfo) else query.source.dimensions):
            return thing.name
        return names.id_of(thing) if by_id else names.reference(thing, query.source)

    def conditions(filters: Sequence[RowFilter | Threshold]) -> Iterator[str]:
        for each in filters:
            if isinstance(each, TermFilter):
                texts = [name(each.term)]
            elif isinstance(each, Threshold):
                texts = [f"{name(each.metric)}{each.op}{each.value:f}"]
            else:
                texts = [f"{name(each.dimension)}{each.op}{v}" for v in each.values] or [
                    f"{name(each.dimension)} {each.op}"
                ]
            yield from ("not " * each.negated + text for text in texts)

    rank, compare = query.rank, query.compare
    request = {
        "source": query.source.name,
        "metric": list(map(name, query.metrics)),
        "group_by": list(map(name, query.dimensions)),
        "grain": query.grain and query.grain.value,
        "filters": list(conditions([*query.filters, *query.thresholds])),
        **_dates(query.period),
        "compare": _dates(compare) if isinstance(compare, Period) else compare and compare.value,
        "calculate": [each.value for each in query.calculations],
        "top" if rank and rank.descending else "bottom": rank and rank.limit,
        "sort": rank and not rank.limit and ("descending" if rank.descending else "ascending"),
        "per": rank and list(map(name, rank.per)),
        "fill": query.fill,
    }
    shares = {} if query.share_of is None else {"share_of": list(conditions(query.share_of))}
    return {key: value for key, value in request.items() if value} | shares


def _dates(period: Period | None) -> dict[str, str]:
    if period and period.relative:
        return {"period": period.relative}
    days = {"start_date": period and period.start, "end_date": period and period.last}
    return {key: day.isoformat() for key, day in days.items() if day}


def store_query(query: MetricQuery) -> dict[str, Any]:
    """For the next message of a thread to refine. It holds ids, so it outlives a renaming."""
    stored = write_query(query, by_id=True)
    if query.counted:
        stored["counted"] = True
    if scope := query.scope:
        stored["scope"] = [[entity.key for entity in scope.entities], list(scope.unknown), scope.everyone]
    return stored


def restore_query(stored: Mapping[str, Any], vocabulary: Vocabulary, today: date) -> MetricQuery | None:
    """Return nothing if a part of it is gone, or is no longer the asker's to name."""
    request = {key: value for key, value in stored.items() if key not in ("scope", "counted")}
    sources = [each for each in vocabulary.sources if each.name == stored["source"]]
    try:
        query = read_query(MetricRequest.model_validate(request), replace(vocabulary, sources=sources), today)
        if "scope" not in stored:
            return replace(query, counted="counted" in stored)
        (keys, unknown, everyone), entities = stored["scope"], {each.key: each for each in query.source.entities}
        return replace(query, scope=Scope(tuple(entities[key] for key in keys), tuple(unknown), everyone))
    except (Invalid, KeyError, ValidationError):
        return None
