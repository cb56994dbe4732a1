"""What the gateway returns: rows, a plan or an error, with the fingerprint that says who may read it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from django.utils.translation import gettext as _

from catalog.engines import PlanStep, ResultColumn, Rows
from catalog.errors import QueryFailed
from governance.access import Fingerprint
from governance.access.marts import mart_caveats
from governance.guard import Guarded


@dataclass(frozen=True)
class QueryResult:
    source: str
    sql: str  # as asked, not as rewritten
    columns: list[ResultColumn]
    rows: list[list[object]]
    truncated: bool
    caveats: list[str]
    fingerprint: Fingerprint
    level: int  # the highest security level that it read
    personal: list[int]  # the places of the columns that may hold personal data in the clear
    template: str  # `sql` with its placeholders still in it
    doubtful: bool = False  # cut off, or computed on masked values
    query: dict[str, Any] | None = None  # the metric query that it was compiled from

    def shown(self) -> dict[str, Any]:
        """What its asker is given."""
        columns = [asdict(column) for column in self.columns]
        return {
            "sql": self.sql,
            "columns": columns,
            "rows": self.rows,
            "truncated": self.truncated,
            "caveats": self.caveats,
        } | ({"query": self.query} if self.query else {})


class Stream:
    """A whole result, read once and a batch at a time."""

    def __init__(self, batches: Iterator[Rows], source: str, guarded: Guarded, fingerprint: Fingerprint) -> None:
        self.guarded, self.fingerprint = guarded, fingerprint
        self.caveats = caveats_of(source, guarded)
        self._batches = batches
        self._next: Rows | None = next(batches)
        self.columns = self._next.columns  # SQLite types them by the rows read so far, so a later batch can change one
        self.subtypes = self._next.subtypes  # known once every row has been read

    def batches(self) -> Iterator[list[list[Any]]]:
        """Yield rows of JSON values. If it ends without an error, those were all of them."""
        while self._next:
            self.columns, self.subtypes = self._next.columns, self._next.subtypes
            if self._next.rows:
                yield self._next.rows
            self._next = next(self._batches, None)


@dataclass(frozen=True)
class Explained:
    source: str
    sql: str
    steps: list[PlanStep]
    outline: bool  # the steps are the query's own clauses, because the engine's plan could give away hidden data
    caveats: list[str]
    fingerprint: Fingerprint
    level: int


class RevealingError(QueryFailed):
    """An engine's complaint that may quote data, and so needs the same care as a result."""

    def __init__(self, message: str, fingerprint: Fingerprint, level: int, *, personal: bool) -> None:
        super().__init__(message)
        self.fingerprint, self.level, self.personal = fingerprint, level, personal


def cut_off_caveat(count: int) -> str:
    return _("The result was cut off after %(count)d rows; there are more.") % {"count": count}


def caveats_of(source: str, guarded: Guarded, cut_at: int | None = None) -> list[str]:
    caveats = []
    if cut_at is not None:
        caveats.append(cut_off_caveat(cut_at))
    if guarded.filtered:
        message = _("You see only some rows of %(tables)s, so figures cover only those.")
        caveats.append(message % {"tables": ", ".join(guarded.filtered)})
    if guarded.masked_computed:
        message = _("The query filters or calculates on masked values, not the real ones: %(columns)s.")
        caveats.append(message % {"columns": ", ".join(guarded.masked_computed)})
    if shown := [name for name in guarded.masked_shown if name not in guarded.masked_computed]:
        caveats.append(_("Masked for you: %(columns)s.") % {"columns": ", ".join(shown)})
    return caveats + mart_caveats(source, guarded)
