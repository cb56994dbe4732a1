"""How a result's cells read in sentences, terminals and prompts. The browser follows the same rules in display.js."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from dateutil.relativedelta import relativedelta
from django.utils.dates import MONTHS, WEEKDAYS
from django.utils.formats import date_format
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from catalog.info import Format

Column = Mapping[str, Any]  # of a result, as JSON

_NUMBER = re.compile(r"-?\d{1,200}(\.\d{1,400})?(e[+-]?\d{1,2})?")
_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "KRW": "₩", "INR": "₹", "VND": "₫"}
_NO_CENTS = {"KRW", "JPY", "VND", "CLP", "ISK"}
_SCALES = {"en": {12: "T", 9: "B", 6: "M", 3: "K"}, "ko": {12: "조", 8: "억", 4: "만"}}


def cell_text(value: object, column: Column) -> str | None:
    """In the active language. Return nothing for a cell that reads best as it is."""
    if column.get("period"):
        return _period_text(str(value), column["period"])
    is_figure = column.get("format") or column["type"] in ("decimal", "float")
    if not (is_figure and _NUMBER.fullmatch(str(value))):
        return None
    number = Decimal(str(value))
    tidied = tidy(number, is_float=isinstance(value, float))
    if column.get("format"):
        return _figure_text(number, tidied, Format(**column["format"]))
    return None if tidied is number else f"{tidied:f}"


def tidy(number: Decimal, *, is_float: bool) -> Decimal:
    """Shorten a number whose tail is a float's noise or an endless quotient. Any other is returned as it is."""
    _sign, digits, exponent = number.as_tuple()
    if len(digits) < 15 or -int(exponent) <= (2 if is_float else 6):
        return number
    clean = _rounded(number, max(2, 12 - number.adjusted())).normalize(_EXACT)
    if len(clean.as_tuple().digits) <= 10:
        return clean
    return _rounded(number, 2 if abs(number) >= 1 else 3 - number.adjusted()).normalize(_EXACT)


def _rounded(number: Decimal, decimals: int) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-decimals), context=_EXACT)


def _figure_text(exact: Decimal, tidied: Decimal, shown: Format) -> str:
    korean, decimals, before, after = (get_language() or "").startswith("ko"), shown.decimals, "", ""
    if shown.style == "percent":
        exact, after, decimals = exact.scaleb(2, _EXACT), "%", 1 if decimals is None else decimals
    elif shown.style == "currency" and shown.currency:
        before = _SYMBOLS.get(shown.currency, f"{shown.currency} ")
        before, after = ("", "원") if korean and shown.currency == "KRW" else (before, "")
        decimals = (0 if shown.currency in _NO_CENTS else 2) if decimals is None else decimals
    scales = _SCALES["ko" if korean else "en"] if shown.compact else {}
    number = tidied if decimals is None else _rounded(exact, decimals)
    for power, name in scales.items():
        if exact.adjusted() >= power and exact:
            places = 2 if shown.decimals is None else shown.decimals
            number, scale = _rounded(exact.scaleb(-power, _EXACT), places).normalize(_EXACT), name
            break
    else:
        scale = ""
    # A Korean counter and a percent sign stand directly after the number.
    unit = f" {shown.unit}" if re.match("[A-Za-z]", shown.unit) else shown.unit
    return f"{'-' * (number < 0)}{before}{number.copy_abs():,f}{scale}{after}{unit}"


def _period_text(value: str, period: str) -> str | None:
    if names := {"weekday": list(WEEKDAYS.values()), "month_of_year": list(MONTHS.values())}.get(period):
        return {str(number): str(name) for number, name in enumerate(names, 1)}.get(value)
    try:
        first = date.fromisoformat(value)
        last = first + relativedelta(months=11 if period == "fiscal_year" else 2)
    except ValueError:
        return None
    if period == "year":
        return str(first.year)
    if period == "quarter":
        return _("Q%(quarter)s %(year)s") % {"quarter": (first.month + 2) // 3, "year": first.year}
    months = {"month": [first], "fiscal_quarter": [first, last], "fiscal_year": [first, last]}.get(period, [])
    return " – ".join(date_format(each, "YEAR_MONTH_FORMAT") for each in months) or None


def marked(text: str, value: object, column: Column) -> str:
    """Say so if the cell is a period that is not over."""
    return _("%(period)s (so far)") % {"period": text} if value and value == column.get("unfinished") else text
