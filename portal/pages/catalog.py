"""The catalog browser: lists to search, a source's schema graph, and one table."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext as _

from catalog.errors import Invalid, NotFound
from catalog.models.schema import MART_STORE
from governance import audit
from governance.actors import Actor
from governance.workbench.browsing import QUERY_CHARS, Browser, Graph
from portal.http.context import requested_page, status_of
from portal.pages.outcomes import page

PAGE_SIZE = 50


@page
def catalog(request: HttpRequest, actor: Actor) -> HttpResponse:
    source, table, query = (request.GET.get(name, "") for name in ("catalog", "table", "q"))
    asked = {"source": source, "name": table, "query": query, "query_chars": QUERY_CHARS}
    asked["of_marts"] = source == MART_STORE
    try:
        browser = Browser(actor, source, query)
        if table:
            return render(request, "pages/catalog_table.html", _table(browser, table))
    except (NotFound, Invalid) as error:
        if isinstance(error, NotFound):
            audit.record_refusal(actor, error, path=request.path)
        return render(request, "pages/catalog.html", asked | {"fault": error.message}, status=status_of(error))
    if request.GET.get("view") == "graph" and not source and browser.sources():  # a graph is of one source
        return redirect(reverse("catalog", query={**request.GET.dict(), "catalog": browser.graph().source}))
    return render(request, "pages/catalog.html", asked | _lists(request, browser))


def _table(browser: Browser, name: str) -> dict[str, Any]:
    details, graph = browser.details(name), browser.graph(name)
    table = details.table
    context = {"details": details, "table": table, "graph": graph, "drawing": _drawing(graph, table.name)}
    return context | {"of_marts": table.source == MART_STORE}


def _lists(request: HttpRequest, browser: Browser) -> dict[str, Any]:
    sources = browser.sources()
    lists: dict[str, list[Any]] = {
        "tables": browser.find_tables(),
        "terms": browser.terms(),
        "metrics": browser.metrics(),
    }
    labels = {"tables": _("Tables"), "terms": _("Glossary"), "metrics": _("Metrics")}
    tabs: list[tuple[str, str, int | None]] = [(name, labels[name], len(found)) for name, found in lists.items()]
    context = {"sources": sources, "tabs": [*tabs, ("graph", _("Schema graph"), None)] if sources else tabs}
    view = request.GET.get("view", "")
    if view == "graph" and sources:
        graph = browser.graph()
        return context | {"view": view, "graph": graph, "drawing": _drawing(graph)}
    if view not in lists:
        view = next((name for name, found in lists.items() if found), "tables")
    shown = requested_page(request, lists[view], PAGE_SIZE)
    rows = browser.describe(list(shown)) if view == "tables" else list(shown)
    return context | {"view": view, "page": shown, "rows": rows}


def _drawing(graph: Graph, focus: str = "") -> dict[str, Any]:
    """As js/graph.js takes it."""
    links = {name: reverse("catalog", query={"catalog": graph.source, "table": name}) for name in graph.tables}
    return {
        "nodes": [
            {"id": name, "label": name, "kind": "table", "href": link, "focus": name == focus}
            for name, link in links.items()
        ],
        "edges": [
            {"from": join.from_table, "to": join.to_table, "label": ", ".join(join.from_columns)}
            for join in graph.joins
        ],
    }


urlpatterns = [path("catalog", catalog, name="catalog")]
