"""The routes from a metric's table to others. They follow many-to-one joins, so that no row is counted twice.

A route may also enter one bridge or child table, against its join. Each fact is then counted once for each member.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.info import DimensionInfo, JoinInfo, SourceInfo, derived
from catalog.sql.types import DATED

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


def routes_to(source: SourceInfo, table_id: int, dimension: DimensionInfo) -> list[Route]:
    """Return every route by which the dimension could be meant. It can be used if there is exactly one."""
    routes: list[Route] = [()]
    dimension = dimension.stand_ins.get(table_id, dimension)
    for step in dimension.via:
        routes = [
            (*route, *more) for route in routes for more in _step(source, end_of(route, table_id), step, dimension)
        ]
    onward = [
        (*r, *more) for r in routes for more in routes_from(source, end_of(r, table_id)).get(dimension.table_id, ())
    ]
    if onward and dimension.via and any(join.name == dimension.via[-1] for join in source.joins):
        # Joins to several tables may share a name, as those on one of dbt's entities do.
        return [route for route in onward if len(route) == min(map(len, onward))]
    return onward or [
        (*route, *more) for route in routes for more in _bridged(source, end_of(route, table_id), dimension.table_id)
    ]


def route_to(source: SourceInfo, table_id: int, dimension: DimensionInfo) -> Route:
    """Raise `Invalid` unless there is one route, and it can be trusted."""
    routes = routes_to(source, table_id, dimension)
    names = {"dimension": dimension.name, "table": source.tables[table_id].name}
    if not routes and source.tables[table_id].sheet:
        raise not_in_sheet(names["table"], dimension.name)
    if not routes:
        raise Invalid(_("No join leads from %(table)s to %(dimension)s.") % names, code="unreachable_dimension")
    if len(routes) > 1:
        message = _(
            "%(dimension)s can be reached from %(table)s in more than one way: %(ways)s."
            " A steward can define a dimension for each, with its join path."
        )
        ways = "; ".join(" → ".join(_label(source, join) for join in route) for route in routes)
        raise Invalid(message % (names | {"ways": ways}), code="ambiguous_join")
    for join in routes[0]:
        if join.repeats and not join.backward:
            raise repeating_key(join, source)
    return routes[0]


def not_in_sheet(sheet: str, dimension: str) -> Invalid:
    message = _("The sheet %(sheet)s has no column named %(dimension)s, so its figures cannot be split by that.")
    return Invalid(message % {"sheet": sheet, "dimension": dimension}, code="unreachable_dimension")


def repeating_key(join: JoinInfo, source: SourceInfo) -> Invalid:
    message = _(
        "Several rows of %(table)s have the same %(key)s, so a join to it would count rows twice."
        " Correct the data or the join, and sync the source."
    )
    key = {"table": source.tables[join.target_id].name, "key": ", ".join(join.target_columns)}
    return Invalid(message % key, code="repeating_key")


def end_of(route: Route, start: int) -> int:
    return route[-1].target_id if route else start


def is_step(source: SourceInfo, step: str) -> bool:
    """Whether this can stand in a dimension's join path."""
    return bool(source.find_table(step)) or any(step in _names(source, join) for join in source.joins)


def _label(source: SourceInfo, join: JoinInfo) -> str:
    return join.name or f"{source.short_name(source.tables[join.table_id])}.{join.columns[0]}"


def _names(source: SourceInfo, join: JoinInfo) -> set[str]:
    table = source.short_name(source.tables[join.table_id])
    return {join.name, *(f"{table}.{column}" for column in join.columns)}


def _step(source: SourceInfo, here: int, step: str, dimension: DimensionInfo) -> Iterator[Route]:
    """A step is the nearest join of that name, a join written as `table.column`, or a table."""
    routes = routes_from(source, here)
    joins = [join for join in source.joins if step in _names(source, join) and not _fans_out(join, source)]
    if any(join.name == step for join in joins):
        if (
            here == dimension.table_id
            and step == dimension.via[-1]
            and not any(join.table_id == join.target_id == here for join in joins)
        ):
            yield ()  # to the rows of listings, the listing's country is their own
        else:
            found = [(*route, join) for join in joins for route in routes.get(join.table_id, ())]
            yield from (route for route in found if len(route) == min(map(len, found)))
    elif joins:
        fewest = min(len(join.columns) for join in joins)  # a column may also be part of a longer key
        yield from ((*r, join) for join in joins if len(join.columns) == fewest for r in routes.get(join.table_id, ()))
    elif table := source.find_table(step):
        yield from routes.get(table.id) or _crossings(source, here, table.id)


def _crossings(source: SourceInfo, table_id: int, bridge_id: int) -> list[Route]:
    """The shortest routes that end by entering the bridge."""
    routes = routes_from(source, table_id)
    entries = [join for join in source.joins if join.table_id == bridge_id]
    found = [(*route, _backward(join)) for join in entries for route in routes.get(join.target_id, ())]
    return [route for route in found if len(route) == min(map(len, found))]


@derived(maxsize=4096)
def _backward(join: JoinInfo) -> JoinInfo:
    return JoinInfo(join.target_id, join.target_columns, join.table_id, join.columns, backward=True)


def _bridged(source: SourceInfo, table_id: int, target_id: int) -> list[Route]:
    return [
        (*into, *onward)
        for bridge in _bridges(source)
        if bridge not in routes_from(source, table_id)
        for onward in routes_from(source, bridge).get(target_id, ())
        for into in _crossings(source, table_id, bridge)
    ] or _into_child(source, table_id, target_id)


def _into_child(source: SourceInfo, table_id: int, child_id: int) -> list[Route]:
    """The routes to a table that details its parent's rows, as order lines do.

    One with dates and a key of its own, as a customer's orders have, holds events instead: a period could mean either
    table's dates. One that has several parents is entered only from a parent itself, and not from a sibling.
    """
    child = source.tables.get(child_id)
    if not child or child_id in routes_from(source, table_id):
        return []
    key = {column.name for column in child.columns if column.primary_key}
    has_events = any(each.date_column and each.date[0] == child_id for each in source.metrics)
    has_one_parent = sum(join.table_id == child_id for join in source.joins) == 1
    return [
        route
        for route in _crossings(source, table_id, child_id)
        if (len(route) == 1 or has_one_parent) and (not has_events or set(route[-1].target_columns) < key)
    ]


@derived(maxsize=64)
def _bridges(source: SourceInfo) -> list[int]:
    """Tables that only link others. One that records events, as order lines do, is not one."""
    leaving = defaultdict(list)
    for join in source.joins:
        leaving[join.table_id].append(join)
    facts = {m.table_id for m in source.metrics if m.date_column or not m.aggregate.upper().startswith("COUNT")}
    found = []
    for pk, joins in leaving.items():
        linked = {name for join in joins for name in join.columns}
        columns = source.tables[pk].columns
        key = {column.name for column in columns if column.primary_key}
        bare = all(column.name in linked | key or column.kind in DATED for column in columns)
        if len(joins) > 1 and pk not in facts and (bare or (len(key) > 1 and key <= linked)):
            found.append(pk)
    return found


def _fans_out(join: JoinInfo, source: SourceInfo) -> bool:
    """A join to a mere part of a primary key finds many rows, whatever it was declared to be."""
    key = {column.name for column in source.tables[join.target_id].columns if column.primary_key}
    return set(join.target_columns) < key
