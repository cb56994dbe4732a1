"""The lineage page: a graph, and the same as lists."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from catalog.errors import Invalid, NotFound
from governance import audit
from governance.access import access_of
from governance.actors import Actor
from governance.workbench.lineage import Lineage, lineage_of
from governance.workbench.lineage.graph import USES
from portal.pages.outcomes import page


@page
def lineage(request: HttpRequest, actor: Actor) -> HttpResponse:
    sources = access_of(actor).sources
    name, table, column = (request.GET.get(key, "") for key in ("catalog", "table", "column"))
    name = name or next(iter(sources), "")
    context: dict[str, Any] = {"sources": list(sources)}
    if source := sources.get(name):
        found = source.find_table(table)
        context |= {
            "catalog": name,
            "tables": sorted(map(source.short_name, source.tables.values())),
            "table": found and source.short_name(found),
            "columns": [each.name for each in found.columns] if found else [],
        }
    try:
        shown = lineage_of(actor, name, table, column) if name else None
    except (Invalid, NotFound) as error:
        audit.record_refusal(actor, error, path=request.path)
        return render(request, "pages/lineage.html", context | {"missing": error.message}, status=404)
    return render(request, "pages/lineage.html", context | {"lineage": shown, "graph": shown and _graph(shown)})


def _graph(shown: Lineage) -> dict[str, Any]:
    """In the form that js/graph.js draws."""
    return {
        "nodes": [
            {
                "id": node.id,
                "label": node.name,
                "detail": node.label if node.source in ("", shown.source) else f"{node.label} · {node.source}",
                "kind": node.kind,
                "href": node.link,
                "focus": node == shown.focus,
            }
            for node in shown.nodes
        ],
        "edges": [
            {"from": edge.start.id, "to": edge.end.id, "dashed": edge.relation == USES}
            for edge in shown.upstream + shown.downstream
        ],
    }


urlpatterns = [path("lineage", lineage, name="lineage")]
