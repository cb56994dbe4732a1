"""Gives each column of an uploaded table a name and a type, and reads its cells as values of that type."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, cached_property
from math import gcd
from pathlib import PurePath
from typing import Any, TypeVar

from django.core.files.uploadedfile import UploadedFile
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.semantic.calendar import DAY, Grain
from catalog.text.normalize import plain_forms
from governance.actors import Actor
from governance.gateway import rate_limit
from governance.pii.column_names import names_a_code
from governance.workbench.marts.shapes import NAME_BYTES, column_names
from governance.workbench.marts.uploads import Contents, UploadedColumn, corrected_types, upload_named
from governance.workbench.models.marts import ColumnType
from portal.transfer.sheets.cells import NO_VALUE, Number, When, number, when
from portal.transfer.sheets.parser import MAX_MEGABYTES, is_formula
from portal.transfer.sheets.scales import Scale, scales_in
from portal.transfer.sheets.tables import Grid, find_table, is_number

MAX_DIGITS, MAX_PLACES = 18, 10  # of a number's whole part and of its fraction
_OF_TIME = re.compile(
    r"(?i)(^|_)(date|day|week|month|quarter|year|period|yyyymm|ym)$|^(월|년|연|분기|기간)$|년월|연월|기준월|[년연]도$|일자$|날짜$"
)
_OF_YEARS = re.compile(r"year|[년연]도?")
_OF_CODES = re.compile(r"(^|_)(code|sku|zip|postcode|phone)$|코드$|번호$")
_CODE = re.compile(r"0[0-9]+|\+?[0-9]{16,}|\+[0-9]{10,}")  # as a number, it would lose a zero, a sign or digits
_OF_NO_AMOUNT = re.compile(r"(^|_)(id|key|no|rank|percent|pct|rate|ratio)(_|$)|^(순번|순위|column_[0-9]+)$|[율률]")
_OF_COUNTS = re.compile(
    r"(^|_)((head)?count|number|qty|quantity|units|volume|orders|customers|users|staff|수)(_|$)|수량|판매량|인원|[건객원문매자]수"
)

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    encoding: str = "utf-8"
    worksheet: int | None = None
    decimal_mark: str = ""  # "." or ",", and "dmy" or "mdy": needed only where the cells do not tell
    date_order: str = ""
    types: Mapping[str, str] = field(default_factory=dict)  # by column; others are detected
    earlier_types: Mapping[str, str] = field(default_factory=dict)  # the corrections to the file that this replaces


def identifier(text: str) -> str:
    """A name that needs no quotes in most SQL."""
    return re.sub(r"[\W_]+", "_", plain_forms(text).lower().replace("%", " percent")).strip("_")


def table_name(file_name: str) -> str:
    """For "2024 Targets (1).xlsx", targets_2024. A browser adds the number in brackets to a second download."""
    name = identifier(re.sub(r" ?\([0-9]+\)$", "", PurePath(file_name).stem))
    name = re.sub(r"^([0-9][^_]*)_(.+)", r"\2_\1", name)
    return re.sub("^(?=[0-9]|$)", "sheet_", name).encode()[:NAME_BYTES].decode(errors="ignore").strip("_")


def read_upload(actor: Actor, file: UploadedFile, name: str = "", **options: Any) -> tuple[str, Contents]:
    """Return the table's name and contents. The types that were corrected in the upload that it replaces still hold."""
    rate_limit.count_call(actor)
    name = identifier(name) or table_name(file.name or "")
    return name, read_table(file, Options(**options, earlier_types=corrected_types(upload_named(actor, name))))


def read_table(file: UploadedFile, options: Options) -> Contents:
    """Raise `Invalid` for what is wrong with the whole file. A cell that does not fit its column is a problem."""
    grid = find_table(file.read((MAX_MEGABYTES << 20) + 1), options.encoding, options.worksheet)
    names = column_names(list(map(identifier, grid.header)))
    if strays := sorted(options.types.keys() - set(names)):
        message = _("The file has no column named %(names)s. Its columns are: %(columns)s.")
        raise Invalid(message % {"names": ", ".join(strays), "columns": ", ".join(names)}, code="unknown_column")
    contents = Contents(file.name or "", [], list(grid.notes), [])
    years: Sequence[int | None] = [grid.year] * len(grid.lines)
    for place in (place for place, name in enumerate(names) if _OF_YEARS.fullmatch(name)):
        years = [(found := when(cell, expected=True)) and found.day.year for cell in grid.column(place)]
    for place, name in enumerate(names):
        column = _Column(name, grid.header[place], grid, grid.column(place), years, options, contents)
        detected = column.detect()
        chosen = ColumnType(options.types.get(name) or options.earlier_types.get(name) or detected)
        cells = column.read(chosen)
        contents.columns.append(UploadedColumn(name, chosen, cells, chosen != detected, column.currency))
    return contents


