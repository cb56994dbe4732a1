"""The pages that can be a question's context: what each is called, which tools it calls for, and what to ask on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from catalog.info import SourceInfo, TableInfo
from governance.access import Access


class Page(NamedTuple):
    title: StrOrPromise
    tools: tuple[str, ...]  # the most wanted first
    questions: tuple[tuple[str, StrOrPromise], ...]  # for a model, each with the key that the context must have for it


PAGES = {
    "sql-editor": Page(
        _("SQL editor"),
        ("explain_query", "list_saved_queries", "lookup_function", "save_query", "create_data_mart"),
        (
            ("error", _("Why does this SQL fail, and how do I fix it?")),
            ("sql", _("Explain what this SQL does")),
            ("sql", _("How could this SQL run faster?")),
        ),
    ),
    "catalog": Page(
        _("Catalog"),
        ("get_columns", "get_relationships", "get_tables", "search_glossary", "request_access"),
        (
            ("table", _("What does this table hold?")),
            ("table", _("Show a few rows of this table")),
            ("page", _("What questions can this data answer?")),
        ),
    ),
    "marts": Page(
        _("Data marts"),
        ("list_marts", "get_lineage", "create_data_mart", "get_pipeline_runs"),
        (
            ("mart", _("What does this mart hold, and where does it come from?")),
            ("page", _("Which marts can I use, and how fresh are they?")),
        ),
    ),
    "cdc": Page(
        _("CDC"),
        ("list_marts", "list_pipelines", "get_pipeline_runs"),
        (("page", _("Which incremental marts are behind?")),),
    ),
    "pipelines": Page(
        _("Pipelines"),
        ("list_pipelines", "get_pipeline_runs", "run_pipeline"),
        (
            ("pipeline", _("How did this pipeline's latest runs go?")),
            ("page", _("Which pipelines failed recently, and why?")),
        ),
    ),
    "quality": Page(
        _("Data quality"),
        ("get_quality_scores", "run_quality_checks"),
        (
            ("table", _("Which quality rules does this table fail?")),
            ("page", _("Which tables have the lowest quality scores?")),
        ),
    ),
    "lineage": Page(
        _("Lineage"),
        ("get_lineage", "get_relationships"),
        (
            ("column", _("What would break if this column were dropped?")),
            ("table", _("What is built on this table?")),
        ),
    ),
    "schema-changes": Page(
        _("Schema changes"),
        ("get_schema_changes", "get_lineage"),
        (("page", _("What changed in the schema recently, and what does it break?")),),
    ),
    "cost": Page(
        _("Cost"),
        ("get_cost_summary",),
        (("page", _("Who used the most tokens recently?")), ("page", _("Which model costs the most?"))),
    ),
    "retention": Page(
        _("Retention"),
        ("get_retention_policies",),
        (("page", _("What is kept, and for how long?")),),
    ),
    "compliance": Page(
        _("Compliance"),
        ("get_compliance_report", "get_pii_columns", "get_access_policies", "search_audit_log"),
        (("page", _("Who can see personal data in the clear?")), ("page", _("What is still unreviewed?"))),
    ),
    "mcp": Page(
        _("MCP"),
        ("search_docs", "fetch_doc", "search_audit_log"),
        (("page", _("How do I connect an MCP client?")),),
    ),
    "dashboard": Page(
        _("Overview"),
        ("list_approvals", "get_cost_summary", "get_compliance_report", "list_pipelines"),
        (("page", _("What needs my attention today?")),),
    ),
    "sources": Page(
        _("Sources"),
        ("get_catalogs", "get_tables", "get_schema_changes", "list_pipelines"),
        (("catalog", _("What does this source hold?")), ("page", _("Which sources failed to sync recently?"))),
    ),
    "pii": Page(
        _("Personal data"),
        ("get_pii_columns", "get_compliance_report", "get_access_policies", "scan_pii"),
        (
            ("column", _("Who can see this column in the clear?")),
            ("page", _("Which columns of personal data wait for a ruling?")),
        ),
    ),
    "grants": Page(
        _("Grants"),
        ("get_access_policies", "get_compliance_report"),
        (
            ("table", _("Who can read this table, and with what restrictions?")),
            ("page", _("Which grants reveal personal data?")),
        ),
    ),
    "approvals": Page(
        _("Approvals"),
        ("list_approvals", "get_access_policies"),
        (("request", _("What would this request change?")), ("page", _("Which requests wait for my review?"))),
    ),
    "incidents": Page(
        _("Incidents"),
        ("get_incident", "list_incidents"),
        (
            ("incident", _("Explain this incident and its proposed fix")),
            ("page", _("Which open incidents are reported most often?")),
        ),
    ),
    "audit": Page(
        _("Audit trail"),
        ("search_audit_log",),
        (("record", _("Explain this audit record")), ("page", _("What was refused today, and why?"))),
    ),
}


# Checks a page context against the user's grants. Anyone can write one, as a link.


@dataclass(frozen=True)
class PageContext:
    values: Mapping[str, object]  # without the names that the user may not see
    source: SourceInfo | None = None
    table: TableInfo | None = None

    @property
    def page(self) -> Page | None:
        return PAGES.get(self.text("page"))

    @property
    def tools(self) -> tuple[str, ...]:
        return self.page.tools if self.page else ()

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
