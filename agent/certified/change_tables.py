"""Turns the rows of a change's query into its two tables, in which the parts add up to the totals exactly."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from catalog.engines import ResultColumn
from catalog.errors import Invalid
from catalog.kinds import Kind
from governance.gateway import QueryResult

FLOAT_DIGITS = 13  # a sum of many floats is noise beyond these


@dataclass(frozen=True)
class ChangeColumn(ResultColumn):
    """It is stored with the result, and tells the chat to draw a waterfall."""

    role: str  # before, after or change
    total: str


class Part(NamedTuple):
    label: str | None
    before: Decimal
    after: Decimal

    @property
    def change(self) -> Decimal:
        return self.after - self.before

    @property
    def figures(self) -> list[str]:
        return [_text(self.before), _text(self.after), _text(self.change)]


def tables(found: QueryResult, dimension: str, before: str, after: str) -> tuple[QueryResult, QueryResult]:
    """Return the totals and the parts. The other arguments name columns."""
    whole, parts = _split(found.rows)
    names = {"before": before, "after": after, "change": pgettext("in a figure", "Change")}
    marked = zip(names.items(), whole.figures, strict=True)
    figures = [ChangeColumn(name, Kind.DECIMAL, role, total) for (role, name), total in marked]
    personal_figures = any(0 < place < 5 for place in found.personal)
    totals = replace(
        found,
        columns=[ResultColumn(name, Kind.DECIMAL) for name in (*names.values(), _("Change (%)"))],
        rows=[[*whole.figures, _percent(whole.change, abs(whole.before))]],
        personal=[0, 1, 2, 3] * personal_figures,
        truncated=False,
    )
    return totals, replace(
        totals,
        columns=[ResultColumn(dimension, Kind.TEXT), *figures, ResultColumn(_("Share of change (%)"), Kind.DECIMAL)],
        rows=[[part.label, *part.figures, _percent(part.change, whole.change)] for part in parts],
        personal=[0] * (0 in found.personal) + [1, 2, 3, 4] * personal_figures,
    )


def _split(rows: Sequence[Sequence[Any]]) -> tuple[Part, list[Part]]:
    if not rows:
        return Part(None, Decimal(0), Decimal(0)), []
    cells = [cell for row in rows for cell in row[1:5]]
    largest = max(abs(_number(cell)) for cell in cells)
    floats = any(isinstance(cell, float) for cell in cells)
    step = Decimal(1).scaleb(min(0, largest.adjusted() + 1 - FLOAT_DIGITS)) if floats else Decimal(0)
    parts = [Part(_label(row[0]), _number(row[1], step), _number(row[2], step)) for row in rows]
    whole = Part(None, _number(rows[0][3], step), _number(rows[0][4], step))
    before, after = sum((p.before for p in parts), Decimal(0)), sum((p.after for p in parts), Decimal(0))
    rest = Part(None, whole.before - before, whole.after - after)
    if rows[0][5] > len(rows):
        parts.append(rest._replace(label=_("(all others)")))
    elif max(abs(rest.before), abs(rest.after)) > step * len(rows):  # a metric such as ROUND(SUM(x)) rounds each part
        parts.append(rest._replace(label=_("(rounding)")))
    else:
        whole = Part(None, before, after)
    return _tidy([whole, *parts]) if floats else (whole, parts)


def _tidy(parts: list[Part]) -> tuple[Part, list[Part]]:
    """Give all as many decimals as the longest needs. The first is the whole."""
    exponents = [int(figure.normalize().as_tuple().exponent) for part in parts for figure in (part.before, part.after)]
    step = Decimal(1).scaleb(min(0, *exponents))
    whole, *others = (Part(part.label, part.before.quantize(step), part.after.quantize(step)) for part in parts)
    return whole, others


def _number(cell: object, step: Decimal = Decimal(0)) -> Decimal:
    try:
        if (number := Decimal(str(cell))).is_finite():
            return number.quantize(step) if step else number
    except InvalidOperation:
        pass
    raise Invalid(_("The metric is not a finite number in these periods, so it has no parts."), code="not_additive")


def _label(cell: object) -> str | None:
    return cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _text(number: Decimal) -> str:
    return f"{number or abs(number):f}"  # never -0


def _percent(part: Decimal, whole: Decimal) -> str | None:
    return _text((100 * part / whole).quantize(Decimal("0.1"))) if whole else None
