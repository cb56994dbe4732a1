"""The page that an answer's citation of an example leads to."""

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from catalog.errors import NotFound
from fewshot.retrieval import open_example
from governance import audit
from governance.access import access_of
from governance.actors import Door
from portal.doors import actor_of


@login_required
@never_cache
def example(request: HttpRequest, pk: int) -> HttpResponse:
    """Read-only. Its script runs the SQL through the query endpoint, as anything that the user typed."""
    actor = actor_of(request, Door.PAGE)
    try:
        shown = open_example(access_of(actor), pk, request.GET.get("entity", ""))
    except NotFound as error:
        audit.record_refusal(actor, error, path=request.path)
        return render(request, "pages/example.html", {"missing": error.message}, status=404)
    return render(request, "pages/example.html", {"example": shown})
