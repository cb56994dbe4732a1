"""The pages that can be a question's context: what each is called, and what to ask on it.

Anyone can write a page context into a link, so each is checked against the user's grants.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from catalog.info import SourceInfo, TableInfo
from governance.access import Access


class Page(NamedTuple):
    title: StrOrPromise
    questions: tuple[tuple[str, StrOrPromise], ...]  # for a model, each with the key that the context must have for it


PAGES = {
    "sql-editor": Page(
        _("SQL editor"),
        (
            ("error", _("Why does this SQL fail, and how do I fix it?")),
            ("sql", _("Explain what this SQL does")),
            ("sql", _("How could this SQL run faster?")),
        ),
    ),
    "board": Page(
        _("Board"),
        (("board_id", _("Summarise this board")), ("board_id", _("What stands out on this board?"))),
    ),
    "catalog": Page(
        _("Catalog"),
        (
            ("table", _("What does this table hold?")),
            ("table", _("Show a few rows of this table")),
            ("page", _("What questions can this data answer?")),
        ),
    ),
    "marts": Page(
        _("Data marts"),
        (
            ("mart", _("What does this mart hold, and where does it come from?")),
            ("page", _("Which marts can I use, and how fresh are they?")),
        ),
    ),
    "cdc": Page(
        _("CDC"),
        (("page", _("Which incremental marts are behind?")),),
    ),
    "pipelines": Page(
        _("Pipelines"),
        (
            ("pipeline", _("How did this pipeline's latest runs go?")),
            ("page", _("Which pipelines failed recently, and why?")),
        ),
    ),
    "quality": Page(
        _("Data quality"),
        (
            ("table", _("Which quality rules does this table fail?")),
            ("page", _("Which tables have the lowest quality scores?")),
        ),
    ),
    "lineage": Page(
        _("Lineage"),
        (
            ("column", _("What would break if this column were dropped?")),
            ("table", _("What is built on this table?")),
        ),
    ),
    "schema-changes": Page(
        _("Schema changes"),
        (("page", _("What changed in the schema recently, and what does it break?")),),
    ),
    "cost": Page(
        _("Cost"),
        (("page", _("Who used the most tokens recently?")), ("page", _("Which model costs the most?"))),
    ),
    "retention": Page(
        _("Retention"),
        (("page", _("What is kept, and for how long?")),),
    ),
    "compliance": Page(
        _("Compliance"),
        (("page", _("Who can see unmasked personal data?")), ("page", _("What is still unreviewed?"))),
    ),
    "mcp": Page(
        _("MCP"),
        (("page", _("How do I connect an MCP client?")),),
    ),
    "dashboard": Page(
        _("Overview"),
        (("page", _("What needs my attention today?")),),
    ),
    "sources": Page(
        _("Sources"),
        (("catalog", _("What does this source hold?")), ("page", _("Which sources failed to sync recently?"))),
    ),
    "pii": Page(
        _("Personal data"),
        (
            ("column", _("Who can see this column unmasked?")),
            ("page", _("Which columns of personal data wait for a ruling?")),
        ),
    ),
    "grants": Page(
        _("Grants"),
        (
            ("table", _("Who can read this table, and with what restrictions?")),
            ("page", _("Which grants reveal personal data?")),
        ),
    ),
    "approvals": Page(
        _("Approvals"),
        (("request", _("What would this request change?")), ("page", _("Which requests wait for my review?"))),
    ),
    "incidents": Page(
        _("Incidents"),
        (
            ("incident", _("Explain this incident and its proposed fix")),
            ("page", _("Which open incidents are reported most often?")),
        ),
    ),
    "audit": Page(
        _("Audit trail"),
        (("record", _("Explain this audit record")), ("page", _("What was refused today, and why?"))),
    ),
}


@dataclass(frozen=True)
class PageContext:
    values: Mapping[str, object]  # without the names that the user may not see
    source: SourceInfo | None = None
    table: TableInfo | None = None

    @property
    def page(self) -> Page | None:
        return PAGES.get(self.text("page"))

    @property
    def name(self) -> str:
        """Empty unless the page is a known one."""
        return self.text("page") if self.page else ""

    def text(self, key: str) -> str:
        return str(self.values.get(key, ""))


def read_context(access: Access, context: Mapping[str, object]) -> PageContext:
    """A name is looked for only among those that the user may see, so a hidden one is dropped like a misspelt one."""
    values = {key: value for key, value in context.items() if value not in (None, "")}
    catalog, table_name, column_name = (str(values.pop(key, "")) for key in ("catalog", "table", "column"))
    sources = [source for source in access.sources.values() if catalog in ("", source.name)]
    holders = [source for source in sources if source.find_table(table_name)] or sources
    if len(holders) != 1 or not (catalog or holders[0].find_table(table_name)):
        return PageContext(values)
    source = holders[0]
    values["catalog"] = source.name
    if table := source.find_table(table_name):
        values["table"] = source.short_name(table)
        if column := table.find_column(column_name):
            values["column"] = column.name
    return PageContext(values, source, table)
