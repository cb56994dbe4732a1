"""The sheets that the admin site offers."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from catalog.fields import Level
from catalog.models import AnalyticPath, Column, Term
from fewshot.examples.services import save_example
from fewshot.models import Example
from governance.actors import Actor
from portal.transfer.sheets.sheet import Cells, Field, Sheet, choice, flag, names, stewarded_source, text
from portal.transfer.workspace.run import tables_of

SOURCE = ("data source", "catalog", "소스", "데이터 소스", "카탈로그")
TABLE = ("table name", "테이블", "테이블명", "테이블 이름")


def _put_source(actor: Actor, obj: Any, cells: Cells) -> None:
    obj.source = stewarded_source(actor, cells["source"]) if cells["source"] else None


def _put_table(actor: Actor, path: AnalyticPath, cells: Cells) -> None:
    source = path.source if path.pk else stewarded_source(actor, cells["source"])
    path.table = tables_of(source).get(cells["table"], "table")


GLOSSARY = Sheet(
    name="glossary",
    model=Term,
    fields=[
        text("name", "term", "이름", "용어", "용어명"),
        names("synonyms", "synonym", "aliases", "동의어", "유의어"),
        text("definition", "description", "정의", "설명"),
        Field("source", SOURCE, lambda term: term.source.name if term.source else "", _put_source),
        names("tables", "table", "테이블", "연결 테이블"),
        names("columns", "column", "컬럼", "열", "연결 컬럼"),
        text("condition", "조건", "SQL 조건"),
        text("owner", "담당자", "소유자"),
        choice("state", Term.State, "status", "상태"),
        choice("level", Level, "보안 등급", "등급"),
    ],
    identity=["name", "source"],
    required=["name"],
    hint=_("A row changes the term of that name and source, or adds one. Separate synonyms with commas."),
    narrow=lambda terms: terms.select_related("source"),
    new=lambda actor: Term(owner=actor.user.username, level=min(Level.INTERNAL, actor.user.clearance)),
)

PATHS = Sheet(
    name="paths",
    model=AnalyticPath,
    fields=[
        text("name", "path", "이름", "경로", "분석 경로"),
        names("aliases", "alias", "synonyms", "별칭", "동의어"),
        Field("source", SOURCE, lambda path: path.source.name),
        Field("table", TABLE, lambda path: path.table.short_name, _put_table),
        text("description", "설명"),
        flag("default", "is_default", "is default", "workspace default", "기본", "기본값", "기본 경로", only_one=True),
    ],
    identity=["name", "source"],
    required=["name"],
    hint=_("A row changes the path of that name and source, or adds one. Separate aliases with commas."),
    narrow=lambda paths: paths.select_related("table__source"),
    new=lambda actor: AnalyticPath(),
    new_needs=["source", "table"],
)

EXAMPLES = Sheet(
    name="examples",
    model=Example,
    fields=[
        text("question", "질문"),
        Field("source", SOURCE, lambda example: example.source.name, _put_source),
        text("sql", "query", "쿼리"),
        text("note", "메모", "검토 메모", "비고"),
        flag("portable", "portable", "다른 엔티티에 적용"),
        Field("state", ("status", "상태"), lambda example: example.state),
    ],
    identity=["question", "source"],
    required=["question"],
    hint=_("A row changes the example for that question, or adds one. Either goes to review, whatever its state says."),
    narrow=lambda examples: examples.select_related("source"),
    new=lambda actor: Example(),
    new_needs=["source", "sql"],
    save=save_example,
)

COLUMNS = Sheet(
    name="columns",
    model=Column,
    fields=[
        Field("source", SOURCE, lambda column: column.source.name),
        Field("table", TABLE, lambda c: c.table.short_name, also=lambda c: f"{c.table.schema}.{c.table.name}"),
        Field("column", ("column name", "컬럼", "컬럼명", "칼럼", "열", "열 이름"), lambda column: column.name),
        Field("type", ("data type", "타입", "자료형"), lambda column: column.type),
        Field("comment", ("주석", "코멘트"), lambda column: column.comment),
        text("description", "column description", "설명", "컬럼 설명"),
    ],
    identity=["source", "table", "column"],
    required=["table", "column", "description"],
    hint=_("A row sets the description of a synced column. Its type and comment come from the source."),
    narrow=lambda columns: columns.filter(present=True).select_related("table__source"),
)
