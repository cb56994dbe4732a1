"""The catalog as one user may browse it. All of it comes from their `Access`, so nothing hidden can show or match."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import ENGINES, dialect_of, spelling_of
from catalog.errors import Invalid, NotFound
from catalog.fields import Level
from catalog.info import ColumnInfo, JoinInfo, MetricInfo, SourceInfo, TermInfo, derived
from catalog.search import Index
from catalog.search.tables import Located, each_once, metrics_by_table, table_search
from catalog.search.terms import term_search
from catalog.text.normalize import compose
from governance.access import access_of
from governance.access.mart_masks import shown_masks
from governance.actors import Actor
from governance.guard.policy import TablePolicy
from governance.workbench import quality

QUERY_CHARS = 200
GRAPH_TABLES = 30
GRAPH_STEPS = 2  # joins away from the chosen table
SAMPLE_ROWS = 100


@dataclass(frozen=True)
class Source:
    name: str
    engine: str
    description: str
    table_count: int


@dataclass(frozen=True)
class Table:
    source: str
    name: str
    kind: str  # table or view
    description: str
    level: Level
    column_count: int
    filtered: bool  # the user sees only some of its rows
    quality: quality.Score | None


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str
    primary_key: bool
    nullable: bool
    level: Level
    personal: bool
    mask: str  # full, partial, some_rows or nothing


@dataclass(frozen=True)
class Join:
    """Many-to-one."""

    from_table: str
    from_columns: Sequence[str]
    to_table: str
    to_columns: Sequence[str]


@dataclass(frozen=True)
class Metric:
    source: str
    table: str  # empty for a formula, and for a metric on each entity's own table
    definition: MetricInfo


@dataclass(frozen=True)
class Details:
    table: Table
    columns: list[Column]
    joins: list[Join]
    terms: list[TermInfo]
    metrics: list[Metric]
    sample_sql: str


@dataclass(frozen=True)
class Graph:
    source: str
    tables: list[str]
    joins: list[Join]
    omitted: int  # joined tables that there was no room for


class Browser:
    """`source` keeps it to one source, and `query` searches."""

    def __init__(self, actor: Actor, source: str = "", query: str = "") -> None:
        if len(query) > QUERY_CHARS:
            raise Invalid(_("A search can have at most %(limit)d characters.") % {"limit": QUERY_CHARS})
        self._actor, self._access = actor, access_of(actor)
        self._source, self._query = source, compose(query).strip()
        if source:
            self._access.policy(source)
        self._sources = tuple(each for name, each in sorted(self._access.sources.items()) if source in ("", name))

    def sources(self) -> list[Source]:
        """All that the user can read, whichever is chosen."""
        return [
            Source(name, ENGINES[each.engine].label, each.description, len(each.tables))
            for name, each in sorted(self._access.sources.items())
        ]

    def find_tables(self) -> list[Located]:
        """By name; in a search, those whose name holds the text and then the best matches. `describe` a page."""
        tables = each_once(each for source in self._sources for each in _by_name(source))
        if not self._query:
            return tables
        text = self._query.casefold()
        named = sorted((each for each in tables if text in _name(each).casefold()), key=lambda each: len(_name(each)))
        return list(dict.fromkeys([*named, *table_search(self._sources, self._access.terms).matches(self._query)]))

    def describe(self, tables: Sequence[Located]) -> list[Table]:
        scores = quality.scores_for(self._actor, [table.id for _source, table in tables])
        return [
            Table(
                source=source.name,
                name=source.short_name(table),
                kind="view" if table.is_view else "table",
                description=table.description,
                level=Level(table.level),
                column_count=len(table.columns),
                filtered=self._access.policy(source.name).tables[table.id].filtered,
                quality=scores.get(table.id),
            )
            for source, table in tables
        ]

    def terms(self) -> list[TermInfo]:
        terms = sorted(self._access.terms, key=lambda term: term.name.casefold())
        if self._query:
            named = (term for term in terms if self._is_named(term))
            terms = list(dict.fromkeys([*named, *term_search(self._access.terms).matches(self._query)]))
        return [term for term in terms if not self._source or term.source in ("", self._source)]

    def metrics(self) -> list[Metric]:
        metrics = _metrics(self._sources)
        if not self._query:
            return metrics
        named = (metric for metric in metrics if self._is_named(metric.definition))
        matches = (hit.item for hit in _metric_index(self._sources).search(self._query) if hit.related)
        return list(dict.fromkeys([*named, *matches]))

    def details(self, name: str) -> Details:
        source, table = found = self._locate(name)
        policy = self._access.policy(source.name).tables[table.id]
        masks = shown_masks(self._access.policy(source.name), table.id)
        computed = set(metrics_by_table(source).get(table.id, ()))
        schema = [] if table.schema == source.default_schema else spelling_of(source).schema_parts(table.schema)
        catalog, database = [None, None, *schema][-2:]
        sample = exp.select("*").from_(exp.table_(table.name, database, catalog, quoted=True)).limit(SAMPLE_ROWS)
        return Details(
            table=self.describe([found])[0],
            columns=[_column(column, policy, masks.get(column.name, "")) for column in table.columns],
            joins=_joins(source, (join for join in source.joins if table.id in (join.table_id, join.target_id))),
            terms=[term for term in self._access.terms if table.id in term.reads],
            metrics=[metric for metric in _metrics(self._sources) if metric.definition in computed],
            sample_sql=sample.sql(dialect_of(source).name),
        )

    def graph(self, around: str = "") -> Graph:
        """A table's neighbourhood, or else the most joined tables of the source with the most joins."""
        source, table = self._locate(around) if around else (max(self._sources, key=lambda s: len(s.joins)), None)
        neighbours = _neighbours(source)
        reached: dict[int, None] = {}
        for start in [table.id] if table else neighbours:
            if start not in reached:
                reached |= _reach(neighbours, start)
            if len(reached) > GRAPH_TABLES:
                break
        shown = dict.fromkeys(islice(reached, GRAPH_TABLES))
        return Graph(
            source.name,
            [source.short_name(source.tables[pk]) for pk in shown],
            _joins(source, (join for join in source.joins if join.table_id in shown and join.target_id in shown)),
            omitted=len(reached if table else neighbours) - len(shown),
        )

    def _is_named(self, thing: TermInfo | MetricInfo) -> bool:
        return any(self._query.casefold() in name.casefold() for name in (thing.name, *thing.synonyms))

    def _locate(self, name: str) -> Located:
        """A hidden table looks like one that does not exist."""
        found = each_once(Located(source, table) for source in self._sources if (table := source.find_table(name)))
        if len(found) > 1:
            message = _("Several sources have these tables. Name one of them: %(sources)s.")
            raise Invalid(message % {"sources": ", ".join(each.source.name for each in found)}, code="ambiguous_source")
        if not found:
            message = _("No table named %(table)s is available to you. Check the spelling, or request access.")
            raise NotFound(message % {"table": name[:QUERY_CHARS]}, code="unknown_table")
        return found[0]


