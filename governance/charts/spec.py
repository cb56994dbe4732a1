"""A chart as it is saved, edited and asked for. It names columns and never holds a value, so it is safe to share."""

from enum import StrEnum, auto
from typing import Annotated, Any, Self

import pydantic
from django.utils.translation import gettext as _
from pydantic import Field

from catalog.errors import Invalid

# A position counts from 0. It suits a metric query, whose columns are named in each reader's language.
ColumnRef = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")] | Annotated[int, Field(ge=0, strict=True)]


class ChartType(StrEnum):
    FIGURE = auto()
    LINE = auto()
    AREA = auto()
    BAR = auto()
    STACKED_BAR = auto()
    GROUPED_BAR = auto()
    COMBO = auto()
    DONUT = auto()
    SCATTER = auto()
    WATERFALL = auto()
    PIVOT = auto()
    TABLE = auto()


class Chart(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Steward chooses whatever is left out."""

    type: ChartType | None = None
    x: ColumnRef | None = Field(default=None, description="The column along the axis, or a pivot table's rows.")
    series: ColumnRef | None = Field(
        default=None, description='The column that gets a colour for each value, or "" for none.'
    )
    y: tuple[ColumnRef, ...] = Field(default=(), max_length=8, description="The columns of amounts to draw.")
    limit: int | None = Field(
        default=None, ge=2, le=50, description='How many members to name before the rest is "Other".'
    )
    zero: bool = Field(default=True, description="Whether the axis of a line or a scatter plot includes zero.")

    @classmethod
    def parse(cls, given: object) -> Self:
        try:
            return cls.model_validate({} if given is None else given)
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            where = {"field": str(fault["loc"][0])[:100] if fault["loc"] else "chart", "fault": fault["msg"]}
            raise Invalid(_("The chart is not valid. %(field)s: %(fault)s.") % where, code="invalid_chart") from None

    def json_value(self) -> dict[str, Any] | None:
        """What to store: None if everything is automatic."""
        return self.model_dump(mode="json", exclude_defaults=True) or None


class Unfit(Invalid):
    """The result cannot be drawn that way. The message may name columns, and quotes no value."""

    code = "chart_unfit"
