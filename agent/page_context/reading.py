"""Checks a page context against the user's grants. Anyone can write one, as a link."""

from collections.abc import Mapping
from dataclasses import dataclass

from agent.page_context.pages import PAGES, Page
from catalog.info import SourceInfo, TableInfo
from governance.access import Access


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
