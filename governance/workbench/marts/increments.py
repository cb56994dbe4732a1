"""Which queries can be refreshed by their changed rows alone, and how those rows are found."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

import sqlglot
from django.utils import timezone
from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import spelling_of
from catalog.engines.base import quote_name
from catalog.errors import Invalid
from catalog.kinds import DATED, NUMERIC, Kind
from governance.guard import Guarded
from governance.guard.dialects import dialect_of
from governance.guard.lineage import Origin
from governance.guard.policy import Policy
from governance.guard.statement import parse
from governance.placeholders import Placeholders
from governance.workbench.models.marts import Mart

# With any of these, a row can change or leave although its own change column stays as it is.
_SPANS_ROWS = (
    *(exp.Group, exp.Having, exp.Window, exp.Qualify, exp.Distinct, exp.Pivot),
    *(exp.Limit, exp.Offset, exp.Fetch, exp.TableSample, exp.Except, exp.Intersect),
)
_DRIFTS = (
    exp.CurrentDate,
    exp.CurrentTime,
    exp.CurrentTimestamp,
    exp.Localtime,
    exp.Localtimestamp,
    exp.Rand,
    exp.Uuid,
)
_CLOCK_WORDS = frozenset({"now", "today", "yesterday", "tomorrow", "age", "clock_timestamp", "transaction_timestamp"})
_CLOCK_CALLS = frozenset({"curdate", "curtime", "sysdate", "unix_timestamp", "utc_date", "utc_time", "utc_timestamp"})


def check_query(sql: str, guarded: Guarded, policy: Policy, change_column: str) -> None:
    """Refuse a query for which an incremental refresh would give other rows than a full one."""
    dialect = dialect_of(policy.source)
    try:
        tree = sqlglot.parse_one(parse(sql, dialect).text, dialect=dialect.name)
    except sqlglot.errors.SqlglotError:
        raise _unfit(_("Steward cannot tell whether this query can be refreshed incrementally.")) from None
    if any(map(_spans_rows, tree.walk())):
        raise _unfit(
            _("A query that aggregates, ranks, limits or removes duplicates cannot be refreshed incrementally.")
        )
    if any(map(_drifts, tree.walk())):
        raise _unfit(_("A query that depends on the clock or on chance cannot be refreshed incrementally."))
    named = {cte.alias.casefold() for cte in tree.find_all(exp.CTE)}
    reads = sum(bool(table.name) and table.name.casefold() not in named for table in tree.find_all(exp.Table))
    if reads > len(guarded.tables):
        raise _unfit(_("A query that reads a table twice cannot be refreshed incrementally."))
    if not change_column.isidentifier():
        raise _unfit(_("Give the change column a plain name in the query, with AS."))
    # Only the source can name the result's columns, so the first build checks this again.
    _check_origins(guarded.output_origins([change_column])[0], guarded, policy)


def check_result(mart: Mart, given: list[str], names: list[str], guarded: Guarded, policy: Policy) -> None:
    """`given` are the result's columns, and `names` the mart's."""
    if missing := [n for n in (*mart.key_columns, mart.change_column) if given.count(n) != 1 or n not in names]:
        message = _("The result needs exactly one column named %(missing)s. Its columns are: %(columns)s.")
        raise _unfit(message % {"missing": ", ".join(missing), "columns": ", ".join(given)})
    _check_origins(guarded.output_origins(given)[given.index(mart.change_column)], guarded, policy)


def _check_origins(origins: set[Origin], guarded: Guarded, policy: Policy) -> None:
    if any(column.name in policy.tables[table.id].masked for table, column in origins):
        raise _unfit(_("The change column is masked for you, so it cannot show which rows have changed."))
    if {table.id for table, _column in origins} != guarded.tables:
        message = _(
            "The change column must reflect every table that the query reads, or their changes would be missed."
            " In a join, select the latest of the tables' change columns."
        )
        raise _unfit(message)


def _spans_rows(node: exp.Expr) -> bool:
    if isinstance(node, exp.Max | exp.Min):
        return not node.expressions  # with several arguments, SQLite's are greatest and least
    if isinstance(node, exp.Union):
        return bool(node.args.get("distinct"))
    return isinstance(node, (exp.AggFunc, *_SPANS_ROWS))


def _drifts(node: exp.Expr) -> bool:
    if (
        isinstance(node, exp.Func)
        and (node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower() in _CLOCK_CALLS
    ):
        return True
    return isinstance(node, _DRIFTS) or (
        isinstance(node, exp.Anonymous | exp.Literal) and node.name.casefold() in _CLOCK_WORDS
    )


def _unfit(reason: str) -> Invalid:
    advice = _("Change it, or leave the key and the change column out to refresh the mart in full.")
    return Invalid(f"{reason} {advice}", code="not_incremental")


def changed_since(sql: str, policy: Policy, change_column: str, kind: Kind, watermark: Any) -> tuple[str, Placeholders]:
    """The watermark is a stored value, so the SQL, which goes on record, has a placeholder for it.

    Rows that tie with it are read again, as one may have come since. So are those that have no value.
    """
    placeholders, column = Placeholders(sql), quote_name(change_column)
    dialect = dialect_of(policy.source)
    bound = spelling_of(policy.source).literal(placeholders.of(watermark, "watermark"), kind)
    if not isinstance(watermark, str) and dialect.has_affinity:
        bound = f"CAST({bound} AS NUMERIC)"
    inner = parse(sql, dialect).text
    return f"SELECT * FROM ({inner}\n) AS mart WHERE {column} >= {bound} OR {column} IS NULL", placeholders


def latest(cells: Iterable[Any], kind: Kind) -> Any:
    """Return the highest. A time to come is passed over, or every change until then would be."""
    now, best, highest = timezone.now(), None, None
    for cell in set(cells) - {None}:
        rank: Any = moment(cell) if kind not in NUMERIC else None
        if rank is None:
            rank = _number(cell, kind)
        if rank is None or (isinstance(rank, datetime) and rank > now):
            continue
        if highest is not None and type(rank) is not type(highest):
            raise _unordered()
        if highest is None or rank > highest:
            best, highest = cell, rank
    return best


def _number(cell: Any, kind: Kind) -> Decimal | None:
    if kind in DATED:  # infinity, or before our era
        return None
    if type(cell) in (int, float) or kind in NUMERIC:
        try:
            return Decimal(str(cell)) if math.isfinite(float(cell)) else None
        except (InvalidOperation, ValueError):
            pass
    raise _unordered()


def moment(cell: Any) -> datetime | None:
    """The time that a cell holds, if it does. One without a zone is in the workspace's."""
    try:
        read = datetime.fromisoformat(cell)
    except (TypeError, ValueError):
        return None
    return read if read.tzinfo else read.replace(tzinfo=timezone.get_default_timezone())


def _unordered() -> Invalid:
    return _unfit(_("The change column must hold only numbers, or only dates and timestamps."))


def unsound_keys(keys: Sequence[str]) -> Invalid:
    return _unfit(_("The key (%(key)s) is empty in a row, or the same in two.") % {"key": ", ".join(keys)})
