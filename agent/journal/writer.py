"""Writes a running turn's progress. Every write is fenced, so only the attempt that holds the turn can add to it."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _

from agent.journal.notify import notify
from agent.journal.results import fit
from agent.markdown import as_text
from agent.memory import Failure
from agent.models import Event, Result, Turn
from agent.models.chat import Citation
from agent.verification import repeated_rows_caveat
from catalog.errors import StewardError
from governance.access import Access, Fingerprint, On
from governance.gateway import QueryResult, RevealingError

# Sent with `journal` just before a turn's end is stored. A receiver's `defer_write` commits with that end.
turn_finishing = Signal()


class Superseded(Exception):
    """The turn was stopped or deleted, or a later attempt has taken it over."""


def _spells(values: QueryResult, sql: str) -> bool:
    """Whether the SQL has one of the values as a literal."""
    return any("'{}'".format(str(row[0]).replace("'", "''")) in sql for row in values.rows)


class Journal:
    """Collects events and changes, and stores them together."""

    def __init__(self, turn: Turn, table_caveats: Callable[[Access], dict[int, str]] = lambda access: {}) -> None:
        """`table_caveats` gives what an answer must say of a table that it reads, by the table's id."""
        self.turn = turn
        self.question = turn.message  # for the parser: without the words that ask for a chart
        self.chart: dict[str, Any] | None = None  # what those words ask for
        self._table_caveats = table_caveats
        self.results: list[Result] = []  # those added here; a resumed attempt adds the earlier ones
        self.access: Access | None = None  # the asker's, once the turn is being answered
        self.failed_query: Failure | None = None  # the model's last, until it has repaired it
        self.looked_up: QueryResult | None = None  # the model's last look-up of values
        self._deferred: QueryResult | None = None
        self._status = turn.status
        self._events: list[Event] = []
        self._results: list[Result] = []
        self._changes: dict[str, Any] = {}
        self._writes: list[Callable[[], object]] = []

    def set(self, **fields: Any) -> None:
        self._changes |= fields
        for name, value in fields.items():
            setattr(self.turn, name, value)

    def defer_write(self, write: Callable[[], object]) -> None:
        """Have it run once, in the transaction that next stores something."""
        if write not in self._writes:
            self._writes.append(write)

    def event(self, kind: str, **data: Any) -> None:
        self.set(last_seq=self.turn.last_seq + 1)
        self._events.append(Event(turn=self.turn, seq=self.turn.last_seq, type=kind, data=data))

    def text(self, text: str) -> None:
        if text:
            self.set(text=self.turn.text + text)
            self.event("text", text=text)

    def take_back_text(self) -> None:
        """Remove the text since the last checkpoint, also from the events that a client may replay."""
        if len(self.turn.text) > self.turn.kept_text:
            self.set(text=self.turn.text[: self.turn.kept_text])
            self.event("reset", text=self.turn.text)  # which repeats all that is kept
            earlier = Event.objects.filter(turn=self.turn, type="text", seq__lt=self.turn.last_seq)
            self.defer_write(lambda: earlier.update(data={"text": ""}))

    def paragraph(self, text: str) -> None:
        self.text(f"\n\n{text}" if self.turn.text else text)

    def caveats(self, *caveats: str) -> None:
        self.set(caveats=list(dict.fromkeys([*self.turn.caveats, *caveats])))

    def doubt(self, *caveats: str) -> None:
        """Lower the answer's confidence by one step, however many reasons there are."""
        self.set(doubtful=True)
        self.caveats(*caveats)

    def cite(self, *citations: Citation) -> None:
        if new := [citation for citation in citations if citation not in self.turn.citations]:
            self.set(citations=self.turn.citations + new)

    def depend_on(self, fingerprint: Fingerprint) -> None:
        """From here on the turn's text may quote data read under this fingerprint."""
        # The older hash stays if the two differ, so a policy that changed mid-turn withholds the text.
        self.set(fingerprint=fingerprint | self.turn.fingerprint)

    def result(self, found: QueryResult) -> Result:
        if self._deferred and _spells(self._deferred, found.sql):
            self._deferred = None
        self.show_deferred()
        found = fit(found, self.results)
        result = self._unsaved(found)
        self.add(result)
        if found.doubtful or self.repeats_in(found):
            self.doubt()
        self.caveats(*self.caveats_of(found))
        return result

    def add(self, result: Result) -> None:
        self._results.append(result)
        self.results.append(result)
        self.depend_on(result.fingerprint)
        self.event("result", result_id=str(result.pk))

    def look_up(self, found: QueryResult) -> Result:
        """Note values that the model reads on its way to an answer. They are neither shown nor stored."""
        self.looked_up = found
        self.depend_on(found.fingerprint)
        return self._unsaved(found)

    def defer(self, found: QueryResult) -> Result:
        """Hold back a list of values. It is an answer, unless the next query shows that it was a look-up."""
        self.show_deferred()
        self._deferred = found
        self.depend_on(found.fingerprint)
        return self._unsaved(found)

    def show_deferred(self) -> None:
        found, self._deferred = self._deferred, None
        if found:
            self.result(found)

    def _unsaved(self, found: QueryResult) -> Result:
        return Result(
            turn=self.turn,
            source=found.source,
            sql=found.sql,
            columns=[asdict(column) for column in found.columns],
            rows=found.rows,
            truncated=found.truncated,
            fingerprint=found.fingerprint,
            level=found.level,
            personal=found.personal,
            template=found.template,
            query=found.query,
            chart=self.chart if found.sql else None,
        )

    def caveats_of(self, found: QueryResult) -> list[str]:
        """Its own, and one for each table that it read and that fails a quality rule."""
        failing = self._failing_tables if found.sql else {}
        failures = (caveat for pk, caveat in failing.items() if On.TABLE.key(pk) in found.fingerprint)
        return [*found.caveats, *filter(None, [self.repeats_in(found)]), *failures]

    def repeats_in(self, found: QueryResult | Result) -> str:
        """A caveat if it sums rows that its join repeats. The compiler of metric queries sees to that itself."""
        if not self.access or found.query:
            return ""
        return repeated_rows_caveat(found.sql, self.access.sources.get(found.source))

    @cached_property
    def _failing_tables(self) -> dict[int, str]:
        return self._table_caveats(self.access) if self.access else {}

    def end(self, status: Turn.Status, **fields: Any) -> None:
        self.show_deferred()
        self.set(status=status, finished_at=timezone.now(), lease_until=None, **fields)
        self.event("done")

    def finish(self, status: Turn.Status, **fields: Any) -> None:
        self.end(status, **fields)
        turn_finishing.send(Journal, journal=self)
        self.save()

    def conclude(self, confidence: Turn.Confidence, **fields: Any) -> None:
        """Finish with an answer. `confidence` is its route's, before what happened on the way."""
        if self.results and self.results[-1].sql and not (self.results[-1].rows or self.results[-1].truncated):
            self.doubt(_("The query found no rows."))
        lower = Turn.Confidence.MEDIUM if confidence == Turn.Confidence.HIGH else Turn.Confidence.LOW
        self.finish(Turn.Status.DONE, confidence=lower if self.turn.doubtful else confidence, **fields)

    def fail(self, error: StewardError) -> None:
        if isinstance(error, RevealingError):
            self.depend_on(error.fingerprint)
        self.paragraph(as_text(error.message))
        self.finish(Turn.Status.FAILED, error_code=error.code, error=error.message, confidence=Turn.Confidence.LOW)

    def save(self) -> None:
        if self._changes:
            self._store(lambda: None)

    def checkpoint(self, write: Callable[[], object]) -> None:
        """Store what has been collected together with `write`'s rows. A later attempt goes on from here."""
        self.set(kept_text=len(self.turn.text))
        self._store(write)

    def hold(self) -> None:
        """Lock the turn for the rest of the transaction, if it is still this attempt's."""
        if not self._held().select_for_update().exists():
            raise Superseded

    def _held(self) -> QuerySet[Turn]:
        return Turn.objects.filter(pk=self.turn.pk, attempt=self.turn.attempt, status=self._status)

    def _store(self, write: Callable[[], object]) -> None:
        with transaction.atomic():
            if not self._held().update(**self._changes | {"last_seq": self.turn.last_seq}):
                raise Superseded
            Result.objects.bulk_create(self._results)
            Event.objects.bulk_create(self._events)
            for along in self._writes:
                along()
            write()
            if self._events:
                notify(self.turn.user_id, self.turn.pk, ended=self.turn.status != Turn.Status.RUNNING)
        self._events, self._results, self._changes, self._status = [], [], {}, self.turn.status
        self._writes = []
