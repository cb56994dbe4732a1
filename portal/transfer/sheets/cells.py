"""Reads numbers and dates as people type them in spreadsheets. Each function gives None for anything else."""

import re
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.utils import translation
from django.utils.dates import MONTHS

from catalog.semantic.calendar import Grain
from catalog.semantic.stored_dates import COUNTERS
from catalog.text.normalize import plain_forms
from portal.transfer.sheets.parser import Converted

NO_VALUE = re.compile(r"(?i:#?n/?a|n\.a\.|nan|null|none|없음|[₩$€£¥]?\s*[-–—]*)")
CURRENCY = r"(?:US\$|[₩$€£¥\\]|KRW|USD|EUR|GBP|JPY|원|달러)"  # CP949 has the backslash's code for ₩
_NUMBER = re.compile(
    rf"(?P<sign>[-+△▲]?) ?(?P<before>{CURRENCY})? ?(?P<inner>-?)(?P<digits>[.,]?[0-9][0-9.,' ]*?)"
    rf"(?P<power>[eE][-+]?[0-9]{{1,2}})? ?(?P<after>{CURRENCY}|%)?(?P<trailing>-?)"
)
POWERS = {"십": 1, "백": 2, "천": 3, "만": 4, "억": 8, "조": 12, "thousand": 3, "million": 6, "billion": 9}
POWERS |= {"k": 3, "m": 6, "mn": 6, "mm": 6, "b": 9, "bn": 9}
# A small "m" may be metres, unless it is of money.
_ABBREVIATED = re.compile(
    rf"(?P<figure>.*[0-9]) ?(?P<word>[kKMB]|MM|[mb]n|(?i:thousand|million|billion)|m(?= ?{CURRENCY}))"
    rf" ?(?P<after>{CURRENCY})?|(?P<money>-?{CURRENCY}.*[0-9])m"
)
_IN_KOREAN = re.compile(
    rf"(?P<before>-? ?{CURRENCY}?) ?(?P<words>[0-9][0-9,. ]*[십백천만억조][0-9,. 십백천만억조]*)(?P<after>{CURRENCY})?"
)
_DIGITS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}([{group}' ][0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+,[0-9]{{3}})([{mark}][0-9]*)?"
    )
    for mark, group in (".,", ",.")
}
_SYMBOLS = {
    "US$": "USD",
    "$": "USD",
    "달러": "USD",
    "₩": "KRW",
    "\\": "KRW",
    "원": "KRW",
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY",
}
with translation.override(None):
    _MONTH_NAMES = {str(name).lower(): number for number, name in MONTHS.items()}
_MONTHS = _MONTH_NAMES | {name[:3]: number for name, number in _MONTH_NAMES.items()} | {"sept": 9}

_Y, _M, _D = r"(?P<y>(?:19|2[01])[0-9]{2})", r"(?P<m>[0-9]{1,2})", r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_NAME, _ANY_Y, _GAP = rf"(?P<m>{'|'.join(_MONTHS)})\.?", r"'?(?P<y>(?:19|2[01])?[0-9]{2})", r"[-./, ]+"
_MIDNIGHT = re.compile(r"[ t](00?:00(:00(\.0+)?)?z?|12:00(:00)? am|오전 12:00(:00)?)$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? | ?(\([월화수목금토일]\)|[월화수목금토일]요일)$")
_FORMS = {
    Grain.DAY: [
        rf"{_Y}{_GAP}{_M}{_GAP}{_D}\.?",
        rf"{_ANY_Y}년 ?{_M}월 ?{_D}일",
        rf"{_D}{_GAP}{_NAME}{_GAP}{_ANY_Y}",
        rf"{_NAME}{_GAP}{_D}{_GAP}{_Y}",
    ],
    Grain.MONTH: [
        rf"{_Y}(?:[-/m]|\. ?){_M}\.?",
        rf"{_ANY_Y}년 ?{_M}월",
        rf"{_NAME}[-/, ]*{_ANY_Y}",
        rf"{_Y}{_GAP}{_NAME}",
        rf"{_M}[-/]{_Y}",
    ],
    Grain.QUARTER: [
        rf"{_Y}[- ]?q(?P<q>[1-4])",
        rf"q(?P<q>[1-4])[-/ ]{_ANY_Y}",
        rf"{_ANY_Y}년 ?(?P<q>[1-4])(?:/4)? ?분기",
    ],
    Grain.YEAR: [rf"{_Y}년도?"],
}
# These are numbers too, so they are dates only in a column that is meant to hold dates.
_BARE_FORMS = {
    Grain.DAY: [rf"{_Y}(?P<m>[0-9]{{2}})(?P<d>[0-9]{{2}})"],
    Grain.MONTH: [rf"{_Y}(?P<m>[0-9]{{2}})", rf"{_M}\.{_Y}"],
    Grain.YEAR: [_Y],
}
_IN_ORDER = {"dmy": rf"{_D}[-./] ?{_M}[-./] ?{_ANY_Y}", "mdy": rf"{_M}[-./] ?{_D}[-./] ?{_ANY_Y}"}
_WITHOUT_YEAR = {Grain.MONTH: [_NAME, rf"{_M}월"], Grain.QUARTER: [r"q(?P<q>[1-4])", r"(?P<q>[1-4]) ?분기"]}


