"""A rule as one query. Making it is what validates the rule, and a steward's values enter it only as literals."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.engines import ENGINES, Spelling
from catalog.engines.base import quote_name
from catalog.models import Column
from catalog.sql.types import DATED, NUMERIC, Kind
from governance.workbench.models.quality import QualityRule

MAX_VALUES, MAX_VALUES_CHARS = 500, 10_000
MAX_AGE_HOURS = 10 * 366 * 24
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_BOOLEANS = {"true": "TRUE", "1": "TRUE", "false": "FALSE", "0": "FALSE"}
_COMPARABLE = frozenset(Kind) - {Kind.JSON}
_SUITED = {
    QualityRule.Kind.NOT_NULL: frozenset(Kind),
    QualityRule.Kind.UNIQUE: _COMPARABLE,
    QualityRule.Kind.RANGE: NUMERIC | DATED,
    QualityRule.Kind.ACCEPTED_VALUES: NUMERIC | {Kind.TEXT, Kind.BOOLEAN, Kind.OTHER},
    QualityRule.Kind.REFERENCE: _COMPARABLE,
    QualityRule.Kind.FRESHNESS: DATED | {Kind.TEXT},
}


def statement(rule: QualityRule) -> str:
    """Return SQL for the number of rows and of failing rows or, for freshness, the greatest value.

    Raise `ValidationError` if the rule does not suit its column.
    """
    _check_column(rule)
    value, tables = f"t.{quote_name(rule.column.name)}", f"{_table(rule.column)} AS t"
    match rule.kind:
        case rule.Kind.NOT_NULL:
            found = _count(f"{value} IS NULL")
        case rule.Kind.UNIQUE:
            found = f"COUNT({value}) - COUNT(DISTINCT {value})"
        case rule.Kind.RANGE:
            found = _count(_out_of_range(rule, value))
        case rule.Kind.ACCEPTED_VALUES:
            found = _count(_not_accepted(rule, value))
        case rule.Kind.REFERENCE:
            target = _target(rule)
            keys = f"SELECT DISTINCT {quote_name(target.name)} AS k FROM {_table(target)}"
            tables += f" LEFT JOIN ({keys}) AS r ON r.k = {value}"
            found = _count(f"{value} IS NOT NULL AND r.k IS NULL")
        case _:
            if not 0 < (rule.max_age_hours or 0) <= MAX_AGE_HOURS:
                message = _("Give a number of hours from 1 to %(limit)d.") % {"limit": MAX_AGE_HOURS}
                raise ValidationError({"max_age_hours": message})
            found = f"MAX({value})"
    return f"SELECT COUNT(*) AS checked, {found} AS found FROM {tables}"


def _check_column(rule: QualityRule) -> None:
    if not all(column.present and column.table.present for column in rule.columns):
        raise ValidationError({"column": _("This column is no longer in the source.")})
    if Kind(rule.column.kind) not in _SUITED[rule.Kind(rule.kind)]:
        message = _("This kind of rule does not suit %(column)s, whose type is %(type)s.")
        raise ValidationError({"kind": message % {"column": rule.column.name, "type": _type(rule.column)}})
    for name, kind in rule.SETTINGS.items():
        if kind != rule.kind and getattr(rule, name) not in (None, "", []):
            raise ValidationError({name: _("This kind of rule has no such setting. Leave it empty.")})


def _type(column: Column) -> str:
    return column.type or column.kind


def _spelling(column: Column) -> Spelling:
    return ENGINES[column.table.source.engine].spelling


def _table(column: Column) -> str:
    return _spelling(column).table(column.table.schema, column.table.name)


def _count(condition: str) -> str:
    return f"COUNT(CASE WHEN {condition} THEN 1 END)"


def _out_of_range(rule: QualityRule, value: str) -> str:
    kind = Kind(rule.column.kind)
    read: Callable[[str, str], Any] = _day if kind in DATED else _number
    low, high = (read(text, name) if (text := getattr(rule, name)) else None for name in ("minimum", "maximum"))
    if low is None and high is None:
        raise ValidationError({"minimum": _("Give a lowest value, a highest value or both.")})
    if low is not None and high is not None and high < low:
        raise ValidationError({"maximum": _("The highest value is below the lowest.")})
    literal: Callable[[Any, Column], str] = _midnight if kind in DATED else _numeral
    # All of the last day is within the range.
    above = (">=", high + timedelta(days=1)) if isinstance(high, date) else (">", high)
    limits = [(operator, bound) for operator, bound in [("<", low), above] if bound is not None]
    return " OR ".join(f"{value} {operator} {literal(bound, rule.column)}" for operator, bound in limits)


def _number(text: str, field: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        raise ValidationError({field: _("%(value)s is not a number such as 42 or -0.5.") % {"value": text}})
    return Decimal(text)


def _numeral(number: Decimal, column: Column) -> str:
    # Quoted, it is read as the column's own type. Otherwise a single-precision 0.1 would be above 0.1.
    return _spelling(column).literal(f"{number:f}", Kind.FLOAT) if column.kind == Kind.FLOAT else f"{number:f}"


def _day(text: str, field: str) -> date:
    try:
        if (day := date.fromisoformat(text)) < date.max:
            return day
    except ValueError:
        pass
    message = _("%(value)s is not a day such as 2024-01-31, before 9999-12-31.")
    raise ValidationError({field: message % {"value": text}})


def _midnight(day: date, column: Column) -> str:
    kind = Kind(column.kind)
    zoned = datetime.combine(day, time(), timezone.get_default_timezone())
    return _spelling(column).literal(str(zoned if kind is Kind.TIMESTAMPTZ else day), kind)


def _not_accepted(rule: QualityRule, value: str) -> str:
    kind = Kind(rule.column.kind)
    if not 0 < len(rule.values) <= MAX_VALUES or sum(map(len, rule.values)) > MAX_VALUES_CHARS:
        message = _("Give from 1 to %(count)d values, of at most %(length)d characters in all.")
        raise ValidationError({"values": message % {"count": MAX_VALUES, "length": MAX_VALUES_CHARS}})
    if kind in NUMERIC:
        literals = [_numeral(_number(text, "values"), rule.column) for text in rule.values]
    elif kind is Kind.BOOLEAN:
        literals = [_BOOLEANS.get(text.lower(), "") for text in rule.values]
        if not all(literals):
            raise ValidationError({"values": _("This column holds only true and false.")})
    elif any("\0" in text for text in rule.values):
        raise ValidationError({"values": _("A value cannot hold a null character.")})
    else:  # as text, or a value that an enumerated type lacks would be an error
        spelling = _spelling(rule.column)
        value, literals = spelling.text(value, kind), list(map(spelling.string, rule.values))
    return f"{value} NOT IN ({', '.join(literals)})"


def _target(rule: QualityRule) -> Column:
    target = rule.target_column
    if target is None or target == rule.column or target.table.source_id != rule.column.table.source_id:
        raise ValidationError({"target_column": _("Choose another column of the same source.")})
    kinds = {Kind(column.kind) for column in rule.columns} - {Kind.OTHER}
    if len(kinds) > 1 and not kinds <= NUMERIC:
        message = _("Values of type %(type)s cannot refer to values of type %(other)s.")
        raise ValidationError({"target_column": message % {"type": _type(rule.column), "other": _type(target)}})
    return target