def _name(located: Located) -> str:
    return located.source.short_name(located.table)


def _column(column: ColumnInfo, policy: TablePolicy, mask: str) -> Column:
    return Column(
        name=column.name,
        type=column.type,
        description=column.description,
        primary_key=column.primary_key,
        nullable=column.nullable,
        level=Level(max(column.level, policy.table.level)),
        personal=bool(column.personal_mask),
        mask=mask,
    )


def _joins(source: SourceInfo, joins: Iterable[JoinInfo]) -> list[Join]:
    name, tables = source.short_name, source.tables
    return [Join(name(tables[j.table_id]), j.columns, name(tables[j.target_id]), j.target_columns) for j in joins]


def _reach(neighbours: Mapping[int, list[int]], start: int) -> dict[int, None]:
    """Nearest first."""
    reached = {start: None}
    for _step in range(GRAPH_STEPS):
        reached |= dict.fromkeys(other for pk in reached for other in neighbours.get(pk, ()))
    return reached


@derived(maxsize=64)
def _neighbours(source: SourceInfo) -> dict[int, list[int]]:
    """The most joined table comes first, here and in each list."""
    joined = defaultdict(set)
    for join in source.joins:
        joined[join.table_id].add(join.target_id)
        joined[join.target_id].add(join.table_id)
    rank = {pk: (-len(others), source.tables[pk].name) for pk, others in joined.items()}
    return {pk: sorted(joined[pk], key=rank.__getitem__) for pk in sorted(joined, key=rank.__getitem__)}


@derived(maxsize=64)
def _by_name(source: SourceInfo) -> list[Located]:
    return sorted((Located(source, table) for table in source.tables.values()), key=lambda each: _name(each).casefold())


@derived(maxsize=64)
def _metrics(sources: tuple[SourceInfo, ...]) -> list[Metric]:
    metrics = (
        Metric(source.name, source.short_name(source.tables[metric.table_id]) if metric.table_id else "", metric)
        for source in sources
        for metric in source.offered_metrics
    )
    return sorted(metrics, key=lambda metric: metric.definition.name.casefold())


@derived(maxsize=64)
def _metric_index(sources: tuple[SourceInfo, ...]) -> Index[Metric]:
    defined = {metric: metric.definition for metric in _metrics(sources)}
    return Index(
        {metric: " ".join([d.name, *d.synonyms, d.description, metric.table]) for metric, d in defined.items()}
    )
