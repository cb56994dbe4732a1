"""What a tile asks, as one reader may ask it and under a board's filters. Nothing here goes to a source."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import Conflict, Invalid, Refused, StewardError
from catalog.fields import Level
from catalog.info import Calendar, SourceInfo, derived
from catalog.semantic import names
from catalog.semantic.calendar import Period, relative_period
from catalog.semantic.definitions import is_dated
from catalog.semantic.query import MAX_FILTERS, Filter, MetricQuery, Op, RecordQuery, RowFilter
from catalog.semantic.records import RecordRequest, read_records, restore_records, store_records, write_records
from catalog.semantic.requests import (
    Dates,
    MetricRequest,
    Names,
    Reader,
    read_period,
    read_query,
    restore_query,
    store_query,
    write_query,
)
from governance.access import Access, access_of
from governance.access.clearance import Clearance
from governance.access.quoting import open_policy
from governance.actors import Actor, EntryPoint
from governance.guard import Guarded, guard
from governance.metrics.queries import check_runnable, vocabulary_of
from governance.workbench.models.boards import Tile

Query = MetricQuery | RecordQuery


class Selection(Dates):
    """A board's filters: a period, and values of dimensions as `region=Asia` or `not region=Asia`."""

    filters: Names = []

    @property
    def dated(self) -> bool:
        return bool(self.period or self.start_date or self.end_date)

    @property
    def by_dimension(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for text in self.filters:
            found.setdefault(text.partition("=")[0].removeprefix("not ").strip(), []).append(text)
        return found

    def check(self, today: date) -> None:
        if self.period and (self.start_date or self.end_date):
            raise Invalid(_("Give either a period or dates, not both."), code="invalid_period")
        if self.period:
            relative_period(self.period, today, Calendar())
        if self.start_date and self.end_date and self.end_date < self.start_date:
            raise Invalid(_("end_date is before start_date."), code="invalid_period")
        parts = [text.partition("=") for text in self.filters if text.isprintable()]
        well_formed = [name for name, sign, _value in parts if sign and name.strip() and name[-1] not in "!<>"]
        if len(well_formed) < len(self.filters) or len(self.filters) > MAX_FILTERS:
            message = _("Write each of a board's filters as dimension=value. It can have %(limit)d.")
            raise Invalid(message % {"limit": MAX_FILTERS}, code="invalid_filter")

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class Chosen(NamedTuple):
    """What a reader has chosen in place of a board's own period and filters. None keeps the board's."""

    dates: Dates | None = None
    filters: list[str] | None = None

    def over(self, saved: Selection) -> Selection:
        filters = saved.filters if self.filters is None else self.filters
        return saved.model_copy(update={**dict(self.dates or {}), "filters": filters})


@dataclass(frozen=True)
class Question:
    source: SourceInfo  # as the reader knows it
    query: Query | None  # None for a tile of SQL
    guarded: Guarded
    sql: str
    applied: tuple[Filter, ...] = ()  # the board's filters that it took
    notes: tuple[str, ...] = ()  # about those that it could not take

    @property
    def figures(self) -> MetricQuery | None:
        """The part that has dates: the query itself, or the metric that a list's records have or lack."""
        return self.query.activity if isinstance(self.query, RecordQuery) else self.query

    @property
    def conditions(self) -> list[RowFilter]:
        """The filters on rows, in any part of its query."""
        figures = self.figures or MetricQuery(self.source, ())
        every = [*(self.query.filters if self.query else ()), *figures.filters, *(figures.share_of or ())]
        return list(dict.fromkeys(every))

    @property
    def filters(self) -> list[Filter]:
        """Those on dimensions."""
        return [each for each in self.conditions if isinstance(each, Filter)]

    @property
    def period(self) -> Period | None:
        return self.figures.period if self.figures else None


def read_request(access: Access, request: MetricRequest | RecordRequest, today: date) -> Query:
    vocabulary = vocabulary_of(access, request.source)
    if isinstance(request, RecordRequest):
        return read_records(request, vocabulary, today)
    return read_query(request, vocabulary, today)


def stored(query: Query) -> dict[str, Any]:
    return store_records(query) if isinstance(query, RecordQuery) else store_query(query)


def restored(access: Access, given: Mapping[str, Any], today: date) -> Query | None:
    restore = restore_records if "list" in given else restore_query
    return restore(given, vocabulary_of(access, given["source"]), today)


def written(query: Query) -> dict[str, Any] | None:
    """As REST takes it, which has no form for a count of rows or for a scope of entities."""
    if isinstance(query, RecordQuery):
        return None if query.counted else write_records(query)
    return None if query.counted or query.scope else write_query(query)


def question_of(access: Access, tile: Tile, today: date) -> Question:
    """Raise unless this reader could ask it. The error names nothing of the tile."""
    if question := _resolved(access, tile, today):
        return question
    if as_written(tile, today) or _runs_for_owner(tile, today):
        raise Refused(_("You do not have access to the data of this tile."), code="tile_hidden")
    raise Conflict(_("This tile uses a metric, table or column that has changed or is gone."), code="tile_broken")


def _runs_for_owner(tile: Tile, today: date) -> bool:
    """It may read an uploaded sheet, which is a table of its source only for the sheet's readers."""
    owner = tile.board.owner
    return owner.is_active and bool(_resolved(access_of(Actor(owner, EntryPoint.PAGE)), tile, today))


def as_written(tile: Tile, today: date, source: SourceInfo | None = None) -> Question | None:
    """For a reader from whom nothing is hidden, over `source` or else the catalog. Show none of it to anyone."""
    source = source or snapshot.current().sources.get(tile.source.name if tile.source else "")
    return _resolved(open_access_to(source), tile, today) if source else None


def open_access() -> Access:
    """Of a reader from whom nothing is hidden. It is for checking a tile, and never for running one."""
    catalog = snapshot.current()
    return _open_access(catalog, tuple(catalog.sources.values()))


def open_access_to(source: SourceInfo) -> Access:
    return _open_access(snapshot.current(), (source,))


@derived(maxsize=64)
def _open_access(catalog: snapshot.Snapshot, sources: tuple[SourceInfo, ...]) -> Access:
    return Access({source.name: open_policy(source) for source in sources}, catalog.terms, Clearance(max(Level)))


def _resolved(access: Access, tile: Tile, today: date) -> Question | None:
    assert tile.source
    name = tile.source.name
    try:
        if tile.query is None:
            # The guard leaves an unknown column to the engine, whose complaint would name it.
            tables = access.tables
            lacks_one = any(pk in tables and column not in tables[pk].column_named for pk, column in tile.columns)
            return None if lacks_one else checked(access, name, tile.sql, today)
        query = restored(access, tile.query | {"source": name}, today)
        return checked(access, name, query, today) if query else None
    except StewardError:
        return None


def checked(access: Access, source: str, asked: Query | str, today: date) -> Question:
    """Raise what running the query or SQL would raise before any word to the source."""
    policy = access.policy(source)
    query, sql = (None, asked) if isinstance(asked, str) else (asked, check_runnable(access, asked, today).sql)
    return Question(access.sources[source], query, guard(sql, policy), sql)


def filtered(access: Access, question: Question, selection: Selection, today: date) -> Question:
    """Apply what the tile can take of a board's filters, and note the rest."""
    if not (selection.dated or selection.filters):
        return question
    if question.query is None:
        return replace(question, notes=(_("The board's filters do not apply to this tile, which is written in SQL."),))
    notes, applied = [], []
    if selection.dated:
        try:
            question = checked(access, question.source.name, _in_period(question, selection, today), today)
        except StewardError:
            notes.append(_("The board's period does not apply to this tile."))
    for name, texts in selection.by_dimension.items():
        try:
            query, taken = _narrowed(access, question, texts)
            question = checked(access, question.source.name, query, today)
            applied.append(taken)
        except StewardError as error:
            notes.append(_not_applied(access, name, error))
    return replace(question, applied=tuple(applied), notes=tuple(dict.fromkeys(notes)))


def _in_period(question: Question, dates: Dates, today: date) -> Query:
    figures, source = question.figures, question.source
    # Two named periods are compared with each other, and not with any period that the board may have.
    if not figures or isinstance(figures.compare, Period) or not all(is_dated(m, source) for m in figures.metrics):
        raise Invalid("")
    moved = replace(figures, period=read_period(dates, source, today))
    return replace(question.query, activity=moved) if isinstance(question.query, RecordQuery) else moved


def _narrowed(access: Access, question: Question, texts: list[str]) -> tuple[Query, Filter]:
    query = question.query
    assert query
    metrics, home = (query.metrics, 0) if isinstance(query, MetricQuery) else ((), query.dimensions[0].table_id)
    rows, thresholds = Reader(query.source, metrics, vocabulary_of(access), home).filters(texts)
    if thresholds or len(rows) != 1 or not isinstance(taken := rows[0], Filter):
        raise Invalid("")
    # The query's JSON reads two `=` on one dimension as alternatives, and the tile's title names its own value.
    # Merging the two would also confirm a reader's guess at a value that is withheld from them.
    if any(each.dimension == taken.dimension and each.op is Op.EQ for each in question.filters):
        raise Invalid("", code="own_filter")
    if isinstance(query, MetricQuery) and query.share_of is not None:
        query = replace(query, share_of=(*query.share_of, taken))
    return replace(query, filters=(*query.filters, taken)), taken


def _not_applied(access: Access, name: str, error: StewardError) -> str:
    if error.code == "own_filter":
        return _("This tile keeps its own filter on %(dimension)s, in place of the board's.") % {"dimension": name}
    if any(names.dimensions_named(source, name) for source in access.sources.values()):
        return _("The board's filter on %(dimension)s does not apply to this tile.") % {"dimension": name}
    return _("One of the board's filters does not apply to this tile.")
