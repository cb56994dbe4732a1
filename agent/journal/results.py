"""How many bytes of rows a turn may store, and how many are read into memory at once."""

import gc
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from django.conf import settings
from django.db.models import Func, IntegerField, QuerySet
from django.utils.translation import gettext as _

from agent.models import Result, Turn
from governance.gateway import QueryResult, cut_off_caveat

LARGE_BYTES = 2**20


class StoredBytes(Func):
    """Rows are stored as ASCII. PostgreSQL knows their size in bytes without unpacking them."""

    function = "LENGTH"
    output_field = IntegerField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, function="OCTET_LENGTH", **context)


def response_bytes() -> int:
    """More than a turn stores, so that a new one is always sent whole."""
    return int(4 * settings.STEWARD_RESULT_BYTES)


def size_of(value: object) -> int:
    return len(json.dumps(value, separators=(",", ":")))


def fit(found: QueryResult, earlier: Iterable[Result]) -> QueryResult:
    """Keep the leading rows that fit. Once a turn's `earlier` results are large, its later ones get less room."""
    most = settings.STEWARD_RESULT_BYTES
    room = min(most, max(2 * most - sum(size_of(result.rows) for result in earlier), most // 32))
    size = 1
    for count, row in enumerate(found.rows):
        if (size := size + size_of(row) + 1) > room:
            message = _(
                "The result was cut off after %(count)d rows, because a chat keeps at most %(limit)d kB of it. "
                "Select fewer columns, or export it."
            )
            others = [caveat for caveat in found.caveats if caveat != cut_off_caveat(len(found.rows))]
            caveats = [message % {"count": count, "limit": room // 1024}, *others]
            return replace(found, rows=found.rows[:count], truncated=True, doubtful=True, caveats=caveats)
    return found


def without_rows(turns: Sequence[Turn]) -> QuerySet[Any]:
    """Their results, each with its `size`."""
    return Result.objects.filter(turn__in=turns).defer("rows").annotate(size=StoredBytes("rows"))


def release_earlier_responses() -> None:
    """A response that has been sent lingers in a reference cycle, and the collector counts objects, not their bytes."""
    gc.collect()


def read_rows(results: Sequence[Any], *, each: int | None = None) -> dict[Any, list[list[object]]]:
    """Return by id the rows of those results of `without_rows` that fit one response, in order of preference.

    The first comes whole, however large an earlier version stored it, unless it has more than `each` bytes.
    """
    room, chosen = response_bytes(), list[Any]()
    for result in results:
        if (each is None or result.size <= each) and (result.size <= room or not chosen):
            chosen.append(result.pk)
            room -= result.size
    if response_bytes() - room > LARGE_BYTES:
        release_earlier_responses()
    return {pk: result.rows for pk, result in Result.objects.only("rows").in_bulk(chosen).items()}
