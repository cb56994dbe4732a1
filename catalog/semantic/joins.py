"""The ways from a metric's table to others, along many-to-one joins only, so that no row is counted twice."""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping

from catalog.info import DimensionInfo, JoinInfo, MetricInfo, SourceInfo, derived

Route = tuple[JoinInfo, ...]

_MAX_ROUTES = 8  # to one table. Two already make it ambiguous; this only bounds the search.


@derived(maxsize=1024)
def routes_from(source: SourceInfo, table_id: int) -> Mapping[int, list[Route]]:
    """Return the distinct routes to each table that can be reached, shortest first.

    Two routes are one if they look up the same key: a line's part is the same row whether it is found directly or
    through the (part, supplier) pair. No route visits a table twice, so an employee is never taken for their manager.
    """
    leaving = defaultdict(list)
    for join in source.joins:
        if not _fans_out(join, source):
            leaving[join.table_id].append(join)
    found: dict[int, dict[Hashable, Route]] = defaultdict(dict, {table_id: {(): ()}})
    queue: deque[tuple[int, Hashable, Mapping[str, Hashable]]] = deque([(table_id, (), {})])
    while queue:
        here, row, origins = queue.popleft()
        route = found[here][row]
        visited = {table_id, *(join.target_id for join in route)}
        for join in leaving[here]:
            pairs = zip(join.columns, join.target_columns, strict=True)
            keys = {target: origins.get(column, (row, column)) for column, target in pairs}
            target_row, known = (join.target_id, frozenset(keys.items())), found[join.target_id]
            if join.target_id not in visited and target_row not in known and len(known) < _MAX_ROUTES:
                known[target_row] = (*route, join)
                queue.append((join.target_id, target_row, keys))
    return {target: list(routes.values()) for target, routes in found.items()}


def dimensions_of(source: SourceInfo, metric: MetricInfo) -> list[DimensionInfo]:
    """Return those that it can be grouped or filtered by."""
    routes = routes_from(source, metric.table_id)
    return [dimension for dimension in source.dimensions if len(routes.get(dimension.table_id, ())) == 1]


def _fans_out(join: JoinInfo, source: SourceInfo) -> bool:
    """A join to a mere part of a primary key finds many rows, whatever it was declared to be."""
    key = {column.name for column in source.tables[join.target_id].columns if column.primary_key}
    return set(join.target_columns) < key
