"""Tools that search and read documents."""

from collections.abc import Sequence
from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.documents.library import library_of
from agent.documents.pages import Page, Passage
from agent.llm import tokens
from agent.models.chat import Citation
from agent.tool_registry import Findings, Offer, Output, Priority, ToolContext, tool
from catalog.errors import NotFound
from catalog.text.normalize import fold

MATCHES = 5
FETCHED_TOKENS = 2500
OUTLINE_TOKENS = 300


@tool(
    gettext_lazy("Search the documents"),
    Output.DOCUMENT_HITS,
    priority=Priority.HIGH,
    offered={Offer.EXPLANATIONS: 1, "mcp": 1},
)
def search_docs(context: ToolContext, query: Annotated[str, Field(min_length=1, max_length=1000)]) -> Findings:
    """Search Steward's manual (in English) and the company's documents, policies and guides by keywords.
    Read a hit with fetch_doc before you answer a how-to question. If none answers it, decline to answer."""
    hits = library_of(context.access, context.ceiling).search(query)[:MATCHES]
    listing = [
        {
            "slug": passage.page.slug,
            "title": passage.page.title,
            "description": passage.page.description,
            "section": passage.name,
            "score": round(bm25, 1),
        }
        for passage, _fused, _similarity, bm25 in hits
    ]
    return _findings(context, listing, [hit.item.page for hit in hits], [])


@tool(gettext_lazy("Read a document"), Output.DOCUMENT, priority=Priority.HIGH, offered={"mcp": 2})
def fetch_doc(context: ToolContext, slug: str, section: str | None = None) -> Findings:
    """Read a page that search_docs found, or one section of it. The user is shown a link to it."""
    page = library_of(context.access, context.ceiling).page(slug)
    passages = page.section(_passage(page, section)) if section else page.passages
    # A list, so that it can be cut further for a model with a small context.
    items = [{"section": passage.name, "text": passage.text} for passage in passages]
    shown = len(tokens.leading(map(tokens.compact, items), FETCHED_TOKENS))
    if left := passages[shown:]:
        note = _("This is the beginning. Ask for one of the sections that follow: %(sections)s")
        items = [{"section": "", "text": note % {"sections": _outline(left)}}, *items[:shown]]
    citation = passages[0].citation if section else Citation(kind="document", title=page.title, link=page.link)
    return _findings(context, items, [page], [citation])


def _passage(page: Page, section: str) -> Passage:
    wanted = fold(section.lstrip("#"))
    if found := [passage for passage in page.passages if wanted in (fold(passage.name), passage.anchor)]:
        return found[0]
    message = _("The document has no such section. It has: %(sections)s")
    raise NotFound(message % {"sections": _outline(page.passages)}, code="unknown_section")


def _outline(passages: Sequence[Passage]) -> str:
    return "; ".join(tokens.leading((passage.name for passage in passages), OUTLINE_TOKENS))


def _findings(context: ToolContext, value: object, pages: list[Page], citations: list[Citation]) -> Findings:
    fingerprint = context.access.document_fingerprint(page.document for page in pages)
    level = max((page.level for page in pages), default=0)
    return Findings(value, citations=citations, fingerprint=fingerprint, level=level)
