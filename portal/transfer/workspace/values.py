"""Every value of a workspace file arrives as text; these types say what it means."""

import json
import re
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any, Literal

from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainValidator,
    StringConstraints,
)

from catalog.fields import Level
from governance.guard.policy import Attribute


class Unquoted(str):
    """A value written without quotes, which may therefore be meant as a number."""


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _level(value: Any) -> Level:
    if not isinstance(value, str) or value.upper() not in Level.names:
        raise ValueError(_("Use one of: %(choices)s.") % {"choices": ", ".join(Level.names).lower()})
    return Level[value.upper()]


def _moment(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise ValueError(_("Write a date such as 2030-01-31, or a time such as 2030-01-31 18:00.")) from None
    return moment if timezone.is_aware(moment) else timezone.make_aware(moment)


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(value)
    except (TypeError, ValueError):
        raise ValueError(_("Write a date such as 2030-01-31.")) from None


def _days(value: Any) -> int | None:
    if not isinstance(value, str) or not re.fullmatch(r"off|[0-9]{1,9}", value.lower()):
        raise ValueError(_("Give a number of days, or off."))
    return int(value) if value.isdigit() else None


def _model(value: str) -> str:
    if not re.fullmatch(r"[\w-]+:\S+", value):
        raise ValueError(_("Write the model as provider:name."))
    return value


def _scalar(value: Any) -> str | int | float | bool:
    if not isinstance(value, str):
        raise ValueError(_("Give a value, or a list of values."))
    if isinstance(value, Unquoted) and re.fullmatch(r"true|false|-?[\d.]+", value.lower()):
        with suppress(ValueError):
            # Only what reads back as it was written: 007 and 1.10 stay text.
            if json.dumps(typed := json.loads(value.lower())) == value.lower():
                return typed
    return str(value)


def _attribute(value: Any) -> Attribute:
    return [_scalar(item) for item in value] if isinstance(value, list) else _scalar(value)


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Text = Annotated[str, StringConstraints(strip_whitespace=True)]
Description = Annotated[Text, BeforeValidator(lambda value: "" if value is None else value)]
DateFormat = Annotated[Literal["", "yyyymmdd"], BeforeValidator(lambda value: str(value).lower())]
LevelName = Annotated[Level, PlainValidator(_level)]
AttributeValue = Annotated[Attribute, PlainValidator(_attribute)]
Moment = Annotated[datetime | None, PlainValidator(_moment)]
Day = Annotated[date, PlainValidator(_day)]
Days = Annotated[int | None, PlainValidator(_days)]
ModelName = Annotated[Name, AfterValidator(_model)]
