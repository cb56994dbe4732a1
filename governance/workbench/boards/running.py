"""Runs a board's tiles side by side, as its reader."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connections
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.errors import Cancelled, QueryFailed, StewardError, TimedOut, TooMany, Unavailable
from catalog.info import SourceInfo
from catalog.semantic import names
from catalog.semantic.calendar import Period
from catalog.semantic.compiler import Label, own_name
from catalog.semantic.query import RecordQuery, TermFilter
from governance import audit
from governance.access import Access, access_of
from governance.access.quoting import Redactor
from governance.actors import Actor
from governance.gateway import QueryResult, rate_limit, run_query
from governance.metrics.queries import MetricRunner
from governance.runtime.db import release_connection
from governance.workbench import quality
from governance.workbench.boards.constants import Hidden, hidden_in, personal_in, redacted
from governance.workbench.boards.questions import Chosen, Question, Selection, filtered, question_of, written
from governance.workbench.models.boards import Board, Tile

AT_ONCE = 12
AS_SAVED = Chosen()
Labels = Callable[[SourceInfo], Label]


@dataclass(frozen=True)
class Outcome:
    """A tile as its reader may see it. It has a `result`, an `error` or `text`."""

    id: int
    title: str = ""
    text: str = ""
    chart: dict[str, Any] | None = None
    result: QueryResult | None = None
    error: StewardError | None = None
    notes: list[str] = field(default_factory=list)  # about the board's filters that it could not take
    filters: list[str] = field(default_factory=list)  # and those on dimensions that it took
    personal: Hidden = field(default_factory=Hidden)  # what its title and filters must lose to leave Steward
    period: Period | None = None
    whole: bool = False  # its query is shown in full, so the reader can ask it themselves
    seconds: float = 0


@dataclass(frozen=True)
class Reading:
    """One reader's look at a board."""

    actor: Actor
    board: Board
    selection: Selection
    own_filters: bool = False  # the reader chose the selection's filters, and so knows their values
    today: date = field(default_factory=timezone.localdate)
    labels: Labels = lambda source: own_name
    language: str = field(default_factory=translation.get_language)
    cancellation: Cancellation = field(default_factory=Cancellation)

    @classmethod
    def of(cls, actor: Actor, board: Board, chosen: Chosen = AS_SAVED, **options: Any) -> "Reading":
        """Count it once towards the rate limit."""
        selection = chosen.over(Selection.model_validate(board.selection))
        reader = replace(actor, metered=False, quoting=actor.user.pk != board.owner_id)
        reading = cls(reader, board, selection, chosen.filters is not None, **options)
        selection.check(reading.today)
        rate_limit.count_call(actor)
        return reading

    def in_order(self, tiles: Sequence[Tile]) -> list[Outcome]:
        found = {each.id: each for each in self.outcomes(tiles)}
        return [found[tile.pk] for tile in tiles]

    def outcomes(self, tiles: Sequence[Tile]) -> Iterator[Outcome]:
        """Yield each as soon as it is ready. Iterate outside any transaction."""
        # A board takes at most half of a source's slots, so that it never waits on itself or shuts others out.
        threads = min(AT_ONCE, max(settings.STEWARD_SOURCE_QUERIES // 2, 1))
        access = access_of(self.actor)
        asking = [tile for tile in tiles if tile.source_id]
        yield from (Outcome(tile.pk, tile.title, tile.text) for tile in tiles if not tile.source_id)
        if len(asking) < 2:
            yield from (self.run_tile(tile, access) for tile in asking)
            return

        def on_own_thread(tile: Tile) -> Outcome:
            try:
                return self.run_tile(tile, access)
            finally:
                connections.close_all()

        release_connection()
        with ThreadPoolExecutor(threads, thread_name_prefix="tile") as pool:
            pending = [pool.submit(copy_context().run, on_own_thread, tile) for tile in asking]
            try:
                yield from (each.result() for each in as_completed(pending))
            except GeneratorExit:  # the reader has left, and nobody waits for the rest
                self.cancellation.request()
                raise

    def run_tile(self, tile: Tile, access: Access) -> Outcome:
        with translation.override(self.language):
            return self._outcome(tile, access)

    def _outcome(self, tile: Tile, access: Access) -> Outcome:
        began = time.monotonic()
        try:
            question = filtered(access, question_of(access, tile, self.today), self.selection, self.today)
        except StewardError as error:
            audit.record_refusal(self.actor, error, board=self.board.pk, tile=tile.pk)
            return Outcome(tile.pk, error=error)
        try:
            found = self._ask(question, access)
        except StewardError as error:
            return Outcome(tile.pk, error=self._told(error, question, access), seconds=time.monotonic() - began)
        chart = by_position(tile.chart, [column.name for column in found.columns])
        hidden = self._hidden(question, access)
        # A term's name is in the title, and may be more secret than the rows that it picks.
        terms = [each.term for each in question.conditions if isinstance(each, TermFilter)]
        found = replace(
            found,
            caveats=quality.all_caveats(found, access),
            level=max([found.level, *(each.level for each in terms)]),
            fingerprint=found.fingerprint | access.term_fingerprint(terms),
        )
        if self.actor.quoting:
            found = redacted(found, question, hidden, Redactor(self.actor))
        shown = (Hidden() if self.own_filters else hidden).value
        return Outcome(
            tile.pk,
            hidden.text(tile.title),
            chart=chart,
            result=found,
            notes=list(question.notes),
            filters=[
                f"{'not ' * each.negated}{names.reference(each.dimension, question.source)}={shown(value)}"
                for each in question.applied
                for value in each.values
            ],
            personal=personal_in(access, question),
            period=question.period,
            whole=not hidden,
            seconds=time.monotonic() - began,
        )

    def _ask(self, question: Question, access: Access) -> QueryResult:
        self.cancellation.check()
        if (query := question.query) is None:
            return self._run(question.source, question.sql)
        runner = MetricRunner(self.actor, access, self.cancellation, label=self.labels(question.source))
        found = (
            runner.records(query, self.today) if isinstance(query, RecordQuery) else runner.figures(query, self.today)
        )
        return replace(found, query=written(query))

    def _run(self, source: SourceInfo, sql: str) -> QueryResult:
        return run_query(self.actor, source.name, sql, cancellation=self.cancellation)

    def _hidden(self, question: Question, access: Access) -> Hidden:
        if not self.actor.quoting:
            return Hidden()
        given = question.applied if self.own_filters else ()
        return hidden_in(access, question, self.today, partial(self._run, question.source), given=given)

    def _told(self, error: StewardError, question: Question, access: Access) -> StewardError:
        """An engine's complaint, or one about a filter's value, can quote the query."""
        if not self.actor.quoting or isinstance(error, TooMany | TimedOut | Unavailable | Cancelled):
            return error
        if question.query is None and Redactor(self.actor).sees_constants(question.sql, question.source):
            return error
        given = question.applied if self.own_filters else ()
        if question.query and not hidden_in(access, question, self.today, given=given):
            return error
        message = _("This tile failed. The details are withheld, as they could quote values that you may not see.")
        return QueryFailed(message)


def run_board(actor: Actor, board: Board, chosen: Chosen = AS_SAVED, **options: Any) -> list[Outcome]:
    """Return the outcomes of all its tiles, in order. `options` are fields of `Reading`."""
    return Reading.of(actor, board, chosen, **options).in_order(list(board.tiles.select_related("source")))


def by_position(spec: dict[str, Any] | None, columns: list[str]) -> dict[str, Any] | None:
    """Refer to a chart's columns by position: a name depends on the reader's language, and can quote a constant."""
    if not spec:
        return None

    def position(column: str | int) -> str | int:
        return columns.index(column) if isinstance(column, str) and column else column

    try:
        moved = {key: position(spec[key]) for key in ("x", "series") if key in spec}
        return spec | moved | ({"y": list(map(position, spec["y"]))} if "y" in spec else {})
    except ValueError:  # the result no longer has that column
        return {"type": spec["type"]} if "type" in spec else None
