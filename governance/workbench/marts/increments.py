"""An incremental mart's key, by which a refresh finds the rows that differ, and its watermark.

The watermark only tells how fresh the mart is. It never narrows what a refresh reads: a row can be deleted, leave the
query's result or its owner's row filter, or change or arrive late, all without a newer value in its change column.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.sql.types import NUMERIC, Kind
from governance.workbench.models.marts import Mart


def check_result(mart: Mart, given: list[str], names: list[str]) -> None:
    """`given` are the result's columns, and `names` the mart's."""
    if missing := [n for n in (*mart.key_columns, mart.change_column) if given.count(n) != 1 or n not in names]:
        message = _("The result needs exactly one column named %(missing)s. Its columns are: %(columns)s.")
        raise _unfit(message % {"missing": ", ".join(missing), "columns": ", ".join(given)})


def unsound_keys(keys: Sequence[str]) -> Invalid:
    return _unfit(_("The key (%(key)s) is empty in a row, or the same in two.") % {"key": ", ".join(keys)})


def _unfit(reason: str) -> Invalid:
    advice = _("Change it, or leave the key and the change column out to refresh the mart in full.")
    return Invalid(f"{reason} {advice}", code="not_incremental")


def latest(cells: Iterable[Any], kind: Kind) -> Any:
    """Return the latest time that is not still to come, or else the highest number, or else None."""
    now, times, numbers = timezone.now(), [], []
    for cell in cells:
        if cell is not None and (type(cell) in (int, float) or kind in NUMERIC):
            if math.isfinite(float(cell)):
                numbers.append(cell)
        elif (time := moment(cell)) and time <= now:
            times.append((time, cell))
    return max(times)[1] if times else max(numbers, key=Decimal, default=None)


def moment(cell: Any) -> datetime | None:
    """The time that a cell holds, if it does. One without a zone is in the workspace's."""
    try:
        read = datetime.fromisoformat(cell)
    except (TypeError, ValueError):
        return None
    return read if read.tzinfo else read.replace(tzinfo=timezone.get_default_timezone())
