"""The schema of the semantic models and metrics in a dbt manifest, in each version from dbt 1.6 on."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, model_validator


class Part(BaseModel, str_strip_whitespace=True):
    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


def _templates(given: Any) -> Any:
    """dbt 1.6 wrote one filter, and later versions write a list."""
    if isinstance(given, dict):
        given = given.get("where_filters", [given]) or []
    if isinstance(given, list):
        return [each.get("where_sql_template") if isinstance(each, dict) else each for each in given]
    return [given] if isinstance(given, str) else given


def _length(given: Any) -> Any:
    if isinstance(given, dict):
        return f"{str(given.get('count')).removesuffix('.0')} {given.get('granularity')}"
    return given


Filters = Annotated[list[str], BeforeValidator(_templates)]
Keyword = Annotated[str, AfterValidator(str.lower)]
Length = Annotated[str, BeforeValidator(_length)]
Sql = Annotated[str, BeforeValidator(lambda given: str(given) if isinstance(given, int | float) else given)]


class Element(Part):
    name: str
    type: Keyword = ""
    expr: Sql = ""
    label: str = ""
    description: str = ""
    is_partition: bool = False
    type_params: dict[str, Any] = {}


class Semiadditive(Part):
    name: str
    window_choice: str = "min"
    window_groupings: list[str] = []


class Aggregation(Part):
    """A measure of the older spec, or the same on a simple metric of the newer."""

    name: str = ""
    description: str = ""
    semantic_model: str = ""
    agg: str
    expr: Sql = ""
    agg_params: dict[str, Any] = {}
    agg_time_dimension: str = ""
    non_additive_dimension: Semiadditive | None = None


class Relation(Part):
    alias: str
    schema_name: str = ""
    database: str = ""


class SemanticModel(Part):
    name: str
    node_relation: Relation
    defaults: dict[str, Any] = {}
    primary_entity: str = ""
    entities: list[Element] = []
    dimensions: list[Element] = []
    measures: list[Aggregation] = []

    @property
    def primary(self) -> str:
        return self.primary_entity or next((each.name for each in self.entities if each.type == "primary"), "")


class Input(Part):
    name: str
    alias: str = ""
    filter: Filters = []
    offset_window: Length = ""
    offset_to_grain: str = ""
    join_to_timespine: bool = False
    fill_nulls_with: int | None = None


class Cumulative(Part):
    window: Length = ""
    grain_to_date: str = ""
    period_agg: str = "first"
    metric: Input | None = None


class ConstantProperty(Part):
    base_property: str
    conversion_property: str


class Conversion(Part):
    base_measure: Input | None = None
    conversion_measure: Input | None = None
    base_metric: Input | None = None
    conversion_metric: Input | None = None
    entity: str
    calculation: str = "conversion_rate"
    window: Length = ""
    constant_properties: list[ConstantProperty] = []


class Parameters(Part):
    measure: Input | None = None
    metric_aggregation_params: Aggregation | None = None
    expr: Sql = ""
    numerator: Input | None = None
    denominator: Input | None = None
    metrics: list[Input] = []
    window: Length = ""
    grain_to_date: str = ""
    cumulative_type_params: Cumulative = Cumulative()
    conversion_type_params: Conversion | None = None
    join_to_timespine: bool = False
    fill_nulls_with: int | None = None
    is_private: bool = False


class Metric(Part):
    name: str
    label: str = ""
    description: str = ""
    type: Keyword
    filter: Filters = []
    type_params: Parameters
