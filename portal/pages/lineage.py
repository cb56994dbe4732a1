"""The lineage page, and the page of schema changes, where what they broke is reviewed."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from catalog.errors import Invalid, NotFound
from governance import audit
from governance.access import access_of
from governance.actors import Actor
from governance.workbench.lineage import Lineage, Node, lineage_of
from governance.workbench.lineage.graph import USES
from governance.workbench.schema_changes import Decision, Viewer, review
from portal.http.context import requested_page
from portal.pages.outcomes import page, reporting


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
                "detail": _detail(node, shown),
                "kind": node.kind,
                "href": node.link,
                "focus": node == shown.focus,
                "broken": node.broken,
            }
            for node in shown.nodes
        ],
        "edges": [
            {"from": edge.start.id, "to": edge.end.id, "dashed": edge.relation == USES}
            for edge in shown.upstream + shown.downstream
        ],
    }


def _detail(node: Node, shown: Lineage) -> str:
    if node.broken:
        return _("Broken by a schema change")
    return node.label if node.source in ("", shown.source) else f"{node.label} · {node.source}"


PAGE_SIZE = 50


@page
def schema_changes(request: HttpRequest, actor: Actor) -> HttpResponse:
    viewer = Viewer(actor)
    sources = list(
        viewer.changes().order_by("table__source__name").values_list("table__source__name", flat=True).distinct()
    )
    catalog = request.GET.get("catalog", "")
    waiting = Paginator(viewer.unreviewed(catalog), PAGE_SIZE).page(1)
    changes = requested_page(request, viewer.changes(catalog), PAGE_SIZE)
    context = {
        "sources": sources,
        "catalog": catalog,
        "waiting": viewer.waiting(waiting),
        "waiting_count": waiting.paginator.count,
        "page": changes,
        "impacts": viewer.impacts(changes),
    }
    return render(request, "pages/schema_changes.html", context)


@require_POST
@page
def decide(request: HttpRequest, actor: Actor, kind: str, pk: int) -> HttpResponse:
    decision, catalog = request.POST.get("decision", ""), request.POST.get("catalog")
    done: dict[str, str] = {
        Decision.RESTORE: _("It is back in use."),
        Decision.RETIRE: _("It is retired, and stays out of use."),
        Decision.DISMISS: _("It is marked as reviewed."),
    }
    with reporting(request):
        review(actor, kind, pk, decision)
        messages.success(request, done[decision])
    return redirect(reverse("schema_changes", query={"catalog": catalog} if catalog else None))


urlpatterns = [
    path("lineage", lineage, name="lineage"),
    path("schema-changes", schema_changes, name="schema_changes"),
    path("schema-changes/<slug:kind>/<int:pk>", decide, name="review_breakage"),
]
