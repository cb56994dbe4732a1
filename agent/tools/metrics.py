"""Curated metrics for a model: the same typed query and compiler as certified answers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Annotated, Literal, TypeVar

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.certified.compiler import compile_query
from agent.certified.language import language_of
from agent.certified.offers import may_see_values
from agent.certified.query import DAY, MAX_RANK, Filter, Grain, MetricQuery, Period, Rank
from agent.certified.spelling import spell
from agent.tools.registry import ToolContext, tool
from catalog.errors import Invalid
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.routes import dimensions_of, routes_from
from governance.gateway import QueryResult

Named = TypeVar("Named", bound=MetricInfo | DimensionInfo)

CHOICES_LISTED = 40


@tool(gettext_lazy("Compute a metric"), useful=lambda access: any(s.metrics for s in access.sources.values()))
def query_metric(
    context: ToolContext,
    metric: str,
    group_by: Annotated[Sequence[str], Field(description="Dimension names.")] = (),
    filters: Annotated[Sequence[str], Field(description='Each is "dimension=value".')] = (),
    start_date: date | None = None,
    end_date: Annotated[date | None, Field(description="The last day included.")] = None,
    grain: Literal["day", "week", "month", "quarter", "year"] | None = None,
    top: Annotated[int | None, Field(ge=1, le=MAX_RANK, description="Keep the N highest rows.")] = None,
    bottom: Annotated[int | None, Field(ge=1, le=MAX_RANK, description="Keep the N lowest rows.")] = None,
    source: str | None = None,
) -> QueryResult:
    """Compute a curated metric by its name. Prefer it to SQL when one fits. The user sees the result as a table."""
    if top and bottom:
        raise Invalid(_("Give either top or bottom, not both."))
    info, found = find_metric({each: info for info in context.sources(source) for each in info.metrics}, metric)
    query = MetricQuery(
        info,
        (found,),
        tuple(dict.fromkeys(_dimension(info, found, name) for name in group_by)),
        Grain(grain) if grain else None,
        _filters(context, info, found, filters),
        _period(start_date, end_date),
        Rank(descending=bool(top), limit=top or bottom) if top or bottom else None,
    )
    if query.rank and not query.groupings:
        raise Invalid(_("To rank, say what to rank with group_by or grain."))
    sql = compile_query(query, context.access.policy(info.name), language_of(metric))
    return context.run_query(info.name, sql)


def find_metric(owners: Mapping[MetricInfo, SourceInfo], name: str) -> tuple[SourceInfo, MetricInfo]:
    found = _named(owners, name)
    if len(found) == 1:
        return owners[found[0]], found[0]
    message = _("%(name)s does not name exactly one metric. Choose from these, or write SQL: %(choices)s.")
    choices = _listed(f"{metric.name} (source {owners[metric].name})" for metric in found or owners)
    raise Invalid(message % {"name": name, "choices": choices}, code="unknown_metric")


def _dimension(source: SourceInfo, metric: MetricInfo, name: str) -> DimensionInfo:
    reachable = routes_from(source, metric.table_id)
    found = _named((dimension for dimension in source.dimensions if dimension.table_id in reachable), name)
    if len(found) == 1:
        return found[0]
    message = _(
        "%(name)s does not name exactly one dimension of %(metric)s. Choose from these, or write SQL: %(choices)s."
    )
    choices = _listed(dimension.name for dimension in found or dimensions_of(source, metric))
    raise Invalid(message % {"name": name, "metric": metric.name, "choices": choices}, code="unknown_dimension")


def _named(things: Iterable[Named], name: str) -> list[Named]:
    """A thing's own name comes before another's synonym, so that the names in an error always work."""
    bearers = [thing for thing in things if _among(name, [thing.name, *thing.synonyms])]
    owners = [bearer for bearer in bearers if _among(name, [bearer.name])]
    return owners or bearers


def _among(name: str, names: Iterable[str]) -> bool:
    return spell(name).text in (spell(other).text for other in names)


def _filters(context: ToolContext, source: SourceInfo, metric: MetricInfo, given: Sequence[str]) -> tuple[Filter, ...]:
    """Several values of one dimension are alternatives."""
    values = defaultdict(set)
    for condition in given:
        name, equals, value = condition.partition("=")
        if not equals or name.endswith(("!", "<", ">")):
            raise Invalid(_("Write each filter as dimension=value. For any other condition, write SQL."))
        dimension = _dimension(source, metric, name)
        values[dimension].add(_value(context, source, dimension, value.strip()))
    return tuple(Filter(dimension, tuple(sorted(stored))) for dimension, stored in values.items())


def _value(context: ToolContext, source: SourceInfo, dimension: DimensionInfo, name: str) -> str:
    """Where values are curated, a misspelt one is an error rather than an empty result."""
    if name in dimension.values or not dimension.values:
        return name
    found = [value for value, names in dimension.values.items() if _among(name, [value, *names])]
    if len(found) == 1:
        return found[0]
    if may_see_values(context.access, source, dimension):
        message = _(
            "%(name)s does not name exactly one value of %(dimension)s. Choose from these, or write SQL: %(choices)s."
        )
    else:
        message = _("%(name)s does not name exactly one value of %(dimension)s. Look the values up with SQL.")
    details = {"name": name, "dimension": dimension.name, "choices": _listed(found or dimension.values)}
    raise Invalid(message % details, code="unknown_value")


def _period(start: date | None, last: date | None) -> Period | None:
    if start and last and last < start:
        raise Invalid(_("end_date is before start_date."))
    end = last + DAY if last and last < date.max else None
    return Period(start, end) if start or end else None


def _listed(choices: Iterable[str]) -> str:
    names = list(choices)
    return ", ".join(names[:CHOICES_LISTED] + ["…"] * (len(names) > CHOICES_LISTED)) or _("there are none")
