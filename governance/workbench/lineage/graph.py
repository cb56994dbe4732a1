"""What a table or a column is made from, and what is made from it, within what one viewer may see."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.utils.translation import gettext as _
from django.utils.translation import ngettext, pgettext

from catalog.errors import Invalid, NotFound
from catalog.info import SourceInfo
from governance.access import Access, access_of
from governance.actors import Actor
from governance.runtime.links import Link
from governance.workbench.lineage.nodes import KINDS, Dependent, Place, Trace

MAX_EDGES = 200
FEEDS, USES = "feeds", "uses"


@dataclass(frozen=True)
class Node:
    id: str
    kind: str  # "table", "view", "column", or a key of KINDS
    name: str
    source: str = ""
    link: str = ""
    owner: str = ""  # of a mart
    broken: bool = False  # by a schema change

    @property
    def label(self) -> str:
        stored = {"table": _("Table"), "view": pgettext("in a database", "View"), "column": _("Column")}
        return stored.get(self.kind) or str(KINDS[self.kind].label)


@dataclass(frozen=True)
class Edge:
    """Data flows from `start` to `end`."""

    start: Node
    end: Node
    relation: str
    feeds: tuple[str, ...] = ()  # if it starts at a table: the columns whose values reach the end
    uses: tuple[str, ...] = ()  # and those that are only used


@dataclass
class Lineage:
    source: str
    table: str = ""
    column: str = ""
    focus: Node | None = None  # none for a whole source
    upstream: list[Edge] = field(default_factory=list)  # nearest first
    downstream: list[Edge] = field(default_factory=list)
    broken: list[Node] = field(default_factory=list)  # also those whose every input is gone, and so have no edge
    truncated: bool = False
    private: int = 0  # other people's things that read it directly; only its stewards are told

    @property
    def nodes(self) -> list[Node]:
        ends = (node for edge in self.upstream + self.downstream for node in (edge.start, edge.end))
        return list(dict.fromkeys([*filter(None, [self.focus]), *ends, *self.broken]))

    @property
    def broken_note(self) -> str:
        marts = ", ".join(f"{node.name} ({node.owner})" for node in self.broken)
        return _("Marts that a schema change broke, with their owners: %(marts)s.") % {"marts": marts}

    @property
    def private_note(self) -> str:
        return ngettext(
            "%(count)d private mart, board, alert or saved query of someone else also reads it.",
            "%(count)d private marts, boards, alerts or saved queries of other people also read it.",
            self.private,
        ) % {"count": self.private}


def lineage_of(
    actor: Actor,
    source: str,
    table: str = "",
    column: str = "",
    *,
    may_name: Callable[[Dependent], bool] = lambda dependent: True,
) -> Lineage:
    """With no table, all that is built on the source. A hidden name reads as a wrong one."""
    access = access_of(actor)
    whole, known = access.policy(source).source, access.sources[source]
    web = _Web(actor, access, may_name)
    lineage, starts = Lineage(source), [(pk, "") for pk in known.tables]
    if table or column:
        starts = [_find(known, table, column)]
        lineage.table, lineage.column = known.short_name(known.tables[starts[0][0]]), starts[0][1]
        lineage.focus = web.node(starts[0])
    upstream, downstream = _walk(starts, web.inputs), _walk(starts, web.readers)
    lineage.upstream = upstream[:MAX_EDGES]
    lineage.downstream = [edge for edge in downstream if edge not in lineage.upstream][:MAX_EDGES]
    lineage.truncated = max(len(upstream), len(downstream)) > MAX_EDGES
    adrift = [] if lineage.focus else [web.node_of(*each) for each in web.broken if each[1].broken_in == whole.id]
    lineage.broken = list(dict.fromkeys(node for node in lineage.nodes + adrift if node.broken))
    if actor.stewarded_sources().filter(pk=whole.id).exists():
        lineage.private = sum(
            (kind.name, pk) not in web.known and not trace.places.isdisjoint(starts)
            for kind in KINDS.values()
            if kind.private
            for pk, trace in kind.traces(whole)
        )
    return lineage


def _find(source: SourceInfo, table: str, column: str) -> Place:
    if not table:
        raise Invalid(_("Name the table that the column is in."))
    if (found := source.find_table(table)) is None:
        message = _("No table named %(table)s is available to you. Check the spelling, or request access.")
        raise NotFound(message % {"table": table}, code="unknown_table")
    if not column:
        return found.id, ""
    if (named := found.find_column(column)) is None:
        message = _("No column named %(column)s is available to you.")
        raise NotFound(message % {"column": column}, code="unknown_column")
    return found.id, named.name


Step = tuple[Edge, Place | None]  # with the place at its far end, if the walk can go on from there


def _walk(starts: list[Place], steps: Callable[[Place], Iterator[Step]]) -> list[Edge]:
    edges: dict[Edge, None] = {}
    seen, waiting = set(starts), deque(starts)
    while waiting and len(edges) <= MAX_EDGES:
        for edge, place in steps(waiting.popleft()):
            edges[edge] = None
            if place and place not in seen:
                seen.add(place)
                waiting.append(place)
    return list(edges)


class _Web:
    """Every step passes through `_sees`, so a walk neither names nor crosses what the viewer may not see."""

    def __init__(self, actor: Actor, access: Access, may_name: Callable[[Dependent], bool]) -> None:
        self.sources = {pk: source for source in access.sources.values() for pk in source.tables}
        self.known: set[tuple[str, int]] = set()
        self.built: dict[int, tuple[str, Dependent]] = {}
        self.reading: dict[int, list[tuple[str, Dependent]]] = defaultdict(list)
        self.broken: list[tuple[str, Dependent]] = []
        for kind in KINDS.values():
            for dependent in filter(may_name, kind.shown(actor, access) if kind.shown else ()):
                self.known.add((kind.name, dependent.id))
                if dependent.broken_in:
                    self.broken.append((kind.name, dependent))
                for table_id in dependent.trace.tables:
                    self.reading[table_id].append((kind.name, dependent))
                if dependent.table_id in self.sources:
                    self.built[dependent.table_id] = kind.name, dependent

    def node(self, place: Place) -> Node:
        table_id, column = place
        source = self.sources[table_id]
        table = source.tables[table_id]
        name = source.short_name(table)
        link = Link.LINEAGE.to(source.name, name, column)
        if column:
            return Node(f"column:{table_id}:{column}", "column", f"{name}.{column}", source.name, link)
        if table_id in self.built:
            kind, built = self.built[table_id]
            return Node(f"table:{table_id}", kind, name, source.name, link, built.owner, bool(built.broken_in))
        return Node(f"table:{table_id}", "view" if table.is_view else "table", name, source.name, link)

    def node_of(self, kind: str, dependent: Dependent) -> Node:
        if dependent.table_id in self.built:
            return self.node((dependent.table_id, ""))
        broken = bool(dependent.broken_in)
        return Node(f"{kind}:{dependent.id}", kind, dependent.name, "", dependent.link, dependent.owner, broken)

    def readers(self, place: Place) -> Iterator[Step]:
        for kind, dependent in self.reading[place[0]]:
            trace, built = dependent.trace, dependent.table_id
            if place not in trace.places:
                continue
            if built is None or built not in self.built:
                yield self._edge(place, self.node_of(kind, dependent), trace), None
            elif not place[1]:
                yield self._edge(place, self.node((built, "")), trace), (built, "")
            else:
                for name, feeds in trace.outputs.items():
                    if place in feeds and self._sees((built, name)):
                        yield Edge(self.node(place), self.node((built, name)), FEEDS), (built, name)
                if place in trace.uses:  # it decides which rows there are, and so reaches all that reads them
                    yield Edge(self.node(place), self.node((built, "")), USES), (built, "")

    def inputs(self, place: Place) -> Iterator[Step]:
        if place[0] not in self.built:
            return
        trace, end = self.built[place[0]][1].trace, self.node(place)
        if not place[1]:
            for start in filter(self._sees, ((pk, "") for pk in sorted(trace.tables))):
                yield self._edge(start, end, trace), start
            return
        feeds = trace.outputs.get(place[1], frozenset())
        for start in filter(self._sees, [*sorted(feeds), *sorted(trace.uses - feeds)]):
            yield Edge(self.node(start), end, FEEDS if start in feeds else USES), start

    def _edge(self, start: Place, end: Node, trace: Trace) -> Edge:
        if start[1]:
            return Edge(self.node(start), end, FEEDS if start in trace.feeds else USES)
        table = self.sources[start[0]].tables[start[0]]
        feeds, uses = (
            tuple(column.name for column in table.columns if (table.id, column.name) in places)
            for places in (trace.feeds, trace.uses - trace.feeds)
        )
        return Edge(self.node(start), end, FEEDS if feeds else USES, feeds, uses)

    def _sees(self, place: Place) -> bool:
        table_id, column = place
        return table_id in self.sources and (
            not column or column in self.sources[table_id].tables[table_id].column_named
        )