@dataclass
class _Column:
    name: str
    heading: str
    grid: Grid
    cells: list[str]
    years: Sequence[int | None]  # by row, for months that name none
    options: Options
    contents: Contents
    currency: str = ""  # known once it has been read

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not NO_VALUE.fullmatch(cell)]

    def detect(self) -> ColumnType:
        """Most cells decide. A slip in one is then reported, and does not turn a column of figures into text."""
        named = bool(_OF_TIME.search(self.name))
        dated = max((list(filter(None, self._dates(order, expected=named))) for order in ("dmy", "mdy")), key=len)
        if 2 * len(dated) > len(self.filled):
            return _period_of(dated)
        if named and self.filled and all(when(cell, year=2000, expected=True) for cell in self.filled):
            message = _("%(column)s names no year, so it is not read as dates. Add the year to its cells.")
            self.contents.notes.append(message % {"column": self.name})
        if _OF_CODES.search(self.name) or names_a_code(self.name) or any(map(_CODE.fullmatch, self.filled)):
            return ColumnType.TEXT
        if not self.filled or 2 * sum(is_number(cell) or is_formula(cell) for cell in self.filled) <= len(self.filled):
            return ColumnType.TEXT
        return ColumnType.PERCENT if any(cell.endswith("%") for cell in self.filled) else ColumnType.NUMBER

    def read(self, type_: ColumnType) -> list[str | None]:
        if type_ is ColumnType.TEXT:
            return [cell.replace("\xa0", " ") or None for cell in self.cells]
        values = self._numbers(type_) if type_ in (ColumnType.NUMBER, ColumnType.PERCENT) else self._days(type_)
        for place, (cell, value) in enumerate(zip(self.cells, values, strict=True)):
            if value is None and not NO_VALUE.fullmatch(cell):
                message = _("“%(value)s” does not fit the type %(type)s. Correct it, or choose another type.")
                if is_formula(cell):
                    message = _("The formula %(value)s has no saved result. Open the file in Excel, and save it again.")
                self._problem(place, message, type=type_.label)
                break
        return values

    def _problem(self, place: int, message: str, **details: Any) -> None:
        where = _("Row %(row)d, %(column)s:") % {"row": self.grid.lines[place][0], "column": self.name}
        self.contents.problems.append(
            f"{where} {message % {'value': Truncator(self.cells[place]).chars(40), **details}}"
        )

    def _reading(self, read: Callable[[str], list[T | None]], ways: Sequence[str]) -> tuple[list[T | None], int | None]:
        """Read the cells in the way that fits most. If another fits as many, also return a place where they differ."""
        best, *others = sorted(map(read, ways), key=lambda values: values.count(None))
        rivals = (other for other in others if other.count(None) == best.count(None))
        return best, next((n for other in rivals for n, each in enumerate(other) if each != best[n]), None)

    def _numbers(self, type_: ColumnType) -> list[str | None]:
        marks = self.options.decimal_mark or ".,"
        found, doubt = self._reading(lambda mark: [number(cell, mark) for cell in self.cells], marks)
        if doubt is not None and self._may_be_european(self.cells[doubt]):
            self._problem(doubt, _("“%(value)s” can be read in two ways. Choose the decimal mark."))
        elif doubt is not None and "." in self.cells[doubt]:
            message = _("In %(column)s, the point in “%(value)s” was read as the decimal mark.")
            self.contents.notes.append(message % {"column": self.name, "value": self.cells[doubt]})
        if type_ is ColumnType.NUMBER:
            found = self._multiplied(found)
        units = {each.unit: place for place, each in reversed(list(enumerate(found))) if each and each.value}
        if len(units.keys() - {""}) > 1 or ("%" in units and "" in units):
            self._problem(max(units.values()), _("“%(value)s” is not in the same unit as the cells above it."))
        self.currency = max(units.keys() - {"%"}, default="")
        values = [each.value if each else None for each in found]
        if type_ is ColumnType.PERCENT and "%" not in units and any(value and abs(value) > 1 for value in values):
            values = [value and value.scaleb(-2) for value in values]  # 12 under "Growth (%)"
        values = [value if value is None or abs(value) < 10**MAX_DIGITS else None for value in values]
        places = max((-int(value.normalize().as_tuple().exponent) for value in values if value), default=0)
        return [
            None if value is None else f"{value + Decimal(0):.{min(max(places, 0), MAX_PLACES)}f}" for value in values
        ]

    def _scales(self) -> list[Scale | None]:
        """By row. The column's own comes first, then that in a column of units, and then the file's."""
        grid = self.grid
        if own := grid.scales.get(self.heading):
            return [own] * len(self.cells)
        places = (place for place, heading in enumerate(grid.header) if identifier(heading) in ("unit", "단위"))
        units = grid.column(place) if (place := next(places, None)) is not None else [""] * len(self.cells)
        scales = [max(scales_in(f"단위 ({unit})"), default=None) if unit else grid.scale for unit in units]
        if _OF_TIME.search(self.name) or _OF_NO_AMOUNT.search(self.name):
            return [None] * len(scales)
        return [None if each and each.currency and _OF_COUNTS.search(self.name) else each for each in scales]

    def _multiplied(self, found: Sequence[Number | None]) -> list[Number | None]:
        numbers, powers = list(found), set()
        for place, (each, scale) in enumerate(zip(found, self._scales(), strict=True)):
            if each and scale and scale.power and not each.scaled and each.unit != "%":
                numbers[place] = Number(each.value.scaleb(scale.power), each.unit or scale.currency)
                powers.add(scale.power)
        if powers:
            message = _("%(column)s was multiplied by %(factor)s, which is the unit that the file names.")
            factors = " / ".join(f"{10**power:,}" for power in sorted(powers))
            self.contents.notes.append(message % {"column": self.name, "factor": factors})
        return numbers

    def _may_be_european(self, cell: str) -> bool:
        """Whether 1.234 may be over a thousand, or 1,234 under two: semicolons or decimal commas suggest it."""
        others = {each for _row, cells in self.grid.lines for each in cells if "," in each}
        return ("." in cell and self.grid.semicolons) or any(number(each, ",") and not number(each) for each in others)

    def _dates(self, order: str, *, expected: bool) -> list[When | None]:
        read = cache(lambda cell, _stored, year: when(cell, order, year=year, expected=expected))
        years = self.years if expected else [None] * len(self.cells)
        return [read(cell, type(cell), year) if cell else None for cell, year in zip(self.cells, years, strict=True)]

    def _days(self, type_: ColumnType) -> list[str | None]:
        orders = [self.options.date_order] if self.options.date_order else ["dmy", "mdy"]
        found, doubt = self._reading(lambda order: self._dates(order, expected=True), orders)
        if doubt is not None:
            self._problem(doubt, _("“%(value)s” may have the day first or the month first. Choose the order of dates."))
        months, days = Grain(type_).span.months, list[str | None]()
        for each in found:
            if not each or each.grain.span.months not in (0, months):  # a quarter among months may be their total
                days.append(None)
            elif months and (each.day.day > 1 or months == 1):
                days.append(str(each.day.replace(month=(each.day.month - 1) // months * months + 1, day=1)))
            else:  # a fiscal year need not start in January
                days.append(str(each.day))
        if empty := [row for (row, _cells), cell in zip(self.grid.lines, self.cells, strict=True) if not cell]:
            message = _("Row %(row)d has no %(column)s. Rows without a date are in no period's figures.")
            self.contents.notes.append(message % {"row": empty[0], "column": self.name})
        return days


def _period_of(dated: Sequence[When]) -> ColumnType:
    """A spreadsheet stores "Jan 2024" as 1 January, so the gaps between days tell what they stand for."""
    grains = [each.grain for each in dated]
    if (usual := max(dict.fromkeys(grains), key=grains.count)) is not Grain.DAY:
        return ColumnType(usual)
    days = sorted({each.day for each in dated})
    if all(day.day == 1 for day in days) or (len(days) > 1 and all((day + DAY).day == 1 for day in days)):
        gap = gcd(*((day.year - days[0].year) * 12 + day.month - days[0].month for day in days))
        return {12: ColumnType.YEAR, 3: ColumnType.QUARTER}.get(gap, ColumnType.MONTH)
    return ColumnType.WEEK if len(days) > 2 and gcd(*((day - days[0]).days for day in days)) == 7 else ColumnType.DAY
