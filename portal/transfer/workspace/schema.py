"""What a workspace file may hold."""

import re
from decimal import Decimal
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    model_validator,
)

from catalog.fields import Level
from portal.transfer.workspace.values import (
    AttributeValue,
    DateFormat,
    Day,
    Days,
    Description,
    LevelName,
    ModelName,
    Moment,
    Name,
    Names,
    Text,
)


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
    columns: dict[
        Name, Annotated[ColumnEntry, BeforeValidator(lambda v: {"description": v} if isinstance(v, str) else v)]
    ] = {}


class JoinEntry(OnTable):
    columns: Names = Field(min_length=1)
    target: Name
    target_columns: Names = []


class Term(OnTable):
    name: Name
    synonyms: Names = []
    description: Description = ""


class MetricEntry(Term):
    aggregate: Name
    filter: Text = ""
    date_column: Name = ""
    date_table: Name = ""
    date_format: DateFormat = ""


class DimensionEntry(Term):
    column: Name
    key_column: Name = ""
    values: dict[str, Names] = {}


class TermEntry(Entry):
    name: Name
    synonyms: Names = []
    definition: Name
    source: Name = ""
    tables: Names = []
    columns: Names = []
    condition: Text = ""
    owner: Text = ""
    state: Literal["draft", "approved", "retired"] = "approved"
    level: LevelName = Level.INTERNAL


class ExampleEntry(Entry):
    source: Name
    question: Name
    sql: Name
    note: Description = ""
    portable: bool = True
    state: Literal["draft", "approved", "retired"] | None = None


class DocumentEntry(Entry):
    title: Name
    text: Name
    description: Description = ""
    source: Name = ""
    level: LevelName = Level.INTERNAL


class PathEntry(OnTable):
    name: Name
    aliases: Names = []
    description: Description = ""
    default: bool = False


class EntityKindEntry(Entry):
    source: Name
    name: Name
    synonyms: Names = []


class EntityEntry(Entry):
    source: Name
    kind: Name
    key: Name
    name: Name
    aliases: Names = []
    supported: bool = True
    tables: dict[Name, Name] = {}


class RoleMetricEntry(EntityKindEntry):
    kind: Name
    role: Name
    description: Description = ""
    aggregate: Name
    filter: Text = ""
    date_column: Name = ""
    date_format: DateFormat = ""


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


class QualityRuleEntry(OnTable):
    column: Name
    kind: Literal["not_null", "unique", "range", "accepted_values", "reference", "freshness"]
    owner: Name
    minimum: Text = ""
    maximum: Text = ""
    values: Names = []
    target: Name = ""
    target_column: Name = ""
    max_age_hours: int | None = None

    @model_validator(mode="after")
    def _require_a_whole_target(self) -> Self:
        if self.target and not self.target_column:
            raise ValueError(_("A target needs a target_column."))
        return self


class PriceEntry(Entry):
    model: ModelName
    since: Day
    input_price: Decimal
    output_price: Decimal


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


class Workspace(Entry):
    sources: list[SourceEntry] = []
    users: list[UserEntry] = []
    tables: list[TableEntry] = []
    joins: list[JoinEntry] = []
    metrics: list[MetricEntry] = []
    dimensions: list[DimensionEntry] = []
    paths: list[PathEntry] = []
    entity_kinds: list[EntityKindEntry] = []
    entities: list[EntityEntry] = []
    role_metrics: list[RoleMetricEntry] = []
    glossary: list[TermEntry] = []
    documents: list[DocumentEntry] = []
    examples: list[ExampleEntry] = []
    example_threshold: float | None = None
    grants: list[GrantEntry] = []
    services: list[ServiceEntry] = []
    quality_rules: list[QualityRuleEntry] = []
    prices: list[PriceEntry] = []
    retention: list[RetentionEntry] = []
    schedules: list[ScheduleEntry] = []
