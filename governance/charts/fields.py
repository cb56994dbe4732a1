"""Reads a result's columns: which are amounts, which are time, which can be added up, and how their values read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime
from decimal import Context, Decimal
from functools import cached_property
from math import gcd
from typing import Any, Self

import pydantic
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import get_language, pgettext
from django.utils.translation import gettext as _

from catalog.info import Format
from catalog.semantic.display import cell_text, marked

LABEL_CHARS = 200
_NUMBER = re.compile(r"-?\d{1,60}(\.\d{1,200})?(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([T ]\d\d:.+)?)?)?")
_YEAR = re.compile("year|연도|년", re.IGNORECASE)
# Numbers that name something, rather than count or measure it. Tables have the same rule, in values.js.
_NAMING = re.compile(
    r"(^| )(id|uid|no|nbr|number|code|cd|seq|sku|isbn|zip|zipcode|postcode|phone|tel|rank)$|key$|^(emp|dept)no$"
    r"|(^| )(year|yr|fy|quarter|qtr|month|week|day|hour|date|dt|period|ym|yq|ymd|yymm(dd)?|yyyy\w*|yearmonth)$"
    r"|(번호|코드|순위|아이디|식별자|[사학군순품지]번|[연년]도|[연년]월일?|일자|날짜|회차|주차)$"
    r"|(^| |기준|입사|가입|주문|등록|정산|마감)(년|월|일|주|분기)$"
)
_RATE = re.compile("(^| )(per|this|last) ")
# Plain SQL does not say what its amounts are. They are added up only if they are sums or counts, with no sign of more.
_SUMS = re.compile(r"\b(sum|count)\s*\(", re.IGNORECASE)
_NOT_SUMS = re.compile(
    r"\b(avg|mean|median|min|max|std\w*|var_\w+|variance|percentile\w*|quantile\w*|approx\w*|over|rollup|cube)\s*\("
    r"|\(\s*distinct\b|/|\b(union|grouping)\b",
    re.IGNORECASE,
)
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")  # most of these are illegal in SVG


class Column(pydantic.BaseModel):
    name: str
    type: str
    role: str = ""
    format: Format | None = None
    period: str = ""
    unfinished: str | None = None
    additive: bool | None = None
    total: str | None = None  # of a change's `before` and `after`

    @pydantic.field_validator("format")
    @classmethod
    def _few_decimals(cls, shown: Format | None) -> Format | None:
        if shown and not 0 <= (shown.decimals or 0) <= 30:
            raise ValueError("decimals must be between 0 and 30")
        return shown


class Rows(pydantic.BaseModel):
    """A result, as REST gives it."""

    columns: list[Column] = pydantic.Field(max_length=2000)
    rows: list[list[Any]]
    truncated: bool = False
    sql: str = ""

    @pydantic.model_validator(mode="after")
    def _rectangular(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError("each row needs one value for each column")
        return self


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text[:LABEL_CHARS]).strip()


def amount(value: object) -> Decimal | None:
    return Decimal(str(value)) if _NUMBER.fullmatch(str(value)) else None


@dataclass(frozen=True, eq=False)
class Field:
    """A column with its values."""

    position: int
    column: Column
    cells: Sequence[Any]
    additive: bool | None  # None if it is not known

    @cached_property
    def name(self) -> str:
        return printable(self.column.name)

    @property
    def is_numeric(self) -> bool:
        return self.column.type in ("integer", "decimal", "float") and not self.column.period

    @cached_property
    def is_measure(self) -> bool:
        if self.column.role:
            return self.is_numeric and self.column.role not in ("time", "dimension")
        words = re.sub("([a-z])([A-Z])", r"\1 \2", self.name).replace("_", " ").lower()
        return self.is_numeric and (not _NAMING.search(words) or bool(_RATE.search(words)))

    @cached_property
    def amounts(self) -> list[Decimal | None]:
        return [amount(cell) for cell in self.cells]

    @cached_property
    def sizes(self) -> list[Decimal]:
        return [abs(each or Decimal(0)) for each in self.amounts]

    @cached_property
    def is_drawable(self) -> bool:
        """NaN and infinity have no place on an axis, and leaving them out would hide them."""
        known = [each for each, cell in zip(self.amounts, self.cells, strict=True) if cell is not None]
        return bool(known) and None not in known

    @cached_property
    def keys(self) -> list[str | None]:
        return [None if cell is None else str(cell) for cell in self.cells]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.keys))

    @cached_property
    def instants(self) -> dict[str, datetime]:
        """Empty unless it is time. SQLite has no date type and months are often text, so the values decide."""
        found = {}
        for key in set(self.keys):
            # Four digits alone could be any code.
            if not (key and _ISO_DATE.fullmatch(key) and (len(key) > 4 or _YEAR.search(self.name))):
                return {}
            try:
                instant = datetime.fromisoformat(key + "-01-01"[len(key) - 4 :])
            except ValueError:
                return {}
            found[key] = instant if instant.tzinfo else instant.replace(tzinfo=UTC)
        return found

    @property
    def is_time(self) -> bool:
        return bool(self.instants) and not self.is_measure

    @cached_property
    def months(self) -> dict[str, int]:
        """Each value's count of months since year 0. Empty unless all are the start of a month."""
        starts = all((each.day, each.hour, each.minute, each.second) == (1, 0, 0, 0) for each in self.instants.values())
        return {key: 12 * each.year + each.month - 1 for key, each in self.instants.items()} if starts else {}

    @cached_property
    def unfinished(self) -> str | None:
        """A metric query says which period it is. In plain SQL, it is the last one if today falls in it."""
        if self.column.role or not self.is_time or self.distinct < 2:
            return self.column.unfinished
        last, today = max(self.instants, key=self.instants.__getitem__), timezone.localdate()
        if not self.months:
            return last if last == today.isoformat() else None
        length = gcd(12, *(each - self.months[last] for each in self.months.values()))
        return last if 0 <= 12 * today.year + today.month - 1 - self.months[last] < length else None

    def label(self, key: str | None, *, brief: bool = False) -> str:
        """A member's name. A brief one is for an axis."""
        if key is None:
            return _("(no value)")
        column = {"type": self.column.type, "period": self.column.period, "unfinished": self.unfinished}
        if brief and self.column.period == "month":
            with suppress(ValueError):
                return date_format(date.fromisoformat(key), pgettext("date format of a month on an axis", "M Y"))
        text = printable(cell_text(key, column) or re.sub("[T ]00:00:00$", "", key)) or _("(empty)")
        return text if brief else marked(text, key, column)

    @property
    def format(self) -> Format:
        return self.column.format or Format()

    def text(self, value: Decimal | None) -> str:
        return "–" if value is None else _formatted(value, self.format)

    def short(self, value: Decimal, digits: int = 3) -> str:
        """Rounded to about so many digits, as 1.2M or 120만."""
        places = 4 if (get_language() or "").startswith("ko") else 3  # from one unit of counting to the next
        # No digit before the point is rounded, as 2,390만 would pass for more exact than it is.
        value = Context(prec=max(digits, value.adjusted() % places + 1 if abs(value) >= 1 else 0)).normalize(value)
        percent = self.format.style == "percent"
        large = not percent and abs(value) >= 10**places
        decimals = digits if large else max(0, -int(value.as_tuple().exponent) - 2 * percent)
        return _formatted(value, replace(self.format, compact=large, decimals=decimals))


def _formatted(value: Decimal, shown: Format) -> str:
    return printable(cell_text(f"{value:f}", {"type": "decimal", "format": asdict(shown)}) or str(value))


def fields_of(result: Rows) -> list[Field]:
    only_sums = bool(_SUMS.search(result.sql)) and not _NOT_SUMS.search(result.sql)

    def additive(column: Column) -> bool | None:
        known = column.additive if column.role else only_sums or None
        return None if known and result.truncated else known  # a sum of some rows would pass for the whole

    return [
        Field(position, column, [row[position] for row in result.rows], additive(column))
        for position, column in enumerate(result.columns)
    ]
