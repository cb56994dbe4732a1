"""What a workspace file may hold. Every value arrives as text, and these types say what it means."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    StringConstraints,
    create_model,
    model_validator,
)

from catalog.fields import Level, NamesField
from catalog.semantic.requests import MetricRequest
from catalog.text.normalize import MONTHS
from fewshot.examples.resources import EXAMPLE
from governance.curation import fields as declared
from governance.curation.resources import JOIN, SECTIONS
from governance.guard.policy import Attribute
from governance.workbench.boards.services import MOST_TILES
from governance.workbench.delivery import alerts, subscriptions
from governance.workbench.models.boards import GRID_COLUMNS, MAX_HEIGHT, MAX_ROW
from governance.workbench.quality.resources import QUALITY_RULE

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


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
LevelName = Annotated[Level, PlainValidator(_level)]
AttributeValue = Annotated[Attribute, PlainValidator(_attribute)]
Moment = Annotated[datetime | None, PlainValidator(_moment)]
Day = Annotated[date, PlainValidator(_day)]
Days = Annotated[int | None, PlainValidator(_days)]
ModelName = Annotated[Name, AfterValidator(_model)]

_TYPES: dict[type, Any] = {
    NamesField: Names,
    models.BooleanField: bool,
    models.IntegerField: int,
    models.FloatField: float,
    models.DecimalField: Decimal,
    models.DateTimeField: Moment,
    models.DateField: Day,
}


class Entry(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        """A misspelt `hide` must not open a column."""
        for key in data if isinstance(data, dict) else ():
            if key in cls.model_fields:
                continue
            # A comma inside {…} cuts a value in two, and its second half may be part of a password.
            if not re.fullmatch(r"[\w -]+", str(key)):
                raise ValueError(_("A value here holds a comma or a colon. Put it in quotes."))
            if near := get_close_matches(str(key).lower(), cls.model_fields, n=1):
                raise ValueError(_("Unknown key %(key)s. Did you mean %(near)s?") % {"key": key, "near": near[0]})
            message = _("Unknown key %(key)s. The keys here are: %(keys)s.")
            raise ValueError(message % {"key": key, "keys": ", ".join(cls.model_fields)})
        return data

    def given(self, *keys: str) -> dict[str, Any]:
        """Return those of the keys that the file spells out, with their values."""
        return {key: getattr(self, key) for key in keys if key in self.model_fields_set}


def _type_of(field: declared.Field) -> Any:
    if isinstance(field, declared.Reference):
        return Name
    if field.is_level:
        return LevelName
    if field.choices:
        words = {str(choice).lower(): choice for choice in [*field.choices, *[""] * field.model_field.blank]}
        literal: Any = Literal
        return Annotated[literal[*words.values()], BeforeValidator(lambda value: words.get(str(value).lower(), value))]
    for kind, annotation in _TYPES.items():
        if issubclass(type(field.model_field), kind):
            if kind is NamesField and field.required:
                return Annotated[annotation, Field(min_length=1)]
            return annotation | None if field.model_field.null else annotation
    # Only prose may have no value. Elsewhere, as in `filter:`, that is more likely a mistake.
    return Name if field.required else Description if field.name in ("description", "note") else Text


def entry_type(resource: declared.Resource) -> Any:
    """Return the pydantic model for one entry of a declared section."""
    keys: dict[str, Any] = {f.key: (_type_of(f), ... if f.required else f.default) for f in resource.writable}
    for children in resource.children:
        # A slug is a name, while a stored value keeps its spaces.
        is_slug = isinstance(children.value.model._meta.get_field(children.by), models.SlugField)
        mapping: Any = dict
        keys[children.name] = mapping[Name if is_slug else str, _type_of(children.value)], {}
    return create_model(f"{resource.model.__name__}Entry", __base__=Entry, **keys)


class SourceEntry(Entry):
    name: Name
    url: Name = Field("", repr=False)
    description: Description = ""
    select_ai_profile: str = ""
    functions: Names = []
    stewards: Names = []


class UserEntry(Entry):
    name: Name
    role: Literal["user", "steward", "admin"] = "user"
    email: Text = ""
    groups: Names = []
    attributes: dict[Name, AttributeValue] = {}
    clearance: LevelName = Level.INTERNAL
    daily_tokens: int | None = None
    slack_id: Text = ""
    sso_subject: Text = ""
    active: bool = True


class OnTable(Entry):
    source: Name
    table: Name


class GrantEntry(OnTable):
    group: Name = ""
    user: Name = ""
    hide: Names = []
    mask: dict[Name, Literal["full", "partial"]] = {}
    reveal: Names = []
    rows: Text = ""
    expires: Moment = None

    @model_validator(mode="after")
    def _require_one_holder(self) -> Self:
        if bool(self.group) == bool(self.user):
            raise ValueError(_("Choose either a group or a user."))
        return self


class ColumnEntry(Entry):
    description: Description = ""
    level: LevelName = Level.INTERNAL
    personal: bool = False
    mask: Literal["full", "partial"] = "full"


class TableEntry(OnTable):
    description: Description = ""
    level: LevelName = Level.INTERNAL
    hide_from_assistant: bool = False
    columns: dict[
        Name, Annotated[ColumnEntry, BeforeValidator(lambda v: {"description": v} if isinstance(v, str) else v)]
    ] = {}


def _numbered(names: Sequence[str]) -> Any:
    """A month or a weekday, by its English name or its number from 1."""

    def read(value: Any) -> int:
        for number, name in enumerate(names, 1):
            if str(value).lower() in (name, name[:3], str(number), f"{number:02}"):
                return number
        raise ValueError(_("Use one of: %(choices)s.") % {"choices": ", ".join(names)})

    return PlainValidator(read)


class CalendarEntry(Entry):
    fiscal_year_start: Annotated[int, _numbered(MONTHS)] = 1
    week_start: Annotated[int, _numbered(WEEKDAYS)] = 1


class ExampleEntry(entry_type(EXAMPLE)):  # type: ignore[misc]
    state: Literal["draft", "approved", "retired"] | None = None


class QualityRuleEntry(entry_type(QUALITY_RULE)):  # type: ignore[misc]
    @model_validator(mode="after")
    def _require_a_whole_target(self) -> Self:
        if self.target and not self.target_column:
            raise ValueError(_("A target needs a target_column."))
        return self


class ServiceEntry(Entry):
    name: Name
    repository: Name = Field("", repr=False)
    branch: Name = ""
    level: LevelName = Level.INTERNAL
    hourly_analyses: int = 0
    webhook_secret: Name = Field("", repr=False)
    sentry_secret: Text = Field("", repr=False)
    slack_channel: Text = ""
    slack_token: Text = Field("", repr=False)
    slack_signing_secret: Text = Field("", repr=False)
    slack_url: Name = ""
    github_repository: Text = ""
    github_token: Text = Field("", repr=False)
    github_url: Name = ""
    viewers: Names = []
    viewer_groups: Names = []
    approvers: Names = []
    approver_groups: Names = []


class PriceEntry(Entry):
    model: ModelName
    since: Day
    input_price: Decimal
    output_price: Decimal
    cached_price: Decimal | None = None


class RetentionEntry(Entry):
    kind: Name
    days: Days


class ScheduleEntry(Entry):
    pipeline: Literal["sync", "pii_scan", "quality", "retention"]
    source: Name = ""
    when: Text

    @model_validator(mode="after")
    def _require_its_source(self) -> Self:
        if bool(self.source) == (self.pipeline == "retention"):
            raise ValueError(_("Every pipeline but retention needs a source, and retention takes none."))
        return self


class SubscriptionEntry(Entry):
    board: Name
    owner: Name
    schedule: Text = subscriptions.USUAL_SCHEDULE
    to_readers: bool = False


class AlertEntry(Entry):
    name: Name
    owner: Name
    query: MetricRequest
    grain: Text = ""
    condition: Name
    threshold: Decimal | None = None
    schedule: Text = alerts.USUAL_SCHEDULE
    users: Names = []
    groups: Names = []


class TileEntry(Entry):
    title: Text = ""
    query: dict[str, Any] | None = None
    source: Text = ""
    sql: str = ""
    text: str = ""
    chart: dict[str, Any] | None = None
    x: int = Field(0, ge=0, lt=GRID_COLUMNS)
    y: int = Field(0, ge=0, le=MAX_ROW)
    width: int = Field(1, ge=1, le=GRID_COLUMNS)
    height: int = Field(1, ge=1, le=MAX_HEIGHT)


class BoardEntry(Entry):
    name: Name
    owner: Name
    users: Names = []
    groups: Names = []
    official_by: Text = ""
    period: Name | None = None
    start_date: Day | None = None
    end_date: Day | None = None
    filters: Names = []
    tiles: list[TileEntry] = Field([], max_length=MOST_TILES)


def _declared_sections() -> Any:
    sequence: Any = list
    sections: dict[str, Any] = {each.section: (sequence[entry_type(each)], []) for each in (JOIN, *SECTIONS)}
    return create_model("DeclaredSections", __base__=Entry, **sections)


class Workspace(_declared_sections()):  # type: ignore[misc]
    sources: list[SourceEntry] = []
    users: list[UserEntry] = []
    calendar: CalendarEntry = CalendarEntry()
    tables: list[TableEntry] = []
    examples: list[ExampleEntry] = []
    example_threshold: float | None = None
    grants: list[GrantEntry] = []
    services: list[ServiceEntry] = []
    quality_rules: list[QualityRuleEntry] = []
    boards: list[BoardEntry] = []
    prices: list[PriceEntry] = []
    retention: list[RetentionEntry] = []
    schedules: list[ScheduleEntry] = []
    subscriptions: list[SubscriptionEntry] = []
    alerts: list[AlertEntry] = []
