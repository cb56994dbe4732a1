"""The pages at which people read the manual, the stewards' documents and a cited example."""

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.static import serve

from agent.documents.library import library_of
from catalog.errors import NotFound
from fewshot.examples.retrieval import open_example
from governance import audit
from governance.access import access_of
from governance.actors import Actor
from portal.pages.outcomes import page

# Stored answers cite pages of the manual that are now part of another.
MOVED_PAGES = {
    "certified-answers": "questions",
    "code-search": "incidents#code-search",
    "demo": "tutorial#explore-the-demo",
    "documents": "glossary#documents",
    "examples": "glossary#examples",
    "exports": "editor#export-a-whole-result",
    "faults": "deployment#when-something-fails",
    "feedback": "evaluation",
    "import-export": "workspace#spreadsheets",
    "incident-fixes": "incidents#how-an-incident-is-analysed",
    "incident-review": "incidents#review-a-fix",
    "incident-senders": "incidents#send-errors",
    "lineage": "catalog#lineage",
    "mcp": "api#mcp",
    "oracle": "engines#oracle",
    "oversight": "audit",
    "pipelines": "quality#pipelines",
    "quick-start": "metrics#quick-start",
    "retrieval": "answers#retrieval",
    "scope": "metrics#analytic-paths",
    "single-sign-on": "administration#single-sign-on",
    "terminal": "configuration#query-from-the-terminal",
}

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
    if slug in MOVED_PAGES:
        return redirect(f"{reverse('documents')}/{MOVED_PAGES[slug]}")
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
