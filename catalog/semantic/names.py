"""Finds the metric or dimension that a name means. Given a source as one user knows it, a hidden name is unknown."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TypeVar

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.info import NO_TABLE, DimensionInfo, EntityKindInfo, MetricInfo, SourceInfo, TermInfo, derived
from catalog.semantic.calendar import Grain
from catalog.semantic.joins import Route, not_in_sheet, route_to, routes_to
from catalog.text.normalize import spell

Named = TypeVar("Named", bound=MetricInfo | DimensionInfo | TermInfo)

CHOICES_LISTED = 12

# Every dated metric has these.
WEEKDAY = DimensionInfo(-1, "weekday", NO_TABLE, "", synonyms=("day of week", "요일"))
MONTH_OF_YEAR = DimensionInfo(-2, "month_of_year", NO_TABLE, "")
METRIC_TIME = DimensionInfo(-3, "metric_time", NO_TABLE, "")
DATE_PARTS = (WEEKDAY, MONTH_OF_YEAR, METRIC_TIME)


def key_of(name: str) -> str:
    return spell(name).text


def id_of(thing: MetricInfo | DimensionInfo | TermInfo) -> str:
    """A name that outlives a renaming, such as `#metric12`."""
    return f"#{type(thing).__name__.removesuffix('Info').lower()}{thing.id}"


@derived(maxsize=256)
def _index(things: tuple[Named, ...]) -> Mapping[str, list[Named]]:
    index = defaultdict(list)
    for thing in things:
        for key in {id_of(thing), *map(key_of, (thing.name, *thing.synonyms))}:
            index[key].append(thing)
    return index


def bearers(things: tuple[Named, ...], name: str) -> list[Named]:
    """All that have this name or synonym."""
    return _index(things).get(key_of(name), [])


def best(found: Sequence[Named], name: str) -> list[Named]:
    """A thing's own name comes before another's synonym, so that the names in an error always work."""
    if len(found) < 2:
        return list(found)
    exact = [each for each in found if each.name == name.strip()]
    return exact or [each for each in found if key_of(each.name) == key_of(name)] or list(found)


def nearest(name: str, choices: Iterable[str]) -> str:
    names = list(dict.fromkeys(choices))
    keys = {key_of(each): each for each in names}
    close = [keys[key] for key in get_close_matches(key_of(name[:100]), keys, CHOICES_LISTED, cutoff=0.5)]
    listed = list(dict.fromkeys([*close, *names]))[:CHOICES_LISTED]
    return ", ".join(listed + ["…"] * (len(names) > CHOICES_LISTED)) or _("there are none")


def metrics_named(source: SourceInfo, name: str) -> list[MetricInfo]:
    """`orders.revenue` is the one on that table."""
    if found := best(bearers(source.all_metrics, name), name):
        return found
    table, _dot, own = name.rpartition(".")
    home = source.find_table(table.strip())
    return best([each for each in bearers(source.all_metrics, own) if home and each.table_id == home.id], own)


def reference(thing: MetricInfo | DimensionInfo, source: SourceInfo) -> str:
    """A name that finds it and no namesake."""
    things = source.all_metrics if isinstance(thing, MetricInfo) else source.dimensions
    rivals = best(bearers(things, thing.name), thing.name)
    # Whoever a query is shared with may have a sheet of their own with this heading.
    uploaded = isinstance(thing, MetricInfo) and thing.uploaded
    if (uploaded or (len(rivals) > 1 and thing in rivals)) and thing.table_id in source.tables:
        return f"{source.short_name(source.tables[thing.table_id])}.{thing.name}"
    return thing.name


def find_metric(source: SourceInfo, name: str) -> MetricInfo:
    found = metrics_named(source, name)
    if len(found) != 1:
        raise unknown_metric(name, (reference(each, source) for each in found or source.offered_metrics))
    return found[0]


def unknown_metric(name: str, choices: Iterable[str]) -> Invalid:
    message = _("%(name)s does not name exactly one metric. Choose from these, or write SQL: %(choices)s.")
    return Invalid(message % {"name": name[:100], "choices": nearest(name, choices)}, code="unknown_metric")


@derived(maxsize=256)
def entity_dimension(kind: EntityKindInfo) -> DimensionInfo:
    return DimensionInfo(-100 - kind.id, kind.name, NO_TABLE, "", synonyms=kind.synonyms, kind=kind)


def dimensions_at(source: SourceInfo, table_id: int) -> list[DimensionInfo]:
    """Those that the rows of this table can be grouped or filtered by."""
    return list(_only_routes(source, table_id, source.dimensions))


def dimension_at(source: SourceInfo, table_id: int, name: str) -> DimensionInfo:
    """Find what the name means to the rows of this table. Raise `Invalid` unless that is one thing."""
    bearing = dimensions_named(source, name)
    found = _reachable(source, table_id, bearing, name) or _by_path(source, table_id, name)
    if len(found) == 1:
        return found[0]
    if len(bearing) == 1 and routes_to(source, table_id, bearing[0]):
        route_to(source, table_id, bearing[0])  # says which ways there are
    if bearing and not found and source.tables[table_id].sheet:
        raise not_in_sheet(source.tables[table_id].name, bearing[0].name)
    choices = nearest(name, (reference(each, source) for each in found or dimensions_at(source, table_id)))
    details = {"name": name[:100], "table": source.tables[table_id].name, "choices": choices}
    if bearing and not found:
        message = _("No join leads from %(table)s to %(name)s. Choose from these, or write SQL: %(choices)s.")
    else:
        message = _(
            "%(name)s does not name exactly one dimension of %(table)s. Choose from these, or write SQL: %(choices)s."
        )
    raise Invalid(message % details, code="unknown_dimension")


def find_dimension(source: SourceInfo, table_ids: Collection[int], name: str) -> DimensionInfo:
    """The metrics of several tables may each have their own dimension of this name."""
    sheets = [pk for pk in table_ids if pk in source.tables and source.tables[pk].sheet]
    if sheets and (others := [pk for pk in table_ids if pk not in sheets]):  # a sheet's column serves every namesake
        found = find_dimension(source, others, name)
        if all(pk in found.stand_ins for pk in sheets):
            return found
    meant = tuple((pk, dimension_at(source, pk, name)) for pk in table_ids)
    return meant[0][1] if len({each for _pk, each in meant}) == 1 else _conformed(meant)


def dimensions_named(source: SourceInfo, name: str) -> list[DimensionInfo]:
    if found := bearers(source.dimensions, name):
        return found
    table, _dot, own = name.rpartition(".")
    home = source.find_table(table.strip())
    return [each for each in bearers(source.dimensions, own) if home and each.table_id == home.id]


def _only_routes(source: SourceInfo, table_id: int, dimensions: Iterable[DimensionInfo]) -> dict[DimensionInfo, Route]:
    """Leave out those that cannot be reached in exactly one way."""
    return {each: found[0] for each in dimensions if len(found := routes_to(source, table_id, each)) == 1}


def _reachable(source: SourceInfo, table_id: int, bearing: list[DimensionInfo], name: str) -> list[DimensionInfo]:
    routes = _only_routes(source, table_id, bearing)
    direct = [each for each, route in routes.items() if not any(join.backward for join in route)]
    found = best(direct or list(routes), name)
    return [each for each in found if not routes[each]] or found


def _by_path(source: SourceInfo, table_id: int, name: str) -> list[DimensionInfo]:
    """Read dbt's names: `listing__user__state` follows the join `listing`, and `paid_at__month` is a month."""
    rest, _mark, grain = name.rpartition("__")
    if rest and grain in list(Grain):
        found = _reachable(source, table_id, bearers(source.dimensions, rest), rest) or _by_path(source, table_id, rest)
        return [_variant(each, name, (), grain) for each in found]
    step, _mark, rest = name.partition("__")
    found = []
    for join in source.joins:
        if rest and join.name == step and join.table_id == table_id:
            bearing = [*bearers(source.dimensions, rest), *bearers(source.dimensions, name)]
            found += _reachable(source, join.target_id, bearing, rest) or _by_path(source, join.target_id, rest)
    variants = [_variant(each, name, (step,), each.grain) for each in dict.fromkeys(found)]
    routes = _only_routes(source, table_id, variants)
    return [each for each, route in routes.items() if len(route) == min(map(len, routes.values()))]


@derived(maxsize=1024)
def _variant(dimension: DimensionInfo, name: str, before: tuple[str, ...], grain: str) -> DimensionInfo:
    via = dimension.via if dimension.via[:1] == before else (*before, *dimension.via)
    return replace(dimension, name=name, synonyms=(), via=via, grain=grain)


@derived(maxsize=1024)
def _conformed(meant: tuple[tuple[int, DimensionInfo], ...]) -> DimensionInfo:
    """Their members are matched by key if all have one, and otherwise by what is shown."""
    meant = tuple((pk, each.stand_ins.get(pk, each)) for pk, each in meant)
    every = [each for _pk, each in meant]
    keyed, varies = all(each.key_column for each in every), any(each.spelling_varies for each in every)
    stand_ins = {pk: replace(each, key_column=each.key_column * keyed, spelling_varies=varies) for pk, each in meant}
    return replace(stand_ins[meant[0][0]], stand_ins=stand_ins)
