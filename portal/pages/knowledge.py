"""The pages at which people search and read the manual and the stewards' documents."""

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.static import serve

from agent.documents.library import library_of
from catalog.errors import NotFound
from governance.access import access_of
from governance.actors import Door
from portal.doors import actor_of

MATCHES = 20
QUERY_CHARS = 200


@login_required
@never_cache
def documents(request: HttpRequest) -> HttpResponse:
    library = library_of(access_of(actor_of(request, Door.PAGE)))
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
        page = library_of(access_of(actor_of(request, Door.PAGE))).page(slug)
    except NotFound:
        raise Http404 from None
    return render(request, "pages/document.html", {"page": page})


@login_required
def manual_image(request: HttpRequest, name: str) -> HttpResponseBase:
    return serve(request, name, document_root=str(settings.STEWARD_MANUAL / "images"))