class Number(NamedTuple):
    value: Decimal  # 0.12 for 12%
    unit: str  # "%", a currency's code, or nothing
    scaled: bool = False  # the cell has a scale of its own, as 120만 and 1.2M do


class When(NamedTuple):
    day: date  # the period's first
    grain: Grain


def number(cell: str, mark: str = ".") -> Number | None:
    """`mark` is the decimal mark of numbers that are stored as text."""
    text = plain_forms(cell).replace("−", "-").replace("’", "'")
    if bracketed := re.fullmatch(rf"({CURRENCY}?) ?\((.+)\)", text):  # as accountants write a negative number
        text = f"-{bracketed[1]}{bracketed[2]}"
    mark = "." if isinstance(cell, Converted) else mark
    if found := _ABBREVIATED.fullmatch(text):
        plain = number(found["money"] or found["figure"] + (found["after"] or ""), mark)
        power = POWERS[(found["word"] or "m").lower()]
        return Number(plain.value.scaleb(power), plain.unit, scaled=True) if plain and not plain.scaled else None
    if found := _IN_KOREAN.fullmatch(text):
        value = _korean(found["words"].replace(" ", ""))
        if value is None or re.fullmatch("[0-9]+ ?조", text):  # 1조 is also the first team
            return None
        unit = currency_code(found["after"] or found["before"].strip("- "))
        return Number(-value if text.startswith("-") else value, unit, scaled=True)
    if not ((found := _NUMBER.fullmatch(text)) and _DIGITS[mark].fullmatch(found["digits"])):
        return None
    if found["sign"] in ("△", "▲") or len(minus := found["sign"].strip("+") + found["inner"] + found["trailing"]) > 1:
        return None  # a triangle is a rise in some reports, and a minus in others
    digits = re.sub(rf"[^0-9{mark}]", "", found["digits"]).replace(",", ".")
    value, unit = Decimal(f"{minus}{digits}{found['power'] or ''}"), found["after"] or found["before"] or ""
    return Number(value.scaleb(-2) if unit == "%" else value, currency_code(unit))


def currency_code(symbol: str) -> str:
    return _SYMBOLS.get(symbol, symbol)


def _korean(words: str) -> Decimal | None:
    """In 1억 2천5백만, each of 조, 억 and 만 multiplies all that stands between it and the one before."""
    groups = re.fullmatch("(?:([^조억만]+)조)?(?:([^조억만]+)억)?(?:([^조억만]+)만)?([^조억만]+)?", words)
    if not groups or (groups[4] and not groups[3] and (groups[1] or groups[2])):  # 1억 5천 may leave out its 만
        return None
    total = Decimal(0)
    for group, power in zip(groups.groups(""), (12, 8, 4, 0), strict=True):
        for digits, word in re.findall("(?=.)([0-9,.]*)([십백천]?)", group):
            if not (part := number(digits or "1")):
                return None
            total += part.value.scaleb(power + POWERS.get(word, 0))
    return total


def when(cell: str, order: str = "dmy", *, year: int | None = None, expected: bool = False) -> When | None:
    """`year` is for a month or a quarter that names none. `expected` says that the column is meant to hold dates."""
    text = _WEEKDAY.sub("", _MIDNIGHT.sub("", plain_forms(cell).lower()))
    if number(text) and not expected:
        return None
    if isinstance(cell, Converted) and re.fullmatch(r"[0-9]{4}\.1", text):
        return None  # typed as 2024.1 or as 2024.10
    serial = COUNTERS["spreadsheet_days"]
    if serial.origin and re.fullmatch(r"[0-9]{5}", text) and serial.least <= int(text) <= serial.most:
        return When(serial.origin + timedelta(int(text)), Grain.DAY)
    tables = [_FORMS, {Grain.DAY: [_IN_ORDER[order]]}, _BARE_FORMS]
    tables += [_WITHOUT_YEAR, {Grain.MONTH: [_M]}] if year else []
    for grain, form in ((grain, form) for table in tables for grain, forms in table.items() for form in forms):
        if found := re.fullmatch(form, text):
            parts = found.groupdict()
            month = _MONTHS.get(parts.get("m", "")) or int(parts.get("m") or 3 * int(parts.get("q", 1)) - 2)
            named = int(parts.get("y") or year or 0)
            century = 0 if named > 99 else 2000 if named < 70 else 1900
            try:
                return When(date(century + named, month, int(parts.get("d", 1))), grain)
            except ValueError:
                return None
    return None
