"""The curated models, each declared once. Who may change them, and what is valid, is in `rules.py`.

A new field needs one line here. It then appears in workspace files, spreadsheets, REST, the admin form and approvals.
"""

from django.db.models import Q
from django.utils.translation import gettext as _

from catalog.models import (
    AnalyticPath,
    Column,
    Dimension,
    Document,
    Entity,
    EntityKind,
    Instructions,
    Join,
    Metric,
    Term,
)
from governance.curation.definitions import why_unusable
from governance.curation.fields import Children, Field, Reference, Resource

SOURCE_HEADINGS = ("data source", "catalog", "소스", "데이터 소스", "카탈로그")
TABLE_HEADINGS = ("table name", "테이블", "테이블명", "테이블 이름")
COLUMN_HEADINGS = ("column name", "컬럼", "컬럼명", "칼럼", "열", "열 이름")

_SYNONYMS = Field("synonyms", ("synonym", "aliases", "동의어", "유의어"))
_DESCRIPTION = Field("description", ("설명",))
_STATE = Field("state", ("status", "상태"), keep=True)
_LEVEL = Field("level", ("보안 등급", "등급"), keep=True)  # or applying an old file would show what was hidden since


def _out_of_use(metric: Metric) -> str:
    if metric.state == metric.State.IN_USE:
        return why_unusable(metric)
    return metric.problem or _("A schema change took it out of use.")


def _lost_table(entity: Entity) -> str:
    """Applying its other tables alone would unlink that one."""
    whole = all(held.table.present for held in entity.tables.all())
    return "" if whole else _("One of its tables is no longer in the source.")


# Only its spreadsheet follows from this: a workspace file holds columns inside their table's entry.
COLUMN = Resource(
    Column,
    "columns",
    [
        Reference("source", SOURCE_HEADINGS, via="table"),
        Reference("table", TABLE_HEADINGS),
        Field("name", COLUMN_HEADINGS, alias="column", read_only=True),
        Field("type", ("data type", "타입", "자료형"), read_only=True),
        Field("comment", ("주석", "코멘트"), read_only=True),
        Field("description", ("column description", "설명", "컬럼 설명")),
    ],
    key=["source", "table", "column"],
    where=Q(present=True),
)

# It has no `key`: a join is known by its ends, whatever the order of its column pairs.
JOIN = Resource(
    Join,
    "joins",
    [
        Reference("source", via="table"),
        Reference("table"),
        Field("columns", needed=True),
        Reference("target"),
        Field("target_columns"),
        Field("name"),
        Field("curated"),
    ],
    where=Q(curated=True),
)

_METRIC_OPTIONS = [
    *map(Field, ("date_format", "balance", "balance_per", "empty_value", "every_period", "input_only")),
    Field("format_style", ("표시 형식",), alias="format"),
    *map(Field, ("currency", "decimals", "unit", "compact")),
    _DESCRIPTION,
    _STATE,
    Field("problem"),
]

METRIC = Resource(
    Metric,
    "metrics",
    [
        Field("name", ("metric", "metric name", "지표", "지표명")),
        _SYNONYMS,
        Reference("source", SOURCE_HEADINGS, needed=True),
        Reference("table", TABLE_HEADINGS),
        Field("aggregate", ("집계", "집계식")),
        Field("filter", ("condition", "필터", "조건")),
        Field("formula", ("수식", "계산식")),
        Reference("date_column", ("날짜 컬럼", "날짜 열"), within="date_table"),
        Reference("table", ("날짜 테이블",), alias="date_table", via="date_column", same_as="table"),
        Reference("kind"),
        Field("role"),
        Field("role_date_column"),
        *_METRIC_OPTIONS,
    ],
    key=["source", "kind", "name"],
    told_apart_by="table",
    exported=Q(kind=None),
    export_fault=_out_of_use,
)

DIMENSION = Resource(
    Dimension,
    "dimensions",
    [
        Field("name", ("dimension", "dimension name", "차원", "차원명")),
        _SYNONYMS,
        Reference("source", SOURCE_HEADINGS, via="table"),
        Reference("table", TABLE_HEADINGS, needed=True),
        Reference("column", COLUMN_HEADINGS),
        Field("expression"),
        Reference("key_column", ("키 컬럼", "키 열")),
        *map(Field, ("via", "exact", "grain")),
        _DESCRIPTION,
    ],
    key=["source", "name"],
    told_apart_by="table",
    children=[Children("values", by="value", value=Field("names"))],
)

PATH = Resource(
    AnalyticPath,
    "paths",
    [
        Field("name", ("path", "이름", "경로", "분석 경로")),
        Field("aliases", ("alias", "synonyms", "별칭", "동의어")),
        Reference("source", SOURCE_HEADINGS, via="table"),
        Reference("table", TABLE_HEADINGS),
        _DESCRIPTION,
        Field(
            "is_default",
            ("is default", "workspace default", "기본", "기본값", "기본 경로"),
            alias="default",
            only_one=True,
        ),
    ],
    key=["name", "source"],
)

ENTITY_KIND = Resource(
    EntityKind, "entity_kinds", [Reference("source"), Field("name"), _SYNONYMS], key=["source", "name"]
)

ENTITY = Resource(
    Entity,
    "entities",
    [
        Reference("source", via="kind"),
        Reference("kind"),
        Field("name"),
        Field("aliases"),
        Field("key"),
        Field("supported"),
    ],
    key=["source", "key"],
    children=[Children("tables", by="role", value=Reference("table"))],
    export_fault=_lost_table,
)

# A shorter way to write the metrics that are on an entity kind.
ROLE_METRIC = Resource(
    Metric,
    "role_metrics",
    [
        Field("name"),
        _SYNONYMS,
        Reference("source", needed=True),
        Reference("kind", needed=True),
        Field("role", needed=True),
        Field("aggregate", needed=True),
        Field("filter"),
        Field("role_date_column", alias="date_column"),
        *_METRIC_OPTIONS,
    ],
    key=["source", "kind", "name"],
    where=Q(kind__isnull=False),
    export_fault=_out_of_use,
)

TERM = Resource(
    Term,
    "glossary",
    [
        Field("name", ("term", "이름", "용어", "용어명"), tidied=True),
        _SYNONYMS,
        Field("definition", ("description", "정의", "설명")),
        Reference("source", SOURCE_HEADINGS),
        Field("tables", ("table", "테이블", "연결 테이블")),
        Field("columns", ("column", "컬럼", "열", "연결 컬럼")),
        Field("condition", ("조건", "SQL 조건")),
        Field("owner", ("담당자", "소유자")),
        _STATE,
        _LEVEL,
    ],
    key=["name", "source"],
)

DOCUMENT = Resource(
    Document,
    "documents",
    [Field("title", tidied=True), _DESCRIPTION, Reference("source"), _LEVEL, Field("text")],
    key=["title", "source"],
)

INSTRUCTIONS = Resource(Instructions, "instructions", [Reference("source"), Field("text")], key=["source"])

# Each of these is a section of a workspace file, with no code of its own. They are applied in this order.
SECTIONS = (ENTITY_KIND, ENTITY, METRIC, ROLE_METRIC, DIMENSION, PATH, TERM, DOCUMENT, INSTRUCTIONS)
