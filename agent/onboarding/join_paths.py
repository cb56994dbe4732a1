"""Names each way to a table that a metric reaches in several, and finds the shortest join path that selects it."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from catalog.info import DimensionInfo, JoinInfo, SourceInfo
from catalog.search.schema_names import Shapes, Words, meanings
from catalog.semantic.joins import Route, routes_from, routes_to

_MOST_STEPS = 3


class Way(NamedTuple):
    role: Words  # such as `origin` or `customer`; empty for the plain, direct reference
    via: tuple[str, ...]
    is_short: bool  # no other way is shorter, or it is one that people ask for as often


def role_of(shapes: Shapes, join: JoinInfo) -> Words:
    """What a reference's name says besides its target: the `origin` of `origin_airport_id`."""
    shape, target = shapes.of[join.table_id], shapes.of[join.target_id]
    plain = {*meanings(target.noun), *(text for key in target.key for text in meanings(target.words.get(key, ())))}
    words = shape.words.get(shape.table.column_named[join.columns[0]], ())
    return tuple(word for word in words if word.sense != "key" and (word.english or word.text) not in plain)


def ways_to(source: SourceInfo, shapes: Shapes, facts: Sequence[int], table_id: int) -> list[Way]:
    """Return the ways from the first of `facts` that has several, or nothing if none has."""
    fact = next((pk for pk in facts if len(routes_from(source, pk).get(table_id, ())) > 1), None)
    if fact is None:
        return []
    routes = routes_from(source, fact)[table_id]
    found: dict[Words, Way] = {}
    for route in routes:  # shortest first, so that is the one a role means
        role = _role(shapes, route, routes)
        if role not in found and (via := _via(source, fact, route)):
            found[role] = Way(role, via, len(route) <= len(routes[0]) + 1)
    return list(found.values())


def _role(shapes: Shapes, route: Route, routes: list[Route]) -> Words:
    """Go back from the end to the first join that not all routes take."""
    join = next(join for join in reversed(route) if not all(join in other for other in routes))
    return role_of(shapes, join) or (() if join is route[0] else shapes.of[join.table_id].noun)


def _via(source: SourceInfo, fact: int, route: Route) -> tuple[str, ...]:
    """Steps near the end come first, so that other tables along the route can use the dimension too."""
    steps = [f"{source.short_name(source.tables[join.table_id])}.{join.columns[0]}" for join in reversed(route)]
    for chosen in (each for count in range(1, _MOST_STEPS + 1) for each in combinations(steps, count)):
        via = chosen[::-1]
        if routes_to(source, fact, DimensionInfo(0, "", route[-1].target_id, "", via=via)) == [route]:
            return via
    return ()
