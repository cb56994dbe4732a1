"""The pages at which people read the manual, the stewards' documents and a cited example."""

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.static import serve

from agent.documents.library import library_of
from catalog.errors import NotFound
from fewshot.examples.retrieval import open_example
from governance import audit
from governance.access import access_of
from governance.actors import Actor
from portal.pages.outcomes import page

MATCHES = 20
QUERY_CHARS = 200


@page
def documents(request: HttpRequest, actor: Actor) -> HttpResponse:
    library = library_of(access_of(actor))
    query = request.GET.get("q", "").strip()[:QUERY_CHARS]
    context = {
        "query": query,
        "found": [hit.item for hit in library.search(query)[:MATCHES]] if query else [],
        "documents": [each for each in library.pages.values() if each.document],
        "manual": sorted((each for each in library.pages.values() if not each.document), key=lambda each: each.title),
    }
    return render(request, "pages/documents.html", context)


@page
def document(request: HttpRequest, actor: Actor, slug: str) -> HttpResponse:
    try:
        found = library_of(access_of(actor)).page(slug)
    except NotFound:
        raise Http404 from None
    return render(request, "pages/document.html", {"page": found})


@login_required
def manual_image(request: HttpRequest, name: str) -> HttpResponseBase:
    return serve(request, name, document_root=str(settings.STEWARD_MANUAL / "images"))


@page
def example(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    """Read-only. Its script runs the SQL through the query endpoint, as anything that the user typed."""
    try:
        shown = open_example(access_of(actor), pk, request.GET.get("entity", ""))
    except NotFound as error:
        audit.record_refusal(actor, error, path=request.path)
        return render(request, "pages/example.html", {"missing": error.message}, status=404)
    return render(request, "pages/example.html", {"example": shown})
