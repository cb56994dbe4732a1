"""The pages at which people read the manual, the stewards' documents and a cited example."""

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.static import serve

from agent.documents.library import library_of
from catalog.errors import NotFound
from fewshot.examples.retrieval import open_example
from governance import audit
from governance.access import access_of
from governance.actors import EntryPoint
from portal.http.context import actor_of

# The pages at which people search and read the manual and the stewards' documents.

MATCHES = 20
QUERY_CHARS = 200


@login_required
@never_cache
def documents(request: HttpRequest) -> HttpResponse:
    library = library_of(access_of(actor_of(request, EntryPoint.PAGE)))
    query = request.GET.get("q", "").strip()[:QUERY_CHARS]
    context = {
        "query": query,
        "found": [hit.item for hit in library.search(query)[:MATCHES]] if query else [],
        "documents": [page for page in library.pages.values() if page.document],
        "manual": sorted((page for page in library.pages.values() if not page.document), key=lambda page: page.title),
    }
    return render(request, "pages/documents.html", context)


@login_required
@never_cache
def document(request: HttpRequest, slug: str) -> HttpResponse:
    try:
        page = library_of(access_of(actor_of(request, EntryPoint.PAGE))).page(slug)
    except NotFound:
        raise Http404 from None
    return render(request, "pages/document.html", {"page": page})


@login_required
def manual_image(request: HttpRequest, name: str) -> HttpResponseBase:
    return serve(request, name, document_root=str(settings.STEWARD_MANUAL / "images"))


# The page that an answer's citation of an example leads to.


@login_required
@never_cache
def example(request: HttpRequest, pk: int) -> HttpResponse:
    """Read-only. Its script runs the SQL through the query endpoint, as anything that the user typed."""
    actor = actor_of(request, EntryPoint.PAGE)
    try:
        shown = open_example(access_of(actor), pk, request.GET.get("entity", ""))
    except NotFound as error:
        audit.record_refusal(actor, error, path=request.path)
        return render(request, "pages/example.html", {"missing": error.message}, status=404)
    return render(request, "pages/example.html", {"example": shown})
