"""Finds the metrics, dimensions and values that a tool call or a REST call names."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from django.utils.translation import gettext as _

from agent.nlq.suggestions import may_see_values
from catalog.errors import Invalid
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.semantic.joins import dimensions_of, routes_from
from catalog.semantic.query import Filter
from catalog.text.normalize import spell
from governance.access import Access

Named = TypeVar("Named", bound=MetricInfo | DimensionInfo)

CHOICES_LISTED = 40


def find_metric(owners: Mapping[MetricInfo, SourceInfo], name: str) -> tuple[SourceInfo, MetricInfo]:
    found = _named(owners, name)
    if len(found) == 1:
        return owners[found[0]], found[0]
    message = _("%(name)s does not name exactly one metric. Choose from these, or write SQL: %(choices)s.")
    choices = _listed(f"{metric.name} (source {owners[metric].name})" for metric in found or owners)
    raise Invalid(message % {"name": name, "choices": choices}, code="unknown_metric")


def find_dimension(source: SourceInfo, metric: MetricInfo, name: str) -> DimensionInfo:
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


def read_filters(access: Access, source: SourceInfo, metric: MetricInfo, given: Sequence[str]) -> tuple[Filter, ...]:
    """Several values of one dimension are alternatives."""
    values = defaultdict(set)
    for condition in given:
        name, equals, value = condition.partition("=")
        if not equals or name.endswith(("!", "<", ">")):
            raise Invalid(_("Write each filter as dimension=value. For any other condition, write SQL."))
        dimension = find_dimension(source, metric, name)
        values[dimension].add(_value(access, source, dimension, value.strip()))
    return tuple(Filter(dimension, tuple(sorted(stored))) for dimension, stored in values.items())


def _value(access: Access, source: SourceInfo, dimension: DimensionInfo, name: str) -> str:
    """Where values are curated, a misspelt one is an error rather than an empty result."""
    if name in dimension.values or not dimension.values:
        return name
    found = [value for value, names in dimension.values.items() if _among(name, [value, *names])]
    if len(found) == 1:
        return found[0]
    if may_see_values(access, source, dimension):
        message = _(
            "%(name)s does not name exactly one value of %(dimension)s. Choose from these, or write SQL: %(choices)s."
        )
    else:
        message = _("%(name)s does not name exactly one value of %(dimension)s. Look the values up with SQL.")
    details = {"name": name, "dimension": dimension.name, "choices": _listed(found or dimension.values)}
    raise Invalid(message % details, code="unknown_value")


def _listed(choices: Iterable[str]) -> str:
    names = list(choices)
    return ", ".join(names[:CHOICES_LISTED] + ["…"] * (len(names) > CHOICES_LISTED)) or _("there are none")
