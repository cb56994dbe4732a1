"""The kinds of thing that are built on tables and columns. Each app registers its own in `AppConfig.ready`."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from django.db.models import Model, QuerySet
from django_stubs_ext import StrOrPromise

from catalog.engines import dialect_of, table_sql
from catalog.errors import StewardError
from catalog.fields import Level
from catalog.info import DimensionInfo, JoinInfo, MetricInfo, SourceInfo, derived
from catalog.semantic.aggregates import plain_text
from catalog.semantic.definitions import Measure, conditions_of, measures_of, on_tables
from catalog.semantic.dependencies import metric_reads
from governance import curation
from governance.access import Access
from governance.actors import Actor
from governance.guard.filters import all_tables
from governance.guard.resolver import Resolver
from governance.guard.scopes import Origin, origins
from governance.guard.statement import parse
from governance.runtime.links import Link

# Which tables and columns a piece of SQL or a metric depends on, as the guard's resolver finds them.

Place = tuple[int, str]  # a table's id and a column's name, which is empty for the table itself


@dataclass(frozen=True)
class Trace:
    tables: frozenset[int] = frozenset()
    feeds: frozenset[Place] = frozenset()  # their values reach the result
    uses: frozenset[Place] = frozenset()  # they pick, match, group, order or count rows, or are named to no end
    needs: frozenset[Place] = frozenset()  # it fails or means something else without them; a bare `*` needs none
    typed: frozenset[Place] = frozenset()  # those of its needs whose type matters too
    names: frozenset[str] = frozenset()  # of the dimensions that it names; a new column could take one over
    outputs: Mapping[str, frozenset[Place]] = field(default_factory=dict)  # what feeds each column that was asked about

    @classmethod
    def using(cls, places: Iterable[Place], *, typed: bool = True) -> "Trace":
        places = frozenset(places)
        columns = frozenset(place for place in places if place[1])
        tables = frozenset(table for table, _column in places)
        return cls(tables, uses=columns, needs=columns, typed=columns if typed else frozenset())

    @property
    def places(self) -> frozenset[Place]:
        return self.feeds | self.uses | {(table, "") for table in self.tables}

    def __or__(self, other: "Trace") -> "Trace":
        parts = ("tables", "feeds", "uses", "needs", "typed")
        return replace(self, **{part: getattr(self, part) | getattr(other, part) for part in parts})


@derived(maxsize=4096)
def trace_sql(sql: str, source: SourceInfo, outputs: tuple[str, ...] = ()) -> Trace:
    """`outputs` names the result's columns, in order. SQL that does not fit the source depends on nothing."""
    dialect = dialect_of(source)
    try:
        resolver = Resolver(parse(sql, dialect), all_tables(source, sheets=True))
    except StewardError:
        return Trace()
    feeds = _places(origins(resolver.result.outputs))
    needs = _places(origins(resolver.columns.named + resolver.values.computed))
    fed = resolver.result.origins_by_place(list(map(dialect.fold, outputs)))
    return Trace(
        tables=frozenset(reference.table.id for reference in resolver.references),
        feeds=feeds,
        uses=_places(origins(resolver.values.steering)) | (needs - feeds),
        needs=needs,
        typed=needs,
        outputs=dict(zip(outputs, map(_places, fed), strict=True)),
    )


@derived(maxsize=4096)
def trace_metric(metric: MetricInfo, source: SourceInfo) -> Trace:
    """The columns in its aggregates feed it, a formula's through its inputs. It uses all else that it reads."""
    trace, names = Trace(), set[str]()
    with suppress(StewardError):  # what is traced by then still holds
        for measure in measures_of(metric, source):
            for each in on_tables(measure.aggregated, source):
                if table := source.tables.get(each.table_id):
                    aggregate = plain_text(each.aggregate, source)
                    trace |= trace_sql(f"SELECT {aggregate} FROM {table_sql(source, table)}", source)
                    parts = (part for c in conditions_of(Measure(each, measure.conditions), source) for part in c)
                    names |= {
                        n.casefold() for p in parts if isinstance(p, DimensionInfo) for n in (p.name, *p.synonyms)
                    }
        trace |= Trace.using(metric_reads(metric, source) - trace.feeds)
    return replace(trace, names=frozenset(names))


def join_places(join: JoinInfo) -> list[Place]:
    return [(join.table_id, name) for name in join.columns] + [(join.target_id, name) for name in join.target_columns]


def _places(found: Iterable[Origin]) -> frozenset[Place]:
    return frozenset((table.id, column.name) for table, column in found)


@dataclass(frozen=True)
class Dependent:
    """A thing as one viewer may know it. Its trace can still name what they may not."""

    id: int
    name: str
    trace: Trace
    link: str = ""
    table_id: int | None = None  # the table that it is built into
    level: int = Level.PUBLIC  # of its name
    has_values: bool = False  # its name may quote a stored value
    owner: str = ""
    broken_in: int | None = None  # the source that it no longer fits


@dataclass(frozen=True)
class Suspension:
    """How a kind is taken out of use when a schema change breaks it, and how a review ends that."""

    suspend: Callable[[list[int]], None]
    restore: Callable[[Actor, int], None]  # validates it again, so it may wait on the source
    retire: Callable[[Actor, int, str], None]  # with the reason


@dataclass(frozen=True)
class Kind:
    name: str
    label: StrOrPromise
    model: type[Model]
    traces: Callable[[SourceInfo], Iterable[tuple[int, Trace]]]  # by id: all on that source, whoever's they are
    editable: Callable[[Actor], QuerySet[Any]]  # those that the actor can fix, and so reviews
    link: Callable[[int], str]  # to where that is done
    shown: Callable[[Actor, Access], Iterable[Dependent]] | None = None  # those in the viewer's lineage graph
    private: bool = False  # each has an `owner`, and stewards are told only how many there are
    inspectable: Callable[[Actor], QuerySet[Any]] | None = None  # but for these, which include the editable ones
    quotes_values: bool = False  # a name as written may hold stored values, and so is not for a model
    suspension: Suspension | None = None

    def audited_source(self, source_id: int) -> int | None:
        """A record names the thing. The source's stewards read it only if each of them may know every such thing."""
        if self.private or curation.rule_for(self.model).confidential:
            return None
        return source_id


KINDS: dict[str, Kind] = {}


def register_kind(kind: Kind) -> None:
    KINDS[kind.name] = kind


def register_curated(
    name: str,
    label: StrOrPromise,
    model: type[Model],
    traces: Callable[[SourceInfo], Iterable[tuple[int, Trace]]],
    *,
    names_follow: tuple[str, ...] = (),
    **more: Any,
) -> None:
    """For what is fixed in admin. `names_follow` are the relations that an object's name is made of."""

    def editable(actor: Actor) -> QuerySet[Any]:
        found = curation.editable(actor, model)
        return found.select_related(*names_follow) if names_follow else found

    register_kind(Kind(name, label, model, traces, editable, partial(Link.EDIT.to, model), **more))
