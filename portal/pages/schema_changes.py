"""The page of schema changes, where what they broke is reviewed."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from governance.actors import Actor
from governance.workbench.schema_changes import Decision, Viewer, review
from portal.pages.outcomes import page, reporting

PAGE_SIZE = 50


@page
def schema_changes(request: HttpRequest, actor: Actor) -> HttpResponse:
    viewer = Viewer(actor)
    sources = list(
        viewer.changes().order_by("table__source__name").values_list("table__source__name", flat=True).distinct()
    )
    catalog = request.GET.get("catalog", "")
    waiting = Paginator(viewer.unreviewed(catalog), PAGE_SIZE).page(1)
    changes = Paginator(viewer.changes(catalog), PAGE_SIZE).get_page(request.GET.get("page"))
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
    path("schema-changes", schema_changes, name="schema_changes"),
    path("schema-changes/<slug:kind>/<int:pk>", decide, name="review_breakage"),
]
